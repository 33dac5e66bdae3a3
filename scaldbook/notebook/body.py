"""A cell's body, as plain Python in the user's namespace."""

import ast
import builtins
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

from scaldbook.errors import ScaldbookError
from scaldbook.notebook.names import dsl_names
from scaldbook.notebook.options import Options
from scaldbook.notebook.tracebacks import shown_as


class CellSyntaxError(ScaldbookError):
    """Wraps a `SyntaxError`, above which IPython would list every frame of the magic."""


def awaits(shell: Any, text: str) -> bool:
    """Whether IPython would run the text, in a cell of its own, as a coroutine."""
    if "await" not in text and "async" not in text:
        return False
    try:
        return bool(shell.should_run_async(text, transformed_cell=shell.transform_cell(text)))
    except SyntaxError:
        return False


class Body:
    def __init__(self, shell: Any, text: str, lines_above: int) -> None:
        """`shell` is IPython's, whose methods have no types."""
        self._shell = shell
        self.awaits = self.is_silenced = False
        with self._checking_syntax():
            tree = self._parsed(text, lines_above)
            self._codes = {statement: self._compiled(statement) for statement in tree.body}
        self.statements: list[ast.stmt] = tree.body
        self._lend_names(tree)

    def _parsed(self, text: str, lines_above: int) -> ast.Module:
        shell = self._shell
        self.awaits = awaits(shell, text)
        # Comments stand for the lines above, so that line numbers are the cell's.
        source = shell.transform_cell("#\n" * (lines_above - 1) + "# %%scald\n" + text)
        self._register(source)
        tree: ast.Module = shell.transform_ast(shell.compile.ast_parse(source, self._filename))
        self.is_silenced = shell.displayhook.semicolon_at_end_of_expression(source)
        return tree

    def _register(self, source: str) -> None:
        self._filename = self._shell.compile.cache(source, self._shell.displayhook.prompt_count)

    def _compiled(self, statement: ast.stmt) -> CodeType:
        compiler = self._shell.compile
        is_value = isinstance(statement, ast.Expr)
        tree = ast.Expression(vars(statement)["value"]) if is_value else ast.Module([statement], [])
        with compiler.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if self.awaits else 0):
            code: CodeType = compiler(tree, self._filename, "eval" if is_value else "exec")
        return code

    def _lend_names(self, tree: ast.Module) -> None:
        """Defines the DSL's names that the body reads and nothing else defines.

        They stay, for the functions that outlive the cell. Lending every name would hide
        IPython's bare `run` and `jobs`.
        """
        read = {
            node.id
            for node in ast.walk(tree)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        }
        scope = self._shell.user_global_ns
        for name, value in dsl_names(read - scope.keys() - vars(builtins).keys()).items():
            scope[name] = self._shell.user_ns_hidden[name] = value

    def run(self, statement: ast.stmt) -> Any:
        """The statement's value, if it is an expression."""
        try:
            return eval(self._codes[statement], self._shell.user_global_ns, self._shell.user_ns)
        except BaseException as error:
            self._trim_traceback(error)
            raise

    async def run_async(self, statement: ast.stmt) -> object:
        value = self.run(statement)
        try:
            return await value if self._codes[statement].co_flags & inspect.CO_COROUTINE else value
        except BaseException as error:
            self._trim_traceback(error)
            raise

    def last_assigned(self) -> object:
        """What a last statement such as `name = ...` left in the name."""
        match self.statements:
            case [*_, ast.Assign([ast.Name(name), *_]) | ast.AnnAssign(ast.Name(name))]:
                return self._shell.user_ns.get(name)
        return None

    @contextmanager
    def _checking_syntax(self) -> Iterator[None]:
        try:
            yield
        except SyntaxError as error:
            lines = self._shell.SyntaxTB.structured_traceback(type(error), error, [])
            raise shown_as(lines, CellSyntaxError(str(error))) from error

    def _trim_traceback(self, error: BaseException) -> None:
        """Has IPython show the stack from the user's line on, as in any other cell."""
        if not hasattr(type(error), "_render_traceback_") and error.__traceback__:
            lines = self._shell.InteractiveTB.structured_traceback(
                type(error), error, error.__traceback__.tb_next, tb_offset=0
            )
            shown_as(lines, error)


class SqlBody(Body):
    """A query, as the one statement that binds its pipe to a name."""

    def __init__(self, shell: Any, text: str, lines_above: int, options: Options) -> None:
        self._options = options
        super().__init__(shell, text, lines_above)

    def _parsed(self, text: str, lines_above: int) -> ast.Module:
        """Blank lines make the query's line numbers the cell's. `sql` and `sb` may be taken."""
        self._register("\n" * (lines_above - 1) + f"%%scald --sql {self._options.sql}\n{text}")
        query = repr("\n" * lines_above + text)
        statement = self._options.as_python('__import__("scaldbook").sql', query)
        return ast.increment_lineno(ast.parse(statement), lines_above - 1)

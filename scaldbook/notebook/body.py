"""A cell's body, as plain Python in the user's namespace."""

import ast
import builtins
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import scaldbook


class CellSyntaxError(scaldbook.ScaldbookError):
    """Wraps a `SyntaxError`, above which IPython would list every frame of the magic."""


class Body:
    def __init__(self, shell: Any, options: str, text: str) -> None:
        """`shell` is IPython's, whose methods have no types."""
        self._shell = shell
        # A comment stands for the magic's own line, so that line numbers are the cell's.
        with self._checking_syntax():
            source = shell.transform_cell(f"# %%scald {options}\n{text}")
            self._filename = shell.compile.cache(source, shell.displayhook.prompt_count)
            tree = shell.transform_ast(shell.compile.ast_parse(source, self._filename))
        self.statements: list[ast.stmt] = tree.body
        self._lend_names(tree)

    def _lend_names(self, tree: ast.Module) -> None:
        """Defines the DSL's names that the body reads and nothing else defines.

        They stay, for the functions that outlive the cell. Lending every name would hide
        IPython's bare `run` and `jobs`.
        """
        offered = {name: getattr(scaldbook, name) for name in scaldbook.__all__} | {"sb": scaldbook}
        read = {
            node.id
            for node in ast.walk(tree)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        }
        scope = self._shell.user_global_ns
        for name in (read & offered.keys()) - scope.keys() - vars(builtins).keys():
            scope[name] = self._shell.user_ns_hidden[name] = offered[name]

    def run(self, statement: ast.stmt) -> object:
        """The statement's value, if it is an expression."""
        with self._checking_syntax():
            if isinstance(statement, ast.Expr):
                code = self._shell.compile(ast.Expression(statement.value), self._filename, "eval")
            else:
                code = self._shell.compile(ast.Module([statement], []), self._filename, "exec")
        try:
            return eval(code, self._shell.user_global_ns, self._shell.user_ns)
        except BaseException as error:
            self._trim_traceback(error)
            raise

    def assigned(self, statement: ast.stmt) -> object:
        """What a statement such as `name = ...` left in the name."""
        match statement:
            case ast.Assign(targets=[ast.Name(id=name), *_]) | ast.AnnAssign(ast.Name(id=name)):
                return self._shell.user_ns.get(name)
        return None

    @contextmanager
    def _checking_syntax(self) -> Iterator[None]:
        try:
            yield
        except SyntaxError as error:
            lines = self._shell.SyntaxTB.structured_traceback(type(error), error, [])
            raise _shown_as(lines, CellSyntaxError(str(error))) from error

    def _trim_traceback(self, error: BaseException) -> None:
        """Has IPython show the stack from the user's line on, as in any other cell."""
        if not hasattr(type(error), "_render_traceback_") and error.__traceback__:
            lines = self._shell.InteractiveTB.structured_traceback(
                type(error), error, error.__traceback__.tb_next, tb_offset=0
            )
            _shown_as(lines, error)


def _shown_as(lines: list[str], error: BaseException) -> BaseException:
    vars(error)["_render_traceback_"] = partial(list, lines)
    return error

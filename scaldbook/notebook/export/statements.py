"""A notebook's code, statement by statement."""

import ast
import re
import symtable
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import nbformat
from IPython.core.error import UsageError
from IPython.core.inputtransformer2 import TransformerManager

from scaldbook.errors import ScaldbookError
from scaldbook.notebook.options import Options

_PYTHON_MAGIC = re.compile(r"\A(\s*)%%(?:scald|time|capture)\b.*")  # The body is Python.
_TIMED = re.compile(r"^([ \t]*)%time[ \t]+", re.MULTILINE)
_SKIPPING_TAGS = {"raises-exception", "skip-export", "injected-parameters"}


class ExportError(ScaldbookError):
    """A notebook that cannot become a script."""


@dataclass(frozen=True)
class Cell:
    """`number` counts every cell from 1, as Jupyter's status bar does."""

    notebook: Path
    number: int
    source: str
    tags: frozenset[str]

    @property
    def is_scald(self) -> bool:
        return bool(re.match(r"\s*%%scald\b", self.source))

    @property
    def is_skipped(self) -> bool:
        return bool(self.tags & _SKIPPING_TAGS)

    def error(self, line: int, problem: str) -> ExportError:
        return ExportError(f"{self.notebook}, cell {self.number}, line {line}: {problem}")

    def _as_query(self) -> str | None:
        """The Python that a cell of SQL stands for."""
        found = re.match(r"(\s*)%%scald\b(.*--sql.*)\n?", self.source)
        try:
            options = Options.parse(found[2]) if found else None
        except UsageError as error:
            raise self.error(1, str(error)) from None
        if not found or not options or not options.sql:
            return None
        query = self.source[found.end() :].rstrip()
        is_plain = '"""' not in query and "\\" not in query and "\r" not in query
        quoted = f'"""\n{query}\n"""' if is_plain else repr(query)
        return f"{found[1]}import scaldbook\n{options.as_python('scaldbook.sql', quoted)}"

    def statements(self) -> list["Statement"]:
        """Magics have become calls of `get_ipython`."""
        text = _TIMED.sub(r"\1", _PYTHON_MAGIC.sub(r"\1", self.source))
        text = self._as_query() or text
        blank = text.removesuffix(text.lstrip()).count("\n")  # IPython drops these lines.
        python = "\n" * blank + TransformerManager().transform_cell(text)  # type: ignore[no-untyped-call]
        lines, statements, start = python.split("\n"), [], blank
        try:
            symtable.symtable(python, "cell", "exec")  # It finds more faults than the parser.
            for nodes in _by_line(ast.parse(python).body):
                end = nodes[-1].end_lineno or 0
                statements.append(Statement(self, nodes, "\n".join(lines[start:end])))
                start = end
        except SyntaxError as error:
            advice = "Fix it, or tag the cell `skip-export`."
            raise self.error(error.lineno or 1, f"{error.msg}. {advice}") from None
        return statements


def _by_line(body: list[ast.stmt]) -> list[list[ast.stmt]]:
    groups: list[list[ast.stmt]] = []
    for node in body:
        if groups and groups[-1][-1].end_lineno == node.lineno:
            groups[-1].append(node)
        else:
            groups.append([node])
    return groups


@dataclass(frozen=True, eq=False)
class Statement:
    """One statement, or several that share a line. `text` has the comments above it."""

    cell: Cell
    nodes: list[ast.stmt]
    text: str

    def error(self, problem: str) -> ExportError:
        return self.cell.error(self.nodes[0].lineno, problem)

    def walk(self) -> Iterator[ast.AST]:
        return (part for node in self.nodes for part in ast.walk(node))

    @property
    def is_import(self) -> bool:
        return all(isinstance(node, ast.Import | ast.ImportFrom) for node in self.nodes)

    @property
    def imports_all(self) -> bool:
        return any(isinstance(node, ast.alias) and node.name == "*" for node in self.walk())

    @cached_property
    def declared_global(self) -> set[str]:
        return {name for node in self.walk() if isinstance(node, ast.Global) for name in node.names}

    @cached_property
    def binds(self) -> set[str]:
        bound = (s for s in self._table.get_symbols() if s.is_assigned() or s.is_imported())
        return {symbol.get_name() for symbol in bound} | self.declared_global

    @cached_property
    def reads(self) -> set[str]:
        """The notebook's names, so not a function's parameters or locals."""
        return set(_globals_read(self._table)) | {
            node.target.id
            for node in self.nodes
            if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name)
        }

    @cached_property
    def _table(self) -> symtable.SymbolTable:
        return symtable.symtable(self.text, "cell", "exec")


def _globals_read(table: symtable.SymbolTable) -> Iterator[str]:
    at_top = table.get_type() == "module"
    for symbol in table.get_symbols():
        if symbol.is_referenced() and (at_top or symbol.is_global()):
            yield symbol.get_name()
    for child in table.get_children():
        yield from _globals_read(child)


def read(notebook: Path) -> list[Cell]:
    """Its code cells that are not empty."""
    try:
        cells = nbformat.read(notebook, as_version=4).cells  # type: ignore[no-untyped-call]
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise ExportError(f"{notebook} is not a Jupyter notebook: {str(error)[:100]}") from None
    return [
        Cell(notebook, number, cell.source, frozenset(cell.metadata.get("tags", ())))
        for number, cell in enumerate(cells, start=1)
        if cell.cell_type == "code" and cell.source.strip()
    ]

"""Statements as the source of a `Job`."""

import ast
import builtins
import json
import keyword
import re
from itertools import groupby, takewhile
from pathlib import Path

from scaldbook.notebook.export.selection import OFFERED, sets_up
from scaldbook.notebook.export.statements import ExportError, Statement

_INDENT = " " * 8
_OUR_IMPORT = "import scaldbook as sb"


def script(notebook: Path, kept: list[Statement]) -> str:
    imports = _hoisted(kept)
    body = [statement for statement in kept if statement not in imports]
    names = {name for statement in kept for name in statement.reads | statement.binds}
    lent = OFFERED & names - _always_bound(kept)
    job = _unused(_class_name(notebook), names, "Job")
    this, args = _unused("self", names, "_"), _unused("args", names, "_")
    is_taken = any("sb" in each.binds and _OUR_IMPORT not in each.text for each in kept)
    module = "scaldbook" if is_taken else "sb"
    head = [statement.text.strip() for statement in sorted(imports, key=_is_not_future)]
    head += ["import scaldbook" if is_taken else _OUR_IMPORT]
    head += [f"from scaldbook import {', '.join(sorted(lent - {'sb'}))}"] if lent - {"sb"} else []
    head += ["from IPython.display import display"] if "display" in names else []
    parts = [
        _docstring(f"Exported from {notebook.name}."),
        "\n".join(dict.fromkeys(head)) + "\n",
        f"class {job}({module}.Job):\n    def build({this}, {args}):\n"
        + _globals(body, lent.union(*(statement.binds for statement in imports)))
        + _cells(body, args),
    ]
    text = "\n\n".join(parts) + "\n"
    try:
        compile(text, notebook.name, "exec", dont_inherit=True)
    except SyntaxError as error:
        line = text.split("\n")[(error.lineno or 1) - 1].strip()
        raise ExportError(f"{notebook}: A job cannot hold `{line}`: {error.msg}.") from None
    return text


def _hoisted(kept: list[Statement]) -> list[Statement]:
    """The imports that can go to the top: those before anything that may affect them."""
    early = set(takewhile(lambda statement: not sets_up(statement), kept))
    rebound = {name for statement in kept if not statement.is_import for name in statement.binds}
    return [
        statement
        for statement in kept
        if statement.is_import
        and (statement.imports_all or (statement in early and not statement.binds & rebound))
    ]


def _is_not_future(statement: Statement) -> bool:
    return getattr(statement.nodes[0], "module", None) != "__future__"


def _always_bound(kept: list[Statement]) -> set[str]:
    """The names that the notebook binds before it reads them."""
    bound: set[str] = set()
    read: set[str] = set()
    for statement in kept:
        read |= statement.reads - bound
        bound |= statement.binds - read
    return bound


def _globals(body: list[Statement], above: set[str]) -> str:
    """The names that would mean something else as locals of `build`."""
    bound = {name for statement in body for name in statement.binds}
    hiding = (bound - _always_bound(body)) & (above | vars(builtins).keys())
    names = hiding.union(*(statement.declared_global for statement in body))
    return f"{_INDENT}global {', '.join(sorted(names))}\n" if names else ""


def _cells(body: list[Statement], args: str) -> str:
    """A cell's sinks run before the next cell, which may read or replace what they wrote."""
    blocks, writers = [], set[str]()
    for cell, group in groupby(body, key=lambda statement: statement.cell):
        statements, writes = list(group), False
        for statement in statements:
            if statement.reads & writers or any(map(is_write, statement.walk())):
                is_definition = isinstance(statement.nodes[0], ast.FunctionDef | ast.ClassDef)
                writers |= statement.binds if is_definition else set()
                writes |= not is_definition
        texts = [
            _as_parameter(s, args) if "parameters" in cell.tags else s.text for s in statements
        ]
        lines = [f"# Cell {cell.number}", "\n".join(texts).strip("\n")]
        if writes and cell.is_scald and statements[-1] is not body[-1]:
            lines.append("yield  # Runs the sinks so far.")
        blocks.append(_indented("\n".join(lines)))
    return "\n\n".join(blocks)


def is_write(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr in ("write", "sum_into")


def _as_parameter(statement: Statement, args: str) -> str:
    """In the cell that papermill would replace, `name = value` becomes an argument."""
    match statement.nodes:
        case [ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value)] if (
            value
        ):
            try:
                default = ast.literal_eval(value)
            except ValueError:
                return statement.text
            if isinstance(default, str | int | float | None):
                return f'{name} = {args}.optional("{name}", {_literal(default)})'
            kinds = set(map(type, default)) if isinstance(default, list) else {list}
            if len(kinds) <= 1 and kinds <= {str, int, float}:
                typed = "".join(f", type={kind.__name__}" for kind in kinds - {str})
                return f'{name} = {args}.list("{name}"{typed}) or {ast.unparse(value)}'
    return statement.text


def _literal(value: object) -> str:
    plain = isinstance(value, str) and repr(value) == f"'{value}'" and '"' not in value
    return f'"{value}"' if plain else repr(value)


def _indented(text: str) -> str:
    """Lines inside a string stay as they are."""
    inside = {
        line
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Constant | ast.JoinedStr)
        for line in range(node.lineno + 1, (node.end_lineno or 0) + 1)
    }
    lines = enumerate(text.split("\n"), start=1)
    return "\n".join(line if n in inside or not line else _INDENT + line for n, line in lines)


def _class_name(notebook: Path) -> str:
    name = "".join(word.capitalize() for word in re.findall(r"[A-Za-z0-9]+", notebook.stem))
    return name if name[:1].isalpha() and not keyword.iskeyword(name) else f"Job{name}"


def _unused(name: str, taken: set[str], suffix: str) -> str:
    while name in taken:
        name += suffix
    return name


def _docstring(text: str) -> str:
    return f'""{json.dumps(text)}""'

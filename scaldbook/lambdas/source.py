"""The source of a code object. It counts only if it compiles to that very code."""

import __future__

import ast
import copy
import functools
import inspect
import linecache
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

from scaldbook.credentials import redacted

Definition = ast.Lambda | ast.FunctionDef

_QUIET = threading.Lock()  # Warning filters are shared by all threads.
# From 3.13 on, Python keeps what was typed at its prompt, or given with `-c`.
_typed_lines: Any = getattr(linecache, "_getlines_from_code", lambda code: [])
_KIND_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR


@dataclass(frozen=True, eq=False)
class Source:
    """A function's tree, and the lines of its file that it spans."""

    tree: Definition
    lines: tuple[str, ...]
    in_cell: bool

    def quote(self, node: ast.expr | ast.stmt) -> str:
        """A part of the function as it was typed."""
        first = self.tree.lineno
        spanned = self.lines[node.lineno - first : (node.end_lineno or node.lineno) - first + 1]
        lines = [line.encode() for line in spanned]  # Columns count bytes.
        lines[-1] = lines[-1][: node.end_col_offset]
        lines[0] = lines[0][node.col_offset :]
        head, *rest = (line.decode() for line in lines)
        margin = spanned[0][: len(spanned[0]) - len(spanned[0].lstrip())]
        return head + "".join(line.removeprefix(margin) for line in rest)

    def lend_to_tracebacks(self, filename: str) -> None:
        """Fill in these lines for a process that has neither the cell nor the file."""
        known = linecache.getlines(filename)
        start = self.tree.lineno - 1
        end = start + len(self.lines)
        if any(line.strip() for line in known[start : start + 1]):
            return
        lines = known + ["\n"] * (end - len(known))
        lines[start:end] = self.lines
        linecache.cache[filename] = (0, None if self.in_cell else 0.0, lines, filename)

    def __reduce__(self) -> tuple[Any, ...]:
        """A line may hold a password beside the function, whose columns must keep their places."""
        start, end = self.tree.col_offset, self.tree.end_col_offset
        lines = [line.encode() for line in self.lines]
        lines[-1] = lines[-1][:end] + redacted(lines[-1][end:].decode()).encode()
        before = redacted(lines[0][:start].decode()).encode()[:start]
        lines[0] = before.decode(errors="ignore").encode().ljust(start) + lines[0][start:]
        return Source, (self.tree, tuple(line.decode() for line in lines), self.in_cell)


def find_source(code: CodeType) -> Source | None:
    """The source of a lambda or a `def`, or None if it is gone or has changed."""
    with _QUIET, warnings.catch_warnings(action="ignore"):  # The user has seen these once.
        if (source := _find(code)) is None:
            linecache.checkcache(code.co_filename)  # A module may have been edited and reloaded.
            source = _find(code)
    return source


def _find(code: CodeType) -> Source | None:
    lines = _typed_lines(code) or linecache.getlines(code.co_filename)
    file = _parse(_Lines(lines))
    wanted = fingerprint(code)
    imported = file.imported.intersection(name for c in nested_code(code) for name in c.co_names)
    for tree in sorted(file.definitions.get(code.co_firstlineno, ()), key=_distance_from(code)):
        # Calls on a module compile differently when the import is compiled along with them,
        # which is so in a file, but not in a shell that compiles statement by statement.
        for modules in dict.fromkeys([imported, frozenset()]):
            if _fingerprint_of(tree, code, modules) == wanted:
                entry = linecache.cache.get(code.co_filename, ())
                in_cell = len(entry) != 4 or entry[1] is None
                return Source(tree, tuple(lines[tree.lineno - 1 : tree.end_lineno]), in_cell)
    return None


def _distance_from(code: CodeType) -> Any:
    """Of several functions on a line, try first the one whose body starts nearest the code's."""
    starts = [column for _, _, column, end in code.co_positions() if column is not None and end]
    start = min(starts, default=0)
    return lambda tree: abs(getattr(tree.body, "col_offset", 0) - start)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of every function and comprehension in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def fingerprint(code: CodeType) -> tuple[Any, ...]:
    """What the code does, without where it was written."""
    constants = [fingerprint(c) if isinstance(c, CodeType) else _exactly(c) for c in code.co_consts]
    return (
        (code.co_code, code.co_exceptiontable, constants, code.co_flags & _KIND_FLAGS),
        (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars),
        (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount),
    )


def _exactly(constant: object) -> object:
    """Tells 1 from 1.0 and True, and 0.0 from -0.0."""
    if isinstance(constant, frozenset):
        return sorted(map(repr, constant))
    return hex(constant) if type(constant) is int else repr(constant)


def _fingerprint_of(tree: Definition, like: CodeType, modules: frozenset[str]) -> object:
    """Compile a definition alone, in a scope that gives it the same free variables."""
    imports = "".join(f"import {name}\n" for name in modules)
    module = ast.parse(f"{imports}def _({', '.join(like.co_freevars)}): pass")
    scope = module.body[-1]
    assert isinstance(scope, ast.FunctionDef)
    if isinstance(tree, ast.Lambda):
        scope.body = [ast.copy_location(ast.Expr(tree), tree)]
    else:
        scope.body = [renamed := copy.copy(tree)]
        renamed.name = "<function>"  # Its own name stays global or free, as it was.
        vars(renamed)["type_params"] = []  # Those of `def f[T]` are a scope around it.
    flags = like.co_flags & __future__.annotations.compiler_flag
    try:
        code = compile(module, "", "exec", flags, dont_inherit=True)
    except (SyntaxError, RecursionError):
        return None
    for _ in range(2):
        code = [c for c in code.co_consts if isinstance(c, CodeType)][-1]
    return fingerprint(code)


@dataclass(frozen=True)
class _File:
    definitions: dict[int, list[Definition]]  # By first line.
    imported: frozenset[str]


@dataclass(frozen=True, eq=False)
class _Lines:
    """A cache key for one of linecache's lists, which it replaces when a file changes."""

    lines: list[str]

    def __hash__(self) -> int:
        return id(self.lines)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Lines) and other.lines is self.lines


@functools.lru_cache(maxsize=16)
def _parse(key: _Lines) -> _File:
    try:
        module = ast.parse("".join(key.lines))
    except (SyntaxError, ValueError, RecursionError):
        return _File({}, frozenset())
    definitions = defaultdict(list)
    for node in ast.walk(module):
        if isinstance(node, Definition):
            first = [*getattr(node, "decorator_list", ()), node][0]
            definitions[first.lineno].append(node)
    return _File(definitions, frozenset(_imported_names(module)))


def _imported_names(node: ast.AST) -> Iterator[str]:
    """The names that imports bind at the top level."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.alias):
            yield (child.asname or child.name).partition(".")[0]
        elif not isinstance(
            child, ast.expr | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
        ):
            yield from _imported_names(child)

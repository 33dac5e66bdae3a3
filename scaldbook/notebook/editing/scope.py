"""The type and fields that an expression would have.

The real verbs work the fields out, but on a pipe of no rows and with blanks for functions. Of the
user's objects it takes only plain data, and the only input that it opens is a file's.
"""

import ast
import inspect
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import PosixPath, PurePosixPath
from types import FunctionType, ModuleType
from typing import Any

import scaldbook as sb
from scaldbook.dsl.base import BasePipe
from scaldbook.lambdas.signatures import signature_of
from scaldbook.notebook.editing.shapes import Shape, is_file_tap
from scaldbook.notebook.editing.unfinished import Assignment
from scaldbook.notebook.names import dsl_names
from scaldbook.plan.fields import Fields

_RESHAPING = re.compile(
    r"(flat_)?map(_to|_batches|_stream)?|project|discard|rename|insert|(un)?pivot|unique|join.*"
    r"|cross|group_by|group_all|aggregate|size|sum|mean|min|max|scan|annotate"
)
_PLAIN = (str, int, float, bool, type(None), PosixPath, PurePosixPath)
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Div: operator.truediv,
}
_TABLES = {  # By name, as pandas is slow to import.
    ("pandas", "DataFrame"): "columns",
    ("polars", "DataFrame"): "columns",
    ("pyarrow", "Table"): "column_names",
}
_MAKERS = (sb.TypedPipe, sb.Matrix, sb.Vector)
_CELLS: dict[type, Fields] = {sb.Matrix: ("row", "col", "value"), sb.Vector: ("index", "value")}
_MOST_ITEMS = 10_000


class UnknownError(Exception):
    """Only running the code would tell."""


class Scope:
    """The user's names, as the statements before the cursor would leave them."""

    def __init__(self, namespace: Mapping[str, object], earlier: Iterable[Assignment]) -> None:
        self._names = dsl_names() | dict(namespace)
        self._chains: dict[ast.Call, Shape] = {}
        for name, value in earlier:
            with suppress(UnknownError):  # The cell's last run may have left it.
                self._names[name] = self._as_run(name, self.value(value))

    def _as_run(self, name: str, value: object) -> object:
        """A tap that is not to be opened here has the fields that it had when the cell last ran."""
        before = self._names.get(name)
        is_blank = type(value) is Shape and not value.fields
        return before if is_blank and issubclass(type(before), sb.Pipe) else value

    def shape(self, node: ast.expr) -> Shape | None:
        """None unless it is one of Scaldbook's objects."""
        return _shape_of(self._value_or_none(node))

    def _value_or_none(self, node: ast.expr) -> object:
        with suppress(UnknownError):
            return self.value(node)
        return None

    def callee(self, call: ast.Call) -> Any:
        """The function, method or class that is called, or None."""
        if isinstance(call.func, ast.Attribute) and (owner := self.shape(call.func.value)):
            return inspect.getattr_static(owner.kind, call.func.attr, None)
        with suppress(UnknownError):
            return self.value(call.func)
        return None

    def value(self, node: ast.expr) -> object:
        """The value or, for what a call gives, its `Shape`."""
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name) if name in self._names:
                return self._names[name]
            case ast.List(items) | ast.Tuple(items):
                return self._arguments(items, self._plain)
            case ast.Dict(keys, values):
                names = (key.value for key in keys if isinstance(key, ast.Constant))
                return dict(zip(names, map(self._plain_or_none, values), strict=False))
            case ast.JoinedStr(parts):
                return "".join(str(self._plain(part)) for part in parts)
            case ast.FormattedValue(value, -1, None):
                return self._plain(value)
            case ast.BinOp(left, op, right):
                return self._operated(left, op, right)
            case ast.UnaryOp(ast.USub(), operand) if _is_sparse(shape := self.shape(operand)):
                return shape
            case ast.Attribute(owner, "T") if _is_sparse(shape := self.shape(owner)):
                return shape
            case ast.Attribute(owner, name):
                found = self.value(owner)
                if found is sb and name in sb.__all__:
                    return getattr(sb, name)
                if type(found) is ModuleType or any(found is kind for kind in _MAKERS):
                    with suppress(AttributeError):
                        return inspect.getattr_static(found, name)
            case ast.Call():
                if node not in self._chains:
                    self._chains[node] = self._chain(node)
                return self._chains[node]
        raise UnknownError

    def _operated(self, left: ast.expr, op: ast.operator, right: ast.expr) -> object:
        values = self._value_or_none(left), self._value_or_none(right)
        shapes = list(map(_shape_of, values))
        sparse = [shape.kind for shape in shapes if shape and _is_sparse(shape)]
        if isinstance(op, ast.MatMult):
            if len(sparse) == 2:
                return Shape((sb.Matrix, sb.Vector, sb.TypedPipe)[sparse.count(sb.Vector)])
        elif sparse:
            return Shape(sparse[0])
        elif operate := _OPERATORS.get(type(op)):
            with suppress(TypeError, ArithmeticError):
                if shapes[0] or all(map(_is_plain, values)):
                    return shapes[0] or operate(*values)
        raise UnknownError

    def _chain(self, call: ast.Call) -> Shape:
        """Goes along it in a loop, as a chain may be longer than the stack is deep."""
        calls = [call]
        while isinstance(owner := getattr(calls[-1].func, "value", None), ast.Call):
            calls.append(owner)
        first, shape = calls.pop(), None
        if isinstance(first.func, ast.Attribute) and (shape := self.shape(first.func.value)):
            calls.append(first)
        shape = shape or self._source(first)
        for call in reversed(calls):
            shape = self._after(shape, getattr(call.func, "attr", ""), call)
        return shape

    def _source(self, call: ast.Call) -> Shape:
        callee: Any = self.value(call.func)
        if callee is sb.Rows:
            return Shape(sb.Rows, self._fields_of_rows(call))
        if is_file_tap(callee):
            with suppress(UnknownError, sb.ScaldbookError, TypeError):
                given = {k.arg: k.value for k in call.keywords if k.arg and k.arg != "types"}
                named = {name: self._plain(value) for name, value in given.items()}
                return Shape.of(callee(*self._arguments(call.args[:4], self._plain), **named))
        if issubclass(type(callee), type) and issubclass(callee, sb.Tap):
            return Shape(callee)
        return Shape(_returned(callee))

    def _fields_of_rows(self, call: ast.Call) -> Fields:
        for given in [*call.args[1:2], *(k.value for k in call.keywords if k.arg == "fields")]:
            return _texts([self._plain_or_none(given)])
        with suppress(UnknownError, IndexError):
            rows: Any = self.value(call.args[0])
            if names := _TABLES.get((type(rows).__module__.partition(".")[0], type(rows).__name__)):
                return _texts(getattr(rows, names))
            if type(rows) in (list, tuple):
                return _texts(name for row in rows[:100] if type(row) is dict for name in row)
        return ()

    def _after(self, shape: Shape, verb: str, call: ast.Call) -> Shape:
        """A step that cannot be followed is taken to keep the fields."""
        kind = _returned(inspect.getattr_static(shape.kind, verb, None), shape.kind)
        if verb == "to_pipe":
            return Shape(
                kind, _CELLS.get(shape.kind) or _texts(map(self._plain_or_none, call.args))
            )
        if not issubclass(kind, sb.Pipe | sb.Group):
            return Shape(kind)
        if _RESHAPING.fullmatch(verb):
            with suppress(UnknownError, sb.ScaldbookError, TypeError):
                given = self._arguments(call.args, self._argument)
                named = {k.arg: self._keyword(verb, k.value) for k in call.keywords if k.arg}
                return Shape.of(getattr(shape.stand_in(), verb)(*given, **named))
        return replace(shape, kind=kind)

    def _argument(self, node: ast.expr) -> object:
        if shape := self.shape(node):
            return shape.stand_in()
        with suppress(UnknownError):
            return self._plain(node)
        return lambda *_: None

    def _keyword(self, verb: str, node: ast.expr) -> object:
        given = sb.Count() if verb in ("aggregate", "annotate") else self._argument(node)
        return (lambda: None) if type(given) is FunctionType and verb != "scan" else given

    def _arguments(self, nodes: list[ast.expr], value: Callable[[ast.expr], Any]) -> list[Any]:
        values: list[Any] = []
        for node in nodes:
            more = self._plain(node.value) if isinstance(node, ast.Starred) else [value(node)]
            if type(more) not in (list, tuple):
                raise UnknownError
            values += more
        return values

    def _plain(self, node: ast.expr) -> Any:
        if _is_plain(value := self.value(node)):
            return value
        raise UnknownError

    def _plain_or_none(self, node: ast.expr) -> Any:
        with suppress(UnknownError):
            return self._plain(node)
        return None


def _shape_of(value: object) -> Shape | None:
    if type(value) is Shape:
        return value
    is_ours = issubclass(type(value), BasePipe) or type(value) in _public_classes()
    return Shape.of(value) if is_ours else None


def _is_sparse(shape: Shape | None) -> bool:
    return shape is not None and shape.kind in _CELLS


def _is_plain(value: Any, depth: int = 3) -> bool:
    """Whether using it calls none of the user's code."""
    if type(value) not in (list, tuple, dict):
        return type(value) in _PLAIN
    if not depth or len(value) > _MOST_ITEMS:
        return False
    items = [*value, *value.values()] if type(value) is dict else value
    return all(_is_plain(item, depth - 1) for item in items)


def _texts(given: Iterable[Any]) -> Fields:
    flat = (name for each in given for name in (each if type(each) in (list, tuple) else [each]))
    return tuple(dict.fromkeys(name for name in flat if type(name) is str))


def _public_classes() -> list[type]:
    return [value for value in dsl_names().values() if isinstance(value, type)]


def _returned(function: object, owner: type | None = None) -> type:
    """Which of Scaldbook's classes a function says that it returns."""
    if type(function) is staticmethod:
        function = function.__func__
    if type(function) is FunctionType:
        said = signature_of(function).return_annotation
        name = said if type(said) is str else getattr(said, "__name__", "")
        name = name.partition("[")[0].rpartition(".")[2]
        found = owner if name == "Self" else dsl_names().get(name)
        if isinstance(found, type):
            return found
    raise UnknownError

"""Tuples, lists, sets and dicts that are written out item by item."""

import ast
import contextlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from scaldbook.lambdas.kernels import containers
from scaldbook.lambdas.kernels.base import apply, constant, unsupported
from scaldbook.lambdas.vectors.operands import Absent, Bundle, Constant, Operand, SetDisplay
from scaldbook.lambdas.vectors.rows import Rows

if TYPE_CHECKING:
    from scaldbook.lambdas.interpreter.expressions import Evaluator


def collection(evaluator: "Evaluator", node: ast.Tuple | ast.List | ast.Set, rows: Rows) -> Operand:
    pieces = [
        evaluator.value(each.value, rows)
        if isinstance(each, ast.Starred)
        else Bundle(tuple, (evaluator.stored(each, rows),))
        for each in node.elts
    ]
    kind = list if isinstance(node, ast.List) else tuple
    whole = apply(rows, lambda rows, *cases: containers.joined(rows, kind, cases), *pieces)
    if not isinstance(node, ast.Set):
        folded = _folded(rows, kind, whole.parts) if isinstance(whole, Bundle) else None
        return folded or whole
    if isinstance(whole, Bundle) and (folded := _folded(rows, set, whole.parts)):
        return SetDisplay(folded.value)
    return apply(rows, containers.to_set, whole)


def mapping(evaluator: "Evaluator", node: ast.Dict, rows: Rows) -> Operand:
    entries: list[Operand] = []  # A key, its value, the next key, and so on.
    for key, value in zip(node.keys, node.values, strict=True):
        if key:
            entries += [evaluator.value(key, rows), evaluator.stored(value, rows)]
        elif isinstance(other := evaluator.value(value, rows), Absent):
            rows.trip()
        else:
            for name, part in containers.fields_of(rows, other).items():
                entries += [Constant(name), part]
    if folded := _folded(rows, _table, entries):
        return folded
    for each in entries[::2]:
        if each.kind is not str:
            raise unsupported(each)
    names = [constant(each, str) for each in entries[::2]]
    return containers.dict_of(dict(zip(names, entries[1::2], strict=True)))


def _folded(rows: Rows, make: Callable[[Any], Any], parts: Sequence[Operand]) -> Constant | None:
    """A display of constants is one constant, so that tables made from it are made once."""
    if all(type(part) is Constant for part in parts):
        with contextlib.suppress(TypeError):  # Something cannot be hashed.
            values = (constant(part, object) for part in parts)
            return Constant(rows.run.remember(_collect, make, *values))
    return None


def _collect(make: Callable[[Any], Any], *values: Any) -> Any:
    return make(values)


def _table(entries: Sequence[Any]) -> dict[Any, Any]:
    return dict(zip(entries[::2], entries[1::2], strict=True))

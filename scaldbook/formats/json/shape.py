"""The usual shape of a file's lines, as a pattern and a Polars type.

Polars reads JSON fast, but into one type: it rounds, adds keys and drops others. It is given only
the lines that match the pattern, for which it gives exactly what `json.loads` does.
"""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import polars as pl

Item = TypeVar("Item")

_DEEPEST = 8
_LONGEST_PATTERN = 2**16
_GAP = "[ \t]*"
_ESCAPE = r"\\(?:[^u]|u[^dD]|u[dD][0-7]|u[dD][89abAB]..\\u[dD][c-fC-F])"  # No lone surrogate.
_SCALARS: dict[type, tuple[pl.DataType, str]] = {
    bool: (pl.Boolean(), "true|false"),
    int: (pl.Int64(), "-?[1-9][0-9]{0,17}|0|-?[1-8][0-9]{18}"),
    float: (pl.Float64(), r"-?[0-9]{1,17}(?:\.[0-9]{1,20}|(?:\.[0-9]{1,17})?[eE][+-]?[0-9]{1,2})"),
    str: (pl.String(), rf'"(?:[^"\\]|{_ESCAPE})*"'),
}


class Shape(NamedTuple):
    dtype: pl.DataType
    pattern: str


_NULL = Shape(pl.Null(), "null")


def shape_of_lines(rows: Sequence[dict[str, Any]]) -> Shape | None:
    """At the top of a line, a missing key means None, so any of them may be left out."""
    keys = [key for key in _in_usual_order(rows) if key.isprintable()]
    shapes = {key: _shape([row.get(key) for row in rows], 1) for key in keys}
    members = "".join(f"(?:{_member(key, shape)},?)?" for key, shape in shapes.items())
    if not keys or len(members) > _LONGEST_PATTERN:
        return None
    return Shape(_struct(shapes), rf"^{_GAP}\{{{members}\}}{_GAP}$")


def _in_usual_order(rows: Sequence[dict[str, Any]]) -> list[str]:
    """Each key goes after the one that it follows in the commonest line that has it."""
    order: list[str] = []
    for keys, _ in Counter(map(tuple, rows)).most_common(100):
        place = 0
        for key in keys:
            if key not in order:
                order.insert(place, key)
            place = order.index(key) + 1
    return order


def _shape(values: Sequence[Any], depth: int) -> Shape:
    """Of the commonest kind of value, or null."""
    types = [type(value) for value in values if value is not None]
    if not types or depth > _DEEPEST:
        return _NULL
    usual = _commonest(types)
    values = [value for value in values if type(value) is usual]
    if usual is list:
        item = _shape([item for value in values for item in value], depth + 1)
        dtype: pl.DataType = pl.List(item.dtype)
        pattern = rf"\[(?:{_GAP}(?:{item.pattern}){_GAP},?)*\]"
    elif usual is dict:
        keys = _commonest(list(map(tuple, values)))
        if not keys or not all(map(str.isprintable, keys)):
            return _NULL
        shapes = {key: _shape([value.get(key) for value in values], depth + 1) for key in keys}
        dtype = _struct(shapes)
        pattern = r"\{" + ",".join(_member(key, shape) for key, shape in shapes.items()) + r"\}"
    else:
        dtype, pattern = _SCALARS[usual]
    return Shape(dtype, f"{pattern}|null")


def _commonest(items: Sequence[Item]) -> Item:
    return Counter(items).most_common(1)[0][0]


def _struct(shapes: dict[str, Shape]) -> pl.Struct:
    return pl.Struct({key: shape.dtype for key, shape in shapes.items()})


def _member(key: str, shape: Shape) -> str:
    spellings = {json.dumps(key), json.dumps(key, ensure_ascii=False)}
    name = "|".join(map(pl.escape_regex, sorted(spellings)))
    return f"{_GAP}(?:{name}){_GAP}:{_GAP}(?:{shape.pattern}){_GAP}"

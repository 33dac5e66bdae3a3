"""Keys as SQL compares them: a decimal equals its nearest float, and a date its midnight in UTC."""

from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import polars as pl

from scaldbook.values import dtypes
from scaldbook.values.codec import to_column, to_values
from scaldbook.values.dtypes import Shape
from scaldbook.values.equality import families, shared_equality_keys, since_epoch
from scaldbook.values.hashing import nearest_floats

_STRUCTS = (Shape.TUPLE, Shape.DICT, Shape.RECORD)
_MOMENTS = {"dates", "times", "times with a zone"}


def shared_sql_keys(left: pl.Series, right: pl.Series) -> tuple[pl.Series, pl.Series]:
    """`shared_equality_keys`, for SQL."""
    return shared_equality_keys(*_alike(left, right))


def sql_families(
    column: pl.Series, path: tuple[int, ...] = ()
) -> Iterator[tuple[tuple[int, ...], set[str]]]:
    """The sorts of value in a column and in each part of it, after the way to that part."""
    yield path, {"times" if each in _MOMENTS else each for each in families(column)}
    for place, part in enumerate(_parts(column)):
        yield from sql_families(part, (*path, place))


def _parts(column: pl.Series) -> list[pl.Series]:
    if isinstance(column.dtype, pl.List):
        return [dtypes.items_of(column)[0]]
    return dtypes.parts_of(column) if dtypes.shape_of(column.dtype) in _STRUCTS else []


def _alike(left: pl.Series, right: pl.Series) -> tuple[pl.Series, pl.Series]:
    types = left.dtype, right.dtype
    if types[0] == types[1] and not types[0].is_nested():
        return left, right
    parts = _parts(left), _parts(right)
    if 0 < len(parts[0]) == len(parts[1]):
        lefts, rights = zip(*map(_alike, *parts), strict=True)
        return _with_parts(left, lefts), _with_parts(right, rights)
    if dtypes.OBJECT in types:
        values = to_values(left), to_values(right)
        has_floats = any(isinstance(each, float) for side in values for each in side)
        left, right = (to_column([_value(each, has_floats) for each in side]) for side in values)
    elif any(each.is_decimal() for each in types) and any(map(_has_floats, types)):
        left, right = _floats(left), _floats(right)
    elif all(isinstance(each, pl.Date | pl.Datetime) for each in types):
        left, right = _naive(left), _naive(right)
    return left, right


def _has_floats(dtype: pl.DataType) -> bool:
    return dtype.is_float() or dtype == dtypes.NUMBER


def _floats(numbers: pl.Series) -> pl.Series:
    return nearest_floats(numbers) if numbers.dtype.is_decimal() else dtypes.rounded_floats(numbers)


def _with_parts(column: pl.Series, parts: tuple[pl.Series, ...]) -> pl.Series:
    if [part.dtype for part in parts] == dtypes.inner_types(column.dtype):
        return column
    if isinstance(column.dtype, pl.List):
        return dtypes.list_of(parts[0], dtypes.items_of(column)[1])
    return dtypes.struct_of(column.struct.fields, parts, column.is_not_null())


def _naive(moments: pl.Series) -> pl.Series:
    """In UTC and microseconds."""
    if moments.dtype != pl.Date:
        moments = moments.dt.cast_time_unit("us").to_physical()
    return moments.cast(pl.Datetime("us"))


def _value(value: Any, as_float: bool) -> Any:
    match value:
        case Decimal() if as_float:
            return float(value)
        case datetime():
            return datetime(1970, 1, 1) + since_epoch(value)
        case date():
            return datetime.combine(value, time())
    return value

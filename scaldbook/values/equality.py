"""Python's `==` for keys: `1`, `1.0` and `True` meet. As a key, NaN equals NaN."""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from numbers import Number
from typing import Any

import numpy as np
import polars as pl

from scaldbook.values import classes, dtypes
from scaldbook.values.codec import to_column, to_values
from scaldbook.values.dtypes import Shape
from scaldbook.values.merge import concat_columns

_NAN = object()


def is_nan(value: object) -> bool:
    """Also true of NumPy's and `Decimal`'s NaN, and of NaT."""
    return isinstance(value, Number | datetime | np.datetime64) and bool(value != value)


def since_epoch(moment: datetime) -> timedelta:
    """Zoned times compare by this. Python's `==` goes wrong in the hour that a clock repeats."""
    return moment - datetime(1970, 1, 1, tzinfo=UTC if moment.tzinfo else None)


def compares_by_fields(cls: type) -> bool:
    """Whether two instances are equal just when all their fields are."""
    if issubclass(cls, tuple):
        return cls.__eq__ is tuple.__eq__
    if not dataclasses.is_dataclass(cls):
        return False
    generated = classes.is_generated(vars(cls).get("__eq__"))
    return generated and all(field.compare for field in dataclasses.fields(cls))


def polars_can_compare(dtype: pl.DataType) -> bool:
    """Whether Polars finds two values of this type equal just when Python does."""
    shape = dtypes.shape_of(dtype)
    if shape in (Shape.NUMBER, Shape.OBJECT) or isinstance(dtype, pl.Map):
        return False
    if shape is Shape.RECORD and not compares_by_fields(dtypes.record_class(dtype)):
        return False
    return all(map(polars_can_compare, dtypes.inner_types(dtype)))


def equality_key(column: pl.Series) -> pl.Series:
    """A column in which Polars finds the same rows equal as Python does. None stays None."""
    if polars_can_compare(column.dtype):
        return column
    if (floats := dtypes.exact_floats(column)) is not None:
        return floats
    if dtypes.shape_of(column.dtype) is Shape.TUPLE:
        parts = [equality_key(part) for part in dtypes.parts_of(column)]
        return dtypes.tuple_of(parts, column.is_not_null())
    return _ids(to_values(column))


def shared_equality_keys(left: pl.Series, right: pl.Series) -> tuple[pl.Series, pl.Series]:
    """`equality_key` for two columns whose rows are compared with each other."""
    if left.dtype == right.dtype and polars_can_compare(left.dtype):
        return left, right
    both = equality_key(concat_columns([left, right]))
    return both.slice(0, len(left)), both.slice(len(left))


def matching(frame: pl.DataFrame, row: Mapping[str, Any]) -> pl.Series:
    """Which of the frame's rows have these values."""
    same = pl.repeat(True, frame.height, eager=True)
    for field, value in row.items():
        keys, key = shared_equality_keys(frame.get_column(field), to_column([value]))
        same &= keys.eq_missing(key)
    return same


def _ids(values: Sequence[Any]) -> pl.Series:
    ids: dict[Hashable, int] = {}
    numbers = [None if v is None else ids.setdefault(hashable(v), len(ids)) for v in values]
    return pl.Series(numbers, dtype=pl.Int64)


def hashable(value: Any) -> Hashable:
    """A dict key that stands for the value, though it be or hold a list, a dict or NaN."""
    cls = type(value)
    if cls is str or cls is int:
        return value  # type: ignore[no-any-return]
    if is_nan(value):
        return _NAN
    if isinstance(value, datetime) and value.tzinfo:
        return datetime, since_epoch(value)
    if isinstance(value, bytearray):
        return bytes(value)
    if isinstance(value, tuple) and compares_by_fields(cls):
        return tuple(map(hashable, value))
    if isinstance(value, list):
        return list, *map(hashable, value)
    if isinstance(value, set | frozenset):
        return frozenset(map(hashable, value))
    if isinstance(value, dict):
        return dict, frozenset((key, hashable(item)) for key, item in value.items())
    if compares_by_fields(cls):
        return cls, *(hashable(getattr(value, field.name)) for field in dataclasses.fields(cls))
    return value  # type: ignore[no-any-return]


def families(column: pl.Series) -> set[str]:
    """The sorts of value in a column. Values of two sorts are never equal."""
    if dtypes.shape_of(column.dtype) is Shape.OBJECT:
        return set(map(_family, to_values(column.drop_nulls())))
    if column.null_count() == len(column):
        return set()
    present = column.drop_nulls() if column.has_nulls() else column
    return {_family(to_values(present.slice(0, 1))[0])}


def _family(value: object) -> str:
    if isinstance(value, datetime):
        return "times with a zone" if value.tzinfo else "times"
    return next((name for cls, name in _FAMILIES if isinstance(value, cls)), "objects")


_FAMILIES: list[tuple[Any, str]] = [
    (str, "text"),
    (Number | np.bool_, "numbers"),
    (bytes | bytearray, "bytes"),
    (date, "dates"),
    (timedelta, "durations"),
    (tuple, "tuples"),
    (list, "lists"),
]

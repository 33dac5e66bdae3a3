"""A hash for partitioning. Equal keys get the same one in every process and column type."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from enum import Enum
from numbers import Number
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.values import classes, dtypes
from scaldbook.values.codec import to_column, to_values
from scaldbook.values.dtypes import Shape
from scaldbook.values.equality import compares_by_fields, is_nan, since_epoch

Hashes = NDArray[np.uint64]
_EXACT_POWERS = 22  # Of ten, in a float.
_MICROS_A_DAY = 86_400e6


def row_hashes(columns: Sequence[pl.Series]) -> Hashes:
    """One hash for each row of one or more columns."""
    first, *rest = map(_hashes, columns)
    return scrambled(sum(rest, first)) if rest else first


def scrambled(numbers: Hashes) -> Hashes:
    """SplitMix64's finalizer. It keeps 0, which is the hash of None and of empty containers."""
    numbers = (numbers ^ (numbers >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ (numbers >> 27)) * np.uint64(0x94D049BB133111EB)
    numbers ^= numbers >> 31
    return numbers


def _hashes(column: pl.Series) -> Hashes:
    hashes = _present_hashes(dtypes.widened(column))
    return hashes * column.is_not_null().to_numpy() if column.has_nulls() else hashes


def _present_hashes(column: pl.Series) -> Hashes:
    """A container's hash comes from the sum of its items', so sets and dicts need no order."""
    match dtypes.shape_of(column.dtype):
        case Shape.SCALAR:
            return _scalar_hashes(column)
        case Shape.NUMBER:
            return _scalar_hashes(dtypes.rounded_floats(column))
        case Shape.LIST:
            items, lengths = dtypes.items_of(column)
            sums = np.concatenate([np.zeros(1, np.uint64), _hashes(items).cumsum()])
            ends = lengths.fill_null(0).cast(pl.Int64).cum_sum().to_numpy()
            return scrambled(np.diff(sums[ends], prepend=np.uint64(0)))
        case Shape.OBJECT:
            return _object_hashes(to_values(column))
        case Shape.RECORD if not compares_by_fields(dtypes.record_class(column.dtype)):
            return _object_hashes(to_values(column))
        case _:
            parts = map(_hashes, dtypes.parts_of(column))
            return scrambled(sum(parts, np.zeros(len(column), np.uint64)))


def _scalar_hashes(column: pl.Series) -> Hashes:
    dtype = column.dtype
    if dtype.is_decimal():
        return nearest_floats(column).hash().to_numpy()
    if dtype.is_nested() or dtype == pl.Duration:
        return _object_hashes(to_values(column))
    if dtype.is_numeric() or dtype == pl.Boolean:
        column = column.cast(pl.Float64)
    elif isinstance(dtype, pl.Datetime):
        column = column.dt.cast_time_unit("us").to_physical().cast(pl.Float64)
    elif dtype == pl.Date:  # As its midnight, which it equals in SQL.
        column = column.to_physical().cast(pl.Float64) * _MICROS_A_DAY
    return column.hash().to_numpy()


def nearest_floats(decimals: pl.Series) -> pl.Series:
    """`float` of each. One division of exact floats gives it, where Polars' cast may not."""
    assert isinstance(decimals.dtype, pl.Decimal)
    digits, scale = decimals.to_physical().cast(pl.Float64).to_numpy(), decimals.dtype.scale
    if scale > _EXACT_POWERS or (np.abs(digits) >= dtypes.EXACT_IN_FLOAT).any():
        return pl.Series([x if x is None else float(x) for x in decimals], dtype=pl.Float64)
    return pl.Series(digits / float(10**scale), nan_to_null=True)


def _object_hashes(values: Sequence[Any]) -> Hashes:
    stand_ins = list(map(_stand_in, values))
    rows_by_type = defaultdict(list)
    for row, value in enumerate(stand_ins):
        rows_by_type[type(value)].append(row)
    hashes = np.zeros(len(values), np.uint64)
    for rows in rows_by_type.values():
        hashes[rows] = _hashes(to_column([stand_ins[row] for row in rows]))
    return hashes


def _stand_in(value: Any) -> Any:
    """A value with a column type that hashes as all that equal this value must.

    Objects with an `__eq__` of their own get None: they all meet in one partition.
    """
    match value:
        case _ if is_nan(value):
            return math.nan
        case np.datetime64() | np.timedelta64():
            return _stand_in(value.astype(f"{value.dtype.kind}8[us]").item())
        case str():
            return value.encode(errors="replace").decode()
        case Number() | np.bool_():
            return _as_float(value)
        case bytes() | bytearray():
            return bytes(value)
        case datetime():
            return float(since_epoch(value) // timedelta(microseconds=1))
        case date():
            return date.fromordinal(value.toordinal())
        case time():
            return None if value.tzinfo else value.replace(fold=0)
        case timedelta():
            return value.total_seconds()
        case dict():
            return list(value.values())
        case list() | set() | frozenset():
            return list(value)
        case Enum():
            return value.name
        case UUID():
            return value.bytes
    if not compares_by_fields(type(value)):
        return None
    if isinstance(value, tuple):
        return list(value)
    return [getattr(value, field) for field in classes.record_fields(type(value))]


def _as_float(number: Any) -> float | None:
    try:
        return complex(number).real
    except OverflowError:
        return None

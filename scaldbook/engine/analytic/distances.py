"""The values that lie a distance from those of a column."""

from datetime import datetime, timedelta
from fractions import Fraction
from typing import Any

import polars as pl

from scaldbook.plan.analytics import Distance
from scaldbook.values import dtypes
from scaldbook.values.codec import to_column, to_values
from scaldbook.values.equality import since_epoch

_TICKS_IN_A_MICROSECOND = {"ns": Fraction(1000), "us": Fraction(1), "ms": Fraction(1, 1000)}
_MICROSECOND = timedelta(microseconds=1)
_MOST_TICKS = 2**125  # With any decimal, it still fits in 128 bits.


def moved(keys: pl.Series, by: Distance) -> tuple[pl.Series, pl.Series]:
    """The keys and the moved keys, in a form that keeps their order. Times move by elapsed time."""
    keys = dtypes.widened(keys)
    if (ticks := _ticks(keys.dtype, by)) is not None and abs(ticks) <= _MOST_TICKS:
        whole = keys.to_physical().cast(pl.Int128)
        return whole, whole + pl.Series([int(ticks)], dtype=pl.Int128)
    floats = keys if keys.dtype == pl.Float64 else dtypes.exact_floats(keys)
    if floats is not None and not isinstance(by, timedelta):
        return floats, floats + float(by)
    values = list(map(_unzoned, to_values(keys)))
    return to_column(values), to_column([None if each is None else each + by for each in values])


def _ticks(dtype: pl.DataType, by: Distance) -> Fraction | None:
    """The distance in the units that the type counts in."""
    if not isinstance(by, timedelta):
        if isinstance(dtype, pl.Decimal):
            return Fraction(str(by)) * Fraction(10) ** dtype.scale
        return Fraction(by) if dtype == pl.Int64 else None
    if isinstance(dtype, pl.Datetime | pl.Duration):
        return by // _MICROSECOND * _TICKS_IN_A_MICROSECOND[dtype.time_unit]
    return Fraction(by // _MICROSECOND, timedelta(1) // _MICROSECOND) if dtype == pl.Date else None


def _unzoned(value: Any) -> Any:
    return since_epoch(value) if isinstance(value, datetime) and value.tzinfo else value

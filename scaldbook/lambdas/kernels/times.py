"""Dates, times and durations as ints, and their arithmetic."""

import functools
import operator
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels import numbers
from scaldbook.lambdas.kernels.base import (
    REAL,
    WHOLE,
    AlwaysRaisesError,
    array,
    column,
    each,
    series,
    unsupported,
)
from scaldbook.lambdas.vectors.operands import (
    SCALARS,
    Aware,
    Bundle,
    Column,
    Constant,
    Ints,
    Operand,
)
from scaldbook.lambdas.vectors.rows import Rows

SECOND = 10**6  # In ticks.
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND
EPOCH = date(1970, 1, 1).toordinal()
KINDS = (date, datetime, Aware, time, timedelta)

_FIRST_DAY, _LAST_DAY = date.min.toordinal() - EPOCH, date.max.toordinal() - EPOCH
_RANGES: dict[type, tuple[int, int]] = {
    date: (_FIRST_DAY, _LAST_DAY),
    datetime: (_FIRST_DAY * DAY, (_LAST_DAY + 1) * DAY - 1),
    time: (0, DAY - 1),
    timedelta: (1 - 2**63, 2**63 - 1),
}


def ticks(rows: Rows, operand: Operand) -> Any:
    """Days for a date, and otherwise microseconds. An aware datetime counts in UTC."""
    if operand.kind is Aware:
        local, offset = split_zone(operand)
        return ticks(rows, local) - ticks(rows, offset)
    physical = series(rows, operand, *_RANGES, length=1).to_physical().cast(pl.Int64)
    values = array(
        rows, Constant(physical[0]) if isinstance(operand, Constant) else Column(physical), int
    )
    return values // 1000 if operand.kind is time else values


def from_ticks(rows: Rows, kind: type, values: Any) -> Column:
    """The inverse of `ticks`. What is out of Python's range trips."""
    first, last = _RANGES[kind]
    if _trip_outside(rows, values, first, last):
        values = values.clip(first, last)
    return Column(
        column(rows, values * 1000 if kind is time else values).series.cast(SCALARS[kind])
    )


def _trip_outside(rows: Rows, values: Any, first: int, last: int) -> bool:
    outside = np.size(values) and (int(np.min(values)) < first or int(np.max(values)) > last)
    if outside:
        rows.trip((values < first) | (values > last))
    return bool(outside)


def split_zone(aware: Operand) -> tuple[Operand, Operand]:
    """The local time and the offset."""
    match aware:
        case Bundle(parts=(local, offset)):
            return local, offset
        case Constant(value):
            return Constant(value.replace(tzinfo=None)), Constant(value.utcoffset())
    assert isinstance(aware, Column)
    return Column(aware.series.to_physical().cast(SCALARS[datetime])), Constant(timedelta())


def without_zone(operand: Operand) -> Operand:
    return split_zone(operand)[0] if operand.kind is Aware else operand


def in_zone_of(model: Operand, local: Operand) -> Operand:
    return Bundle(Aware, (local, split_zone(model)[1])) if model.kind is Aware else local


@functools.cache
def _month_starts() -> Ints:
    months = np.arange("0001-01", "10000-02", dtype="datetime64[M]")
    return months.astype("datetime64[D]").astype(np.int64)


def days_of(rows: Rows, year: Any, month: Any, day: Any) -> Any:
    """The ticks of a date. One that is not in the calendar trips."""
    index = year * 12 + month - np.int64(13)
    start, end = (_month_starts().take(each, mode="clip") for each in (index, index + 1))
    _trip_outside(rows, year, 1, 9999)
    _trip_outside(rows, month, 1, 12)
    rows.trip((day < 1) | (day > end - start))
    return start + (day - 1)


def clock_of(rows: Rows, hour: Any, minute: Any, second: Any, microsecond: Any) -> Any:
    """The ticks of a time of day. One that is not on the clock trips."""
    total: Any = np.int64(0)
    for values, limit in [(hour, 24), (minute, 60), (second, 60), (microsecond, SECOND)]:
        _trip_outside(rows, values, 0, limit - 1)
        total = total * limit + values
    return total


def arithmetic(rows: Rows, op: numbers.Operator, left: Operand, right: Operand) -> Operand:
    a, b = left.kind, right.kind
    moment_last = op is operator.add and a is timedelta and b in (date, datetime, Aware)
    if moment_last or (op is operator.mul and a in REAL):
        return arithmetic(rows, op, right, left)
    if a is timedelta:
        return _duration_arithmetic(rows, op, left, right)
    if op in (operator.add, operator.sub) and a in (date, datetime, Aware) and b is timedelta:
        local = without_zone(left)
        shift = ticks(rows, right) // (DAY if a is date else 1)
        moved = numbers.whole(rows, op, ticks(rows, local), shift)
        return in_zone_of(left, from_ticks(rows, local.kind, moved))
    if op is operator.sub and a is b and a in (date, datetime, Aware):
        gap = ticks(rows, left) - ticks(rows, right)
        return from_ticks(rows, timedelta, gap * DAY if a is date else gap)
    if {a, b} == {datetime, Aware}:
        raise AlwaysRaisesError
    raise unsupported(left, right)


def _duration_arithmetic(
    rows: Rows, op: numbers.Operator, left: Operand, right: Operand
) -> Operand:
    if right.kind is timedelta and op in (operator.truediv, operator.floordiv):
        a, b = (column(rows, ticks(rows, side)) for side in (left, right))
        return numbers.arithmetic(rows, op, a, b)
    if right.kind is timedelta and op in (operator.add, operator.sub, operator.mod):
        other = ticks(rows, right)
    elif right.kind in WHOLE and op in (operator.mul, operator.floordiv):
        other = array(rows, right, *WHOLE)
    elif right.kind in REAL and op in (operator.mul, operator.truediv):
        return each(rows, op, timedelta, left, right)
    else:
        raise unsupported(left, right)
    return from_ticks(rows, timedelta, numbers.whole(rows, op, ticks(rows, left), other))

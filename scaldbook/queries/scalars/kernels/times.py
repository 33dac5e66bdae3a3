"""Dates, timestamps and intervals as integers, and their arithmetic."""

import operator
from datetime import date

import polars as pl

from scaldbook.queries.scalars.columns import computed, filled, length_of, spread
from scaldbook.queries.scalars.kernels import exact
from scaldbook.queries.scalars.kinds import (
    BIGINT,
    DATE,
    DURATION,
    INTERVAL,
    TIME,
    TIMESTAMP,
    Interval,
)
from scaldbook.queries.scalars.table import check, refusal
from scaldbook.values import dtypes

SECOND = 1_000_000
DAY = 86_400 * SECOND
MONTH = 30 * DAY
"""Where intervals are compared or divided."""

MICROS = {
    "microsecond": 1,
    "millisecond": 1000,
    "second": SECOND,
    "minute": 60 * SECOND,
    "hour": 3600 * SECOND,
    "day": DAY,
    "week": 7 * DAY,
}
MONTHS = {"month": 1, "quarter": 3, "year": 12, "decade": 120, "century": 1200, "millennium": 12000}

_ALIASES = {
    "microsecond": "us usec usecs usecond useconds",
    "millisecond": "ms msec msecs msecond mseconds",
    "second": "s sec secs",
    "minute": "m min mins",
    "hour": "h hr hrs",
    "day": "d dayofmonth",
    "week": "w weekofyear",
    "month": "mon mons",
    "quarter": "",
    "year": "y yr yrs",
    "decade": "dec decs",
    "century": "cent centuries",
    "millennium": "mil mils millennia",
    "dow": "dayofweek weekday",
    "isodow": "dayofweek_iso dayofweekiso",
    "doy": "dayofyear",
    "isoyear": "",
    "yearweek": "",
    "epoch": "",
}
UNITS = {
    alias: unit for unit, more in _ALIASES.items() for alias in (unit, f"{unit}s", *more.split())
}
_FIRST_DAY, _LAST_DAY = ((day - date(1970, 1, 1)).days for day in (date.min, date.max))
_RANGE = "is outside the years 1 to 9999"


def unit_named(name: str) -> str:
    if name.lower() not in UNITS:
        raise refusal(f"has the unknown unit {name!r}")
    return UNITS[name.lower()]


def days_of(dates: pl.Series) -> pl.Series:
    return dates.to_physical().cast(BIGINT)


def micros_of(column: pl.Series) -> pl.Series:
    """Since 1970, since midnight, or in an interval."""
    if column.dtype == DATE:
        return exact.whole(operator.mul, days_of(column), pl.Series([DAY]))
    if column.dtype == INTERVAL:
        months, rest = parts_of(column)
        return exact.whole(
            operator.add, exact.whole(operator.mul, months, pl.Series([MONTH])), rest
        )
    return column.to_physical() // 1000 if column.dtype == TIME else column.to_physical()


def date_of(days: pl.Series) -> pl.Series:
    check((days < _FIRST_DAY) | (days > _LAST_DAY), _RANGE, OverflowError)
    return days.cast(pl.Int32).cast(DATE)


def moment_of(micros: pl.Series, dtype: pl.DataType = TIMESTAMP) -> pl.Series:
    check((micros < _FIRST_DAY * DAY) | (micros >= (_LAST_DAY + 1) * DAY), _RANGE, OverflowError)
    return micros.cast(BIGINT).cast(dtype)


def time_of(micros: pl.Series) -> pl.Series:
    return (micros % DAY * 1000).cast(TIME)


def parts_of(intervals: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The months, and the microseconds besides."""
    if intervals.dtype == DURATION:
        return filled(0, intervals, BIGINT), intervals.to_physical()
    months, rest = dtypes.parts_of(intervals)
    return months, rest.to_physical()


def interval_of(months: pl.Series | None, micros: pl.Series) -> pl.Series:
    if months is None:
        return micros.cast(DURATION)
    count = length_of([months, micros])
    months, micros = spread(months, count), spread(micros, count)
    present = months.is_not_null() & micros.is_not_null()
    return dtypes.record_of(Interval, [months, micros.cast(DURATION)], present)


def months_of(moments: pl.Series) -> pl.Series:
    """Since the start of the year 0."""
    return computed(lambda at: at.dt.year().cast(BIGINT) * 12 + at.dt.month() - 1, moments)


def first_day_of(months: pl.Series) -> pl.Series:
    """The inverse of `months_of`, in days. The month after the last one has an answer too."""
    check((months < 12) | (months > 12 * 10_000), _RANGE, OverflowError)
    return days_of(computed(lambda month: pl.date(month // 12, month % 12 + 1, 1), months))


def shifted(moments: pl.Series, intervals: pl.Series) -> pl.Series:
    """Months go first. A day that the new month lacks becomes its last."""
    dtype = TIMESTAMP if moments.dtype == DATE else moments.dtype
    micros = micros_of(moments)
    if intervals.dtype == DURATION:
        return moment_of(exact.whole(operator.add, micros, intervals.to_physical()), dtype)
    more, rest = parts_of(intervals)
    months = exact.whole(operator.add, months_of(moments), more)
    first = first_day_of(months)
    wanted, last = first + moments.dt.day().cast(BIGINT) - 1, first_day_of(months + 1) - 1
    days = computed(lambda day, last: day.clip(upper_bound=last), wanted, last)
    return moment_of(exact.whole(operator.add, days * DAY + micros % DAY, rest), dtype)

"""Functions of dates, times and intervals. The session's time zone is UTC."""

import operator
from collections.abc import Callable
from functools import partial
from zoneinfo import ZoneInfo

import polars as pl

from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.columns import computed, either, filled
from scaldbook.queries.scalars.kernels import arithmetic, exact, times
from scaldbook.queries.scalars.kernels.casts import cast
from scaldbook.queries.scalars.kernels.parameters import FLOAT, INT, MOMENT, SPAN, TEMPORAL, TEXT
from scaldbook.queries.scalars.kernels.times import (
    DAY,
    MICROS,
    MONTHS,
    SECOND,
    micros_of,
    months_of,
)
from scaldbook.queries.scalars.kinds import BIGINT, TIMESTAMP, ZONED, MismatchError
from scaldbook.queries.scalars.table import ANY, check, define, refusal

_OF_DATES: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "year": lambda at: at.dt.year(),
    "month": lambda at: at.dt.month(),
    "day": lambda at: at.dt.day(),
    "quarter": lambda at: at.dt.quarter(),
    "week": lambda at: at.dt.week(),
    "dow": lambda at: at.dt.weekday() % 7,
    "isodow": lambda at: at.dt.weekday(),
    "doy": lambda at: at.dt.ordinal_day(),
    "isoyear": lambda at: at.dt.iso_year(),
    "yearweek": lambda at: at.dt.iso_year() * 100 + at.dt.week(),
    "decade": lambda at: at.dt.year() // 10,
    "century": lambda at: at.dt.century(),
    "millennium": lambda at: at.dt.millennium(),
}
_OF_CLOCKS = {
    "hour": DAY,
    "minute": MICROS["hour"],
    "second": MICROS["minute"],
    "millisecond": MICROS["minute"],
    "microsecond": MICROS["minute"],
}
"""The span within which each is counted."""

_MONDAY = 10_959 * DAY
"""3 January 2000, from which weeks and buckets are counted."""


def _towards_zero(ints: pl.Series, unit: int) -> pl.Series:
    return exact.divided(ints, pl.Series([unit]), "trunc")


@define("date_part datepart", TEXT.setting, TEMPORAL)
def part(name: str, column: pl.Series) -> pl.Series:
    unit = times.unit_named(name)
    if unit == "epoch":
        return _seconds(column)
    if column.dtype in kinds.INTERVALS:
        return _part_of_interval(unit, column)
    if unit in _OF_CLOCKS:
        return micros_of(column) % _OF_CLOCKS[unit] // MICROS[unit]
    if column.dtype == kinds.TIME:
        raise MismatchError
    return computed(_OF_DATES[unit], column).cast(BIGINT)


def _seconds(column: pl.Series) -> pl.Series:
    seconds = arithmetic.divide(micros_of(column), filled(SECOND, column, BIGINT))
    if column.dtype != kinds.INTERVAL:
        return seconds
    return seconds + _towards_zero(times.parts_of(column)[0], 12) * (5.25 * 86_400)


def _part_of_interval(unit: str, intervals: pl.Series) -> pl.Series:
    months, micros = times.parts_of(intervals)
    months = months + micros * 0
    if unit in _OF_CLOCKS:
        rest = exact.remainder(micros, pl.Series([_OF_CLOCKS[unit]]))
        return _towards_zero(rest, MICROS[unit])
    if unit in ("month", "quarter"):
        rest = exact.remainder(months, pl.Series([12]))
        return rest if unit == "month" else _towards_zero(rest, 3) + 1
    if unit in MONTHS or unit == "day":
        return _towards_zero(micros, DAY) if unit == "day" else _towards_zero(months, MONTHS[unit])
    raise MismatchError


for _name in (*_OF_DATES, *_OF_CLOCKS, "epoch", "dayofmonth", "dayofweek", "dayofyear"):
    define(_name, TEMPORAL, total=True)(partial(part, _name))
define("weekday", TEMPORAL, total=True)(partial(part, "dow"))
define("weekofyear", TEMPORAL, total=True)(partial(part, "week"))
define("dayname", MOMENT, total=True)(lambda at: at.dt.to_string("%A"))
define("monthname", MOMENT, total=True)(lambda at: at.dt.to_string("%B"))
define("epoch_us", TEMPORAL, total=True)(micros_of)
define("epoch_ns", TEMPORAL)(lambda at: exact.whole(operator.mul, micros_of(at), pl.Series([1000])))
define("last_day", MOMENT)(lambda at: times.date_of(times.first_day_of(months_of(at) + 1) - 1))


@define("epoch_ms", ANY)
def epoch_ms(column: pl.Series) -> pl.Series:
    """Turns a timestamp into milliseconds, or milliseconds into a timestamp."""
    if column.dtype == BIGINT:
        return times.moment_of(exact.whole(operator.mul, column, pl.Series([1000])))
    return _towards_zero(micros_of(TEMPORAL.convert(column)), 1000)


@define("to_timestamp", FLOAT)
def to_timestamp(seconds: pl.Series) -> pl.Series:
    return times.moment_of(cast(seconds * SECOND, BIGINT), ZONED)


def _length(name: str) -> str:
    unit = times.unit_named(name)
    unit = "day" if unit in ("dow", "isodow", "doy") else "second" if unit == "epoch" else unit
    if unit not in MICROS and unit not in MONTHS:
        raise refusal(f"cannot count in the unit {name!r}")
    return unit


@define("date_trunc datetrunc", TEXT.setting, MOMENT)
def truncated(name: str, moments: pl.Series, *, input_type_preserved: bool = False) -> pl.Series:
    if input_type_preserved:
        return cast(truncated(name, moments), moments.dtype)
    unit, dtype = _length(name), ZONED if moments.dtype == ZONED else TIMESTAMP
    if unit in MONTHS:
        months = months_of(moments)
        return times.moment_of(times.first_day_of(months - months % MONTHS[unit]) * DAY, dtype)
    micros = micros_of(moments)
    return times.moment_of(micros - (micros - _MONDAY) % MICROS[unit], dtype)


@define("time_bucket", SPAN, MOMENT)
def bucket(widths: pl.Series, moments: pl.Series, origin: pl.Series | None = None) -> pl.Series:
    months, micros = times.parts_of(widths)
    check(
        (months < 0) | (micros < 0) | ((months > 0) == (micros > 0)),
        "needs months or less, not both",
    )
    at, month = micros_of(moments), months_of(moments)
    by_micros = at - (at - (_MONDAY if origin is None else micros_of(origin))) % micros
    first = month - (month - (2000 * 12 if origin is None else months_of(origin))) % months
    starts = either(months > 0, times.first_day_of(first) * DAY, by_micros)
    return cast(times.moment_of(starts), moments.dtype)


@define("date_diff datediff", TEXT.setting, TEMPORAL)
def boundaries(name: str, start: pl.Series, end: pl.Series) -> pl.Series:
    """How many times the unit turns over between them."""
    unit = _length(name)
    if unit == "week":
        return _towards_zero(boundaries("day", start, end), 7)
    if unit in MONTHS:
        start, end = map(MOMENT.convert, (start, end))
        return months_of(end) // MONTHS[unit] - months_of(start) // MONTHS[unit]
    return micros_of(end) // MICROS[unit] - micros_of(start) // MICROS[unit]


@define("date_sub datesub", TEXT.setting, MOMENT)
def elapsed(name: str, start: pl.Series, end: pl.Series) -> pl.Series:
    """How many whole units fit between them."""
    unit, start, end = _length(name), micros_of(start), micros_of(end)
    if unit in MICROS:
        return _towards_zero(end - start, MICROS[unit])
    back = end < start
    early, late = either(back, end, start).cast(TIMESTAMP), either(back, start, end).cast(TIMESTAMP)
    months = months_of(late) - months_of(early)
    reached = times.shifted(early, times.interval_of(months, pl.Series([0])))
    whole = (months - (reached > late).cast(BIGINT)) // MONTHS[unit]
    return either(back, -whole, whole)


define("date_add", ANY, broadcasts=True)(arithmetic.add)


@define("make_date", INT)
def make_date(
    year: pl.Series, month: pl.Series | None = None, day: pl.Series | None = None
) -> pl.Series:
    if month is None or day is None:
        return times.date_of(year)
    check((year < 1) | (year > 9999) | (month < 1) | (month > 12), "is no date")
    first, following = (times.first_day_of(year * 12 + month + more) for more in (-1, 0))
    check((day < 1) | (day > following - first), "is no date")
    return times.date_of(first + day - 1)


@define("make_time", INT, INT, FLOAT)
def make_time(hour: pl.Series, minute: pl.Series, second: pl.Series) -> pl.Series:
    bad = (hour < 0) | (hour > 23) | (minute < 0) | (minute > 59) | (second < 0) | (second >= 60)
    check(bad, "is no time")
    return times.time_of((hour * 60 + minute) * 60 * SECOND + cast(second * SECOND, BIGINT))


@define("make_timestamp", INT, INT, INT, INT, INT, FLOAT)
def make_timestamp(first: pl.Series, *more: pl.Series) -> pl.Series:
    if len(more) not in (0, 5):
        raise MismatchError
    if not more:
        return times.moment_of(first)
    return arithmetic.add(make_date(first, *more[:2]), make_time(*more[2:]))


@define(":interval", TEXT.setting, FLOAT)
def interval(name: str, amounts: pl.Series) -> pl.Series:
    """Only seconds and milliseconds keep a fraction."""
    unit = _length(name)
    if unit in ("second", "millisecond"):
        return times.interval_of(None, cast(amounts * MICROS[unit], BIGINT))
    size = pl.Series([MONTHS.get(unit) or MICROS[unit]])
    total = exact.whole(operator.mul, cast(amounts.truncate(), BIGINT), size)
    return times.interval_of(total, size * 0) if unit in MONTHS else times.interval_of(None, total)


for _name in (*MICROS, "month", "quarter", "year", "decade"):
    define(f"to_{_name}s", FLOAT)(partial(interval, _name))


@define(":to_interval", ANY)
def to_interval(column: pl.Series) -> pl.Series:
    """CAST to INTERVAL."""
    return column if column.dtype in kinds.INTERVALS else cast(column, kinds.INTERVAL)


@define("timezone", TEXT.setting, MOMENT)
def at_time_zone(zone: str, moments: pl.Series) -> pl.Series:
    """Turns an instant into the zone's clock time, or that into an instant."""
    try:
        ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        raise refusal(f"has the unknown time zone {zone!r}") from None
    if moments.dtype == ZONED:
        return moments.dt.convert_time_zone(zone).dt.replace_time_zone(None)

    def instants(clocks: pl.Series) -> pl.Series:
        return micros_of(clocks.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null"))

    clocks = cast(moments, TIMESTAMP)
    # A time that the clock skipped has the offset of the day before.
    skipped = instants((micros_of(clocks) - DAY).cast(TIMESTAMP)) + DAY
    return times.moment_of(instants(clocks).fill_null(skipped), ZONED)

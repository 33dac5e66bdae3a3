"""The constructors, attributes and methods of the `datetime` module."""

import operator
from datetime import UTC, date, datetime, time, timedelta, timezone
from time import localtime
from typing import Any

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels import numbers, time_text, times
from scaldbook.lambdas.kernels.base import (
    REAL,
    Kernel,
    column,
    constant,
    each,
    index,
    is_none,
    series,
    unsupported,
)
from scaldbook.lambdas.kernels.times import DAY, HOUR, MINUTE, SECOND, from_ticks, ticks
from scaldbook.lambdas.vectors.operands import (
    NONE,
    ZERO,
    Aware,
    Bundle,
    Column,
    Constant,
    Operand,
    is_plain_offset,
)
from scaldbook.lambdas.vectors.rows import Rows

_DATED = (date, datetime, Aware)
_CALENDAR = ("year", "month", "day")
_CLOCK = {
    "hour": (HOUR, 24),
    "minute": (MINUTE, 60),
    "second": (SECOND, 60),
    "microsecond": (1, SECOND),
}
_UNITS = {"days": DAY, "seconds": SECOND, "microseconds": 1, "milliseconds": 1000}
_UNITS |= {"minutes": MINUTE, "hours": HOUR, "weeks": 7 * DAY}
_IsoDate = type(date.min.isocalendar())


def _local_ticks(rows: Rows, moment: Operand) -> Any:
    return ticks(rows, times.without_zone(moment))


def _days(rows: Rows, moment: Operand) -> Any:
    return _local_ticks(rows, moment) // (1 if moment.kind is date else DAY)


def _in_calendar(name: str) -> Kernel:
    def kernel(rows: Rows, moment: Operand, /) -> Operand:
        values = series(rows, times.without_zone(moment), date, datetime)
        return Column(getattr(values.dt, name)().cast(pl.Int64))

    return kernel


def _digit(unit: int, base: int) -> Kernel:
    def kernel(rows: Rows, moment: Operand, /) -> Operand:
        units = _local_ticks(rows, moment) // unit
        return column(rows, units - units // base * base)  # Quicker than NumPy's `%`.

    return kernel


def _zoned(rows: Rows, local: Operand, zone: Operand) -> Operand:
    if is_none(zone):
        return local
    offset = constant(zone, timezone).utcoffset(None)
    if not is_plain_offset(constant(zone, timezone)):
        raise unsupported(zone)
    rows.need(local)
    return Bundle(Aware, (local, Constant(offset)))


def _date(rows: Rows, /, year: Operand, month: Operand, day: Operand) -> Operand:
    return from_ticks(
        rows, date, times.days_of(rows, *(index(rows, n) for n in (year, month, day)))
    )


def _time(
    rows: Rows,
    /,
    hour: Operand = ZERO,
    minute: Operand = ZERO,
    second: Operand = ZERO,
    microsecond: Operand = ZERO,
) -> Operand:
    clock = (index(rows, number) for number in (hour, minute, second, microsecond))
    return from_ticks(rows, time, times.clock_of(rows, *clock))


def _combine(rows: Rows, day: Operand, clock: Operand, /) -> Operand:
    if day.kind not in _DATED or clock.kind is not time:
        raise unsupported(day, clock)
    return from_ticks(rows, datetime, _days(rows, day) * DAY + ticks(rows, clock))


def _datetime(
    rows: Rows,
    /,
    year: Operand,
    month: Operand,
    day: Operand,
    hour: Operand = ZERO,
    minute: Operand = ZERO,
    second: Operand = ZERO,
    microsecond: Operand = ZERO,
    tzinfo: Operand = NONE,
) -> Operand:
    clock = _time(rows, hour, minute, second, microsecond)
    return _zoned(rows, _combine(rows, _date(rows, year, month, day), clock), tzinfo)


def _timedelta(rows: Rows, /, *given: Operand, **named: Operand) -> Operand:
    amounts = dict(zip(_UNITS, given, strict=False)) | named
    known = len(amounts) == len(given) + len(named) and amounts.keys() <= _UNITS.keys()
    if not known or any(amount.kind not in REAL for amount in amounts.values()):
        raise unsupported(*amounts.values())
    total, leftover = np.int64(0), np.float64(0)
    for unit in sorted(amounts, key=_UNITS.__getitem__):  # The order in which CPython rounds.
        if amounts[unit].kind is float:
            fraction, count = np.modf(numbers.floats(rows, amounts[unit]))
            fraction, more = np.modf(fraction * _UNITS[unit])
            total = numbers.whole(rows, operator.add, total, numbers.to_ints(rows, more).array)
            count, leftover = numbers.to_ints(rows, count).array, leftover + fraction
        else:
            count = index(rows, amounts[unit])
        part = numbers.whole(rows, operator.mul, count, np.int64(_UNITS[unit]))
        total = numbers.whole(rows, operator.add, total, part)
    if np.any(leftover):
        low = np.floor(leftover)
        is_tie = leftover == low + 0.5
        last = np.where(is_tie, low + ((total + low.astype(np.int64)) & 1), np.rint(leftover))
        total = numbers.whole(rows, operator.add, total, last.astype(np.int64))
    return from_ticks(rows, timedelta, total)


def _replace(rows: Rows, moment: Operand, /, **changes: Operand) -> Operand:
    zone = changes.pop("tzinfo", None) if moment.kind is not date else None
    if not changes.keys() <= {*_CALENDAR, *(() if moment.kind is date else _CLOCK)}:
        raise unsupported(moment, *changes.values())

    def fields(names: Any) -> list[Operand]:
        return [changes.get(name) or ATTRIBUTES[moment.kind, name](rows, moment) for name in names]

    day = (
        _date(rows, *fields(_CALENDAR)) if changes.keys() & _CALENDAR else _date_part(rows, moment)
    )
    if moment.kind is date:
        return day
    local = _combine(rows, day, _time(rows, *fields(_CLOCK)))
    return times.in_zone_of(moment, local) if zone is None else _zoned(rows, local, zone)


def _date_part(rows: Rows, moment: Operand, /) -> Operand:
    return from_ticks(rows, date, _days(rows, moment))


def _is_in_utc() -> bool:
    """Whether the machine's own zone is UTC, as a server's usually is. Only Python knows others."""
    seasons = localtime(0), localtime(182 * 86_400)
    return all((season.tm_zone, season.tm_gmtoff) == ("UTC", 0) for season in seasons)


def _as_local(rows: Rows, moment: Operand) -> Any:
    """The ticks of a time in the machine's zone. Python may overflow near either end."""
    local = ticks(rows, moment)
    first, last = (ticks(rows, Constant(datetime(year, 1, 1))) for year in (2, 9999))
    rows.trip((local < first) | (local > last))
    return local


def _from_timestamp(rows: Rows, /, timestamp: Operand, tz: Operand = NONE) -> Operand:
    seconds = numbers.floats(rows, timestamp)
    if is_none(tz) and not _is_in_utc():
        return each(rows, datetime.fromtimestamp, datetime, timestamp)
    fraction, whole = np.modf(seconds)
    rows.trip(~(abs(whole) < 2**40))
    micros = whole.astype(np.int64) * SECOND + np.rint(fraction * SECOND).astype(np.int64)
    utc = from_ticks(rows, datetime, micros)
    if is_none(tz):
        _as_local(rows, utc)
        return utc
    return _as_zone(rows, _zoned(rows, utc, Constant(UTC)), tz)


def _timestamp(rows: Rows, moment: Operand, /) -> Operand:
    if not _is_in_utc():
        return each(rows, datetime.timestamp, float, moment)
    local = _as_local(rows, moment)
    seconds = local // SECOND
    return column(rows, seconds + (local - seconds * SECOND) / SECOND)


def _as_zone(rows: Rows, moment: Operand, /, tz: Operand) -> Operand:
    utc = ticks(rows, from_ticks(rows, datetime, ticks(rows, moment)))
    offset = ticks(rows, Constant(constant(tz, timezone).utcoffset(None)))
    return _zoned(rows, from_ticks(rows, datetime, utc + offset), tz)


def _naive_as_zone(rows: Rows, moment: Operand, /, tz: Operand) -> Operand:
    in_utc = each(rows, lambda t: t.astimezone(UTC), pl.Datetime("us", "UTC"), moment)
    return _as_zone(rows, in_utc, tz)


def _seconds(rows: Rows, moment: Operand, /) -> Operand:
    return numbers.arithmetic(
        rows, operator.truediv, column(rows, ticks(rows, moment)), Constant(SECOND)
    )


def _iso_calendar(rows: Rows, moment: Operand, /) -> Operand:
    parts = tuple(_in_calendar(name)(rows, moment) for name in ("iso_year", "week", "weekday"))
    return Bundle(_IsoDate, parts, ("year", "week", "weekday"))


def _date_from_timestamp(rows: Rows, timestamp: Operand, /) -> Operand:
    series(rows, timestamp, *REAL)
    return each(rows, date.fromtimestamp, date, timestamp)


FUNCTIONS: dict[Any, Kernel] = {
    date: _date,
    time: _time,
    datetime: _datetime,
    timedelta: _timedelta,
    datetime.combine: _combine,
    datetime.strptime: time_text.strptime,
    datetime.fromisoformat: time_text.datetime_from_iso,
    date.fromisoformat: time_text.date_from_iso,
    datetime.fromtimestamp: _from_timestamp,
    date.fromtimestamp: _date_from_timestamp,
    datetime.utcfromtimestamp: lambda rows, seconds, /: times.without_zone(
        _from_timestamp(rows, seconds, Constant(UTC))
    ),
    date.fromordinal: lambda rows, day, /: from_ticks(rows, date, index(rows, day) - times.EPOCH),
}
ATTRIBUTES: dict[tuple[type, str], Kernel] = {
    **{(kind, name): _in_calendar(name) for kind in _DATED for name in _CALENDAR},
    **{(kind, name): _digit(*_CLOCK[name]) for kind in (datetime, Aware, time) for name in _CLOCK},
    (timedelta, "days"): lambda rows, span: column(rows, ticks(rows, span) // DAY),
    (timedelta, "seconds"): _digit(SECOND, DAY // SECOND),
    (timedelta, "microseconds"): _digit(1, SECOND),
}
_OF_DATES: dict[str, Kernel] = {
    "weekday": lambda rows, moment, /: column(rows, (_days(rows, moment) + 3) % 7),
    "isoweekday": lambda rows, moment, /: column(rows, (_days(rows, moment) + 3) % 7 + 1),
    "toordinal": lambda rows, moment, /: column(rows, _days(rows, moment) + times.EPOCH),
    "isocalendar": _iso_calendar,
    "replace": _replace,
}
_OF_DATETIMES: dict[str, Kernel] = {
    "date": _date_part,
    "time": lambda rows, moment, /: from_ticks(rows, time, _local_ticks(rows, moment) % DAY),
}
_OF_MOMENTS: dict[str, Kernel] = {
    "strftime": time_text.strftime,
    "isoformat": lambda rows, moment, /: time_text.isoformat(rows, moment, "T"),
}
METHODS: dict[tuple[type, str], Kernel] = {
    **{(kind, name): kernel for kind in _DATED for name, kernel in _OF_DATES.items()},
    **{(kind, name): k for kind in (datetime, Aware) for name, k in _OF_DATETIMES.items()},
    **{(kind, name): kernel for kind in (*_DATED, time) for name, kernel in _OF_MOMENTS.items()},
    (datetime, "timestamp"): _timestamp,
    (Aware, "timestamp"): _seconds,
    (datetime, "astimezone"): _naive_as_zone,
    (Aware, "astimezone"): _as_zone,
    (timedelta, "total_seconds"): _seconds,
}

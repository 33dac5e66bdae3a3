"""`strptime`, `fromisoformat`, `strftime` and `isoformat`."""

import calendar
import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels import times
from scaldbook.lambdas.kernels.base import constant, each, series, unsupported
from scaldbook.lambdas.kernels.encoded import Encoded
from scaldbook.lambdas.refusal import UnsupportedError
from scaldbook.lambdas.vectors.merging import choose
from scaldbook.lambdas.vectors.operands import Aware, Bundle, Column, Constant, Mask, Operand
from scaldbook.lambdas.vectors.rows import Rows

_TOKENS = re.compile(r"%.?|[^%]", re.DOTALL)
_FIELDS = {"Y": "year", "y": "year", "m": "month", "b": "month", "B": "month", "d": "day"}
_FIELDS |= {"H": "hour", "I": "hour", "M": "minute", "S": "second", "f": "microsecond"}
_FIELDS |= {"a": "weekday", "A": "weekday", "p": "half", "z": "offset"}
_SAME_IN_POLARS = {"%%", *(f"%{letter}" for letter in "YymdHIMSjfFTUWVuw")}
_ENGLISH = {"%a", "%A", "%b", "%B", "%p"}


class _Reader:
    """A cursor in each row's bytes. Rows that do not hold what is asked for trip."""

    def __init__(self, rows: Rows, text: Operand) -> None:
        self._rows = rows
        encoded = Encoded.of(series(rows, text, str))
        data, offsets = encoded.data, encoded.offsets
        self._data = data if len(data) else np.zeros(1, np.uint8)
        self._starts, self._sizes = offsets[:-1], np.diff(offsets)
        self._width = int(self._sizes.max(initial=0))
        self._even = len(data) == self._width * rows.count
        self._at: Any = 0  # One int for as long as all rows keep in step.
        self._next = self._peek()

    def _peek(self) -> Any:
        if self._even and isinstance(self._at, int) and self._at < self._width:
            return self._data[self._at :: self._width].copy()
        return self._data.take(self._starts + self._at, mode="clip") * (self._at < self._sizes)

    def _advance(self, where: Mask) -> None:
        if where.any():
            self._at = self._at + (1 if where.all() else where.astype(np.int64))
            self._next = self._peek()

    def skip(self, options: bytes, where: Any = True) -> Mask:
        """Step past one of these bytes, and say where there was one."""
        found: Mask = np.logical_or.reduce([self._next == option for option in options]) & where
        self._advance(found)
        return found

    def expect(self, text: str, where: Any = True) -> None:
        for byte in text.encode():
            self._rows.trip(~self.skip(bytes([byte]), where) & where)

    def number(self, least: int, most: int, where: Any = True, fraction: bool = False) -> Any:
        """Read as many digits as there are. Those of a fraction are padded on the right."""
        value: Any = np.zeros(self._rows.count, np.int32)
        for place in range(most):
            digit = self._next - ord("0")
            found = (digit < 10) & where
            if place == least - 1:
                self._rows.trip(~found & where)
            if found.all():
                value = value * 10 + digit
            elif fraction:
                value = value * 10 + digit * found
            elif found.any():
                value = np.where(found, value * 10 + digit, value)
            self._advance(found)
        return value

    def name(self, names: Sequence[str]) -> Any:
        """The place of the name that comes next."""
        spelled = [name.encode() for name in names]
        matching = np.ones((len(names), self._rows.count), bool)
        for place in range(max(map(len, spelled))):
            longer = np.array([place < len(name) for name in spelled])
            wanted = np.array([name[place] for name in spelled if place < len(name)], np.uint8)
            matching[longer] &= wanted[:, None] == self._next
            goes_on = matching[longer].any(axis=0)
            matching[~longer] &= ~goes_on
            self._advance(goes_on)
        self._rows.trip(matching.sum(axis=0) != 1)
        return matching.argmax(axis=0)

    def offset(self, where: Any = True) -> tuple[Any, Mask]:
        """The ticks of `Z`, `+0100` or `-01:00`, and where there was one."""
        utc = self.skip(b"Z", where)
        west = self.skip(b"-", where & ~utc)
        signed = west | self.skip(b"+", where & ~utc & ~west)
        hours = self.number(2, 2, signed)
        self.skip(b":", signed)
        size = times.clock_of(self._rows, hours, self.number(2, 2, signed), 0, 0)
        return np.where(west, -size, size), utc | signed

    def finish(self) -> None:
        self._rows.trip(self._at != self._sizes)


def _names(letter: str) -> list[str]:
    """What the current locale calls the months, the days or the halves of a day."""
    if letter == "p":
        return [time(hour).strftime("%p") for hour in (1, 13)]
    months, days = (
        (calendar.month_abbr, calendar.month_name),
        (calendar.day_abbr, calendar.day_name),
    )
    return list(months[letter == "B"])[1:] if letter in "bB" else list(days[letter == "A"])


def _read_field(rows: Rows, reader: _Reader, letter: str) -> Any:
    match letter:
        case "Y":
            return reader.number(4, 4)
        case "y":
            return (reader.number(2, 2) + 31) % 100 + 1969
        case "f":
            return reader.number(1, 6, fraction=True)
        case "b" | "B" | "a" | "A" | "p":
            return reader.name(_names(letter)) + (letter in "bB")
        case "z":
            offset, found = reader.offset()
            rows.trip(~found)
            return offset
    value = reader.number(1, 2)
    if letter == "I":
        rows.trip((value < 1) | (value > 12))
    return value


def strptime(rows: Rows, text: Operand, form: Operand, /) -> Operand:
    tokens = _TOKENS.findall(constant(form, str))
    reader, fields = _Reader(rows, text), {}
    for place, token in enumerate(tokens, 1):
        if token == "%%" or (token != "%" and len(token) == 1 and token.isprintable()):
            reader.expect(token[0])
        elif (
            (field := _FIELDS.get(token[1:])) is None
            or field in fields
            or (token == "%z" and place < len(tokens))
        ):
            raise UnsupportedError(f"has {token!r} in its format, which has no column form there")
        else:
            fields[field] = _read_field(rows, reader, token[1])
    reader.finish()
    if "%I" in tokens:
        fields["hour"] = fields["hour"] % 12 + 12 * fields.get("half", 0)
    day = [fields.get(name, np.int64(n)) for name, n in [("year", 1900), ("month", 1), ("day", 1)]]
    clock = [fields.get(name, 0) for name in ("hour", "minute", "second", "microsecond")]
    local = _moment(rows, times.days_of(rows, *day), clock)
    return _aware(rows, local, fields["offset"]) if "offset" in fields else local


def _moment(rows: Rows, days: Any, clock: Sequence[Any]) -> Operand:
    return times.from_ticks(rows, datetime, days * times.DAY + times.clock_of(rows, *clock))


def _aware(rows: Rows, local: Operand, offset: Any) -> Operand:
    return Bundle(
        Aware, (local, times.from_ticks(rows, timedelta, offset.clip(1 - times.DAY, times.DAY - 1)))
    )


def _iso_days(rows: Rows, reader: _Reader) -> Any:
    year = reader.number(4, 4)
    reader.expect("-")
    month = reader.number(2, 2)
    reader.expect("-")
    return times.days_of(rows, year, month, reader.number(2, 2))


def date_from_iso(rows: Rows, text: Operand, /) -> Operand:
    reader = _Reader(rows, text)
    days = _iso_days(rows, reader)
    reader.finish()
    return times.from_ticks(rows, date, days)


def datetime_from_iso(rows: Rows, text: Operand, /) -> Operand:
    reader = _Reader(rows, text)
    days = _iso_days(rows, reader)
    has_time = reader.skip(b"T ")
    hour = reader.number(2, 2, has_time)
    reader.expect(":", has_time)
    minute = reader.number(2, 2, has_time)
    has_seconds = reader.skip(b":", has_time)
    second = reader.number(2, 2, has_seconds)
    has_fraction = reader.skip(b".", has_seconds)
    microsecond = (
        reader.number(1, 9, has_fraction, fraction=True) // 1000 if has_fraction.any() else 0
    )
    offset, has_offset = reader.offset(has_time)
    reader.finish()
    local = _moment(rows, days, [hour, minute, second, microsecond])
    return choose(has_offset, _aware(rows, local, offset), local)


def strftime(rows: Rows, moment: Operand, /, format: Operand) -> Operand:
    if format.kind is not str:
        raise unsupported(format)
    known = _SAME_IN_POLARS | (_ENGLISH if _names("A")[0] == "Monday" else set())
    tokens = _TOKENS.findall(format.value) if isinstance(format, Constant) else []
    if (
        moment.kind is time
        or not tokens
        or not all(token in known or (token[0] != "%" and token.isprintable()) for token in tokens)
    ):
        return each(rows, lambda value, form: value.strftime(form), str, moment, format)
    values = series(rows, times.without_zone(moment), date, datetime).cast(pl.Datetime("us"))
    rows.trip(values < datetime(1000, 1, 1))  # Platforms disagree on how to pad the year.
    return Column(values.dt.strftime("".join("%6f" if t == "%f" else t for t in tokens)))


def isoformat(rows: Rows, moment: Operand, separator: str) -> Operand:
    if moment.kind is date:
        return Column(series(rows, moment, date).cast(pl.String))
    if moment.kind is not datetime:
        return each(rows, str if separator == " " else lambda t: t.isoformat(), str, moment)
    text = series(rows, moment, datetime).dt.strftime(f"%F{separator}%T%.6f")
    return Column(text.str.strip_suffix(".000000"))

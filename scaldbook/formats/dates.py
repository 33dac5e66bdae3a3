"""A range of days, and the dated paths that hold their files."""

import calendar
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta

from scaldbook.errors import PlanError

_PERIOD = re.compile(r"([0-9]{4})(?:-([0-9]{2})(?:-([0-9]{2}))?)?")


@dataclass(frozen=True, init=False)
class DateRange:
    """The days from `first` through `last`. Each is a date, or a day, month or year as text.

    >>> days = DateRange("2024-02-28", "2024-03-01")
    >>> [day.day for day in days]
    [28, 29, 1]
    >>> len(DateRange("2024-02"))
    29
    """

    first: date
    last: date

    def __init__(self, first: date | str, last: date | str | None = None) -> None:
        start, end = _period(first)[0], _period(first if last is None else last)[1]
        if end < start:
            raise PlanError(f"The range ends on {end}, before it starts on {start}.")
        object.__setattr__(self, "first", start)
        object.__setattr__(self, "last", end)

    @classmethod
    def parse(cls, *texts: str) -> "DateRange":
        """From a command line: one period, two, or two joined by `..`.

        >>> DateRange.parse("2024-01..2024-03").last
        datetime.date(2024, 3, 31)
        """
        ends = [end for text in texts for end in text.split("..")]
        if len(ends) not in (1, 2):
            raise PlanError(f"A range of dates has one or two ends, not {len(ends)}.")
        return cls(*ends)

    def paths(self, pattern: str | os.PathLike[str], skip_missing: bool = False) -> "DatedPaths":
        """A path for a tap: `strftime` of the pattern for each day, as a file, folder or glob.

        A day with no files is a `ReadError`. With `skip_missing` it is passed over, with a note.

        >>> Csv(DateRange("2024-01").paths("logs/%Y/%m/%d/*.csv"))
        Csv("logs/%Y/%m/%d/*.csv", 2024-01-01..2024-01-31)
        """
        return DatedPaths(self, pattern, skip_missing)

    def __iter__(self) -> Iterator[date]:
        return (self.first + timedelta(days) for days in range(len(self)))

    def __len__(self) -> int:
        return (self.last - self.first).days + 1

    def __contains__(self, day: object) -> bool:
        return isinstance(day, date) and (
            self.first.toordinal() <= day.toordinal() <= self.last.toordinal()
        )

    def __str__(self) -> str:
        return f"{self.first}..{self.last}" if len(self) > 1 else str(self.first)


@dataclass(frozen=True)
class DatedPaths:
    days: DateRange
    pattern: str | os.PathLike[str] = field(repr=False)  # A URL may hold keys.
    skip_missing: bool


def _period(given: object) -> tuple[date, date]:
    """Its first day and its last."""
    if type(given) is date:
        return given, given
    if isinstance(given, str) and (found := _PERIOD.fullmatch(given.strip())):
        year, month, day = found.groups()
        try:
            first = date(int(year), int(month or 1), int(day or 1))
        except ValueError as error:
            raise PlanError(f"{given!r} is not a date: {error}.") from None
        last = first.replace(month=int(month or 12))
        return first, last.replace(day=int(day or calendar.monthrange(last.year, last.month)[1]))
    raise PlanError(f'A date is a datetime.date, "2024-01-31", "2024-01" or "2024", not {given!r}.')

"""Windows in event time. Spans and times count microseconds from the epoch."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

from scaldbook.plan.steps import FlatMap
from scaldbook.values.equality import is_nan, since_epoch

START, END = BOUNDS = "window_start", "window_end"

MICROSECOND = timedelta(microseconds=1)
SECOND = 10**6
DAY = 86_400 * SECOND
EPOCH = datetime(1970, 1, 1)
LAST_SECOND = 253_402_300_800
"""The end of the year 9999. A larger number is no count of seconds."""


@dataclass(frozen=True)
class Spans:
    """With no `slide`, each row starts a window of its own, and `Sessions` merges them."""

    length: int
    slide: int | None
    lateness: int = 0

    @property
    def in_whole_seconds(self) -> bool:
        return self.slide is not None and not (self.length % SECOND or self.slide % SECOND)

    def starts(self, moment: int) -> Sequence[int]:
        if self.slide is None:
            return [moment]
        first = (moment - self.length) // self.slide + 1
        return range(first * self.slide, moment + 1, self.slide)

    def __call__(self, time: Any) -> list[tuple[Any, Any]]:
        """The start and the end of each window that holds the time, earliest first."""
        return [
            (self._like(time, start), self._like(time, start + self.length))
            for start in self.starts(microseconds(time))
        ]

    def _like(self, time: Any, moment: int) -> Any:
        if not isinstance(time, date):
            whole = self.in_whole_seconds or (isinstance(time, int) and not moment % SECOND)
            return moment // SECOND if whole else moment / SECOND
        zone = UTC if getattr(time, "tzinfo", None) else None
        return (EPOCH + moment * MICROSECOND).replace(tzinfo=zone)


def microseconds(time: Any) -> int:
    if time is None or is_nan(time):
        raise ValueError("the row has no time. Filter such rows out, or trap them")
    if isinstance(time, datetime):
        return since_epoch(time) // MICROSECOND
    if isinstance(time, date):
        return (time - EPOCH.date()) // MICROSECOND
    if isinstance(time, bool) or not isinstance(time, Real | Decimal):
        raise TypeError(
            f"a time is a datetime, a date or a number of seconds, not {type(time).__name__}. "
            "Parse it first, as in map('time', 'time', datetime.fromisoformat)"
        )
    if not -LAST_SECOND < (seconds := float(time)) < LAST_SECOND:
        raise ValueError(f"{time} is too large for seconds since 1970. Is it in milliseconds?")
    return int(seconds) * SECOND if seconds.is_integer() else round(seconds * SECOND)


@dataclass(frozen=True)
class Window(FlatMap):
    """A row for each window that holds the time. Its call is its `spans`, in Python."""

    spans: Spans
    has_lateness: bool
    """If none was stated, a stream's row is late only where a state has closed its window."""

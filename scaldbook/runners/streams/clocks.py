"""Event time: how far each `window` has closed."""

import logging
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import astuple, dataclass

from scaldbook.formats.store.database import Database
from scaldbook.formats.store.table import NEVER
from scaldbook.plan.time_windows import DAY, Spans, Window

Partition = tuple[str, str]
"""A feed's token, and the name of one of its partitions."""


@dataclass
class _Clock:
    """One row with a wrong date must not make all the rows after it late."""

    watermark: int | None = None
    latest: int | None = None
    leap: int | None = None
    """A time far past `latest` that only one row has shown. It is believed once another follows."""

    def see(self, moments: Iterable[int], spans: Spans) -> bool:
        """Tells whether it passed over times that are yet to come."""
        now = time.time_ns() // 1000
        for moment in sorted(moments):
            latest = moment if self.latest is None else self.latest
            if moment < latest or moment in (self.latest, self.leap):
                continue
            if moment > DAY + max(now, self.latest or now):
                return True
            if self.leap is None and moment > latest + DAY + spans.length + spans.lateness:
                self.leap = moment
            else:
                self.latest, self.leap = moment, None
        return False


class Clocks:
    """A window closes once an event is `lateness` past its end, in each partition that is behind.

    So catching up makes no row late, and a partition that is idle holds nothing back.
    """

    def __init__(self, windows: Mapping[int, tuple[Window, set[str]]], database: Database) -> None:
        self._windows, self._database = windows, database
        saved = dict(zip(windows, database.fact("clocks", ()), strict=False))
        self._clocks = {number: _Clock(*saved.get(number, ())) for number in windows}
        self._reached: dict[tuple[int, Partition], int] = {}
        self._has_warned = False

    @property
    def watermarks(self) -> dict[int, int]:
        return {n: it.watermark for n, it in self._clocks.items() if it.watermark is not None}

    def saw(self, times: Mapping[int, Collection[int]], partition: Partition | None) -> None:
        for number, moments in times.items():
            clock, (window, _) = self._clocks[number], self._windows[number]
            if clock.see(moments, window.spans) and not self._has_warned:
                self._has_warned = True
                logging.getLogger("scaldbook").warning(
                    "`%s` has rows dated over a day from now. They close no window.",
                    window.origin.label,
                )
            if partition and clock.latest is not None:
                place = number, partition
                if believed := [moment for moment in moments if moment <= clock.latest]:
                    self._reached[place] = max(*believed, self._reached.get(place, -NEVER))

    def advance(self, number: int, behind: Collection[Partition]) -> int | None:
        """The window's watermark, now that it has seen all of a batch."""
        (window, feeds), clock = self._windows[number], self._clocks[number]
        spans = window.spans
        times = [self._reached.get((number, each)) for each in behind if each[0] in feeds]
        if clock.latest is not None and None not in times:
            own = clock.latest - spans.lateness if clock.leap is None else _end(spans, clock.latest)
            self._close(clock, min([own, *(t - spans.lateness for t in times if t is not None)]))
        return clock.watermark

    def close_all(self, number: int) -> int:
        """Every window that has a row closes, but the watermark passes no row from the future."""
        clock = self._clocks[number]
        if (last := clock.latest if clock.leap is None else clock.leap) is not None:
            self._close(clock, _end(self._windows[number][0].spans, last))
        return NEVER - 1

    def _close(self, clock: _Clock, moment: int) -> None:
        clock.watermark = moment if clock.watermark is None else max(moment, clock.watermark)

    def save(self) -> None:
        if self._clocks:
            self._database.note("clocks", list(map(astuple, self._clocks.values())))


def _end(spans: Spans, moment: int) -> int:
    """The watermark that closes every window that holds the moment, and no later one."""
    return max(spans.starts(moment)) + spans.length + (spans.slide is None)

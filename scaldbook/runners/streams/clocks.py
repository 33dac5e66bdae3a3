"""Event time: how far each `window` has closed."""

from collections.abc import Collection, Mapping

from scaldbook.formats.store.database import Database
from scaldbook.plan.time_windows import Window

Partition = tuple[str, str]
"""A feed's token, and the name of one of its partitions."""


class Clocks:
    """A window closes once an event is `lateness` past its end, in each partition that is behind.

    So catching up makes no row late, and a partition that is idle holds nothing back.
    """

    def __init__(self, windows: Mapping[int, tuple[Window, set[str]]], database: Database) -> None:
        self._windows, self._database = windows, database
        saved = dict(zip(windows, database.fact("clocks", ()), strict=False))
        self.watermarks = {number: it[0] for number, it in saved.items() if it[0] is not None}
        self._latest = {number: it[1] for number, it in saved.items() if it[1] is not None}
        self._reached: dict[tuple[int, Partition], int] = {}

    def saw(self, latest: Mapping[int, int], partition: Partition | None) -> None:
        for number, moment in latest.items():
            self._latest[number] = max(moment, self._latest.get(number, moment))
            if partition:
                place = number, partition
                self._reached[place] = max(moment, self._reached.get(place, moment))

    def advance(self, number: int, behind: Collection[Partition]) -> int | None:
        """The window's watermark, now that it has seen all of a batch."""
        window, feeds = self._windows[number]
        times = [self._reached.get((number, each)) for each in behind if each[0] in feeds]
        times.append(self._latest.get(number))
        if len(known := [time for time in times if time is not None]) == len(times):
            self.close_until(number, min(known) - window.spans.lateness)
        return self.watermarks.get(number)

    def close_until(self, number: int, moment: int) -> None:
        self.watermarks[number] = max(moment, self.watermarks.get(number, moment))

    def close_all(self, number: int) -> int | None:
        """Closes every window that has a row, and no later one."""
        if (latest := self._latest.get(number)) is not None:
            spans = self._windows[number][0].spans
            last = max(spans.starts(latest), default=latest)
            self.close_until(number, last + spans.length + (spans.slide is None))
        return self.watermarks.get(number)

    def save(self) -> None:
        if self._windows:
            clocks = [(self.watermarks.get(n), self._latest.get(n)) for n in self._windows]
            self._database.note("clocks", clocks)

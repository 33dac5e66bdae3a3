"""Waves of tasks, and the sizes that keep each task within its memory.

A *piece* is a lane of one stored frame. Rows between two waves are a list of pieces, in order.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TypeVar

from scaldbook.engine import endings
from scaldbook.engine.context import Operation
from scaldbook.engine.endings import Ending, Router
from scaldbook.runners.backend import Finished
from scaldbook.runners.lanes import Lane, Lanes, held, in_runs, task_count, total_size
from scaldbook.runners.stages import Stages

T = TypeVar("T")

_TABLE_BYTES = 16 * 2**20
_PIECES_FOR_A_PARTITION = 500
_FEW_PIECES = 64
_MOST_PIECES = 2**15  # For a wave, unless that leaves each task fewer than `_FAN_OUT`.
_FAN_OUT = 32
_WORTH_A_PIECE = 64 * 2**10
_LEAST_RESPLIT = 8
_STALLED = 0.9


@dataclass(frozen=True)
class Scatter:
    """Lanes to spread over `count` buckets. `router` takes the number of a lane."""

    lanes: Lanes
    count: int
    router: Callable[[int], Router]


class Waves:
    def __init__(self, stages: Stages, partition_bytes: int) -> None:
        self.stages, self.partition_bytes = stages, partition_bytes
        self.most_bytes = 2 * partition_bytes
        """Tasks are planned for `partition_bytes`, and none takes or holds more than this."""

        self.checks: list[Callable[[], None]] = []
        """Called after each wave."""

    def run(
        self,
        lanes: Lanes,
        ends: Sequence[Ending],
        verb: str = "",
        watch: Callable[[Finished], None] = lambda _: None,
    ) -> list[Finished]:
        results = self.stages.run(lanes, ends, self.most_bytes, verb, watch)
        self._check()
        return results

    @contextmanager
    def as_one_wave(self) -> Iterator[None]:
        """Puts the checks off until the block ends, as a part of the rows may mislead them."""
        checks, self.checks = self.checks, []
        try:
            yield
        finally:
            self.checks = checks
        self._check()

    def _check(self) -> None:
        for check in self.checks:
            check()

    def computed(
        self,
        lanes: Lanes,
        watch: Callable[[Finished], None] = lambda _: None,
        keep: Ending = endings.keep,
    ) -> Lanes:
        if all(lane.is_held for lane in lanes):
            return lanes
        return pieces_of(*self.run(lanes, [keep] * len(lanes), watch=watch))

    def each_computed(self, groups: Sequence[Lanes]) -> list[Lanes]:
        """The pieces of each group of lanes, from one wave."""
        lanes = [lane for group in groups for lane in group]
        results = iter(self.run(lanes, [endings.keep] * len(lanes)) if lanes else ())
        return [pieces_of(*islice(results, len(group))) for group in groups]

    def hold(self, lanes: Lanes) -> Lanes:
        """Compute the lanes, and join small neighbours."""
        return self.runs(self.computed(lanes))

    def scatter(self, scatters: Sequence[Scatter]) -> list[list[Lanes]]:
        """In one wave. A bucket has its rows in the order of the lanes that they came from."""
        lanes = [lane for each in scatters for lane in each.lanes]
        ends = [
            partial(endings.scatter, each.router(number), each.count, number == 0)
            for each in scatters
            for number in range(len(each.lanes))
        ]
        results = iter(self.run(lanes, ends, "shuffle"))
        scattered: list[list[Lanes]] = [[[] for _ in range(each.count)] for each in scatters]
        for each, buckets in zip(scatters, scattered, strict=True):
            for finished in islice(results, len(each.lanes)):
                for number, piece in zip(finished.report.buckets, pieces_of(finished), strict=True):
                    buckets[number].append(piece)
        return scattered

    def condensed(self, pieces: Lanes, operation: Operation | None = None) -> Lane:
        """The pieces as one lane of few. An `operation` on runs of them may make them smaller."""
        while len(pieces) > _FEW_PIECES or (operation and not self.fits(pieces)):
            runs = [lane.then(operation) if operation else lane for lane in self.runs(pieces)]
            before, pieces = pieces, pieces_of(*self.run(runs, [endings.keep] * len(runs)))
            if self.stalled(pieces, before):
                break
        return held(pieces)

    def load(self, pieces: Lanes) -> int:
        """Their size. A small one counts for more, which bounds how many a task takes."""
        least = self.partition_bytes // _PIECES_FOR_A_PARTITION
        return sum(max(piece.size, least * len(piece.refs)) for piece in pieces)

    def fits(self, pieces: Lanes) -> bool:
        return self.load(pieces) <= self.most_bytes

    def stalled(self, pieces: Lanes, before: Lanes) -> bool:
        """Whether a pass left nearly all that it took together, as it does one key's rows."""
        return self.load(pieces) > _STALLED * self.load(before)

    def runs(self, pieces: Lanes, count: int = 0) -> Lanes:
        """A lane for each task that is to take the pieces."""
        return [held(run) for run in self.packed(pieces, [[piece] for piece in pieces], count)]

    def packed(self, items: Sequence[T], pieces: Sequence[Lanes], count: int = 0) -> list[list[T]]:
        """Consecutive items for each task, given the pieces of each item."""
        sizes, loads = list(map(total_size, pieces)), list(map(self.load, pieces))
        count = count or self.task_count(sum(sizes))
        needed = math.ceil(sum(loads) / self.partition_bytes)
        return in_runs(items, loads if needed > 1 else sizes, max(count, needed))

    def task_count(self, size: int) -> int:
        return task_count(size, self.partition_bytes, self.stages.backend.slots)

    def table_count(self, size: int) -> int:
        """More than `task_count`, since a small hash table stays in the processor's cache."""
        return task_count(size, min(self.partition_bytes, _TABLE_BYTES), self.stages.backend.slots)

    def fan_out(self, wanted: int, tasks: int, size: int) -> int:
        """How many buckets `tasks` make of `size` bytes. Those too large are then split again.

        So the pieces of a wave grow with its tasks, and not with their square. If it takes several
        waves, an equal fan-out in each makes the fewest pieces.
        """
        needed = math.ceil(size / self.partition_bytes)
        worthwhile = min(_FAN_OUT, size // (tasks * _WORTH_A_PIECE))
        most = max(1, _MOST_PIECES // tasks, worthwhile)
        if most > 1 and size > most * self.most_bytes:
            waves = math.ceil(math.log(size / self.most_bytes, most))
            wanted = min(wanted, math.ceil(needed ** (1 / waves)))
        return max(1, min(wanted, max(2 * tasks, needed), most))

    def resplit_counts(self, buckets: Sequence[Lanes]) -> list[int]:
        """The fan-out for each bucket that is too large. With 1, its pieces are only joined."""
        tasks = math.ceil(sum(map(self.load, buckets)) / self.partition_bytes)
        most = max(_FAN_OUT, _MOST_PIECES // tasks)
        return [
            min(most, max(_LEAST_RESPLIT, self.table_count(size)))
            if size > self.partition_bytes
            else 1
            for size in map(total_size, buckets)
        ]


def pieces_of(*results: Finished) -> Lanes:
    return [
        Lane(size, refs=(ref,))
        for finished in results
        for ref, size in zip(finished.outputs, finished.report.sizes, strict=True)
    ]

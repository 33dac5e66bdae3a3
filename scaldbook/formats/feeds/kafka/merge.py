"""A topic's partitions as one sequence, in order of time.

A client fetches a megabyte of one partition and then of the next. In a backlog that may be hours,
and a window would have closed before the next partition's share of it came.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from time import time_ns
from typing import Any

OVERHEAD_BYTES = 64
_DAY_MILLISECONDS = 86_400_000

Message = tuple[float, int, int, int | None, bytes | None, bytes | None, int]
"""Its turn, partition, offset, time, key, value and size."""


@dataclass
class Partition:
    fetched: int
    """The offset to fetch next."""

    given: int
    """The offset to start from, were the stream to restart."""

    turn: float = -math.inf
    """The latest time so far, so that the turns keep the order of the offsets."""

    held_bytes: int = 0
    is_at_end: bool = False
    is_assigned: bool = False


class Merge:
    def __init__(self) -> None:
        self.partitions: dict[int, Partition] = {}
        self._held: list[Message] = []

    def clear(self) -> None:
        self.partitions.clear()
        self._held.clear()

    def add(self, messages: Iterable[Any]) -> int:
        """Gives their size."""
        partitions, hold, total = self.partitions, self._held.append, 0
        tomorrow = time_ns() // 10**6 + _DAY_MILLISECONDS
        for message in messages:
            number, offset = message.partition(), message.offset()
            its, (has_time, time) = partitions[number], message.timestamp()
            if offset < its.fetched:
                continue
            key, value = message.key(), message.value()
            size = len(key or b"") + len(value or b"") + OVERHEAD_BYTES
            its.fetched, its.is_at_end = offset + 1, False
            its.held_bytes += size
            total += size
            if its.turn < time < tomorrow:  # A wrong date would hold back all that follow it.
                its.turn = time
            hold((its.turn, number, offset, time if has_time else None, key, value, size))
        return total

    def take(self, lagging: Iterable[int], most_bytes: int) -> list[Message]:
        """The messages before which no `lagging` partition can have one."""
        self._held.sort()
        limit = min((self.partitions[number].turn for number in lagging), default=math.inf)
        ready = self._held[: bisect_right(self._held, (limit, math.inf))]
        del ready[1 + bisect_left(list(accumulate(each[-1] for each in ready)), most_bytes) :]
        del self._held[: len(ready)]
        for _, number, offset, _, _, _, size in ready:
            its = self.partitions[number]
            its.given, its.held_bytes = offset + 1, its.held_bytes - size
        for its in self.partitions.values():
            if not its.held_bytes:  # Past any offsets that hold no message.
                its.given = its.fetched
        return ready

"""Partitions that are yet to be computed, and how large to make them."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from scaldbook.engine.context import Batches, Operation
from scaldbook.formats.base import Split
from scaldbook.runners.backend import Ref

T = TypeVar("T")
_WORTH_A_TASK = 8 * 2**10


@dataclass(frozen=True, slots=True)
class Lane:
    """A partition: what it starts from, and the operations that one task will put it through."""

    size: int  # The bytes that it starts from.
    splits: tuple[Split, ...] = ()
    refs: tuple[Ref, ...] = ()
    sides: tuple[tuple[Ref, ...], ...] = ()
    side_bytes: int = 0
    operations: tuple[Operation, ...] = ()
    verbs: tuple[str, ...] = ()
    numbers: frozenset[int] = frozenset()  # Of the nodes that it has yet to compute.

    def then(self, operation: Operation, *verbs: str) -> "Lane":
        return replace(self, operations=(*self.operations, operation), verbs=(*self.verbs, *verbs))

    def beside(self, side: "Lane", operation: Callable[..., Batches], *verbs: str) -> "Lane":
        """`then` for an operation that first takes the slot of a computed `side`."""
        widened = replace(
            self, sides=(*self.sides, side.refs), side_bytes=self.side_bytes + side.size
        )
        return widened.then(partial(operation, len(self.sides)), *verbs)

    @property
    def is_held(self) -> bool:
        """Whether its rows are computed already."""
        return not self.splits and not self.operations


Lanes = list[Lane]


def held(lanes: Sequence[Lane]) -> Lane:
    """Computed lanes, end to end."""
    return Lane(total_size(lanes), refs=tuple(ref for lane in lanes for ref in lane.refs))


def total_size(lanes: Iterable[Lane]) -> int:
    return sum(lane.size for lane in lanes)


def task_count(size: int, partition_bytes: int, slots: int) -> int:
    """Enough tasks to keep each under `partition_bytes`, and to fill the slots in even waves.

    A shuffle makes a frame for each pair of tasks, so a small input spreads by its square root.
    """
    spread = min(slots, math.ceil(math.sqrt(size / _WORTH_A_TASK)))
    count = max(1, spread, math.ceil(size / partition_bytes))
    return count if count <= slots else math.ceil(count / slots) * slots


def in_runs(items: Sequence[T], sizes: Sequence[int], count: int) -> list[list[T]]:
    """The items in at most `count` consecutive runs of about equal size."""
    runs: dict[int, list[T]] = {}
    before, total = 0, max(1, sum(sizes))
    for item, size in zip(items, sizes, strict=True):
        middle = min(count - 1, (2 * before + size) * count // (2 * total))
        runs.setdefault(middle, []).append(item)
        before += size
    return list(runs.values())

"""What the operations of one task share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from scaldbook.errors import Place
from scaldbook.lambdas.function import Function
from scaldbook.plan.origin import Origin
from scaldbook.values.merge import concat_frames

Batches = Iterator[pl.DataFrame]
"""A partition. It has at least one batch, and its batches may differ in their types."""

Operation = Callable[[Batches, "Context"], Batches]


@dataclass
class Tally:
    """What a task saw. Tallies add up."""

    calls: Counter[tuple[str, Place, bool]] = field(default_factory=Counter)
    """Rows by a step's label and place, and by whether they were compiled."""

    key_families: defaultdict[tuple[str, int, int], set[str]] = field(
        default_factory=lambda: defaultdict(set)
    )
    """The sorts of value by a join's token, the side and the place of the key."""

    def count(self, origin: Origin, compiled: int, python: int) -> None:
        self.calls[origin.label, origin.place, True] += compiled
        self.calls[origin.label, origin.place, False] += python

    def add(self, other: "Tally") -> None:
        self.calls.update(other.calls)
        for key, families in other.key_families.items():
            self.key_families[key] |= families


@dataclass
class Context:
    compile: bool
    sides: Sequence[pl.DataFrame] = ()
    """The other inputs of the task's joins."""

    tally: Tally = field(default_factory=Tally)

    refused: set[str] = field(default_factory=set)
    """The tokens of the functions that did not compile, so that no later batch tries again."""

    _copies: dict[Function, Function] = field(default_factory=dict)

    def callable(self, function: Function) -> Callable[..., Any]:
        """The task's own copy, so that what a function stores reaches no other task or run."""
        if function not in self._copies:
            self._copies[function] = function.renewed()
        return self._copies[function].call


def whole(batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return concat_frames(list(batches))


def buffered(batches: Batches, rows: int) -> Batches:
    """The batches, joined until they have that many rows."""
    held = [next(batches)]
    count = held[0].height
    for batch in batches:
        if count >= rows:
            yield concat_frames(held)
            held, count = [], 0
        held.append(batch)
        count += batch.height
    yield concat_frames(held)


def is_small(frame: pl.DataFrame) -> bool:
    """Whether to spend a little on a repeatable order where none is promised, as previews want."""
    return frame.height <= 100_000

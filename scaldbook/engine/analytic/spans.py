"""Frames as ranges of row numbers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.algebra.sketches.runs import Array, bounds_of
from scaldbook.values.cached import cached_property

Places = Array
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Spans:
    """Span `i` has the rows from `starts[i]` up to `ends[i]`, which is not before it."""

    starts: Places
    ends: Places

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: slice | Flags) -> "Spans":
        return Spans(self.starts[which], self.ends[which])

    @cached_property
    def widths(self) -> Places:
        return self.ends - self.starts

    @property
    def widest(self) -> int:
        return int(self.widths.max(initial=0))

    @property
    def advance(self) -> bool:
        """Whether no edge is before that of the span before. Adding months to times breaks it."""
        return all(bool(np.all(edges[:-1] <= edges[1:])) for edges in (self.starts, self.ends))

    @property
    def apart(self) -> bool:
        return bool(np.all(self.ends[:-1] <= self.starts[1:]))

    @property
    def grow(self) -> bool:
        """Whether two spans that overlap have one start, as running frames do."""
        earlier, later = self[:-1], self[1:]
        steps = (earlier.starts == later.starts) | (earlier.ends <= later.starts)
        return self.advance and bool(steps.all())

    def within(self, other: "Spans") -> "Spans":
        return Spans(*(edges.clip(other.starts, other.ends) for edges in (self.starts, self.ends)))

    def among(self, kept: pl.Series) -> "Spans":
        """The same spans, in a column that has only the rows that are `kept`."""
        before = bounds_of(kept.to_numpy())
        return Spans(before[self.starts], before[self.ends])

    def firsts(self) -> Flags:
        """Which spans have rows, and differ from the one before."""
        firsts = self.widths > 0
        firsts[1:] &= (self.starts[1:] != self.starts[:-1]) | (self.ends[1:] != self.ends[:-1])
        return firsts

    def rows(self) -> Places:
        """The rows of every span, end to end."""
        bounds = bounds_of(self.widths)
        return np.arange(bounds[-1]) + (self.starts - bounds[:-1]).repeat(self.widths)

    def slices(self, rows: int) -> Iterator[slice]:
        """Runs of spans that have about so many rows in all."""
        cuts = np.flatnonzero(np.diff(self.widths.cumsum() // rows)) + 1
        return (slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(self)]))

    def differences(self, totals: Array) -> Array:
        """Each span's sum, given the sum of the rows before each row and then that of all."""
        return totals[self.ends] - totals[self.starts]

    def merged(
        self, states: Sequence[Array], merge: Callable[..., Sequence[Array]]
    ) -> Sequence[Array]:
        """Each span's state, from the rows' states, in one pass for each bit of the widths.

        `merge` takes the parts of one state and then those of the next. No span may be empty.
        """
        results, places = [part[self.starts] for part in states], self.starts + 1
        rest = self.widths - 1
        for length in (1 << bit for bit in range(max(0, self.widest - 1).bit_length())):
            if half := length // 2:  # Now each state is that of `length` rows from its own.
                states = merge(*(s[:-half] for s in states), *(s[half:] for s in states))
            some = np.flatnonzero(rest & length)
            after = places[some]
            parts = merge(*(part[some] for part in results), *(part[after] for part in states))
            for result, part in zip(results, parts, strict=True):
                result[some] = part
            places[some] = after + length
        return results

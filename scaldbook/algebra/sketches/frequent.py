"""The commonest values, by the mergeable summary of Misra and Gries.

A state is a list of `(value, weight, count)`, in order of first appearance. Past its capacity it
keeps the heaviest, and takes the greatest dropped weight off each, which is what bounds the error.
Counts are left alone, so that of a value that was never dropped is exact.
"""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from scaldbook.algebra.collecting import Listed
from scaldbook.algebra.monoid import Combiner, Monoid, Presenter, Reducer
from scaldbook.algebra.sketches import runs
from scaldbook.algebra.sketches.runs import Array, Sizes
from scaldbook.algebra.sketches.scheme import opened, within
from scaldbook.values import dtypes
from scaldbook.values.equality import equality_key, hashable

Entry = tuple[Any, int, int]


def capacity_for(error: float) -> int:
    return math.ceil(1 / within("error", error, 1e-6, 0.5))


def _pruned(weights: Array, capacity: int) -> tuple[Array, Array]:
    """Which of more than `capacity` weights stay, and all the weights after the cut."""
    cut = np.partition(weights, -capacity - 1)[-capacity - 1]
    kept = weights > cut
    kept[np.flatnonzero(weights == cut)[: capacity - kept.sum()]] = True
    return kept, weights - cut


@dataclass(frozen=True)
class _Tally(Reducer):
    capacity: int
    of_states: bool

    bounded = True

    def of_lists(self, lists: pl.Series) -> pl.Series | None:
        values, sizes = opened(lists)
        if self.of_states and len(values):
            values, lengths = opened(values)
            sizes = runs.totals(lengths, sizes)
        if not len(values):
            return None
        table, sums = {}, [pl.len().alias("weight"), pl.len().alias("count")]
        if self.of_states:
            values, table["weight"], table["count"] = dtypes.parts_of(values)
            sums = [pl.sum("weight"), pl.sum("count")]
        try:
            keys = {"value": equality_key(values)}
        except TypeError:
            return None  # `reduce` fails too, and then the error names the row.
        if len(sizes) > 1:
            keys["owner"] = pl.Series(runs.owners_of(sizes))
        rows = pl.LazyFrame(keys | table).with_row_index("row")
        found = rows.group_by(*keys).agg(pl.min("row"), *sums).drop(*keys).sort("row").collect()
        firsts, weights, counts = (column.to_numpy().astype(np.int64) for column in found)
        kept, sizes = self._kept(weights, np.diff(firsts.searchsorted(runs.bounds_of(sizes))))
        parts = values.gather(firsts[kept]), pl.Series(weights[kept]), pl.Series(counts[kept])
        return dtypes.list_of(dtypes.tuple_of(parts), pl.Series(sizes))

    def _kept(self, weights: Array, sizes: Sizes) -> tuple[Array, Sizes]:
        """Which entries stay, and how many of each group's. It lowers the weights in place."""
        kept, bounds = np.ones(len(weights), bool), runs.bounds_of(sizes)
        for group in np.flatnonzero(sizes > self.capacity).tolist():
            its = slice(bounds[group], bounds[group + 1])
            kept[its], weights[its] = _pruned(weights[its], self.capacity)
        return kept, np.minimum(sizes, self.capacity)

    def reduce(self, values: Iterator[Any]) -> list[Entry]:
        given = chain.from_iterable(values) if self.of_states else ((v, 1, 1) for v in values)
        found: dict[Hashable, Entry] = {}
        for value, weight, count in given:
            first, weights, counts = found.get(key := hashable(value), (value, 0, 0))
            found[key] = first, weights + weight, counts + count
        entries = list(found.values())
        if len(entries) <= self.capacity:
            return entries
        kept, left = _pruned(np.array([weight for _, weight, _ in entries]), self.capacity)
        return [(entries[at][0], int(left[at]), entries[at][2]) for at in np.flatnonzero(kept)]


def tally(capacity: int) -> Monoid:
    return Monoid(_Tally(capacity, of_states=False), _Tally(capacity, of_states=True))


@dataclass(frozen=True)
class Commonest(Presenter):
    k: int

    def column(self, *states: pl.Series) -> pl.Series | None:
        if dtypes.inner_types(states[0].dtype) in ([], [pl.Null]):
            return None
        entries, sizes = opened(states[0])
        values, _, counts = dtypes.parts_of(entries)
        order = runs.sorted_within(-counts.to_numpy(), runs.owners_of(sizes), stable=True)
        order = order[np.arange(len(order)) - runs.bounds_of(sizes)[:-1].repeat(sizes) < self.k]
        pairs = dtypes.tuple_of([values, counts]).gather(order)
        return Listed().column(dtypes.list_of(pairs, pl.Series(np.minimum(sizes, self.k))))

    def value(self, *states: Any) -> list[tuple[Any, int]] | None:
        pairs = [(value, count) for value, _, count in states[0]]
        return sorted(pairs, key=lambda pair: -pair[1])[: self.k] or None


def heavy_hitters(k: int, error: float) -> Combiner:
    return Combiner((tally(max(capacity_for(error), 10 * k)),), Commonest(k))

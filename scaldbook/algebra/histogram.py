"""Exact counts of the values between edges."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from scaldbook.algebra.monoid import Combiner, Monoid, Reducer
from scaldbook.algebra.sketches import runs
from scaldbook.algebra.sketches.runs import Array
from scaldbook.algebra.sketches.scheme import opened
from scaldbook.values import dtypes
from scaldbook.values.codec import to_column
from scaldbook.values.equality import is_nan


def _as_lists(counts: Array) -> pl.Series:
    groups, bins = counts.shape
    return dtypes.list_of(pl.Series(counts.ravel()), pl.Series(np.full(groups, bins)))


def _comparable(column: pl.Series) -> pl.Series:
    """Numbers as floats, if that rounds none of them."""
    if column.dtype == pl.Int64:
        exact = column.is_between(-dtypes.EXACT_IN_FLOAT, dtypes.EXACT_IN_FLOAT).all()
        return column.cast(pl.Float64) if exact else column
    floats = dtypes.exact_floats(column)
    return column if floats is None else floats


@dataclass(frozen=True)
class _Binned(Reducer):
    edges: tuple[Any, ...]

    bounded = True

    def of_lists(self, lists: pl.Series) -> pl.Series | None:
        values, sizes = opened(lists)
        values, edges = _comparable(values), _comparable(to_column(self.edges))
        if values.dtype != edges.dtype or values.dtype.is_nested():
            return None
        bins = len(edges) - 1
        # Slot 0 is for what lies below the edges, and the last for what lies above, or is NaN.
        slots = edges.search_sorted(values, side="right").to_numpy().astype(np.int64)
        slots -= (values == edges.tail(1)).to_numpy()
        slots += runs.owners_of(sizes) * (bins + 2)
        counts = np.bincount(slots, minlength=len(sizes) * (bins + 2))
        return _as_lists(counts.reshape(-1, bins + 2)[:, 1:-1])

    def reduce(self, values: Iterator[Any]) -> list[int]:
        edges = self.edges
        counts = [0] * (len(edges) - 1)
        for value in values:
            if not is_nan(value) and edges[0] <= value <= edges[-1]:
                counts[bisect_right(edges, value, hi=len(counts)) - 1] += 1
        return counts


@dataclass(frozen=True)
class _AddBins(Reducer):
    bins: int

    def of_lists(self, lists: pl.Series) -> pl.Series | None:
        states, sizes = opened(lists)
        if not len(states) or not sizes.all():
            return None
        counts = dtypes.items_of(states)[0].to_numpy().reshape(-1, self.bins)
        return _as_lists(np.add.reduceat(counts, runs.bounds_of(sizes)[:-1]))

    def reduce(self, values: Iterator[Any]) -> list[int]:
        return list(map(sum, zip([0] * self.bins, *values, strict=True)))


def histogram(edges: tuple[Any, ...]) -> Combiner:
    return Combiner((Monoid(_Binned(edges), _AddBins(len(edges) - 1)),))

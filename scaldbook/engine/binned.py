"""Counts and sums by ids that lie close together, as a graph's nodes do, with no hashing."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from scaldbook.algebra.monoid import Reducer
from scaldbook.algebra.numeric import AddCounts, CountRows, CountValues, Total
from scaldbook.engine.context import is_small
from scaldbook.values.dtypes import EXACT_IN_FLOAT

_BINS_FOR_A_ROW = 4

Job = tuple[Reducer, pl.Series, Any]


def binned(keys: Sequence[pl.Series], jobs: Mapping[str, Job]) -> pl.DataFrame | None:
    """A row for each key, or None unless there are many of one such id and jobs that suit."""
    if len(keys) != 1 or (key := keys[0]).dtype != pl.Int64 or key.has_nulls():
        return None
    if is_small(key.to_frame()) or not all(_suits(*job[:2]) for job in jobs.values()):
        return None
    least, most = _ends(key)
    if most - least >= _BINS_FOR_A_ROW * len(key):
        return None
    bins = key.to_numpy() - least if least else key.to_numpy()
    counts = np.bincount(bins)
    used = np.flatnonzero(counts)
    columns = {key.name: pl.Series(used + least)}
    for name, (reducer, column, _) in jobs.items():
        totals = counts if isinstance(reducer, CountRows) else np.bincount(bins, column.to_numpy())
        is_whole = totals is counts or column.dtype == pl.Int64
        columns[name] = pl.Series(totals[used].astype(np.int64 if is_whole else float, copy=False))
    return pl.DataFrame(columns)


def _suits(reducer: Reducer, column: pl.Series) -> bool:
    """Bins add in floats, which must hold a sum of ints exactly."""
    if type(reducer) is CountRows:
        return True
    if column.has_nulls() or type(reducer) not in (CountValues, AddCounts, Total):
        return False
    if type(reducer) is CountValues or column.dtype == pl.Float64:
        return True
    return column.dtype == pl.Int64 and max(map(abs, _ends(column))) * len(column) < EXACT_IN_FLOAT


def _ends(ints: pl.Series) -> tuple[int, int]:
    least, most = ints.min(), ints.max()
    assert isinstance(least, int)
    assert isinstance(most, int)
    return least, most

"""Counts and sums by one key that can be numbered cheaply, as a graph's nodes or words can."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from scaldbook.algebra.monoid import Reducer
from scaldbook.algebra.numeric import AddCounts, CountRows, CountValues, Total
from scaldbook.engine.context import is_small
from scaldbook.engine.ids import Numbers, ids_of
from scaldbook.values.dtypes import EXACT_IN_FLOAT, keep_where, magnitude

Job = tuple[Reducer, pl.Series, Any]


def binned(keys: Sequence[pl.Series], jobs: Mapping[str, Job]) -> pl.DataFrame | None:
    """A row for each key, or None unless there are many of one such key and jobs that suit."""
    if len(keys) != 1 or is_small((key := keys[0]).to_frame()):
        return None
    if not all(_suits(*job[:2]) for job in jobs.values()) or not (ids := ids_of(key)):
        return None
    rows = np.bincount(bins := ids.of_rows)
    used = np.flatnonzero(rows)

    def known(column: pl.Series) -> Numbers:
        if not column.has_nulls():
            return rows[used]
        missing = np.bincount(bins[column.is_null().arg_true().to_numpy()], minlength=len(rows))
        return rows[used] - missing[used]

    def reduced(reducer: Reducer, column: pl.Series) -> pl.Series:
        if isinstance(reducer, CountRows):
            return pl.Series(rows[used] if reducer.keeps_none else known(column))
        weights = column.fill_null(0) if column.has_nulls() else column
        totals = pl.Series(np.bincount(bins, weights.to_numpy())[used]).cast(column.dtype)
        return totals if weights is column else keep_where(pl.Series(known(column) > 0), totals)

    results = {name: reduced(reducer, column) for name, (reducer, column, _) in jobs.items()}
    return pl.DataFrame({key.name: ids.keys(used)} | results)


def _suits(reducer: Reducer, column: pl.Series) -> bool:
    """Bins add in floats, which must hold a sum of ints exactly."""
    if type(reducer) in (CountRows, CountValues):
        return True
    if type(reducer) not in (AddCounts, Total) or column.null_count() == len(column):
        return False
    if column.dtype == pl.Int64:
        return magnitude(column) * len(column) < EXACT_IN_FLOAT
    return column.dtype == pl.Float64

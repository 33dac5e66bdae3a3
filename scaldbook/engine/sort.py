"""Sorting, and taking the first rows."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from scaldbook.engine.context import Batches, Context, buffered, whole
from scaldbook.plan.nodes import Order, Sort
from scaldbook.plan.origin import Origin
from scaldbook.values import dtypes
from scaldbook.values.frames import columns_of, pick
from scaldbook.values.merge import concat_frames
from scaldbook.values.ordering import polars_can_order, sorted_rows

_TOP_ROWS = 1_000_000


def ordered_rows(
    origin: Origin, frame: pl.DataFrame, order: Order, limit: int | None = None
) -> pl.Series:
    with origin.comparing():
        return sorted_rows(columns_of(frame, order.fields), order.reverse, limit)


def in_order(
    origin: Origin, frame: pl.DataFrame, order: Order, limit: int | None = None
) -> pl.DataFrame:
    return frame.rechunk()[ordered_rows(origin, frame, order, limit)] if order else frame


def sort(node: Sort, batches: Batches, context: Context) -> Batches:
    """With a limit, holds only the best rows so far."""
    if node.limit is None:
        yield in_order(node.origin, whole(batches), node.order)
        return
    best: list[pl.DataFrame] = []
    for frame in buffered(batches, max(_TOP_ROWS, node.limit)):
        best = [in_order(node.origin, concat_frames([*best, frame]), node.order, node.limit)]
    yield from best


def spread_keys(node: Sort, frame: pl.DataFrame, count: int) -> pl.DataFrame:
    """The sort keys of about `count` rows, evenly spaced."""
    return pick(frame, node.order.fields).gather_every(max(1, frame.height // count))


def range_bounds(node: Sort, samples: Sequence[pl.DataFrame], ranges: int) -> pl.DataFrame:
    """The keys at which each range but the first starts. The first field may be enough."""
    keys = in_order(node.origin, concat_frames(samples), node.order)
    if keys.to_series().n_unique() > keys.height // 2:
        keys = pick(keys, node.order.fields[:1])
    return keys[[keys.height * place // ranges for place in range(1, ranges) if keys.height]]


def range_numbers(node: Sort, bounds: pl.DataFrame, frame: pl.DataFrame) -> pl.Series:
    """Each row's range. Equal keys share one, which keeps the sort stable."""
    keys = concat_frames([bounds, pick(frame, bounds.columns)])
    column = dtypes.widened(keys.to_series())
    if keys.width == 1 and polars_can_order(column.dtype) and not column.has_nulls():
        edges, values = column.head(bounds.height), column.slice(bounds.height)
        return edges.search_sorted(values, "right", descending=node.order.reverse[0])
    order = node.order
    if keys.width == 1:
        order = Order(order.fields[:1], order.reverse[:1])
    rows = ordered_rows(node.origin, keys, order).to_numpy()
    numbers = np.empty(keys.height, np.uint32)
    numbers[rows] = np.cumsum(rows < bounds.height)
    return pl.Series(numbers[bounds.height :])


def head(n: int, batches: Batches, context: Context) -> Batches:
    """Asks for no more batches than it needs."""
    for batch in batches:
        yield batch.head(n)
        n -= batch.height
        if n <= 0:
            return

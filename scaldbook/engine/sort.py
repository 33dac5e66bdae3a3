"""Sorting, and taking the first rows."""

from collections.abc import Sequence
from itertools import islice
from numbers import Number
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.credentials import redacted
from scaldbook.engine.blocks import gathered
from scaldbook.engine.context import Batches, Context, whole
from scaldbook.plan.fields import shown_names
from scaldbook.plan.nodes import Order, Sort
from scaldbook.plan.origin import Origin
from scaldbook.values import dtypes
from scaldbook.values.codec import to_values
from scaldbook.values.frames import columns_of, compacted, pick
from scaldbook.values.merge import concat_columns, concat_frames
from scaldbook.values.ordering import polars_can_order, sorted_rows

TOP_ROWS = 1_000_000


class Bounds(NamedTuple):
    """Where each range but the first starts: at a key and, among the rows with that key, a lane.

    So the rows of a hot key fill several ranges, and keep their order.
    """

    keys: pl.DataFrame
    lanes: NDArray[np.int64]


def ordered_rows(
    origin: Origin, frame: pl.DataFrame, order: Order, limit: int | None = None
) -> pl.Series:
    with origin.comparing():
        try:
            return sorted_rows(columns_of(frame, order.fields), order.reverse, limit)
        except TypeError as error:
            raise TypeError(f"{error}{_mixed_types(frame, order)}") from None


def _mixed_types(frame: pl.DataFrame, order: Order) -> str:
    """A value of each type in the first field that has several, if one has."""
    for field, name in shown_names(order.fields).items():
        values = to_values(frame.get_column(field).drop_nulls())
        examples = {Number if isinstance(v, Number) else type(v): v for v in reversed(values)}
        if len(examples) > 1:
            shown = " and ".join(redacted(repr(v))[:60] for v in islice(examples.values(), 3))
            return f". `{name}` has values such as {shown}. Convert them with map first"
    return ""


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
    for frame in gathered(batches, context.block_bytes, max(TOP_ROWS, node.limit)):
        best = [in_order(node.origin, concat_frames([*best, frame]), node.order, node.limit)]
    yield from best


def spread_keys(node: Sort, frame: pl.DataFrame, count: int) -> pl.DataFrame:
    """The sort keys of about `count` rows, evenly spaced."""
    return pick(frame, node.order.fields).gather_every(max(1, frame.height // count))


def range_bounds(
    node: Sort, samples: Sequence[pl.DataFrame], sizes: Sequence[int], ranges: int
) -> Bounds:
    """Ranges of about equal size, from some keys of each lane and the lanes' sizes."""
    keys, counts = concat_frames(samples), np.array([sample.height for sample in samples])
    lanes = np.repeat(np.arange(len(samples)), counts)
    if not keys.height:
        return Bounds(keys, lanes)
    rows = ordered_rows(node.origin, keys, node.order).to_numpy()
    reached = (np.array(sizes) / np.maximum(counts, 1))[lanes[rows]].cumsum()
    chosen = rows[reached.searchsorted(reached[-1] * np.arange(1, ranges) / ranges, "right")]
    return Bounds(compacted(keys[chosen]), lanes[chosen])


def range_numbers(
    node: Sort, bounds: Bounds, lane: int, frame: pl.DataFrame
) -> NDArray[np.integer]:
    """The range of each row of a lane. The first field settles it for most."""
    field, height = node.order.fields[0], bounds.keys.height
    both = dtypes.widened(concat_columns([bounds.keys.get_column(field), frame.get_column(field)]))
    if not polars_can_order(both.dtype) or both.dtype == pl.Null:
        return _numbers_by_sorting(node, bounds, lane, frame)
    edges, values = both.head(height), both.slice(height)
    numbers = edges.drop_nulls().search_sorted(values, "right", descending=node.order.reverse[0])
    if values.has_nulls():
        numbers = numbers.set(values.is_null(), height)
    tied = values.eq_missing(edges.gather(numbers.clip(lower_bound=1) - 1)).arg_true()
    ranges = numbers.to_numpy(writable=True)
    if len(tied):
        ties = pick(frame, node.order.fields)[tied]
        ranges[tied.to_numpy()] = _numbers_by_sorting(node, bounds, lane, ties)
    return ranges


def _numbers_by_sorting(
    node: Sort, bounds: Bounds, lane: int, frame: pl.DataFrame
) -> NDArray[np.integer]:
    """In a stable sort, a row follows the equal bounds that are put before it, and no others."""
    passed = pl.Series(bounds.lanes <= lane)
    before, after = bounds.keys.filter(passed), bounds.keys.filter(~passed)
    keys = concat_frames([before, pick(frame, node.order.fields), after])
    rows, end = ordered_rows(node.origin, keys, node.order).to_numpy(), keys.height - after.height
    numbers = np.empty(keys.height, np.uint32)
    numbers[rows] = np.cumsum((rows < before.height) | (rows >= end))
    return numbers[before.height : end]


def head(n: int, batches: Batches, context: Context) -> Batches:
    """Asks for no more batches than it needs."""
    for batch in batches:
        yield batch.head(n)
        n -= batch.height
        if n <= 0:
            return

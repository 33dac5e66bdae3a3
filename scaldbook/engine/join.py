"""Joining a partition with the part of the other side that it can match."""

from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.engine.blocks import blocks, coalesced, gathered
from scaldbook.engine.context import Batches, Context, whole
from scaldbook.engine.dense import DenseIndex
from scaldbook.engine.endings import Pieces
from scaldbook.engine.hash_join import OTHER, hashed, keys_of
from scaldbook.engine.key_filter import KeyFilter
from scaldbook.engine.key_types import note_families
from scaldbook.plan.nodes import How, Join, Side
from scaldbook.values import dtypes
from scaldbook.values.codec import cheap_to_repeat
from scaldbook.values.dtypes import Shape
from scaldbook.values.frames import columns_of, frame_of, pick, taken

T = TypeVar("T")

_CROSSED_ROWS = 250_000


def join(
    node: Join, how: How, held: Side, slot: int, batches: Batches, context: Context
) -> Batches:
    """The `held` side is `context.sides[slot]`, and the batches are the other.

    `how` is the node's own, unless another lane finds the held rows that match nothing.
    """
    other, index = context.sides[slot], None
    in_parts = how != node.how or held in node.broadcastable
    if in_parts and can_index(node):
        other = other.rechunk()
        index = _index(node, held, other, context)
    if index:
        return coalesced(_indexed(node, how, held, other, index, batches, context))
    keys = columns_of(other, keys_of(node, held))
    if how in ("inner", "semi") and in_parts and any(key.dtype.is_integer() for key in keys):
        batches = _thinned(node, OTHER[held], KeyFilter(keys), batches, context)
    batches = gathered(batches, context.block_bytes) if in_parts else iter([whole(batches)])
    return _unindexed(node, how, held, other, batches, context)


def can_index(node: Join) -> bool:
    return len(node.left_on) == 1 and node.how != "cross"


def _index(node: Join, held: Side, rows: pl.DataFrame, context: Context) -> DenseIndex | None:
    [key] = keys_of(node, held)
    unique = node.how not in ("semi", "anti")
    return DenseIndex.of(rows.get_column(key), unique, context.block_bytes)


def keep_index(node: Join, held: Side, batches: Batches, context: Context) -> Pieces[int | None]:
    """Gives a side's index for all tasks to share, if it can have one, and its `before`."""
    if not (index := _index(node, held, whole(batches), context)):
        return None
    yield 0, pl.DataFrame({"slots": index.slots})
    return index.before


def join_by_index(
    node: Join, held: Side, before: int, slot: int, batches: Batches, context: Context
) -> Batches:
    """`join`, where the next side is what `keep_index` gave."""
    other, slots = context.sides[slot : slot + 2]
    index = DenseIndex(before, slots.to_series().to_numpy())
    return coalesced(_indexed(node, node.how, held, other, index, batches, context))


def keep_in_chunks(batches: Batches, context: Context) -> Pieces[None]:
    """Rows are picked several times as fast from few chunks as from many."""
    for block in blocks(batches, max(1, context.block_bytes // 8)):
        yield 0, block.rechunk()


def _indexed(
    node: Join,
    how: How,
    held: Side,
    other: pl.DataFrame,
    index: DenseIndex,
    batches: Batches,
    context: Context,
) -> Batches:
    note_families(node, held, other, context)
    [key] = keys_of(node, OTHER[held])
    for batch in batches:
        note_families(node, OTHER[held], batch, context)
        if (slots := index.slots_of(batch.get_column(key))) is not None:
            yield _looked_up(node, how, batch, other, slots)
        else:
            yield from hashed(node, how, *_in_order(held, batch, other))


def _thinned(
    node: Join, side: Side, keys: KeyFilter, batches: Batches, context: Context
) -> Batches:
    for batch in batches:
        note_families(node, side, batch, context)
        yield keys.thinned(batch, keys_of(node, side))


def _unindexed(
    node: Join, how: How, held: Side, other: pl.DataFrame, batches: Batches, context: Context
) -> Batches:
    for batch in batches:
        left, right = _in_order(held, batch, other)
        if node.how != "cross":
            note_families(node, "left", left, context)
            note_families(node, "right", right, context)
            yield from hashed(node, how, left, right)
        elif node.left_on and _compare_plainly(node, left, right):
            yield from hashed(node, how, left, right)
        else:
            yield from _cross(left, right)


def _compare_plainly(node: Join, left: pl.DataFrame, right: pl.DataFrame) -> bool:
    """Whether the keys meet in a hash table wherever Python's `==` would find them equal."""
    keys = (*columns_of(left, node.left_on), *columns_of(right, node.right_on))
    return all(
        dtypes.shape_of(key.dtype) in (Shape.SCALAR, Shape.NUMBER)
        and not getattr(key.dtype, "time_zone", None)
        and getattr(key.dtype, "time_unit", "us") != "ns"
        for key in keys
    )


def _in_order(held: Side, first: T, second: T) -> tuple[T, T]:
    """Turns (streamed, held) into (left, right), and back."""
    return (first, second) if held == "right" else (second, first)


def _looked_up(
    node: Join, how: How, batch: pl.DataFrame, other: pl.DataFrame, slots: NDArray[np.uint32]
) -> pl.DataFrame:
    """For each row of the batch, `slots` has 1 more than its row of `other`, or 0."""
    found = slots != 0
    if how == "anti":
        return taken(batch, np.flatnonzero(~found))
    if how in ("inner", "semi") and not found.all():
        rows = np.flatnonzero(found)
        batch, slots, found = taken(batch, rows), slots.take(rows), found[:0]
    # A key on both sides is an int on both, so it may come from either.
    columns = batch.to_dict()
    if wanted := [field for field in node.fields if field not in columns]:
        matches = pl.Series(slots - 1)
        if not found.all():
            matches = dtypes.keep_where(pl.Series(found), matches)
        columns |= pick(other, wanted)[matches].to_dict()
    return frame_of({field: columns[field] for field in node.fields}, batch.height)


def _cross(left: pl.DataFrame, right: pl.DataFrame) -> Batches:
    total = left.height * right.height
    if right.height == 1:  # As in `map_with_value`, whose value may be a whole table or model.
        right = frame_of({column.name: cheap_to_repeat(column) for column in right}, 1)
    for start in range(0, max(total, 1), _CROSSED_ROWS):
        pairs = pl.int_range(start, min(start + _CROSSED_ROWS, total), eager=True)
        columns = left[pairs // right.height].to_dict() | right[pairs % right.height].to_dict()
        yield frame_of(columns, len(pairs))

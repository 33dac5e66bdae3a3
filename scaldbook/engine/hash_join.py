"""Matching keys of any type in Polars' hash tables, as Python would match them."""

from collections.abc import Sequence

import polars as pl
from polars._typing import JoinStrategy

from scaldbook.engine.context import Batches, Context, is_small, whole
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import How, Join, Side
from scaldbook.values.equality import equality_key
from scaldbook.values.frames import columns_of, frame_of, numbered, pick
from scaldbook.values.merge import patched

_STRATEGIES: dict[How, JoinStrategy] = {
    "inner": "inner",
    "left": "left",
    "right": "right",
    "outer": "full",
    "semi": "semi",
    "anti": "anti",
    "cross": "inner",  # A cross with keys may leave out the pairs in which they differ.
}
OTHER: dict[Side, Side] = {"left": "right", "right": "left"}


def keys_of(node: Join, side: Side) -> Fields:
    return node.left_on if side == "left" else node.right_on


def hashed(node: Join, how: How, left: pl.DataFrame, right: pl.DataFrame) -> Batches:
    lefts, rights = numbered("l", left.get_columns()), numbered("r", right.get_columns())
    if how in ("semi", "anti"):
        rights = {}
    elif how in ("inner", "left"):
        rights = {slot: c for slot, c in rights.items() if c.name not in node.merged_keys}
    keys = _comparable(node, columns_of(left, node.left_on), columns_of(right, node.right_on))
    query = pl.LazyFrame(lefts | keys[0]).join(
        pl.LazyFrame(rights | keys[1]),
        on=list(keys[0]),
        how=_STRATEGIES[how],
        nulls_equal=how == "cross",
        coalesce=True,
        maintain_order="left_right" if is_small(left) and is_small(right) else "none",
    )
    # In batches, since a key that repeats on both sides multiplies rows.
    query, empty = query.select(*lefts, *rights), True
    for batch in query.collect_batches(maintain_order=is_small(left), engine="streaming"):
        empty = False
        yield _named(batch, lefts, rights)
    if empty:
        yield _named(pl.DataFrame(schema=query.collect_schema()), lefts, rights)


def _comparable(
    node: Join, some: Sequence[pl.Series], others: Sequence[pl.Series]
) -> list[dict[str, pl.Series]]:
    """For each of two sides, columns that Polars finds equal where the join does the keys."""
    pairs = node.origin.shared_keys(some, others)
    return [numbered("k", map(_typed, columns)) for columns in zip(*pairs, strict=True)]


def distinct_keys(node: Join, side: Side, batches: Batches, context: Context) -> Batches:
    """The first row with each key."""
    frame = whole(batches)
    with node.origin.comparing():
        keys = numbered("k", map(equality_key, columns_of(frame, keys_of(node, side))))
    rows = pl.LazyFrame(keys).with_row_index("row").group_by(*keys).agg(pl.col("row").min())
    yield frame[rows.collect()["row"].sort()]


def matched_keys(node: Join, side: Side, slot: int, batches: Batches, context: Context) -> Batches:
    """The distinct keys of one side's batches that the other, `context.sides[slot]`, has too.

    The side's other fields are None, and only tell `unmatched` their types.
    """
    for frame in distinct_keys(node, side, batches, context):
        found = _sifted(node, "semi", side, frame, context.sides[slot])
        yield _padded(pick(found, keys_of(node, side)), found, found.columns)


def unmatched(node: Join, side: Side, slot: int, batches: Batches, context: Context) -> Batches:
    """The join's rows for those of one side that have none of the keys in `context.sides[slot]`."""
    other = context.sides[slot]
    yield _padded(_sifted(node, "anti", side, whole(batches), other), other, node.fields)


def _padded(frame: pl.DataFrame, like: pl.DataFrame, fields: Sequence[str]) -> pl.DataFrame:
    columns = like.clear(frame.height).to_dict() | frame.to_dict()
    return frame_of({field: columns[field] for field in fields}, frame.height)


def _sifted(
    node: Join, how: JoinStrategy, side: Side, frame: pl.DataFrame, other: pl.DataFrame
) -> pl.DataFrame:
    own, others = _comparable(
        node, columns_of(frame, keys_of(node, side)), columns_of(other, keys_of(node, OTHER[side]))
    )
    rows = pl.LazyFrame(own).with_row_index("row").join(pl.LazyFrame(others), list(own), how)
    return frame[rows.collect()["row"].sort()]


def _typed(keys: pl.Series) -> pl.Series:
    return keys.cast(pl.Boolean) if keys.dtype == pl.Null else keys


def _named(
    batch: pl.DataFrame, lefts: dict[str, pl.Series], rights: dict[str, pl.Series]
) -> pl.DataFrame:
    """Gives the fields their names back. A key on both sides comes from the one that has it."""
    columns = {source.name: batch[slot] for slot, source in lefts.items()}
    for slot, source in rights.items():
        column = batch[slot]
        if (key := columns.get(source.name)) is not None:
            column = patched(key, key.is_null(), column.filter(key.is_null()))
        columns[source.name] = column
    return frame_of(columns, batch.height)

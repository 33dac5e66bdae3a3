"""Warnings of what will make a full run slow or large."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.plan.actions import Take
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Aggregate, Groups, Join, Node
from scaldbook.runners.preview.matching import matches
from scaldbook.runners.preview.part import Part
from scaldbook.runners.preview.routes import LEFT, RIGHT, join_keys
from scaldbook.runners.preview.wording import key_at, named
from scaldbook.values.frames import columns_of
from scaldbook.values.hashing import row_hashes

_MULTIPLIES = 1.5
_FEWEST_ROWS, _FEWEST_KEYS = 100, 3


def warnings_of(node: Node, inputs: Sequence[Part], growth: float) -> Iterator[str]:
    """`growth` is the node's estimate over that of its larger input.

    A step that combines each partition's rows before it moves them minds no common key.
    """
    match node:
        case Join(how="cross") | Groups(action=Take()) | Aggregate(combinable=True):
            return
        case Join():
            yield from _of_join(node, inputs, growth)
        case Groups(keys=keys) | Aggregate(keys=keys) if keys:
            for hot in _hot_key(inputs[0].frame, keys, np.ones(inputs[0].height, np.int64)):
                yield f"{hot}, and one task will have to hold them all."


def _of_join(node: Join, inputs: Sequence[Part], growth: float) -> Iterator[str]:
    if node.how in ("semi", "anti"):
        return
    frames = [given.frame for given in inputs]
    lefts, rights = (matches(node, frames, side) for side in (LEFT, RIGHT))
    pairs, met = int(lefts.sum()), [np.count_nonzero(each) for each in (lefts, rights)]
    if not pairs:
        return
    seen = pairs / max(met)  # A sparse sample hides its own side's repeats, which `growth` shows.
    if seen >= _MULTIPLIES or (
        growth >= 1.2 * _MULTIPLIES and pairs >= max(_FEWEST_ROWS, _MULTIPLIES * min(met))
    ):
        side = LEFT if lefts.max() >= rights.max() else RIGHT
        counts, keys = (lefts, rights)[side], join_keys(node, side)
        yield (
            f"multiplies rows about {max(seen, growth):,.1f} times, since {named(keys)} repeats on "
            f"both sides. The {('right', 'left')[side]} has "
            f"{key_at(frames[side], keys, int(counts.argmax()))} {counts.max():,} times."
        )
    for hot in _hot_key(frames[LEFT], node.left_on, lefts):
        yield f"{hot}."


def _hot_key(frame: pl.DataFrame, keys: Fields, weights: NDArray[np.int64]) -> Iterator[str]:
    """Each row of the frame stands for that many."""
    total = int(weights.sum())
    if total < _FEWEST_ROWS:
        return
    table = pl.DataFrame({"key": row_hashes(columns_of(frame, keys)), "rows": weights})
    groups = table.with_row_index().group_by("key").agg(pl.sum("rows"), pl.first("index"))
    _, rows, first = groups.top_k(1, by="rows").row(0)
    if groups.height >= _FEWEST_KEYS and 2 * rows > total:
        value = key_at(frame, keys, first)
        yield f"has {100 * rows // total}% of its rows under one key, {named(keys)} = {value}"

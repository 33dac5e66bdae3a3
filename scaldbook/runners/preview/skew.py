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

_MULTIPLIES, _SURELY = 1.5, 1.8
_UNEVEN = 1.8
_FEWEST_ROWS = 100
_SIDES = ("left", "right")
_PRODUCTS = ("@", "cosine_similarity")  # They are meant to multiply rows.


def warnings_of(
    node: Node, part: Part, samples: Sequence[Part], inputs: Sequence[Part]
) -> Iterator[str]:
    """The part was made from `inputs`, which a look-up may have picked unlike the `samples`.

    A step that combines each partition's rows before it moves them minds no common key.
    """
    match node:
        case Join(how="cross") | Groups(action=Take()) | Aggregate(combinable=True):
            return
        case Join():
            largest = max(sample.estimate or 0 for sample in samples)
            yield from _of_join(node, samples, inputs, (part.estimate or 0) / (largest or np.inf))
        case Groups(keys=keys) | Aggregate(keys=keys) if keys:
            if hot := _hot_key(samples[0].frame, keys):
                yield f"has {hot}, and one task will have to hold them all."


def _of_join(
    node: Join, samples: Sequence[Part], inputs: Sequence[Part], growth: float
) -> Iterator[str]:
    """A sparse sample hides the repeats of its own side, but the estimate's `growth` shows them."""
    frames = [given.frame for given in inputs]
    counts = [matches(node, frames, side) for side in (LEFT, RIGHT)]
    pairs, met = int(counts[LEFT].sum()), [int(np.count_nonzero(each)) for each in counts]
    seen = pairs / max(1, *met)
    likely = growth >= _SURELY and pairs >= max(_FEWEST_ROWS, _MULTIPLIES * min(met))
    makes_pairs = node.how not in ("semi", "anti")
    if makes_pairs and node.origin.verb not in _PRODUCTS and (seen >= _MULTIPLIES or likely):
        side = LEFT if counts[LEFT].max() >= counts[RIGHT].max() else RIGHT
        factor = max(seen, growth)
        keys, worst = join_keys(node, side), int(counts[side].argmax())
        yield (
            f"multiplies rows by about {factor:,.{int(factor < 10)}f}, since {named(keys)} repeats "
            f"on both sides: {counts[side][worst]:,} {_SIDES[1 - side]} rows have "
            f"{key_at(frames[side], keys, worst)}."
        )
    for side, sample in enumerate(samples):
        if hot := _hot_key(sample.frame, join_keys(node, side), f"{_SIDES[side]} rows"):
            yield f"has {hot}."
            return
    telling = makes_pairs and (samples[LEFT].kind == "exact" or met[LEFT] >= _FEWEST_ROWS)
    if telling and (hot := _hot_key(frames[LEFT], node.left_on, weights=counts[LEFT])):
        yield f"has {hot}."


def _hot_key(
    frame: pl.DataFrame, keys: Fields, what: str = "rows", weights: NDArray[np.int64] | None = None
) -> str | None:
    """Each row of the frame stands for its weight in rows."""
    weights = np.ones(frame.height, np.int64) if weights is None else weights
    total = int(weights.sum())
    if total < _FEWEST_ROWS:
        return None
    table = pl.DataFrame({"key": row_hashes(columns_of(frame, keys)), "rows": weights})
    groups = table.with_row_index().group_by("key").agg(pl.sum("rows"), pl.first("index"))
    _, rows, first = groups.top_k(1, by="rows").row(0)
    # Of a few keys that share the rows about evenly, one often holds most.
    if rows <= total * max(0.5, _UNEVEN / groups.filter(pl.col("rows") > 0).height):
        return None
    value = key_at(frame, keys, first)
    return f"{100 * rows // total}% of its {what} under one key, {named(keys)} = {value}"

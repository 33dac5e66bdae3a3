"""What fraction of a node's full result some rows are."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from scaldbook.plan.actions import Take
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Aggregate, Groups, Join, Limit, Node, PerRow, Union
from scaldbook.plan.steps import Filter
from scaldbook.runners.preview.part import Part
from scaldbook.values.frames import columns_of
from scaldbook.values.hashing import row_hashes


def share_of(node: Node, inputs: Sequence[Part], taken: float, rows: int) -> float | None:
    """The node made that many rows of the fraction `taken` of its input."""
    if any(given.share is None for given in inputs):
        return None
    shares = [given.share or 0.0 for given in inputs]
    share, full = shares[0] * taken, inputs[0].estimate or 0.0
    match node:
        case Union() if total := sum(given.estimate or 0 for given in inputs):
            return rows / total
        case Union():
            return min(shares)
        case Join():
            return _of_join(node, inputs, taken, rows)
        case Aggregate(keys=keys) if rows:
            return rows / _kept(inputs[0].frame, keys, share, 1)
        case Groups(keys=keys, action=Take(n)) if rows:
            return rows / _kept(inputs[0].frame, keys, share, n)
        case Limit(n=n) if rows and full:
            return rows / min(n, full)
        case PerRow(steps=(Filter(call=call),)) if inputs[0].kind == "sampled" and not call.ours:
            return None  # It tests values that will change.
    return share


def _of_join(node: Join, inputs: Sequence[Part], taken: float, rows: int) -> float:
    """A pair is seen when both its rows are. An outer side bounds the result from below."""
    left, right = (given.share or 0.0 for given in inputs)
    lefts, rights = (given.estimate or 0.0 for given in inputs)
    share = left * taken * (1 if node.how == "anti" else right)
    if not rows or not share:
        return share
    floors = {"left": lefts, "right": rights, "outer": max(lefts, rights)}
    if node.how in floors:
        return rows / max(rows / share, floors[node.how])
    return max(share, rows / lefts) if node.how == "semi" else share


def _kept(frame: pl.DataFrame, keys: Fields, share: float, each: int) -> float:
    """The rows left when every group keeps `each`, by Haas and Stokes' count of the groups."""
    if not keys or not share:
        return min(each, max(1, frame.height / (share or 1)))
    sizes = pl.Series(row_hashes(columns_of(frame, keys))).unique_counts().to_numpy()
    rows, singles = frame.height, int(np.sum(sizes == 1))
    groups = rows * len(sizes) / (rows - singles + singles * share)
    return min(groups * each, rows / share)

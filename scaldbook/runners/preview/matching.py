"""Joining parts of two sides: not too many pairs, and no row called unmatched too soon."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.engine.blocks import size_of
from scaldbook.errors import StepError
from scaldbook.plan.nodes import Join
from scaldbook.runners.kinds import shows_unmatched, weakest
from scaldbook.runners.preview import budget
from scaldbook.runners.preview.keys import match_counts
from scaldbook.runners.preview.part import Part
from scaldbook.runners.preview.routes import LEFT, RIGHT, join_keys
from scaldbook.runners.preview.session import Session
from scaldbook.values.frames import columns_of

_UNSURE = "did not search all of the other side, so "


def matches(node: Join, frames: Sequence[pl.DataFrame], side: int) -> NDArray[np.int64]:
    """For each row of one side, how many rows of the other it meets."""
    if node.how == "cross":
        return np.full(frames[side].height, frames[1 - side].height)
    keys = (columns_of(frames[each], join_keys(node, each)) for each in (side, 1 - side))
    return match_counts(node.origin, *keys)


def paired(session: Session, node: Join, inputs: Sequence[Part]) -> Part:
    """An `exact` side has all the matches of the other's rows."""
    if any(given.error for given in inputs):
        return session.passed_on(node, inputs)
    frames = [given.frame for given in inputs]
    try:
        counts = matches(node, frames, LEFT)
    except StepError:  # The join itself will say so.
        return session.step(node, inputs)
    taken = _affordable(node, frames, counts)
    cut, frames[LEFT] = taken < len(counts), frames[LEFT].head(taken)
    lacking = [cut or inputs[LEFT].kind != "exact", inputs[RIGHT].kind != "exact"]
    doubted = [side for side in (LEFT, RIGHT) if shows_unmatched(node, side) and lacking[1 - side]]
    withholds = node.how != "anti" and bool(counts[:taken].any())
    unmatched, held = 0, list(frames)
    for side in doubted:
        matched = matches(node, held, side) > 0
        unmatched += int(np.sum(~matched))
        if withholds:
            frames[side] = frames[side].filter(pl.Series(matched))
    output = session.run(node, frames)
    output = replace(output, taken=taken, full=output.full or cut)
    part = session.made(node, inputs, output)
    if not unmatched or part.error:
        return part
    if withholds:
        return part.but(_UNSURE + f"it leaves out {unmatched:,} rows that may match there.")
    remark = _UNSURE + "a row that is unmatched here may match."
    return part.but(remark, kind=weakest(part.kind, "sampled"))


def _affordable(node: Join, frames: Sequence[pl.DataFrame], counts: NDArray[np.int64]) -> int:
    """How many left rows there is room to join."""
    if node.how in ("semi", "anti"):
        return len(counts)
    width = sum(size_of(frame) / max(1, frame.height) for frame in frames)
    room = max(*map(len, frames), min(budget.MOST_ROWS, budget.MOST_BYTES / max(1, width)))
    return min(len(counts), max(1, int(counts.cumsum().searchsorted(room, "right"))))

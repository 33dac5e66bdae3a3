"""Making sure that a frame which Ray made again has the rows that it first had.

Ray replaces a lost object by running its task again. If the task's function is random, or its input
came in another order, rows may now be in other frames, some of which have already been used. So
each frame carries a seal, and whoever opens it names the seal that the driver was told of.
"""

from typing import NamedTuple

import polars as pl

from scaldbook.runners.backend import LostRowsError
from scaldbook.runners.ray import frames
from scaldbook.values.hashing import scrambled

Seal = int | tuple[int, int]
"""The attempt that made a frame, or the frame's height and a hash of its rows in any order."""


class Sealed(NamedTuple):
    seal: Seal
    packed: frames.Packed


def sealed(frame: pl.DataFrame, attempt: int, by_content: bool) -> Sealed:
    """Sealing `by_content` costs a pass, and lets another attempt's equal frame stand in."""
    seal: Seal = attempt
    if by_content:
        seal = frame.height, int(scrambled(frame.hash_rows().to_numpy()).sum())
    return Sealed(seal, frames.pack(frame))


def opened(value: object, seal: Seal) -> pl.DataFrame:
    if not isinstance(value, Sealed) or value.seal != seal:
        raise LostRowsError("a task that ran again gave other rows than it first had")
    return frames.unpack(value.packed)

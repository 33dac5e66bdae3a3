"""Keeping each row with some chance. A row's draw is a hash of the seed and of what names it."""

import numpy as np
import polars as pl

from scaldbook.engine.blocks import gathered
from scaldbook.engine.context import Batches, Context
from scaldbook.plan.nodes import Sample
from scaldbook.values.hashing import Hashes, row_hashes, scrambled

_STRIDE = np.uint64(0x9E3779B97F4A7C15)


def by_position(node: Sample, first_row: int, batches: Batches, context: Context) -> Batches:
    for batch in batches:
        positions = np.arange(first_row, first_row + batch.height, dtype=np.uint64)
        yield _drawn(node, batch, positions * _STRIDE)
        first_row += batch.height


def by_value(node: Sample, batches: Batches, context: Context) -> Batches:
    """Equal rows are told apart by how many of them came before in their block."""
    for frame in gathered(batches, context.block_bytes):
        hashes = np.zeros(frame.height, np.uint64)
        for column in frame:
            hashes = scrambled(hashes + _STRIDE) + row_hashes([column])
        earlier = pl.DataFrame({"hash": hashes}).select(pl.int_range(pl.len()).over("hash"))
        yield _drawn(node, frame, hashes + earlier.to_series().to_numpy().view(np.uint64) * _STRIDE)


def _drawn(node: Sample, frame: pl.DataFrame, names: Hashes) -> pl.DataFrame:
    stream = scrambled(np.array([node.seed], np.uint64) + _STRIDE)
    draws = (scrambled(stream + names) >> 11) / 2**53
    return frame.filter(pl.Series(draws < node.fraction))

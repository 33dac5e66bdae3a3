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


def by_value(node: Sample, partition: int, batches: Batches, context: Context) -> Batches:
    """Rows that repeat in a block are told apart by the block, and by how many came before."""
    for block, frame in enumerate(gathered(batches, context.block_bytes)):
        hashes = _hashes(frame)
        equals = pl.DataFrame({"hash": hashes}).select(
            before=pl.int_range(pl.len(), dtype=pl.UInt64).over("hash"),
            repeats=pl.len().over("hash") > 1,
        )
        first = scrambled(np.array([partition << 32 | block], np.uint64) + _STRIDE)
        places = (first + equals["before"].to_numpy()) * equals["repeats"].to_numpy()
        yield _drawn(node, frame, hashes + places * _STRIDE)


def has_equal_rows(frame: pl.DataFrame) -> bool:
    """Whether `by_value` would draw otherwise if the rows were split."""
    return pl.Series(_hashes(frame)).n_unique() < frame.height


def _hashes(frame: pl.DataFrame) -> Hashes:
    hashes = np.zeros(frame.height, np.uint64)
    for column in frame:
        hashes = scrambled(hashes + _STRIDE) + row_hashes([column])
    return hashes


def _drawn(node: Sample, frame: pl.DataFrame, names: Hashes) -> pl.DataFrame:
    stream = scrambled(node.seed + np.array([1 + node.earlier], np.uint64) * _STRIDE)
    draws = (scrambled(stream + names) >> 11) / 2**53
    return frame.filter(pl.Series(draws < node.fraction))

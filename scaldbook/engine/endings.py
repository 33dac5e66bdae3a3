"""How a task ends: it keeps, scatters or writes its rows, a block at a time."""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from itertools import chain, repeat
from typing import Any, TypeVar

import numpy as np
import polars as pl

from scaldbook.engine.blocks import blocks
from scaldbook.engine.context import Batches, Context
from scaldbook.engine.sort import Bounds, range_numbers, spread_keys
from scaldbook.formats.base import Write
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Sort
from scaldbook.values.frames import columns_of, compacted, numbered
from scaldbook.values.hashing import row_hashes, scrambled
from scaldbook.values.merge import concat_frames

T = TypeVar("T")

Pieces = Generator[tuple[int, pl.DataFrame], None, T]
"""Output frames, each with the number of its bucket, and then something small for the scheduler."""

Ending = Callable[[Batches, Context], Pieces[Any]]

Router = Callable[[pl.DataFrame], pl.Series]
"""Gives each row the number of its bucket."""

HEAD_ROWS = 20


def keep(batches: Batches, context: Context) -> Pieces[None]:
    yield from zip(repeat(0), blocks(batches, context.block_bytes), strict=False)


def discard(batches: Batches, context: Context) -> Pieces[None]:
    for _ in batches:
        yield from ()


def sample_for_sort(
    node: Sort, count: int, keeps: bool, batches: Batches, context: Context
) -> Pieces[list[pl.DataFrame]]:
    """Gives some keys of each block that it `keeps` or, if it keeps none, of each batch."""
    samples = []
    for frame in blocks(batches, context.block_bytes) if keeps else batches:
        samples.append(compacted(spread_keys(node, frame, count)))
        if keeps:
            yield 0, frame
    return samples


def scatter(
    router: Router, count: int, fills: bool, batches: Batches, context: Context
) -> Pieces[None]:
    """Rows keep their order. One that `fills` gives every bucket a frame, if only an empty one."""

    def pieces(block: pl.DataFrame, fills: bool) -> Iterator[tuple[int, pl.DataFrame]]:
        parts = _parts(block, router(block)) if count > 1 and block.height else {0: block}
        for number in range(count):
            part = parts.pop(number, None)
            if part is not None and part.height:
                yield number, part
            elif fills:
                yield number, block.clear()

    filling = chain([fills], repeat(False))
    yield from chain.from_iterable(map(pieces, blocks(batches, context.block_bytes), filling))


def _parts(frame: pl.DataFrame, numbers: pl.Series) -> dict[int, pl.DataFrame]:
    table = pl.DataFrame(numbered("c", frame.get_columns()) | {"number": numbers})
    parts = table.partition_by("number", include_key=False, as_dict=True)
    for part in parts.values():
        part.columns = frame.columns
    return {number: part for (number,), part in parts.items()}


def by_hash(keys: Fields, count: int, depth: int, deals_none: bool) -> Router:
    """Each `depth` splits keys its own way. In a join None matches nothing, so it is dealt out."""
    return partial(_hash_numbers, keys, count, depth, deals_none)


def _hash_numbers(
    keys: Fields, count: int, depth: int, deals_none: bool, frame: pl.DataFrame
) -> pl.Series:
    columns = columns_of(frame, keys)
    hashes = row_hashes(columns)
    if depth:
        hashes = scrambled(hashes + np.uint64(depth))
    # The high bits, since Polars' hash tables then still find all of the low ones in use.
    numbers = (((hashes >> 32) * np.uint64(count)) >> 32).astype(np.uint32)
    for column in columns if deals_none else ():
        if column.has_nulls():
            rows = column.is_null().arg_true().to_numpy()
            numbers[rows] = np.arange(len(rows)) % count
    return pl.Series(numbers)


def by_range(node: Sort, bounds: Bounds, lane: int) -> Router:
    return partial(range_numbers, node, bounds, lane)


def write_part(
    write: Write, index: int, batches: Batches, context: Context
) -> Pieces[tuple[Any, pl.DataFrame]]:
    """Gives the part's receipt and its first rows."""
    heads: list[pl.DataFrame] = []

    def watched() -> Batches:
        wanted = HEAD_ROWS
        for batch in batches:
            if not heads or (wanted > 0 and batch.height):
                heads.append(compacted(batch.head(wanted)))
                wanted -= batch.height
            yield batch

    yield from ()
    return write.write_part(index, watched()), concat_frames(heads)

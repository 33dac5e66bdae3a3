"""How a task ends: it keeps, scatters or writes its rows, a block at a time."""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from itertools import chain, pairwise, repeat
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.engine.blocks import blocks
from scaldbook.engine.context import Batches, Context
from scaldbook.engine.sort import Bounds, range_numbers, spread_keys
from scaldbook.formats.base import Write
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Sort
from scaldbook.values.frames import columns_of, compacted
from scaldbook.values.hashing import row_hashes, scrambled
from scaldbook.values.merge import concat_frames

T = TypeVar("T")

Pieces = Generator[tuple[int, pl.DataFrame], None, T]
"""Output frames, each with the number of its bucket, and then something small for the scheduler."""

Ending = Callable[[Batches, Context], Pieces[Any]]

Router = Callable[[pl.DataFrame], NDArray[np.integer]]
"""Gives each row the number of its bucket."""

HEAD_ROWS = 20
_ROUTED_ROWS = 2**17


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
        for number, slices in enumerate(_slices(block, router, count)):
            if slices:
                yield number, pl.concat(slices, rechunk=True) if slices[1:] else slices[0]
            elif fills:
                yield number, block.clear()

    filling = chain([fills], repeat(False))
    yield from chain.from_iterable(map(pieces, blocks(batches, context.block_bytes), filling))


def _slices(frame: pl.DataFrame, router: Router, count: int) -> list[list[pl.DataFrame]]:
    """The rows of each bucket. Ordering few at a time keeps them in the processor's cache."""
    if count == 1:
        return [[frame] if frame.height else []]
    buckets: list[list[pl.DataFrame]] = [[] for _ in range(count)]
    for part in frame.iter_slices(_ROUTED_ROWS):
        numbers = router(part).astype(np.min_scalar_type(count))  # Small ints get a radix sort.
        ordered = part.rechunk()[pl.Series(numbers.argsort(kind="stable").astype(np.uint32))]
        edges = pairwise([0, *np.bincount(numbers, minlength=count).cumsum().tolist()])
        for bucket, (start, end) in zip(buckets, edges, strict=True):
            if start < end:
                bucket.append(ordered.slice(start, end - start))
    return buckets


def by_hash(keys: Fields, count: int, depth: int, deals_none: bool) -> Router:
    """Each `depth` splits keys its own way. In a join None matches nothing, so it is dealt out."""
    return partial(_hash_numbers, keys, count, depth, deals_none)


def _hash_numbers(
    keys: Fields, count: int, depth: int, deals_none: bool, frame: pl.DataFrame
) -> NDArray[np.integer]:
    columns = columns_of(frame, keys)
    hashes = row_hashes(columns)
    if depth:
        hashes = scrambled(hashes + np.uint64(depth))
    # The high bits, since Polars' hash tables then still find all of the low ones in use.
    numbers = ((hashes >> 32) * np.uint64(count)) >> 32
    for column in columns if deals_none else ():
        if column.has_nulls():
            rows = column.is_null().arg_true().to_numpy()
            numbers[rows] = np.arange(len(rows)) % count
    return numbers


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

"""How a task ends: it keeps, scatters or writes its rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from scaldbook.engine.context import Batches, whole
from scaldbook.engine.sort import range_numbers, spread_keys
from scaldbook.formats.base import Write
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Sort
from scaldbook.values.frames import columns_of, numbered
from scaldbook.values.hashing import row_hashes
from scaldbook.values.merge import concat_frames

Ending = Callable[[Batches], tuple[list[pl.DataFrame], Any]]
"""Takes a task's rows, and gives its output frames and something small for the scheduler."""

HEAD_ROWS = 20


def keep(batches: Batches) -> tuple[list[pl.DataFrame], None]:
    return [whole(batches)], None


def discard(batches: Batches) -> tuple[list[pl.DataFrame], None]:
    for _ in batches:
        pass
    return [], None


def keep_for_sort(
    node: Sort, samples: int, batches: Batches
) -> tuple[list[pl.DataFrame], pl.DataFrame]:
    frame = whole(batches)
    return [frame], spread_keys(node, frame, samples)


def scatter_by_hash(keys: Fields, count: int, batches: Batches) -> tuple[list[pl.DataFrame], None]:
    frame = whole(batches)
    if count == 1:
        return [frame], None
    # The high bits, since Polars' hash tables then still find all of the low ones in use.
    numbers = ((row_hashes(columns_of(frame, keys)) >> 32) * np.uint64(count)) >> 32
    return _scattered(frame, pl.Series(numbers.astype(np.uint32)), count), None


def scatter_by_range(
    node: Sort, bounds: pl.DataFrame, batches: Batches
) -> tuple[list[pl.DataFrame], None]:
    frame = whole(batches)
    return _scattered(frame, range_numbers(node, bounds, frame), bounds.height + 1), None


def _scattered(frame: pl.DataFrame, numbers: pl.Series, count: int) -> list[pl.DataFrame]:
    """The rows with each number, in their order."""
    table = pl.DataFrame(numbered("c", frame.get_columns()) | {"number": numbers})
    parts = table.partition_by("number", include_key=False, as_dict=True)
    for part in parts.values():
        part.columns = frame.columns
    empty = frame.clear()
    return [parts.get((number,), empty) for number in range(count)]


def write_part(
    write: Write, index: int, batches: Batches
) -> tuple[list[pl.DataFrame], tuple[Any, pl.DataFrame]]:
    """Gives the part's receipt and its first rows."""
    heads: list[pl.DataFrame] = []

    def watched() -> Batches:
        for batch in batches:
            if sum(head.height for head in heads) < HEAD_ROWS:
                heads.append(batch.head(HEAD_ROWS))
            yield batch

    return [], (write.write_part(index, watched()), concat_frames(heads).head(HEAD_ROWS))

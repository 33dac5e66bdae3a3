"""One task: read a partition, pass it through operations, and keep, scatter or write the rows."""

import threading
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from scaldbook.engine.context import Batches, Context, Operation, Tally, whole
from scaldbook.engine.sort import range_numbers, spread_keys
from scaldbook.formats.base import Split, Write
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Sort
from scaldbook.values.frames import columns_of, numbered
from scaldbook.values.hashing import row_hashes
from scaldbook.values.merge import concat_frames

Ending = Callable[[Batches], tuple[list[pl.DataFrame], Any]]
"""Takes a task's rows, and gives its output frames and something small for the scheduler."""

stop_signal: ContextVar[threading.Event | None] = ContextVar("stop_signal", default=None)
"""A runner whose threads cannot be interrupted sets this to end their tasks between batches."""

HEAD_ROWS = 20


@dataclass(frozen=True)
class Report:
    rows: int
    sizes: tuple[int, ...]  # The bytes of each output.
    tally: Tally
    result: Any


@dataclass(frozen=True)
class Work:
    """Its partition is `splits` or, with none, the first frames. The rest are joins' sides."""

    splits: tuple[Split, ...]
    frame_counts: tuple[int, ...]  # For the partition, then for each side.
    operations: tuple[Operation, ...]
    ending: Ending
    compile: bool

    def __call__(self, frames: list[pl.DataFrame]) -> tuple[list[pl.DataFrame], Report]:
        remaining = iter(frames)
        own, *sides = (list(islice(remaining, count)) for count in self.frame_counts)
        context = Context(self.compile, list(map(concat_frames, sides)))
        batches: Batches = chain.from_iterable(split.read() for split in self.splits)
        if own:
            batches = iter([concat_frames(own)])
        for operation in self.operations:
            batches = operation(_until_stopped(batches), context)
        heights: list[int] = []
        outputs, result = self.ending(_measured(_until_stopped(batches), heights))
        return outputs, Report(sum(heights), tuple(map(size_of, outputs)), context.tally, result)


def size_of(frame: pl.DataFrame) -> int:
    """In bytes. It is 0 just when there are no rows."""
    return frame.height and int(frame.estimated_size()) + frame.height


def _until_stopped(batches: Batches) -> Batches:
    signal = stop_signal.get()
    for batch in batches:
        if signal and signal.is_set():
            raise InterruptedError
        yield batch


def _measured(batches: Batches, heights: list[int]) -> Batches:
    for batch in batches:
        heights.append(batch.height)
        yield batch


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

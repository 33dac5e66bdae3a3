"""One task: read a partition, pass it through operations, and hand the rows to an ending."""

import threading
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import polars as pl

from scaldbook.engine.context import Batches, Context, Operation, Tally
from scaldbook.engine.endings import Ending
from scaldbook.formats.base import Split
from scaldbook.values.merge import concat_frames

stop_signal: ContextVar[threading.Event | None] = ContextVar("stop_signal", default=None)
"""A runner whose threads cannot be interrupted sets this to end their tasks between batches."""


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

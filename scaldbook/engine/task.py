"""One task: read a partition, pass it through operations, and hand the rows to an ending."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import polars as pl

from scaldbook.engine.context import Batches, Context, Operation, Tally, task_context
from scaldbook.engine.endings import Ending
from scaldbook.engine.traps import NO_REJECTS
from scaldbook.errors import StepError
from scaldbook.formats.base import Split
from scaldbook.lambdas.counters import task_counts
from scaldbook.values.merge import concat_frames

stop_signal: ContextVar[threading.Event | None] = ContextVar("stop_signal", default=None)
"""A runner whose threads cannot be interrupted sets this to end their tasks between batches."""


@dataclass(frozen=True)
class Report:
    rows: int
    sizes: tuple[int, ...]  # The bytes of each output.
    tally: Tally
    result: Any
    peeked: dict[int, pl.DataFrame]


@dataclass(frozen=True)
class Work:
    """Its partition is `splits` or, with none, the first frames. The rest are joins' sides."""

    splits: tuple[Split, ...]
    frame_counts: tuple[int, ...]  # For the partition, then for each side.
    operations: tuple[Operation, ...]
    ending: Ending
    compile: bool
    keeps_rejects: bool = False  # Whether to give the trapped rows, as a last output.

    def __call__(self, frames: list[pl.DataFrame]) -> tuple[list[pl.DataFrame], Report]:
        remaining = iter(frames)
        own, *sides = (list(islice(remaining, count)) for count in self.frame_counts)
        context = Context(self.compile, list(map(concat_frames, sides)))
        context.rejects = [] if self.keeps_rejects else None
        batches: Batches = chain.from_iterable(split.read() for split in self.splits)
        if own:
            batches = iter([concat_frames(own)])
        heights: list[int] = []
        with _working_in(context):
            for operation in self.operations:
                batches = operation(_until_stopped(batches), context)
            outputs, result = self.ending(_measured(_until_stopped(batches), heights))
        if context.rejects is not None:
            outputs = [*outputs, pl.concat([NO_REJECTS, *context.rejects])]
        sizes = tuple(map(size_of, outputs))
        return outputs, Report(sum(heights), sizes, context.tally, result, context.peeked)


@contextmanager
def _working_in(context: Context) -> Iterator[None]:
    """Readers and counters find the task's context, and an error learns what was being read."""
    entered, counting = task_context.set(context), task_counts.set(context.tally.counters)
    try:
        yield
    except StepError as error:
        error.clues.position = context.position
        raise
    finally:
        task_context.reset(entered)
        task_counts.reset(counting)


def counted(number: int, batches: Batches, context: Context) -> Batches:
    for batch in batches:
        context.tally.rows[number] += batch.height
        yield batch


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

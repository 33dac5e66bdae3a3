"""One task: read a partition, pass it through operations, and hand the rows to an ending."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice, starmap
from typing import Any, TypeVar

import polars as pl

from scaldbook.engine.blocks import size_of
from scaldbook.engine.context import Batches, Context, Operation, Tally, check_stop, task_context
from scaldbook.engine.endings import Ending
from scaldbook.engine.traps import NO_REJECTS
from scaldbook.errors import StepError
from scaldbook.formats.base import Split
from scaldbook.lambdas.counters import task_counts
from scaldbook.values.merge import concat_frames

T = TypeVar("T")


@dataclass(frozen=True)
class Report:
    rows: int
    buckets: Sequence[int]  # These three have a place for each output.
    heights: Sequence[int]
    sizes: Sequence[int]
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
    block_bytes: int
    keeps_rejects: bool = False  # Whether to give the trapped rows, as a last output.
    name: str = ""

    def __call__(self, frames: list[pl.DataFrame]) -> Generator[pl.DataFrame, None, Report]:
        remaining = iter(frames)
        own, *sides = (list(islice(remaining, count)) for count in self.frame_counts)
        context = Context(self.compile, list(map(concat_frames, sides)), self.block_bytes)
        context.name = self.name
        context.rejects = [] if self.keeps_rejects else None
        read = (batch for split in self.splits for batch in split.read())
        batches: Batches = iter([concat_frames(own)]) if own else read
        heights: list[int] = []
        outputs: tuple[list[int], list[int], list[int]] = [], [], []

        def noted(bucket: int, frame: pl.DataFrame) -> pl.DataFrame:
            for notes, note in zip(outputs, (bucket, frame.height, size_of(frame)), strict=True):
                notes.append(note)
            return frame

        results: list[Any] = []
        with _working_in(context), closing(read):  # A traceback must not keep a source open.
            for operation in self.operations:
                batches = operation(_until_stopped(batches), context)
            pieces = self.ending(_measured(_until_stopped(batches), heights), context)
            yield from starmap(noted, returning(pieces, results))
        if context.rejects is not None:
            yield noted(0, pl.concat([NO_REJECTS, *context.rejects]))
        return Report(sum(heights), *outputs, context.tally, results[0], context.peeked)


def returning(generator: Generator[T, None, Any], results: list[Any]) -> Generator[T]:
    """Yields what the generator does, and then appends what it returns."""
    results.append((yield from generator))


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


def _until_stopped(batches: Batches) -> Batches:
    for batch in batches:
        check_stop()
        yield batch


def _measured(batches: Batches, heights: list[int]) -> Batches:
    for batch in batches:
        heights.append(batch.height)
        yield batch

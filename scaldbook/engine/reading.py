"""A split as a run reads it: counted, under any trap, and with its position known."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from scaldbook.engine.context import task_context
from scaldbook.engine.traps import trap_record
from scaldbook.formats.base import Split
from scaldbook.plan.origin import Origin, Position


class Reading(Split):
    """`index` is its place among the splits of one `reader` of the source."""

    def __init__(self, origin: Origin, reader: int, index: int, split: Split) -> None:
        self.split, self.size = split, split.size
        self._origin, self._reader, self._index = origin, reader, index

    def read(self) -> Iterator[pl.DataFrame]:
        context, origin, done = task_context.get(), self._origin, 0
        reject = partial(trap_record, origin, context)
        for batch in self.split.read_past_errors(reject) if origin.trapped else self.split.read():
            context.position = Position(self._reader, self._index, range(done, done + len(batch)))
            context.tally.read[origin.number, self._reader] += batch.height
            done += batch.height
            yield batch
        if self.split.rows is not None:
            context.tally.read[origin.number, self._reader] += self.split.rows - done

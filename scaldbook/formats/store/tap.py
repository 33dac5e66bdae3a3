"""A store as a source, and as the sink that `sum_into` declares."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from scaldbook.errors import PlanError, ReadError
from scaldbook.formats.base import Effect, Request, Sample, Sink, Source, Split, Write
from scaldbook.formats.files import digest
from scaldbook.formats.frames import filled, select
from scaldbook.formats.rows import RowsSource
from scaldbook.formats.store.database import FILE, Database
from scaldbook.formats.store.table import Table
from scaldbook.values.merge import concat_frames

SUMS = "sums"
"""The table that a store shows. Its rows hold each aggregator's states beside its result."""


class StoreSource(Source):
    def __init__(self, folder: Path, label: str) -> None:
        self._folder, self.label, self.paths = folder, label, (str(folder),)
        with Database.to_read(folder) as database:
            if not (shape := database.fact("shape")):
                raise ReadError(str(folder), "Nothing has been summed into this store.")
        self.fields = tuple(shape["fields"])
        self.token = digest("Store", self.paths, self.fields)

    def version(self) -> str:
        with Database.to_read(self._folder) as database:
            return digest(database.fact("shape"), self._extent(database))

    def size(self) -> int:
        with Database.to_read(self._folder) as database:
            return self._extent(database)[0] or 0

    def _extent(self, database: Database) -> tuple[int, int]:
        query = "SELECT sum(bytes), max(frame) FROM blocks WHERE name = ?"
        size, newest = database.run(query, SUMS)[0]
        return size, newest

    def _frames(self, fields: tuple[str, ...]) -> Iterator[pl.DataFrame]:
        """Of one commit."""
        with Database.to_read(self._folder) as database:
            if tuple(database.fact("shape")["fields"]) != self.fields:
                raise ReadError(str(self._folder), "Another store, with other fields, is here now.")
            yield from (select(frame, fields) for frame in Table(database, SUMS).frames())

    def pinned(self) -> AbstractContextManager[Source]:
        frames = list(self._frames(self.fields)) or [filled({}, self.fields, 0)]
        rows = RowsSource(concat_frames(frames), self.label)
        rows.token, rows.paths = self.token, self.paths
        return nullcontext(rows)

    def splits(self, request: Request, target_bytes: int) -> list[Split]:
        with self.pinned() as rows:
            return rows.splits(request, target_bytes)

    def sample(self, budget_bytes: int) -> Sample:
        """Rows are in order of hash, so the first ones are as good as any."""
        frames, size = [filled({}, self.fields, 0)], 0
        for frame in self._frames(self.fields):
            if size >= budget_bytes:
                return Sample(concat_frames(frames), size, max(size, self.size()), complete=False)
            frames.append(frame)
            size += int(frame.estimated_size())
        return Sample(concat_frames(frames), size, size, complete=True)


@dataclass(eq=False)
class StoreSink(Sink):
    """A runner puts a sink that takes states in its place. `batch` names a batch job's input."""

    folder: Path
    label: str
    batch: str | None = None

    def __post_init__(self) -> None:
        self.path = str(self.folder)
        self.token = digest("Store", self.path, self.batch)

    def begin(self, fields: tuple[str, ...]) -> Write:
        raise PlanError(f"{self.label} takes an aggregate: call aggregate(...).sum_into(store).")

    def effect(self) -> Effect:
        return "append" if (self.folder / FILE).exists() else "create"

    def source(self) -> Source:
        return StoreSource(self.folder, self.label)

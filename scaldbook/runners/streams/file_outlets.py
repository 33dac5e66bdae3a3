"""Files that a stream adds to. A delivery that happens again leaves what it left the first time."""

import os
import shutil
import tempfile
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from scaldbook.errors import WriteError
from scaldbook.formats import manifest, partitions
from scaldbook.formats.file_sink import FileSink, grouped, reporting
from scaldbook.formats.frames import filled, select
from scaldbook.formats.manifest import Manifest
from scaldbook.formats.output import check_same_fields
from scaldbook.formats.staging import flush
from scaldbook.formats.store.database import Database
from scaldbook.formats.text import LineFormat
from scaldbook.formats.text_sink import TextFormat
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Write
from scaldbook.runners.streams.outlets import RowsOutlet


class _FilesOutlet(RowsOutlet):
    seconds = 1.0

    def __init__(self, node: Write, sink: FileSink, checkpoint: Database, stream: str) -> None:
        super().__init__(node, checkpoint)
        self._sink, self._stream, self._path = sink, stream, Path(sink.entry.path)
        self._fact = f"sink {self.name}"
        if self.fields:
            self._check_fields(self.fields)
        with reporting(self.name):
            if (left := checkpoint.fact(self._fact)) is not None:
                self._check(left)
            elif self.fields:
                self._begin(self.fields)

    def _check_fields(self, fields: Fields) -> None:
        written, name = [*self._sink.format.written(fields), *self._sink.keys], f"{self._fact} has"
        if (before := self.checkpoint.fact(name)) is None:
            self.checkpoint.note(name, written)
        else:
            check_same_fields(self.name, before, written)

    def _begin(self, fields: Fields) -> None:
        """The sink's `mode` says what becomes of what is there, just as in a job with no rows."""
        write = self._sink.begin(fields)
        try:
            write.commit([write.write_part(0, iter([filled({}, fields, 0)]))])
        except BaseException:
            write.abort()
            raise
        self.checkpoint.note(self._fact, self._extent())
        self.checkpoint.commit()

    def _offer(self, rows: pl.DataFrame) -> None:
        """A trial write, of one row if that speaks for them all."""
        format = self._sink.format
        is_narrow = isinstance(format, LineFormat) or (
            isinstance(format, TextFormat) and format.encoding != "utf-8"
        )
        if not is_narrow and not any(it.is_nested() or it == pl.Binary for it in rows.dtypes):
            rows = rows.head(1)
        with reporting(self.name), self._scratch() as scratch:
            self._check_fields(fields := tuple(rows.columns))
            format.write_part(scratch / "trial", iter([select(rows, self._kept(fields))]), None)

    def _deliver(self, waiting: Sequence[tuple[int, int, str]]) -> None:
        frames = (self.checkpoint.load(frame) for _, frame, _ in waiting)
        fields = tuple((first := next(frames)).columns)
        with reporting(self.name), self._scratch() as scratch:
            if self.checkpoint.fact(self._fact) is None:
                self._begin(fields)
            self._add(waiting[-1][0], self._kept(fields), chain([first], frames), scratch)

    def _kept(self, fields: Fields) -> Fields:
        return self._sink.format.written(tuple(f for f in fields if f not in self._sink.keys))

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        """On the sink's own disk, under a name that the next delivery clears if this one dies."""
        if self._sink.entry.store:
            with tempfile.TemporaryDirectory() as folder:
                yield Path(folder)
            return
        real = self._path.resolve()
        (scratch := real.with_name(f".{real.name}.writing")).mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch)

    def _tampered(self) -> WriteError:
        return WriteError(
            f"{self.name} is not as this stream left it, so rows would be missing. Put it back, "
            f"or delete it and {self.checkpoint.folder} to start afresh."
        )

    @abstractmethod
    def _extent(self) -> Any:
        """What to remember of the sink, for `_check`."""

    @abstractmethod
    def _check(self, left: Any) -> None: ...

    @abstractmethod
    def _add(
        self, number: int, fields: Fields, frames: Iterator[pl.DataFrame], scratch: Path
    ) -> None: ...


class FileOutlet(_FilesOutlet):
    """Rows go at the size that the checkpoint remembers."""

    def _extent(self) -> int:
        return self._path.stat().st_size

    def _check(self, left: int, unfinished: int | None = None) -> None:
        if unfinished is None and self._waiting():
            return
        if not self._path.is_file() or not left <= self._extent() <= left + (unfinished or 0):
            raise self._tampered()

    def _add(
        self, number: int, fields: Fields, frames: Iterator[pl.DataFrame], scratch: Path
    ) -> None:
        rows = (select(frame, fields) for frame in frames)
        self._sink.format.write_part(piece := scratch / "piece", rows, self._path)
        self._check(left := self.checkpoint.fact(self._fact), piece.stat().st_size)
        with self._path.open("r+b") as file, piece.open("rb") as added:
            file.seek(left)
            shutil.copyfileobj(added, file, 2**22)
            file.flush()
            os.fsync(file.fileno())
        self.checkpoint.note(self._fact, self._extent())


class FolderOutlet(_FilesOutlet):
    """A part is named for its delivery, and appears whole. None is ever changed or listed."""

    def __init__(self, node: Write, sink: FileSink, checkpoint: Database, stream: str) -> None:
        super().__init__(node, sink, checkpoint, stream)
        found = Manifest.of(self.name, sink.entry.store) if checkpoint.fact(self._fact) else None
        self._key_types = dict(found.partition_by) if found else dict.fromkeys(sink.keys)

    def _offer(self, rows: pl.DataFrame) -> None:
        super()._offer(rows)
        keys = self._sink.keys
        for values, _ in partitions.by_key(select(rows, keys), keys) if keys else ():
            partitions.add_types(self._key_types, values)

    def _extent(self) -> bool:
        return True

    def _check(self, left: bool) -> None:
        self._manifest()

    def _manifest(self) -> Manifest:
        if not (found := Manifest.of(self.name, self._sink.entry.store)):
            raise self._tampered()
        return found

    def _add(
        self, number: int, fields: Fields, frames: Iterator[pl.DataFrame], scratch: Path
    ) -> None:
        sink, old = self._sink, self._manifest()
        types = dict(old.partition_by)
        for place, (values, rows) in enumerate(
            grouped(frames, sink.keys) if sink.keys else [((), frames)]
        ):
            partitions.add_types(types, values)
            part = f"part-t{self._stream}-{number:012}-{place:04}{sink.format.extensions[0]}"
            if not self._exists(name := partitions.folder_for(sink.keys, values) + part):
                sink.format.write_part(scratch / "part", (select(r, fields) for r in rows), None)
                self._place(scratch / "part", name)
        new = replace(old, partition_by=types, parts=[] if old.empty else old.parts, empty=False)
        if new != old:
            new.save(scratch / "manifest")
            self._place(scratch / "manifest", manifest.NAME)
            for name in old.parts if old.empty else ():  # It was there just for its header.
                self._delete(name)

    def _exists(self, name: str) -> bool:
        store = self._sink.entry.store
        return store.info(f"{self.name}/{name}").is_file if store else (self._path / name).exists()

    def _place(self, local: Path, name: str) -> None:
        if not (store := self._sink.entry.store):
            (target := self._path / name).parent.mkdir(parents=True, exist_ok=True)
            flush(local)
            flush(local.replace(target).parent)
        elif store.has_rename:  # There a file shows while it is written.
            store.upload(local, staged := f"{self.name}/_writing")
            store.place(staged, f"{self.name}/{name}")
        else:
            store.upload(local, f"{self.name}/{name}")

    def _delete(self, name: str) -> None:
        if store := self._sink.entry.store:
            store.delete(f"{self.name}/{name}")
        else:
            (self._path / name).unlink(missing_ok=True)

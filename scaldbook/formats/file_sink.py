"""A sink that is one file or a folder of parts. Its output appears whole or not at all."""

import contextlib
import os
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from scaldbook.errors import PlanError, ReadError, WriteError
from scaldbook.formats import manifest, partitions
from scaldbook.formats.base import Effect, Sink, Source, Write
from scaldbook.formats.files import Input, digest
from scaldbook.formats.frames import select
from scaldbook.formats.manifest import Manifest
from scaldbook.formats.output import Format, Part
from scaldbook.formats.paths import File
from scaldbook.formats.remote_staging import RemoteStage
from scaldbook.formats.staging import Stage

_HELD_BYTES = 2**27
_PART = re.compile(r"((?:.*/)?)part-([0-9]+)")


class FileSink(Sink):
    def __init__(self, input: Input, mode: str, format: Format, keys: tuple[str, ...] = ()) -> None:
        self.input, self.mode, self.format, self.keys = input, mode, format, keys
        (self.entry,) = input.location.entries
        self.label, self.path = input.label, self.entry.path
        self.token = digest(self.entry, mode, format, keys)
        self.fields = format.named_fields()
        self.is_one_file = format.is_one_file(Path(self.entry.path))

    def source(self) -> Source:
        return self.format.source(Input(self.input.tap, self.input.location))

    def partitioned(self, keys: tuple[str, ...]) -> Sink:
        if self.is_one_file:
            raise PlanError(
                f"`partition_by` writes a folder, but {self.label} is one file. "
                "Leave the extension off."
            )
        if both := [key for key in keys if key in (self.fields or ())]:
            raise PlanError(f"`{both[0]}` goes in the folders' names, so leave it out of `fields`.")
        return FileSink(self.input, self.mode, self.format, keys)

    def effect(self) -> Effect:
        path, store = self.entry[:2]
        if self.is_one_file:
            exists = store.info(path).is_file if store else Path(path).exists()
        else:
            exists = Manifest.of(path, store) is not None
            if not exists and self.entry.files():
                return "refuse"
        if not exists:
            return "create"
        if self.mode == "replace":
            return "replace partitions" if self.keys else "replace"
        return "append" if self.mode == "append" else "refuse"

    def refusal(self, rows: pl.DataFrame) -> str | None:
        return self.format.refusal(select(rows, [f for f in rows.columns if f not in self.keys]))

    def begin(self, fields: tuple[str, ...]) -> Write:
        if missing := [key for key in self.keys if key not in fields]:
            raise WriteError(
                f"`partition_by` has `{missing[0]}`, but the pipe has {', '.join(fields)}."
            )
        others = tuple(field for field in fields if field not in self.keys)
        if not others:
            besides = " besides those of `partition_by`" * bool(self.keys)
            raise WriteError(f"{self.label} was given a pipe with no fields{besides}.")
        with reporting(self.entry.path):
            kind = _FileWrite if self.is_one_file else _FolderWrite
            return kind(self, self.format.written(others), fields)


@contextlib.contextmanager
def reporting(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(f"Cannot write {path}: {error.strerror or error}.") from error


class _Staged(NamedTuple):
    file: File
    rows: int
    values: Sequence[object] = ()  # Of the keys.


class _Write(Write):
    def __init__(self, sink: FileSink, fields: tuple[str, ...], given: tuple[str, ...]) -> None:
        self.sink, self.fields, self.given = sink, fields, given
        self.path, store = sink.entry[:2]
        self.stage = (
            RemoteStage(self.path, store, not sink.is_one_file)
            if store
            else Stage(Path(os.path.realpath(self.path)))
        )
        try:
            with self.stage.exclusively():
                self._present()
            self.stage.claim()
        except BaseException:
            self.stage.remove()
            raise

    @abstractmethod
    def _present(self) -> object:
        """What is there now, or a `WriteError` if the sink may not change it."""

    @abstractmethod
    def _publish(self, parts: Sequence[_Staged], scratch: Path) -> None: ...

    def _target(self) -> File | list[str] | None:
        try:
            return self.stage.target()
        except ReadError:
            raise WriteError(f"{self.path} is not a file or a folder.") from None

    def _check_may_exist(self) -> None:
        if self.sink.mode == "error":
            raise WriteError(f'{self.path} exists. Pass mode="replace" or mode="append".')

    def _check_append(self, file: File) -> None:
        try:
            if file.size:
                self.sink.format.check_append(file, self.fields)
        except ReadError as error:
            raise WriteError(f"Cannot append to {error}") from None

    def write_part(self, index: int, batches: Iterable[pl.DataFrame]) -> list[_Staged]:
        with reporting(self.path):
            if not self.sink.keys:
                return [self._staged(batches)]
            return [self._staged(rows, key) for key, rows in grouped(batches, self.sink.keys)]

    def _staged(self, batches: Iterable[pl.DataFrame], values: Sequence[object] = ()) -> _Staged:
        heights = []

        def counted() -> Iterator[pl.DataFrame]:
            for batch in batches:
                heights.append(batch.height)
                yield select(batch, self.fields)

        with self.stage.scratch() as scratch:  # Each attempt has its own file.
            whole = Path(self.path) if self.sink.is_one_file else None
            self.sink.format.write_part(scratch / "part", counted(), whole)
            return _Staged(self.stage.keep(scratch / "part"), sum(heights), values)

    def commit(self, receipts: Sequence[Any]) -> None:
        try:
            with reporting(self.path), self.stage.exclusively(), self.stage.scratch() as scratch:
                parts = [part for receipt in receipts for part in receipt]
                parts = [part for part in parts if part.rows] or parts[:1]
                nothing = [None] * len(self.sink.keys)
                self._publish(parts or [self._staged([pl.DataFrame()], nothing)], scratch)
        finally:
            self.stage.remove()

    def abort(self) -> None:
        self.stage.remove()


def grouped(
    batches: Iterable[pl.DataFrame], keys: Sequence[str]
) -> Iterator[tuple[Sequence[object], list[pl.DataFrame]]]:
    """Each key's rows. A key comes again if the batches do not all fit in memory."""
    groups: dict[str, tuple[Sequence[object], list[pl.DataFrame]]] = {}
    types, size = dict[str, str | None].fromkeys(keys), 0
    for batch in batches:
        for values, rows in partitions.by_key(batch, keys):
            partitions.add_types(types, values)
            groups.setdefault(partitions.folder_for(keys, values), (values, []))[1].append(rows)
        size += int(batch.estimated_size())
        if size > _HELD_BYTES:
            yield from groups.values()
            groups, size = {}, 0
    yield from groups.values()


class _FileWrite(_Write):
    def _present(self) -> list[File]:
        """The file, if the rows go after it."""
        target = self._target()
        if isinstance(target, list):
            raise WriteError(f"{self.path} is not a file, but a path with its extension is one.")
        if target:
            self._check_may_exist()
        if target and target.size and self.sink.mode == "append":
            self._check_append(target)
            return [target]
        return []

    def _publish(self, parts: Sequence[_Staged], scratch: Path) -> None:
        pieces = [Part(self.stage.fetch(file, scratch)) for file in self._present()]
        new = [part for part in parts if part.rows or not pieces]
        pieces += [Part(self.stage.fetch(part.file, scratch), part.rows) for part in new]
        output = scratch / f"output{Path(self.path).suffix}"
        self.sink.format.join(pieces, self.fields, output)
        self.stage.publish(output)


class _FolderWrite(_Write):
    def _present(self) -> Manifest:
        """With just the parts that are there, and that may stay."""
        extension, keys = self.sink.format.extensions[0], self.sink.keys
        held = self._target() or []
        if isinstance(held, File):
            raise WriteError(
                f"{self.path} is a file, but a path that does not end with {extension} is "
                "written as a folder."
            )
        old = self.stage.manifest() if held else None
        if foreign := sorted(set(held) - ({*old.parts, manifest.NAME} if old else set())):
            raise WriteError(
                f"{self.path} holds `{foreign[0]}`, which Scaldbook did not write. "
                "Write somewhere else, or remove the folder yourself."
            )
        parts = sorted(set(held) - {manifest.NAME})
        if parts:
            self._check_may_exist()
        if not old or not parts or (self.sink.mode == "replace" and not keys):
            return Manifest([], [], dict.fromkeys(keys))
        if tuple(old.partition_by) != keys:
            raise WriteError(
                f"{self.path} was written with partition_by={list(old.partition_by)}, not "
                f"{list(keys)}. Write somewhere else, or remove the folder yourself."
            )
        if (suffix := Path(parts[0]).suffix) != extension:
            raise WriteError(f"Cannot append to {self.path}, which holds {suffix} files.")
        if self.sink.mode == "append":
            self._check_append(self.stage.held(parts[0]))
        return replace(old, parts=[] if old.empty else parts)

    def _publish(self, parts: Sequence[_Staged], scratch: Path) -> None:
        old, keys = self._present(), self.sink.keys
        new = [part for part in parts if part.rows or not old.parts]
        folders = [partitions.folder_for(keys, part.values) for part in new]
        gone = set(folders if self.sink.mode == "replace" else ())
        kept = [name for name in old.parts if name[: name.rfind("/") + 1] not in gone]
        types = dict(old.partition_by) if kept else dict.fromkeys(keys)
        for part in new:
            partitions.add_types(types, part.values)
        files = {name: self.stage.held(name) for name in kept}
        for file in list(files.values())[:1]:  # The other partitions must have the same fields.
            self._check_append(file)
        files |= zip(self._names(kept, folders), (part.file for part in new), strict=True)
        files = self._aligned(files, scratch / "aligned")
        fields = [field for field in self.given if field in (*self.fields, *keys)]
        empty = not kept and not new[0].rows
        self.stage.publish_parts(files, Manifest(fields, sorted(files), types, empty))

    def _names(self, kept: Sequence[str], folders: Sequence[str]) -> Iterator[str]:
        """In each folder the new parts follow those that stay. Names sort as their numbers do."""
        last = {found[1]: int(found[2]) for found in filter(None, map(_PART.match, kept))}
        digits = max(5, len(str(len(folders) - 1)))
        for folder in folders:
            last[folder] = last.get(folder, -1) + 1
            yield self._name(f"{folder}part-{last[folder]:0{digits}}")

    def _name(self, numbered: str) -> str:
        return numbered + self.stage.mark + self.sink.format.extensions[0]

    def _aligned(self, files: dict[str, File], scratch: Path) -> dict[str, File]:
        names, aligned = list(files), dict(files)
        for at in self.sink.format.align(list(files.values()), scratch):
            del aligned[names[at]]
            found = _PART.match(names[at])
            aligned[self._name(found[0]) if found else names[at]] = self.stage.keep(scratch)
        return aligned

"""A sink that is one file or a folder of parts. Its output appears whole or not at all."""

import contextlib
import json
import os
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from scaldbook.errors import ReadError, WriteError
from scaldbook.formats.base import Sink, Source, Write
from scaldbook.formats.files import Input, digest
from scaldbook.formats.frames import select
from scaldbook.formats.paths import Location
from scaldbook.formats.staging import Stage, exclusively

MODES = ("replace", "append", "error")
MANIFEST = "_SUCCESS"
_MANIFEST_VERSION = 1


class Part(NamedTuple):
    """A staged file. `rows` is None for one that the sink held before."""

    path: Path
    rows: int | None = None


@dataclass(frozen=True)
class Format(ABC):
    """How rows become files. A path that ends with one of `extensions` is one file."""

    extensions: tuple[str, ...]

    def is_one_file(self, path: Path) -> bool:
        return path.suffix.lower() in self.extensions

    @abstractmethod
    def source(self, input: Input) -> Source: ...

    def named_fields(self) -> tuple[str, ...] | None:
        """The `fields` that the tap was given."""
        return None

    def written(self, fields: tuple[str, ...]) -> tuple[str, ...]:
        """Which of a pipe's fields it writes."""
        wanted = self.named_fields()
        if missing := [name for name in wanted or () if name not in fields]:
            raise WriteError(
                f"The sink's `fields` has `{missing[0]}`, but the pipe has {', '.join(fields)}."
            )
        return wanted or fields

    @abstractmethod
    def check_append(self, path: Path, fields: tuple[str, ...]) -> None:
        """Raise `WriteError` unless rows with these fields can follow those in the file."""

    @abstractmethod
    def write_part(self, path: Path, batches: Iterator[pl.DataFrame], whole: Path | None) -> None:
        """Write one or more batches: as a file to read, or as a piece of the file `whole`."""

    @abstractmethod
    def join(self, parts: Sequence[Part], fields: tuple[str, ...], path: Path) -> None:
        """Write one file from its pieces, which may follow a file to append to."""

    def align(self, paths: Sequence[Path]) -> None:
        """Make a folder's parts agree with each other, by replacing files and not editing them."""
        return


def check_same_fields(path: Path, present: Sequence[str], added: Sequence[str]) -> None:
    if present != added:
        raise WriteError(
            f"Cannot append {', '.join(added)} to {path}, which has {', '.join(present)}."
        )


class FileSink(Sink):
    def __init__(self, tap: str, location: Location, mode: str, format: Format) -> None:
        self._input, self._mode, self._format = Input(tap, location), mode, format
        self.label, self.path = self._input.label, location.paths[0]
        self.token, self.fields = digest(self.path, mode, format), format.named_fields()

    def source(self) -> Source:
        return self._format.source(self._input)

    def begin(self, fields: tuple[str, ...]) -> Write:
        written = self._format.written(fields)
        if not written:
            raise WriteError(f"{self.label} was given a pipe with no fields.")
        named = Path(self._input.location.paths[0])
        kind = _FileWrite if self._format.is_one_file(named) else _FolderWrite
        with _reporting(named):
            return kind(named, self._mode, self._format, written)


@contextlib.contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(f"Cannot write {path}: {error.strerror or error}.") from error


class _Write(Write):
    def __init__(self, named: Path, mode: str, format: Format, fields: tuple[str, ...]) -> None:
        self.named, self.mode, self.format, self.fields = named, mode, format, fields
        self.target = Path(os.path.realpath(named))
        self.stage = Stage(self.target)
        try:
            with exclusively(self.target):
                self._kept()
        except BaseException:
            self.stage.remove()
            raise

    @abstractmethod
    def _present(self) -> list[Path]:
        """The data files there now, or a `WriteError` if they are not the sink's to replace."""

    @abstractmethod
    def _assemble(self, parts: Sequence[Part], path: Path) -> None: ...

    def _kept(self) -> list[Part]:
        present = self._present()
        if present and self.mode == "error":
            raise WriteError(f'{self.named} exists. Pass mode="replace" or mode="append".')
        kept = [path for path in present if self.mode == "append" and path.stat().st_size]
        for path in kept[:1]:
            try:
                self.format.check_append(path, self.fields)
            except ReadError as error:
                raise WriteError(f"Cannot append to {error}") from None
        return list(map(Part, kept))

    def write_part(self, index: int, batches: Iterable[pl.DataFrame]) -> Part:
        path = self.stage.path / f"{index}-{uuid.uuid4().hex}"  # Each attempt has its own file.
        heights = []

        def counted() -> Iterator[pl.DataFrame]:
            for batch in batches:
                heights.append(batch.height)
                yield select(batch, self.fields)

        with _reporting(self.named):
            whole = self.named if isinstance(self, _FileWrite) else None
            self.format.write_part(path, counted(), whole)
        return Part(path, sum(heights))

    def commit(self, receipts: Sequence[Any]) -> None:
        try:
            receipts = receipts or [self.write_part(0, [select(pl.DataFrame(), self.fields)])]
            with _reporting(self.named), exclusively(self.target):
                kept = self._kept()
                parts = [*kept, *(part for part in receipts if part.rows)] or receipts[:1]
                output = self.stage.path / f"output{self.named.suffix}"
                self._assemble(parts, output)
                self.stage.publish(output)
        finally:
            self.stage.remove()

    def abort(self) -> None:
        self.stage.remove()


class _FileWrite(_Write):
    def _present(self) -> list[Path]:
        if self.target.exists() and not self.target.is_file():
            raise WriteError(f"{self.named} is not a file, but a path with its extension is one.")
        return [self.target] if self.target.exists() else []

    def _assemble(self, parts: Sequence[Part], path: Path) -> None:
        self.format.join(parts, self.fields, path)


class _FolderWrite(_Write):
    def _present(self) -> list[Path]:
        if not self.target.exists():
            return []
        if not self.target.is_dir():
            raise WriteError(
                f"{self.named} is a file, but a path that does not end with "
                f"{self.format.extensions[0]} is written as a folder."
            )
        held, listed = {path.name for path in self.target.iterdir()}, self._listed()
        if foreign := sorted(held - {*listed}):
            raise WriteError(
                f"{self.named} holds `{foreign[0]}`, which Scaldbook did not write. "
                "Write somewhere else, or remove the folder yourself."
            )
        parts = [self.target / name for name in listed if name in held - {MANIFEST}]
        if self.mode == "append" and parts and parts[0].suffix != self.format.extensions[0]:
            raise WriteError(f"Cannot append to {self.named}, which holds {parts[0].suffix} files.")
        return parts

    def _listed(self) -> list[str]:
        """The names that our manifest vouches for, its own too."""
        try:
            manifest = json.loads((self.target / MANIFEST).read_bytes())
            if manifest["scaldbook"] == _MANIFEST_VERSION:
                return [*map(str, manifest["parts"]), MANIFEST]
        except (OSError, ValueError, KeyError, TypeError):
            pass
        return []

    def _assemble(self, parts: Sequence[Part], path: Path) -> None:
        path.mkdir()
        digits = max(5, len(str(len(parts) - 1)))  # The names sort as their numbers do.
        names = [f"part-{at:0{digits}}{self.format.extensions[0]}" for at in range(len(parts))]
        for part, name in zip(parts, names, strict=True):
            try:
                os.link(part.path, path / name)
            except OSError:  # This file system has no links.
                shutil.copyfile(part.path, path / name)
        self.format.align([path / name for name in names])
        manifest = {"scaldbook": _MANIFEST_VERSION, "fields": self.fields, "parts": names}
        (path / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="ascii")

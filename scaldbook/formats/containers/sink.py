"""Writing containers. Blocks are copied into the output, unless their types must widen."""

import os
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import polars as pl

from scaldbook.errors import WriteError
from scaldbook.formats.base import Source
from scaldbook.formats.containers.header import SYNC_BYTES, Header, header_of, stretches
from scaldbook.formats.containers.source import ContainerSource, decoded
from scaldbook.formats.files import Input
from scaldbook.formats.frames import select
from scaldbook.formats.output import Format, Part
from scaldbook.formats.paths import File, each_file

BLOCK_BYTES = 2**18


@dataclass(frozen=True)
class ContainerFormat(Format):
    kind: type[Header]

    @abstractmethod
    def _plain(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The frame in types that the format has."""

    @abstractmethod
    def _common(self, schemas: Sequence[pl.Schema]) -> pl.Schema: ...

    @abstractmethod
    def _conformed(self, frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame: ...

    @abstractmethod
    def _header(self, schema: pl.Schema) -> bytes:
        """Without the sync marker that ends it."""

    @abstractmethod
    def _blocks(self, frame: pl.DataFrame, sync: bytes) -> Iterator[bytes]:
        """Bytes that can follow the header or other blocks. The frame has rows."""

    def source(self, input: Input) -> Source:
        return ContainerSource(input, self.kind)

    def check_append(self, file: File, fields: tuple[str, ...]) -> None:
        self._schema(file)

    def _schema(self, file: File) -> pl.Schema:
        if (schema := header_of(self.kind, file).schema) is None:
            raise WriteError(f"Cannot append to {file.path}: its types or metadata would change.")
        return schema

    def write_part(self, path: Path, batches: Iterator[pl.DataFrame], whole: Path | None) -> None:
        runs: list[Path] = []
        for schema, frames in groupby(map(self._plain, batches), lambda frame: frame.schema):
            runs.append(path.with_name(f"run-{len(runs)}"))
            sync = os.urandom(SYNC_BYTES)
            with runs[-1].open("wb") as stream:
                stream.write(self._header(schema) + sync)
                for frame in frames:
                    stream.writelines(self._blocks(frame, sync) if frame.height else ())
        if len(runs) == 1:
            runs[0].rename(path)
        else:
            self._combine(list(map(File.at, runs)), path)

    def join(self, parts: Sequence[Part], fields: tuple[str, ...], path: Path) -> None:
        self._combine([File.at(part.path) for part in parts], path)

    def align(self, files: Sequence[File], scratch: Path) -> Iterator[int]:
        schemas = each_file(self._schema, files)
        schema = self._common(schemas)
        for at, file in enumerate(files):
            if schemas[at] != schema:
                self._combine([file], scratch, schema)
                yield at

    def _combine(self, files: Sequence[File], path: Path, schema: pl.Schema | None = None) -> None:
        schema = schema or self._common(list(map(self._schema, files)))
        opening, sync = self._header(schema), os.urandom(SYNC_BYTES)
        with path.open("wb") as output:
            output.write(opening + sync)
            for file in files:
                header = header_of(self.kind, file)
                with file.open() as stream:
                    alike = stream.read(header.end) == opening + header.sync
                for offset, stretch in stretches(file, header, 0, file.size):
                    if alike:
                        output.write(stretch.replace(header.sync, sync))
                        continue
                    for frame in decoded(file, header, offset, stretch, header.fields):
                        frame = self._conformed(self._plain(select(frame, schema.names())), schema)
                        output.writelines(self._blocks(frame, sync) if frame.height else ())


def rows_in_a_block(frame: pl.DataFrame) -> int:
    return max(1, frame.height * BLOCK_BYTES // (int(frame.estimated_size()) + frame.height))

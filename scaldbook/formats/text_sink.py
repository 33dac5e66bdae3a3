"""What the text formats share when they write: a file is its header, then its pieces end to end."""

import io
import shutil
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import polars as pl

from scaldbook.errors import WriteError
from scaldbook.formats.blocks import TextFile
from scaldbook.formats.compression import codec_of, open_to_write
from scaldbook.formats.output import Format, Part
from scaldbook.formats.paths import File


@dataclass(frozen=True)
class TextFormat(Format):
    encoding: str

    def header(self, fields: tuple[str, ...]) -> str:
        return ""

    @abstractmethod
    def write_batch(self, batch: pl.DataFrame, stream: BinaryIO) -> None:
        """Write one or more rows in UTF-8."""

    def is_one_file(self, path: Path) -> bool:
        return super().is_one_file(path.with_suffix("") if codec_of(path) else path)

    def check_append(self, file: File, fields: tuple[str, ...]) -> None:
        """Any lines can follow any others."""

    def write_part(self, path: Path, batches: Iterator[pl.DataFrame], whole: Path | None) -> None:
        codec = codec_of(whole) if whole else None
        with open_to_write(path, codec) as stream:
            for number, batch in enumerate(batches):
                if number == 0 and whole is None:
                    stream.write(self._start(tuple(batch.columns)))
                if batch.height and self.encoding == "utf-8" and codec is None:
                    self.write_batch(batch, stream)
                elif batch.height:
                    stream.write(self._bytes(batch))

    def join(self, parts: Sequence[Part], fields: tuple[str, ...], path: Path) -> None:
        kept = [part.path for part in parts if part.rows is None]
        glue = path.with_name("glue")
        with open_to_write(glue, codec_of(path)) as stream:
            stream.write(self._missing_end(kept[0]) if kept else self._start(fields))
        pieces = [*kept, glue, *(part.path for part in parts[len(kept) :])]
        with path.open("wb") as output:
            for piece in pieces:
                with piece.open("rb") as data:
                    shutil.copyfileobj(data, output, 2**20)

    def _start(self, fields: tuple[str, ...]) -> bytes:
        """With the BOM, in an encoding that has one."""
        return "".encode(self.encoding) + self._encoded(self.header(fields), "The header")

    def _missing_end(self, path: Path) -> bytes:
        text, last = TextFile(File.at(path), self.encoding), b"\n"
        for chunk in text.chunks(text.size - 1 if text.can_seek else 0, None):
            last = chunk[-1:]
        return b"" if last in b"\r\n" else self._encoded("\n", "")

    def _bytes(self, batch: pl.DataFrame) -> bytes:
        buffer = io.BytesIO()
        self.write_batch(batch, buffer)
        if self.encoding == "utf-8":
            return buffer.getvalue()
        try:
            return self._encoded(buffer.getvalue().decode(), f"`{batch.columns[0]}`")
        except WriteError:
            for column in batch if batch.width > 1 else ():  # Find the field to name.
                self._bytes(column.to_frame())
            raise

    def _encoded(self, text: str, subject: str) -> bytes:
        try:
            return text.encode(self.encoding).removeprefix("".encode(self.encoding))
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise WriteError(
                f"{subject} holds {character!r}, which {self.encoding} lacks."
            ) from None

"""What a file format does in order to be written. It only ever writes local files."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from scaldbook.errors import WriteError
from scaldbook.formats.base import Source
from scaldbook.formats.files import Input
from scaldbook.formats.paths import File

MODES = ("replace", "append", "error")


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

    def refusal(self, rows: pl.DataFrame) -> str | None:
        """Why it cannot hold these values, if that is known without writing them."""
        return None

    @abstractmethod
    def check_append(self, file: File, fields: tuple[str, ...]) -> None:
        """Raise `WriteError` unless rows with these fields can follow those in the file."""

    @abstractmethod
    def write_part(self, path: Path, batches: Iterator[pl.DataFrame], whole: Path | None) -> None:
        """Write one or more batches: as a file to read, or as a piece of the file `whole`."""

    @abstractmethod
    def join(self, parts: Sequence[Part], fields: tuple[str, ...], path: Path) -> None:
        """Write one file from its pieces, which may follow a file to append to."""

    def align(self, files: Sequence[File], scratch: Path) -> Iterator[int]:
        """Make a folder's parts agree: write a replacement at `scratch`, and yield its index."""
        return iter(())


def check_same_fields(path: str, present: Sequence[str], added: Sequence[str]) -> None:
    if present != added:
        raise WriteError(
            f"Cannot append {', '.join(added)} to {path}, which has {', '.join(present)}."
        )

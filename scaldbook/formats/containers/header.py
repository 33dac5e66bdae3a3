"""A container's header, and cutting its body at sync markers."""

import contextlib
import struct
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import BinaryIO, ClassVar

import polars as pl

from scaldbook.errors import ReadError
from scaldbook.formats.paths import File

SYNC_BYTES = 16
LONGEST_BLOCK = 2**30
STRETCH_BYTES = 2**21

_LONGEST_HEADER = 2**24
_STEP_BYTES = 2**16


class Header(ABC):
    """It reads itself from a stream, up to its sync marker."""

    format: ClassVar[str]
    fields: tuple[str, ...]

    schema: pl.Schema | None
    """The types that a sink wrote, or None if a sink would not have written this file."""

    def __init__(self, stream: BinaryIO) -> None:
        self._parse(stream)
        self.sync, self.end = exactly(stream, SYNC_BYTES), stream.tell()

    @abstractmethod
    def _parse(self, stream: BinaryIO) -> None: ...

    @abstractmethod
    def frames(self, stretch: bytes, fields: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The rows between two markers, with None for a field that the file lacks."""


def exactly(stream: BinaryIO, count: int) -> bytes:
    if not 0 <= count <= _LONGEST_HEADER or len(data := stream.read(count)) < count:
        raise ValueError("its header is damaged or cut short")
    return data


@contextlib.contextmanager
def decoding(file: File, format: str, offset: int = 0) -> Iterator[None]:
    import cramjam

    try:
        yield
    except (
        ArithmeticError,
        EOFError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
        cramjam.DecompressionError,
        pl.exceptions.PanicException,
        pl.exceptions.PolarsError,
        struct.error,
        zlib.error,
    ) as error:
        what = f"The blocks from byte {offset:,}" if offset else "This"
        cause = str(error).rstrip(".") or type(error).__name__
        raise ReadError(file.path, f"{what} cannot be read as {format}: {cause}.") from None


@lru_cache(maxsize=2**12)
def header_of(kind: type[Header], file: File) -> Header:
    with file.open() as stream, decoding(file, kind.format):
        return kind(stream)


def after_marker(stream: BinaryIO, sync: bytes, start: int, stop: int) -> int | None:
    """The first offset from `start` up to `stop` that follows a marker."""
    for low in range(start, stop, _STEP_BYTES):
        stream.seek(low - SYNC_BYTES)
        if (found := stream.read(min(_STEP_BYTES, stop - low) + SYNC_BYTES - 1).find(sync)) >= 0:
            return low + found
    return None


def stretches(
    file: File, header: Header, start: int, stop: int, length: int = STRETCH_BYTES
) -> Iterator[tuple[int, bytes]]:
    """The blocks that start from `start` up to `stop`, in runs of `length`, with their offsets."""
    stop = min(stop, file.size)
    with file.open() as stream:
        at = after_marker(stream, header.sync, max(start, header.end), stop)
        while at is not None and at < stop:
            limit = min(file.size, at + length + LONGEST_BLOCK)
            end = after_marker(stream, header.sync, min(stop, at + length), limit)
            if end is None and limit < file.size:
                raise ReadError(file.path, f"The block at byte {at:,} is longer than 1 GB.")
            stream.seek(at)
            yield at, stream.read((end or file.size) - at)
            at = end

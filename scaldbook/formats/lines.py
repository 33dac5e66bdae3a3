"""A block of text, and where its lines end: at LF, at CRLF or at a CR by itself."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import numpy as np
import polars as pl

from scaldbook.formats.bits import Bits, Bytes, Positions
from scaldbook.values.cached import cached_property

LF, CR = b"\n", b"\r"
_MAGIC = (b"x", b"\x1f", b"(", b"\xef")


Fault = tuple[int, str]
"""An offset into a file's text, and what is wrong with the record there."""


class RecordError(Exception):
    """A fault. Its line is counted only if it is reported.

    `others` are the block's later faults of its kind. Without them, reading cannot go on.
    """

    def __init__(self, offset: int, cause: str, others: Iterable[Fault] | None = None) -> None:
        super().__init__(offset, cause)
        self.offset, self.cause, self.others = offset, cause, others


def raise_first(faults: Iterable[Fault]) -> None:
    """The others are looked for only if a trap wants them."""
    others = iter(faults)
    for offset, cause in others:
        raise RecordError(offset, cause, others)


def undecodable(encoding: str) -> str:
    return (
        f"The text is not valid {encoding}. Say how the file was saved, "
        'as in encoding="cp1252" or encoding="utf-16".'
    )


def shielded(data: bytes, empty_row: bytes = LF) -> tuple[bytes, int]:
    """The data as Polars can take it, and the number of empty rows put before it.

    Polars takes text that starts like a compressed stream for one, and drops a leading BOM.
    """
    return (empty_row + data, 1) if data.startswith(_MAGIC) else (data, 0)


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


class Lines:
    """Text that starts with a record, `offset` bytes into its file. Here a record is a line."""

    def __init__(self, data: bytes, offset: int = 0) -> None:
        self.data, self.offset = data, offset
        self._found: dict[bytes, Bits] = {}
        self._offsets: Positions | None = None
        self._parts: Sequence[Lines] = ()

    @property
    def array(self) -> Bytes:
        return np.frombuffer(self.data, np.uint8)

    def find(self, byte: bytes) -> Bits:
        if byte not in self._found:
            self._found[byte] = (
                Bits.where(self.array, lambda chunk: chunk == byte[0])
                if byte in self.data
                else Bits.none(len(self.data))
            )
        return self._found[byte]

    @cached_property
    def lone_returns(self) -> Bits | None:
        """The CRs that end a line by themselves, if there are any."""
        return (self.find(CR) - self.find(LF).previous() or None) if CR in self.data else None

    def ends(self) -> Bits:
        """The last byte of each record's line end."""
        return self.find(LF) | self.lone_returns if self.lone_returns else self.find(LF)

    def starts(self) -> Positions:
        return self.ends().next(first=True).positions()

    def offsets(self) -> Positions:
        """Where each record starts in the file."""
        if self._offsets is None:
            parts = [part.offsets() for part in self._parts]
            self._offsets = np.concatenate(parts) if parts else self.starts() + self.offset
        return self._offsets

    def start_of(self, row: int) -> int:
        """The offset in the file of one of the rows that the block gives."""
        return int(self.offsets()[row])

    @cached_property
    def _bounds(self) -> Positions:
        return np.append(self.starts(), len(self.data))

    def record(self, row: int) -> bytes:
        return self.data[self._bounds[row] : self._bounds[row + 1]].rstrip(b"\r\n")

    def without(self, rows: Positions) -> Self:
        """The other records, which keep their offsets."""
        kept = np.ones(len(self.offsets()), np.bool_)
        kept[rows] = False
        array = np.frombuffer(self.as_stored(), np.uint8)
        other = self._like(array[np.repeat(kept, np.diff(self._bounds))].tobytes())
        other._offsets = self.offsets()[kept]
        return other

    def followed_by(self, others: Sequence[Self]) -> Self:
        """One block of records from several places, which keep their offsets."""
        if not others:
            return self
        joined = self._like(b"".join(block.as_stored() for block in (self, *others)))
        joined._parts = (self, *others)
        return joined

    @property
    def dialect(self) -> object:
        """Equal for blocks that may follow each other, even from other files."""
        return type(self) if self.whole_length() == len(self.data) else self

    def _like(self, data: bytes) -> Self:
        return type(self)(data, self.offset)

    def as_stored(self) -> bytes:
        """The data in a form from which records can be left out. A CR must not meet an LF."""
        return self.with_plain_ends()

    @property
    def may_span_lines(self) -> bool:
        """Whether a line break may be inside a record, so that a guessed cut may be wrong."""
        return False

    def whole_length(self) -> int:
        """How much is whole records, whatever follows. A last CR may be half of a CRLF."""
        return self.data.rfind(LF) + 1 or self.data.rfind(CR, 0, -1) + 1

    def first_start(self) -> int | None:
        """Where a record starts, if this block was cut from anywhere in a file."""
        starts = Lines(self.data).starts()
        return int(starts[1]) if len(starts) > 1 else None

    def with_plain_ends(self) -> bytes:
        """The same length of data, with an LF for each CR that ends a record by itself."""
        if not self.lone_returns:
            return self.data
        array = self.array.copy()
        array[self.ends().mask()] = LF[0]
        return array.tobytes()

    def check_utf8(self) -> None:
        if not _is_utf8(self.data):
            raise_first(self._undecodable())

    def _undecodable(self) -> Iterator[Fault]:
        for row, offset in enumerate(self.offsets().tolist()):
            if not _is_utf8(self.record(row)):
                yield offset, undecodable("UTF-8")

    def text(self) -> pl.Series:
        """The lines, without their ends."""
        data, added = shielded(self.with_plain_ends())
        try:
            return pl.read_lines(data).to_series().slice(added)
        except pl.exceptions.ComputeError:
            self.check_utf8()
            raise

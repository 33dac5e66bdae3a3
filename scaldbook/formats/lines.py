"""A block of text, and where its lines end: at LF, at CRLF or at a CR by itself."""

from functools import cached_property

import numpy as np
import polars as pl

from scaldbook.formats.bits import Bits, Bytes, Positions

LF, CR = b"\n", b"\r"
_MAGIC = (b"x", b"\x1f", b"(", b"\xef")


class RecordError(Exception):
    """A fault at an `offset` into a file's text. Its line is counted only if it is reported."""

    def __init__(self, offset: int, cause: str) -> None:
        super().__init__(offset, cause)
        self.offset, self.cause = offset, cause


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


class Lines:
    """Text that starts with a record, `offset` bytes into its file. Here a record is a line."""

    def __init__(self, data: bytes, offset: int = 0) -> None:
        self.data, self.offset = data, offset
        self._found: dict[bytes, Bits] = {}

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

    def start_of(self, row: int) -> int:
        """The offset in the file of one of the block's rows."""
        return self.offset + int(self.starts()[row])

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
        try:
            self.data.decode()
        except UnicodeDecodeError as error:
            raise RecordError(self.offset + error.start, undecodable("UTF-8")) from None

    def text(self) -> pl.Series:
        """The lines, without their ends."""
        data, added = shielded(self.with_plain_ends())
        try:
            return pl.read_lines(data).to_series().slice(added)
        except pl.exceptions.ComputeError:
            self.check_utf8()
            raise

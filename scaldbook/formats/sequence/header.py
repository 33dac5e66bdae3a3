"""A SequenceFile's classes and compression, and decoding its records."""

import io
import struct
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from scaldbook.formats.containers.header import SYNC_BYTES, Header, exactly
from scaldbook.formats.frames import filled
from scaldbook.formats.sequence import writables
from scaldbook.formats.sequence.codecs import BY_CLASS
from scaldbook.formats.sequence.writables import PACKAGE, READERS, WRITTEN, Cells
from scaldbook.values.merge import concat_frames

MAGIC = b"SEQ\x06"
ESCAPE = b"\xff\xff\xff\xff"
"""In place of a record's length, it says that a sync marker follows."""

_DTYPES = {PACKAGE + name: dtype for dtype, name in WRITTEN.items()}
_DAMAGED = "a record is damaged or cut short"


class SequenceHeader(Header):
    format = "a SequenceFile"
    fields = ("key", "value")

    def _parse(self, stream: BinaryIO) -> None:
        if stream.read(len(MAGIC)) != MAGIC:
            raise ValueError("it does not start as one of version 6 does")
        classes = {field: _text(stream) for field in self.fields}
        self._readers = {field: self._reader(name) for field, name in classes.items()}
        is_compressed, self._in_blocks = exactly(stream, 2)
        codec = _text(stream) if is_compressed else ""
        self._codec = BY_CLASS.get(codec)
        if is_compressed and not self._codec:
            raise ValueError(f"its codec, {codec}, is not one that Scaldbook has")
        metadata = [_text(stream) for _ in range(2 * int.from_bytes(exactly(stream, 4)))]
        is_ours = not metadata and all(name in _DTYPES for name in classes.values())
        self.schema = pl.Schema({f: _DTYPES[c] for f, c in classes.items()}) if is_ours else None

    def _reader(self, java_class: str) -> Any:
        if not (reader := READERS.get(java_class.removeprefix(PACKAGE))):
            raise ValueError(f"it holds {java_class}. Pass raw=True to read the bytes of each")
        return reader

    def frames(self, stretch: bytes, fields: Sequence[str]) -> Iterator[pl.DataFrame]:
        found = (self._blocks if self._in_blocks else self._records)(stretch, fields)
        frames = [
            filled({f: self._readers[f](cells[f]) for f in fields}, fields, rows)
            for rows, cells in found
            if rows
        ]
        return iter([concat_frames(frames)] if frames else [])

    def _records(
        self, stretch: bytes, fields: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Cells]]]:
        """A record is its length, its key's length, its key and its value."""
        offsets, at, length_at = [], 0, struct.Struct(">i").unpack_from
        end, marker = len(stretch), ESCAPE + self.sync
        while at < end:
            (length,) = length_at(stretch, at)
            if length >= 0:
                offsets.append(at)
                at += 8 + length
            elif stretch.startswith(marker, at):
                at += len(marker)
            else:
                raise ValueError(_DAMAGED)
        if at != end:
            raise ValueError(_DAMAGED)
        data, starts = np.frombuffer(stretch, np.uint8), np.array(offsets, np.int64) + 8
        ends, middles = (starts + writables.big_endian("u4", data, starts - n) for n in (8, 4))
        if (middles > ends).any():
            raise ValueError(_DAMAGED)
        values = Cells(data, middles, ends)
        if self._codec and offsets and "value" in fields:
            plain = list(map(self._codec.decompress, writables.raw(values).to_list()))
            values = writables.end_to_end(b"".join(plain), np.array(list(map(len, plain))))
        yield len(offsets), {"key": Cells(data, starts, middles), "value": values}

    def _blocks(
        self, stretch: bytes, fields: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Cells]]]:
        """A block is its count, then the keys' lengths, the keys, and the same for the values."""
        decompress = self._codec.decompress if self._codec else bytes
        for block in filter(None, stretch.split(ESCAPE + self.sync)):
            stream = io.BytesIO(block)
            rows, cells = _vint(stream), {}
            for field in self.fields:
                lengths, data = (_sized(stream) for _ in range(2))
                if field in fields:
                    counts = writables.vints_in(decompress(lengths), rows)
                    cells[field] = writables.end_to_end(decompress(data) if data else b"", counts)
            if stream.read(SYNC_BYTES) or rows < 0:
                raise ValueError(_DAMAGED)
            yield rows, cells


class RawSequenceHeader(SequenceHeader):
    def _reader(self, java_class: str) -> Any:
        return writables.raw


def _vint(stream: BinaryIO) -> int:
    first = stream.read(1)
    data = first + stream.read(writables.vint_width(first[0]) - 1 if first else 0)
    if not first or 0x80 <= first[0] < 0x88 or first[0] >= 0x90:
        raise ValueError("a length is damaged or cut short")
    return int.from_bytes(data[1:] or data)


def _sized(stream: BinaryIO) -> bytes:
    if len(data := stream.read(size := _vint(stream))) < size:
        raise ValueError(_DAMAGED)
    return data


def _text(stream: BinaryIO) -> str:
    return exactly(stream, _vint(stream)).decode(errors="replace")

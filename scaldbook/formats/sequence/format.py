"""Writing SequenceFiles, with one class for the keys and one for the values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from scaldbook.errors import WriteError
from scaldbook.formats.containers.sink import ContainerFormat, rows_in_a_block
from scaldbook.formats.parquet.schemas import common_schema, conformed
from scaldbook.formats.sequence import writables
from scaldbook.formats.sequence.codecs import CODECS
from scaldbook.formats.sequence.header import ESCAPE, MAGIC, SequenceHeader
from scaldbook.formats.sequence.writables import PACKAGE, WRITTEN, as_vints, offsets_of
from scaldbook.values import dtypes
from scaldbook.values.export import plain_column, step_to_text

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class SequenceFormat(ContainerFormat):
    codec: str | None
    in_blocks: bool

    def written(self, fields: tuple[str, ...]) -> tuple[str, ...]:
        if len(fields) not in (1, 2):
            raise WriteError(
                f"A SequenceFile takes a key and a value, or just a value, not {', '.join(fields)}."
            )
        return SequenceHeader.fields if set(fields) == set(SequenceHeader.fields) else fields

    def _plain(self, frame: pl.DataFrame) -> pl.DataFrame:
        columns = [dtypes.nulls(frame.height), *map(_writable, frame)][-2:]
        return pl.DataFrame(dict(zip(SequenceHeader.fields, columns, strict=True)))

    def _common(self, schemas: Sequence[pl.Schema]) -> pl.Schema:
        return common_schema(schemas)

    def _conformed(self, frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
        for column in frame:
            if len(column) and column.dtype == pl.Null and schema[column.name] != pl.Null:
                raise _holds_none(column.name)
        return conformed(frame, schema)

    def _header(self, schema: pl.Schema) -> bytes:
        classes = [_sized((PACKAGE + WRITTEN[dtype]).encode()) for dtype in schema.dtypes()]
        flags = bytes([bool(self.codec), bool(self.codec) and self.in_blocks])
        codec = _sized(CODECS[self.codec].java_class.encode()) if self.codec else b""
        return b"".join([MAGIC, *classes, flags, codec, bytes(4)])

    def _blocks(self, frame: pl.DataFrame, sync: bytes) -> Iterator[bytes]:
        keys, values = map(writables.serialized, frame)
        compress, step = self.codec and CODECS[self.codec].compress, rows_in_a_block(frame)
        if compress and self.in_blocks:
            buffers = [as_vints(_lengths(keys)), keys, as_vints(_lengths(values)), values]
            for start in range(0, frame.height, step):
                yield ESCAPE + sync + _vint(min(step, frame.height - start))
                yield from (_sized(compress(_data(each.slice(start, step)))) for each in buffers)
            return
        if compress:
            packed = pl.Series([bytes(compress(value)) for value in values.to_pylist()])
            values = packed.to_arrow()
        lengths = _lengths(keys) + _lengths(values), _lengths(keys)
        prefixes = (writables.as_big_endian(each.astype("i4")) for each in lengths)
        records = writables.joined(*prefixes, keys, values)
        for start in range(0, frame.height, step):
            yield from (ESCAPE + sync, _data(records.slice(start, step)))


def _writable(column: pl.Series) -> pl.Series:
    field = column.name
    if column.has_nulls():
        if column.count():
            raise _holds_none(field)
        return dtypes.nulls(len(column))
    column = plain_column(column, field)
    column = column if column.dtype in WRITTEN else dtypes.widened(column)
    if column.dtype not in WRITTEN:
        raise WriteError(
            f"`{field}` holds {dtypes.type_name(column.dtype)} values, but a SequenceFile takes "
            f"text, bytes, bools, floats and ints of 64 bits. Convert them first, as in "
            f"{step_to_text(field)}."
        )
    return column


def _holds_none(field: str) -> WriteError:
    return WriteError(f"`{field}` mixes None with other values, which a SequenceFile cannot.")


def _lengths(array: "pa.Array") -> writables.Ints:
    return np.diff(offsets_of(array))


def _data(array: "pa.Array") -> Any:
    offsets = offsets_of(array)
    return memoryview(array.buffers()[2] or b"")[offsets[0] : offsets[-1]]


def _vint(value: int) -> bytes:
    width = (value.bit_length() + 7) // 8
    return bytes([value]) if value < 0x80 else bytes([0x90 - width]) + value.to_bytes(width)


def _sized(data: Any) -> bytes:
    return _vint(len(data)) + bytes(data)

"""Writing Avro, with one schema for the whole output."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import polars as pl

from scaldbook.errors import WriteError
from scaldbook.formats.avro import blocks, columns
from scaldbook.formats.avro.decoding import record
from scaldbook.formats.avro.types import NAME, avro_schema, map_values
from scaldbook.formats.containers.header import SYNC_BYTES, header_of
from scaldbook.formats.containers.sink import ContainerFormat, rows_in_a_block
from scaldbook.formats.output import check_same_fields
from scaldbook.formats.paths import File
from scaldbook.values import dtypes
from scaldbook.values.frames import numbered, sliced


@dataclass(frozen=True)
class AvroFormat(ContainerFormat):
    codec: str

    def written(self, fields: tuple[str, ...]) -> tuple[str, ...]:
        if unfit := [name for name in fields if not NAME.fullmatch(name)]:
            raise WriteError(
                f"Avro cannot name a field `{unfit[0]}`. A name has ASCII letters, digits and _, "
                f"and no digit first. Change it, as in rename(other={unfit[0]!r})."
            )
        return fields

    def check_append(self, file: File, fields: tuple[str, ...]) -> None:
        check_same_fields(file.path, sorted(header_of(self.kind, file).fields), sorted(fields))
        super().check_append(file, fields)

    def _plain(self, frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame({column.name: columns.plain(column, column.name) for column in frame})

    def _common(self, schemas: Sequence[pl.Schema]) -> pl.Schema:
        return pl.Schema({f: columns.common([s[f] for s in schemas], f) for f in schemas[0]})

    def _conformed(self, frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
        return pl.DataFrame({f: columns.widened(frame[f], schema[f], f) for f in schema})

    def _header(self, schema: pl.Schema) -> bytes:
        return blocks.header(avro_schema(schema), self.codec)

    def _blocks(self, frame: pl.DataFrame, sync: bytes) -> Iterator[bytes]:
        encode = _by_fastavro if any(map(_has_map, frame.dtypes)) else _by_polars
        for rows in sliced(frame, rows_in_a_block(frame)):
            data = blocks.CODECS[self.codec].compress(encode(rows))
            yield from blocks.block(rows.height, data, sync)


def _has_map(dtype: pl.DataType) -> bool:
    return map_values(dtype) is not None or any(map(_has_map, dtypes.inner_types(dtype)))


def _stored(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(numbered("c", map(columns.stored, frame))).rechunk()


def _by_polars(frame: pl.DataFrame) -> bytes:
    _stored(frame).write_avro(stream := io.BytesIO(), name="row")
    file = stream.getvalue()
    sync = file[-SYNC_BYTES:]
    body = memoryview(file)[file.index(sync) + SYNC_BYTES :]
    return b"".join(data for _, data in blocks.blocks_in(body, sync))


def _by_fastavro(frame: pl.DataFrame) -> bytes:
    """Polars would write a list's entries, and their keys, as values that may be null."""
    from fastavro import parse_schema, schemaless_writer

    stream, names = io.BytesIO(), (f"t{number}" for number in count())

    def nullable(dtype: pl.DataType) -> object:
        if (values := map_values(dtype)) is not None:
            return [
                "null",
                {"type": "array", "items": record(next(names), ["string", nullable(values)])},
            ]
        inner = list(map(nullable, dtypes.inner_types(dtype)))
        if isinstance(dtype, pl.List):
            return ["null", {"type": "array", "items": inner[0]}]
        if isinstance(dtype, pl.Struct):
            return ["null", record(next(names), inner)]
        scalar = columns.stored(pl.Series(dtype=dtype))
        return avro_schema(pl.Schema({"c": scalar.dtype}))["fields"][0]["type"]

    schema = parse_schema(record("row", list(map(nullable, frame.dtypes))))
    for row in _stored(frame).iter_rows(named=True):
        schemaless_writer(stream, schema, row)
    return stream.getvalue()

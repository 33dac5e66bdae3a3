"""An Avro file's schema, and decoding its blocks."""

import io
import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, BinaryIO, cast

import polars as pl

from scaldbook.formats.avro import blocks
from scaldbook.formats.avro.decoding import (
    MARK,
    IrregularError,
    Simpler,
    Simplifier,
    last_row,
    record,
)
from scaldbook.formats.avro.types import written_schema
from scaldbook.formats.containers.header import Header, exactly
from scaldbook.formats.files import MOST_FIELDS
from scaldbook.formats.frames import filled
from scaldbook.values.codec import to_column

_BATCH_BYTES = 2**22
_UNCOUNTED = "a block has more records than it says"


class AvroHeader(Header):
    format = "Avro"

    def _parse(self, stream: BinaryIO) -> None:
        if stream.read(len(blocks.MAGIC)) != blocks.MAGIC:
            raise ValueError("it does not start as an Avro file does")
        octets, metadata = iter(lambda: exactly(stream, 1)[0], None), {}
        while entries := blocks.read_long(octets):
            if entries < 0:
                blocks.read_long(octets)
            for _ in range(abs(entries)):
                key = exactly(stream, blocks.read_long(octets))
                metadata[key] = exactly(stream, blocks.read_long(octets))
        codec = metadata.pop(b"avro.codec", b"null").decode()
        if codec not in blocks.CODECS:
            raise ValueError(f"its codec, {codec}, is not one of {', '.join(blocks.CODECS)}")
        self._codec, self._decoder = blocks.CODECS[codec], _decoder(metadata.pop(b"avro.schema"))
        self.fields = self._decoder.fields
        self.schema = None if metadata else self._decoder.written

    def frames(self, stretch: bytes, fields: Sequence[str]) -> Iterator[pl.DataFrame]:
        held: list[Any] = []
        rows = size = 0
        for count, block in blocks.blocks_in(stretch, self.sync):
            held.append(self._codec.decompress(block))
            rows, size = rows + count, size + len(held[-1])
            if size >= _BATCH_BYTES:
                yield self._decoder.frame(rows, held, size, fields)
                held, rows, size = [], 0, 0
        if rows or size:
            yield self._decoder.frame(rows, held, size, fields)


class _Decoder:
    def __init__(self, text: bytes) -> None:
        from fastavro.schema import SchemaParseException, parse_schema

        schema: Any = json.loads(text, object_hook=_without_uuid)
        if not (isinstance(schema, dict) and schema.get("type") == "record"):
            fields = [{"name": "value", "type": schema}]
            schema = {"type": "record", "name": "scaldbook.Row", "fields": fields}
        named: dict[str, Any] = {}
        try:
            self._parsed = cast(dict[str, Any], parse_schema(schema, named))
        except SchemaParseException as error:
            raise ValueError(str(error)) from None
        self.fields = tuple(field["name"] for field in self._parsed["fields"])
        if len(set(self.fields)) < len(self.fields) or len(self.fields) > MOST_FIELDS:
            raise ValueError(f"it has a field twice, or over {MOST_FIELDS:,} fields")
        self.written = written_schema(schema)
        simplify = Simplifier(named)
        try:
            self._simpler: list[Simpler] = [simplify(f["type"]) for f in self._parsed["fields"]]
        except IrregularError:
            self._simpler = []

    def frame(self, rows: int, data: list[Any], size: int, fields: Sequence[str]) -> pl.DataFrame:
        """Blocks that are joined end to end are one block."""
        if self._simpler and rows > size:
            raise ValueError("a block has more rows than bytes")
        wanted = [at for at, name in enumerate(self.fields) if name in fields]
        columns = (self._by_polars if self._simpler else self._by_fastavro)(rows, data, wanted)
        return filled({self.fields[at]: columns[at] for at in wanted}, fields, rows)

    def _by_polars(self, rows: int, data: list[Any], wanted: list[int]) -> dict[int, pl.Series]:
        """Polars ignores what follows the last row, so one more row shows where it stopped."""
        ends = [last_row(field.schema) for field in self._simpler]
        telling = max(wanted, key=lambda at: len(ends[at]), default=None)
        if telling is None or len(ends[telling]) < len(MARK):
            telling = max(range(len(ends)), key=lambda at: len(ends[at]))
        frame = self._read(rows + 1, [*data, *ends], sorted({*wanted, telling}))
        if not frame[f"c{telling}"].tail(1).equals(self._read(1, ends, [telling]).to_series()):
            raise ValueError(_UNCOUNTED)
        frame = frame.head(rows)
        return {at: self._simpler[at].convert(frame[f"c{at}"]) for at in wanted}

    def _read(self, rows: int, data: list[Any], columns: list[int]) -> pl.DataFrame:
        schema, sync = record("row", [field.schema for field in self._simpler]), bytes(16)
        counts = blocks.long(rows) + blocks.long(sum(map(len, data)))
        file = b"".join([blocks.header(schema, "null"), sync, counts, *data, sync])
        try:
            return pl.read_avro(io.BytesIO(file), columns=columns)
        except OSError:
            raise ValueError("a block ends before its last record does") from None

    def _by_fastavro(self, rows: int, data: list[Any], wanted: list[int]) -> dict[int, pl.Series]:
        from fastavro import schemaless_reader

        stream = io.BytesIO(b"".join(data))
        records: list[Any] = list(
            map(schemaless_reader, repeat(stream, rows), repeat(self._parsed))
        )
        if stream.read(1):
            raise ValueError(_UNCOUNTED)
        return {at: to_column([row[self.fields[at]] for row in records]) for at in wanted}


_decoder = lru_cache(maxsize=64)(_Decoder)


def _without_uuid(schema: dict[str, Any]) -> dict[str, Any]:
    """A UUID stays text."""
    is_uuid = schema.get("logicalType") == "uuid" and schema.get("type") == "string"
    return {"type": "string"} if is_uuid else schema

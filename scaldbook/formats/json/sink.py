"""Writing one JSON object on each line, as `json.dumps` would."""

from dataclasses import dataclass
from typing import BinaryIO

import polars as pl

from scaldbook.errors import WriteError
from scaldbook.formats.base import Source
from scaldbook.formats.blocks import TextFile
from scaldbook.formats.files import Input
from scaldbook.formats.json.array import elements_of
from scaldbook.formats.json.source import JsonSource
from scaldbook.formats.paths import File
from scaldbook.formats.spelling import each_field, is_native, iso_times, spelled, to_json
from scaldbook.formats.text_sink import TextFormat


@dataclass(frozen=True)
class JsonFormat(TextFormat):
    fields: tuple[str, ...] | None

    def source(self, input: Input) -> Source:
        return JsonSource(input, self.encoding, self.fields)

    def named_fields(self) -> tuple[str, ...] | None:
        return self.fields

    def check_append(self, file: File, fields: tuple[str, ...]) -> None:
        text = TextFile(file, self.encoding)
        with text.reporting():
            is_array = elements_of(text) is not None
        if is_array:
            raise WriteError(f"Cannot append lines to {file.path}, which is one JSON array.")

    def write_batch(self, batch: pl.DataFrame, stream: BinaryIO) -> None:
        columns = each_field(batch, lambda c: iso_times(c) if c.dtype == pl.Datetime else c)
        batch = pl.DataFrame(dict(zip(batch.columns, columns, strict=True)))
        if all(map(is_native, columns)):
            batch.write_ndjson(stream)
            return
        parts: list[pl.Expr] = []
        for name, values in zip(batch.columns, each_field(batch, _json), strict=True):
            parts += [pl.lit(("," if parts else "{") + to_json(name) + ":"), pl.lit(values)]
        lines = pl.select(pl.concat_str(*parts, pl.lit("}")))
        lines.write_csv(stream, include_header=False, quote_style="never")


def _json(column: pl.Series) -> pl.Series:
    if not is_native(column):
        return spelled(column, to_json).fill_null("null")
    objects = column.to_frame("v").to_struct().struct.json_encode()
    return objects.str.strip_prefix('{"v":').str.strip_suffix("}")

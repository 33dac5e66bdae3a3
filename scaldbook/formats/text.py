"""Lines of text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

import polars as pl

from scaldbook.errors import WriteError
from scaldbook.formats.base import Source
from scaldbook.formats.blocks import Body, TextFile
from scaldbook.formats.files import Input
from scaldbook.formats.frames import filled
from scaldbook.formats.lines import Lines
from scaldbook.formats.paths import File
from scaldbook.formats.spelling import as_text, each_field
from scaldbook.formats.text_sink import TextFormat
from scaldbook.formats.text_source import TextSource

FIELDS = ("offset", "line")


def lines_of(text: TextFile) -> Body[Lines]:
    return Body(text, text.head(3)[1], Lines)


class LineSource(TextSource[Lines]):
    def _open(self, files: Sequence[File]) -> tuple[str, ...]:
        return FIELDS

    def _body(self, text: TextFile) -> Body[Lines]:
        return lines_of(text)

    def _parse(self, block: Lines, fields: Sequence[str]) -> pl.DataFrame:
        columns = {"line": block.text()}
        if "offset" in fields:
            columns["offset"] = pl.Series(block.offsets())
        return filled(columns, fields, len(columns["line"]))


@dataclass(frozen=True)
class LineFormat(TextFormat):
    def source(self, input: Input) -> Source:
        return LineSource(input, self.encoding)

    def written(self, fields: tuple[str, ...]) -> tuple[str, ...]:
        if len(fields) != 1 and fields != FIELDS:
            raise WriteError(
                f"TextLine writes one field, not {', '.join(fields) or 'none'}. "
                "Pick it with `project`, or write a Tsv."
            )
        return fields[-1:]

    def write_batch(self, batch: pl.DataFrame, stream: BinaryIO) -> None:
        [lines] = each_field(batch, as_text)
        if lines.has_nulls() or lines.str.contains(r"[\r\n]").any():
            raise WriteError(
                f"`{batch.columns[0]}` holds {'None' if lines.has_nulls() else 'a line break'}, "
                "which a line of text cannot. A Tsv can hold it."
            )
        lines.to_frame().write_csv(stream, include_header=False, quote_style="never")

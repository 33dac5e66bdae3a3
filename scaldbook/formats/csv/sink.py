"""Writing delimited files that read back as they were.

None is an empty field and the empty string is `""`. Text is in quotes where it has to be, and where
it would otherwise read back as a number, a date or a bool.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import polars as pl

from scaldbook.errors import WriteError
from scaldbook.formats import kinds
from scaldbook.formats.base import Source
from scaldbook.formats.blocks import Body, TextFile
from scaldbook.formats.csv.appending import check_spelling, spelled_otherwise
from scaldbook.formats.csv.head import read_head
from scaldbook.formats.csv.margins import TOTAL, ends_with_totals
from scaldbook.formats.csv.options import SEPARATORS, Options
from scaldbook.formats.csv.records import Records
from scaldbook.formats.csv.source import CsvSource
from scaldbook.formats.files import Input
from scaldbook.formats.output import Part, check_same_fields
from scaldbook.formats.paths import File
from scaldbook.formats.spelling import as_text, each_field, is_native
from scaldbook.formats.text_sink import TextFormat
from scaldbook.values import dtypes
from scaldbook.values.codec import to_values

_CHECKED_BYTES = 2**14


@dataclass(frozen=True)
class CsvFormat(TextFormat):
    options: Options

    @property
    def _separator(self) -> str:
        return self.options.separator or ","

    def source(self, input: Input) -> Source:
        return CsvSource(input, replace(self.options, separator=self._separator))

    def named_fields(self) -> tuple[str, ...] | None:
        return self.options.fields

    def header(self, fields: tuple[str, ...]) -> str:
        if not self.options.has_header:
            return ""
        names = pl.Series(fields)
        values = kinds.spelled_values(".,")
        risky = names.str.contains(rf"{self._breaking(alone=True)}|^(?:{values}|)$|^[\s\ufeff]|\s$")
        return self._separator.join(_in_quotes(names, risky)) + "\n"

    def check_append(self, file: File, fields: tuple[str, ...]) -> None:
        text = TextFile(file, self.encoding)
        with text.reporting():
            layout, start = read_head(text, replace(self.options, separator=self._separator))
            check_same_fields(file.path, layout.names, fields)
            if layout.spare:
                raise WriteError(f"Cannot append to {file.path}, whose rows end with a separator.")
            body = Body(text, start, partial(Records, layout=layout))
            for block in islice(body.blocks(0, None, _CHECKED_BYTES), 1):
                block.check_widths()
            if ends_with_totals(text, layout, start):
                raise WriteError(f"Cannot append to {file.path}, which ends with a row of totals.")

    def join(self, parts: Sequence[Part], fields: tuple[str, ...], path: Path) -> None:
        if len(parts) > 1 and parts[0].rows is None:
            options = replace(self.options, separator=self._separator)
            if present := spelled_otherwise(self._text(parts[0].path), options):
                super().join(parts[1:], fields, added := path.with_stem("added"))
                plain = replace(options, header=options.has_header, skip_lines=0, skip_first=0)
                check_spelling(present, self._text(added), plain)
        super().join(parts, fields, path)

    def _text(self, path: Path) -> TextFile:
        return TextFile(File.at(path), self.encoding)

    def write_batch(self, batch: pl.DataFrame, stream: BinaryIO) -> None:
        columns = each_field(batch, lambda column: column)
        plain = batch.width > 1 and all(map(self._is_plain, columns))
        if not plain:
            columns = each_field(batch, partial(self._field, alone=batch.width == 1))
        pl.DataFrame({str(at): column for at, column in enumerate(columns)}).write_csv(
            stream,
            include_header=False,
            separator=self._separator,
            quote_style="necessary" if plain else "never",
        )

    def _is_plain(self, column: pl.Series) -> bool:
        """Whether Polars writes and quotes the column just as `_field` would."""
        if column.dtype == pl.String:
            return not column.str.contains(self._misleading).any()
        return self._separator in ",\t|" and not column.dtype.is_nested() and is_native(column)

    def _field(self, column: pl.Series, alone: bool) -> pl.Series:
        """The column in a form that can be written with no more quoting."""
        if column.dtype != pl.String and self._is_plain(column):
            return column
        text, is_text = as_text(column), _is_text(column)
        if self._separator == ";" and not is_text.all():  # Here 1.234 could be over a thousand.
            numbers = text.str.replace(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", "${1}0")
            text = text.zip_with(is_text, numbers)
        quoted = text.str.contains(self._breaking(alone))
        if is_text.any():
            quoted |= is_text & (text.str.contains(self._misleading) | (text == ""))
        return _in_quotes(text, quoted)

    def _breaking(self, alone: bool) -> str:
        """A pattern for text that would break a row. With one field, any separator might."""
        marks = self._separator + SEPARATORS * alone + '"\r\n'
        return "[" + "".join(f"\\x{ord(mark):02x}" for mark in marks) + "]"

    @cached_property
    def _misleading(self) -> str:
        """A pattern for text that would read back as something else."""
        values = kinds.spelled_values(self.options.decimals(self._separator))
        return f"^(?:(?:{values}|{TOTAL})$|[ \t\ufeff])"


def _is_text(column: pl.Series) -> pl.Series:
    if column.dtype != dtypes.OBJECT:
        return pl.repeat(column.dtype == pl.String, len(column), eager=True)
    return pl.Series([isinstance(value, str) for value in to_values(column)], dtype=pl.Boolean)


def _in_quotes(text: pl.Series, where: pl.Series) -> pl.Series:
    if not where.any():
        return text
    quoted = '"' + text.str.replace_all('"', '""', literal=True) + '"'
    return quoted.zip_with(where.fill_null(False), text)

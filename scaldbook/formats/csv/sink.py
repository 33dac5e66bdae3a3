"""Writing delimited files that read back as they were.

None is an empty field and the empty string is `""`. Text is in quotes where it has to be, and where
it would otherwise read back as a number, a date or a bool.
"""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import polars as pl

from scaldbook.errors import ReadError, WriteError
from scaldbook.formats import kinds
from scaldbook.formats.base import Source
from scaldbook.formats.blocks import TextFile
from scaldbook.formats.csv.head import read_head
from scaldbook.formats.csv.options import SEPARATORS, Options
from scaldbook.formats.csv.source import CsvSource
from scaldbook.formats.files import Input
from scaldbook.formats.paths import File
from scaldbook.formats.spelling import as_text, each_field, is_native
from scaldbook.formats.text_sink import TextFormat, chosen
from scaldbook.values import dtypes
from scaldbook.values.codec import to_values


@dataclass(frozen=True)
class CsvFormat(TextFormat):
    options: Options

    @property
    def _separator(self) -> str:
        return self.options.separator or ","

    def source(self, input: Input) -> Source:
        return CsvSource(input, replace(self.options, separator=self._separator))

    def written(self, fields: tuple[str, ...]) -> tuple[str, ...]:
        return chosen(self.options.fields, fields)

    def header(self, fields: tuple[str, ...]) -> str:
        if not self.options.has_header:
            return ""
        names = pl.Series(fields)
        values = kinds.spelled_values(".,")
        risky = names.str.contains(rf"{self._risky_text(alone=True)}|^(?:{values})$|^\s|\s$")
        return self._separator.join(_in_quotes(names, risky)) + "\n"

    def check_append(self, path: Path, fields: tuple[str, ...]) -> None:
        text = TextFile(File.at(path), self.encoding)
        try:
            with text.reporting():
                layout, _ = read_head(text, replace(self.options, separator=self._separator))
        except ReadError as error:
            raise WriteError(f"Cannot append to {error}") from None
        if layout.names != fields:
            raise WriteError(
                f"Cannot append {', '.join(fields)} to {path}, which has {', '.join(layout.names)}."
            )

    def write_batch(self, batch: pl.DataFrame, stream: BinaryIO) -> None:
        columns = each_field(batch, partial(self._field, alone=batch.width == 1))
        frame = pl.DataFrame({str(at): column for at, column in enumerate(columns)})
        frame.write_csv(
            stream, include_header=False, separator=self._separator, quote_style="never"
        )

    def _field(self, column: pl.Series, alone: bool) -> pl.Series:
        """The column in a form that can be written with no more quoting."""
        if column.dtype == pl.String:
            return _in_quotes(column, column.str.contains(self._risky_text(alone)))
        bare = self._separator in ",\t|" and not column.dtype.is_nested()
        if bare and is_native(column):
            return column
        text = as_text(column)
        if self._separator == ";":  # Here 1.234 could mean a thousand and more.
            numbers = text.str.replace(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", "${1}0")
            text = numbers.zip_with(~_is_text(column), text)
        risky = text.str.contains(self._risky_text(alone))
        return _in_quotes(
            text, text.str.contains(self._breaking(alone)) | (_is_text(column) & risky)
        )

    def _breaking(self, alone: bool) -> str:
        """A pattern for text that would break a row. With one field, any separator might."""
        marks = self._separator + SEPARATORS * alone + '"\r\n'
        return "[" + "".join(f"\\x{ord(mark):02x}" for mark in marks) + "]"

    def _risky_text(self, alone: bool) -> str:
        values = kinds.spelled_values(self.options.decimals(self._separator))
        return f"{self._breaking(alone)}|^(?:{values}|[ \t]*)$|^[ \ufeff]"


def _is_text(column: pl.Series) -> pl.Series:
    """Which values of a column that is not of type String are text all the same."""
    if column.dtype != dtypes.OBJECT:
        return pl.repeat(False, len(column), eager=True)
    return pl.Series([isinstance(value, str) for value in to_values(column)], dtype=pl.Boolean)


def _in_quotes(text: pl.Series, where: pl.Series) -> pl.Series:
    if not where.any():
        return text
    quoted = '"' + text.str.replace_all('"', '""', literal=True) + '"'
    return quoted.zip_with(where.fill_null(False), text)

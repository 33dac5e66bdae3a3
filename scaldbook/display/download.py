"""Rows as a CSV file in which a spreadsheet finds no formula."""

import io
from collections.abc import Iterable

import polars as pl

from scaldbook.engine.spread import as_table
from scaldbook.errors import WriteError, shown_size
from scaldbook.values.codec import to_values

MOST_ROWS, MOST_BYTES = 1_000_000, 50_000_000
LIMITS = f"A download holds up to {MOST_ROWS:,} rows and {shown_size(MOST_BYTES)}."

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"
_SLICE_ROWS = 10_000


def to_csv(batches: Iterable[pl.DataFrame], rows: int, most_bytes: int = MOST_BYTES) -> bytes:
    """Text that starts like a formula gains an apostrophe. It stops as soon as it is too large."""
    refusal = WriteError(f"{LIMITS} This result is larger: write it to a file with write(...).")
    if rows > MOST_ROWS:
        raise refusal
    file, rows = io.BytesIO(), 0
    for batch in batches:
        table = as_table(batch)
        if not file.tell():
            names = _inert(pl.Series(table.columns, dtype=pl.String))
            _write([names[place : place + 1] for place in range(len(names))], file)
        for part in table.iter_slices(_SLICE_ROWS):
            _write(map(_exported, part.get_columns()), file)
            rows += part.height
            if file.tell() > most_bytes or rows > MOST_ROWS:
                raise refusal
    return file.getvalue()


def _write(columns: Iterable[pl.Series], file: io.BytesIO) -> None:
    """The byte order mark tells Excel that it is UTF-8."""
    frame = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    frame.write_csv(
        file, include_header=False, include_bom=not file.tell(), quote_style="non_numeric"
    )


def _exported(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Date, pl.Null):
        return column
    if dtype == pl.String:
        return _inert(column.alias(""))
    values = to_values(column)
    texts = pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
    return texts.zip_with(pl.Series([type(v) in (int, float) for v in values]), _inert(texts))


def _inert(texts: pl.Series) -> pl.Series:
    return texts.str.replace(_FORMULA, "'$1")

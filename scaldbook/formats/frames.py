"""The frames that sources give."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from scaldbook.values.dtypes import nulls
from scaldbook.values.frames import frame_of, sliced

BATCH_ROWS = 2**17


def filled(columns: Mapping[str, pl.Series], fields: Sequence[str], height: int) -> pl.DataFrame:
    """Just these fields, with None for one that has no column."""
    found = {f: _as_stored(columns[f]) if f in columns else nulls(height) for f in fields}
    return frame_of(found, height)


def _as_stored(column: pl.Series) -> pl.Series:
    """Polars cannot compute with an extension type, such as Parquet's JSON."""
    return column.ext.storage() if isinstance(column.dtype, pl.BaseExtension) else column


def select(frame: pl.DataFrame, fields: Sequence[str]) -> pl.DataFrame:
    return filled(frame.to_dict(), fields, frame.height)


def batches(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    return sliced(frame, BATCH_ROWS)

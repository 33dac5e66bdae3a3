"""The frames that sources give."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from scaldbook.values.dtypes import nulls
from scaldbook.values.frames import frame_of, sliced

BATCH_ROWS = 2**17


def filled(columns: Mapping[str, pl.Series], fields: Sequence[str], height: int) -> pl.DataFrame:
    """Just these fields, with None for one that has no column."""
    return frame_of({f: columns[f] if f in columns else nulls(height) for f in fields}, height)


def select(frame: pl.DataFrame, fields: Sequence[str]) -> pl.DataFrame:
    return filled(frame.to_dict(), fields, frame.height)


def batches(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    return sliced(frame, BATCH_ROWS)

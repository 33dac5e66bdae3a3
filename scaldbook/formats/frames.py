"""Frames built by field name, with no name taken for a pattern."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from scaldbook.values.dtypes import nulls

BATCH_ROWS = 2**17


def frame_of(columns: Mapping[str, pl.Series], fields: Sequence[str], height: int) -> pl.DataFrame:
    """Just these fields, with None for one that has no column. With no fields, the height stays."""
    if not fields:
        return pl.DataFrame(height=height)
    return pl.DataFrame({f: columns[f] if f in columns else nulls(height) for f in fields})


def select(frame: pl.DataFrame, fields: Sequence[str]) -> pl.DataFrame:
    return frame_of({column.name: column for column in frame}, fields, frame.height)


def batches(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """One or more slices that cover the frame."""
    for start in range(0, max(1, frame.height), BATCH_ROWS):
        yield frame.slice(start, BATCH_ROWS)

"""How much memory rows take, and cutting a partition of any size into blocks of a bounded one."""

from collections.abc import Iterable, Iterator
from itertools import chain

import polars as pl

from scaldbook.values import dtypes
from scaldbook.values.frames import NEWEST, compacted, pick, sliced
from scaldbook.values.merge import concat_frames

_VIEW_BYTES = 16
_SLACK_BYTES = 16 * 2**10
_FEW_BATCHES = 16
_WORTH_A_BATCH = 2**15


def size_of(frame: pl.DataFrame) -> int:
    """In bytes. It is 0 just when there are no rows."""
    if not frame.height:
        return 0
    views = sum(_views(frame.to_series(at)) for at, t in enumerate(frame.dtypes) if _has_text(t))
    return int(frame.estimated_size()) + frame.height + _VIEW_BYTES * views


def _has_text(dtype: pl.DataType) -> bool:
    if dtype.is_nested():
        return any(map(_has_text, dtypes.inner_types(dtype)))
    return type(dtype) in (pl.String, pl.Binary)


def _views(column: pl.Series) -> int:
    """About how many strings it holds. Polars counts their text, but not what points at it."""
    return int(column.list.len().sum()) if isinstance(column.dtype, pl.List) else len(column)


def blocks(batches: Iterable[pl.DataFrame], most_bytes: int) -> Iterator[pl.DataFrame]:
    """One or more frames of up to about that size, unless one row is larger."""

    def cut(batch: pl.DataFrame) -> Iterator[pl.DataFrame]:
        count = -(-size_of(batch) // most_bytes)
        return sliced(batch, -(-batch.height // count)) if count > 1 else iter([batch])

    return gathered(chain.from_iterable(map(cut, batches)), most_bytes)


def gathered(
    batches: Iterable[pl.DataFrame], most_bytes: int, enough_rows: float = float("inf")
) -> Iterator[pl.DataFrame]:
    """Whole batches, joined while they fit and are short of rows."""
    held: list[pl.DataFrame] = []
    size = rows = 0
    for batch in batches:
        added = size_of(batch)
        if size and added and (size + added > most_bytes or rows >= enough_rows):
            yield concat_frames(held)
            held, size, rows = [], 0, 0
        if len(held) < _FEW_BATCHES:
            held.append(batch)
        elif added:
            held.append(lean(batch))
        size, rows = size + added, rows + batch.height
    yield concat_frames(held)


def coalesced(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Joins batches that have been left so short that each later step would mostly be starting."""
    held: list[pl.DataFrame] = []
    rows = 0
    for batch in batches:
        held.append(batch)
        rows += batch.height
        if rows >= _WORTH_A_BATCH or len(held) == _FEW_BATCHES:
            yield concat_frames(held).rechunk() if held[1:] else batch
            held, rows = [], 0
    if held:
        yield concat_frames(held).rechunk()


def lean(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame, or a copy if it keeps much more memory alive than it needs.

    Rows that were filtered or sliced still hold all the text of those that they came from.
    """
    if not (texts := [name for name, dtype in frame.schema.items() if _has_text(dtype)]):
        return frame
    if frame.is_empty():  # pyarrow refuses an empty slice of text that has an offset.
        return frame.clear()
    if survives_pyarrow(pl.Struct((text := pick(frame, texts)).schema)):
        kept = text.to_arrow(compat_level=NEWEST).get_total_buffer_size()
        if kept - size_of(text) <= size_of(frame) / 2 + _SLACK_BYTES:
            return frame
    return compacted(frame)


def survives_pyarrow(dtype: pl.DataType) -> bool:
    if isinstance(dtype, pl.Struct):
        # Names cross as C strings, and Polars replaces an empty one.
        names = [field.name for field in dtype.fields]
        if not names or any(not name or "\0" in name for name in names):
            return False
    if isinstance(dtype, pl.Struct | pl.List):
        return all(map(survives_pyarrow, dtypes.inner_types(dtype)))
    if dtype.is_integer():
        return dtype not in (pl.Int128, pl.UInt128)
    plain = (pl.Boolean, pl.Float32, pl.Float64, pl.String, pl.Binary, pl.Null)
    return dtype.is_temporal() or dtype in plain

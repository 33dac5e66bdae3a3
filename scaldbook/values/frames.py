"""Frames by field name. Polars' own `select` would read the name `*` as a pattern."""

import io
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

NEWEST = pl.CompatLevel.newest()  # Strings stay views, as Polars holds them.


def frame_of(columns: Mapping[str, pl.Series], height: int) -> pl.DataFrame:
    if "" in columns:  # A list of series is three times as quick, but would rename this one.
        return pl.DataFrame(dict(columns))
    named = [each if each.name == name else each.alias(name) for name, each in columns.items()]
    return pl.DataFrame(named) if named else pl.DataFrame(height=height)


def columns_of(frame: pl.DataFrame, fields: Iterable[str]) -> list[pl.Series]:
    return [frame.get_column(field) for field in fields]


def pick(frame: pl.DataFrame, fields: Iterable[str]) -> pl.DataFrame:
    names = list(dict.fromkeys(fields))
    return frame[names] if names else pl.DataFrame(height=frame.height)


def taken(frame: pl.DataFrame, rows: NDArray[np.integer]) -> pl.DataFrame:
    """The rows at these places."""
    if not frame.width:
        return pl.DataFrame(height=len(rows))
    return frame[pl.Series(rows.astype(np.uint32, copy=False))]


def where(frame: pl.DataFrame, mask: pl.Series) -> pl.DataFrame:
    """Polars' `filter`. Picking rows of one chunk by their places takes about half the time."""
    if mask.has_nulls() or any(count > 1 for count in frame.n_chunks("all")):
        return frame.filter(mask)
    return taken(frame, np.flatnonzero(mask.to_numpy()))


def distinct(ints: NDArray[np.int64]) -> NDArray[np.int64]:
    """In order. `np.unique` and Polars' hash tables take several times as long."""
    ordered = np.sort(ints)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def views_of(chunk: pl.Series) -> NDArray[np.uint64]:
    """Arrow's 16 bytes for each value of one chunk of text or bytes, as two numbers."""
    array = chunk.to_arrow(compat_level=NEWEST)
    views = np.frombuffer(array.buffers()[1], np.uint64, 2 * len(array), 16 * array.offset)
    return views.reshape(-1, 2)


def numbered(prefix: str, columns: Iterable[pl.Series]) -> dict[str, pl.Series]:
    """The columns under names that are safe in a query: `k0`, `k1` and so on."""
    return {f"{prefix}{place}": column for place, column in enumerate(columns)}


def sliced(frame: pl.DataFrame, rows: int) -> Iterator[pl.DataFrame]:
    """One or more slices that cover the frame."""
    return (frame.slice(start, rows) for start in range(0, max(1, frame.height), rows))


def compacted(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy that keeps alive none of the buffers of the frame that it was cut from."""
    return from_ipc(to_ipc(frame)) if frame.width else frame


def to_ipc(frame: pl.DataFrame) -> bytes:
    """A compact copy of any frame, as an Arrow stream."""
    # Polars compacts string views only at the top level. The older layout has no views.
    nested = any(dtype.is_nested() for dtype in frame.dtypes)
    stream = io.BytesIO()
    level = pl.CompatLevel.oldest() if nested else NEWEST
    # Writing locks a frame and then waits for the GIL, which a thread that reads it would hold.
    frame.clone().write_ipc_stream(stream, compat_level=level)
    return stream.getvalue()


def from_ipc(data: bytes) -> pl.DataFrame:
    return pl.read_ipc_stream(data)

"""Frames between processes. A large one is copied once, into shared memory, and read in place."""

import io
import pickle
from typing import NamedTuple

import polars as pl

from scaldbook.values import dtypes

_NEWEST = pl.CompatLevel.newest()  # Strings stay views, as Polars holds them.
_SMALL_BYTES = 64 * 2**10
_VIEW_BYTES = 16


class _Batches(NamedTuple):
    """Pickled Arrow record batches, whose buffers stay outside the pickle."""

    header: bytes
    buffers: list[pickle.PickleBuffer]


Packed = bytes | _Batches


def pack(frame: pl.DataFrame) -> Packed:
    views = _VIEW_BYTES * frame.height * frame.width
    needed = frame.estimated_size() + views
    if needed < _SMALL_BYTES or not _survives_pyarrow(pl.Struct(frame.schema)):
        return to_ipc(frame)
    batches = _as_batches(frame)
    # A filtered or sliced string column still holds all the text of the one that it came from.
    if sum(buffer.raw().nbytes for buffer in batches.buffers) > 2 * needed:
        import pyarrow as pa

        return _pickled(list(pa.ipc.open_stream(to_ipc(frame))))
    return batches


def unpack(packed: Packed) -> pl.DataFrame:
    if isinstance(packed, bytes):
        return pl.read_ipc_stream(packed)
    import pyarrow as pa

    table = pa.Table.from_batches(pickle.loads(packed.header, buffers=packed.buffers))
    frame = pl.from_arrow(table, rechunk=False)
    assert isinstance(frame, pl.DataFrame)
    return frame


def to_ipc(frame: pl.DataFrame) -> bytes:
    """A compact copy of any frame, as an Arrow stream."""
    # Polars compacts string views only at the top level. The older layout has no views.
    nested = any(dtype.is_nested() for dtype in frame.dtypes)
    stream = io.BytesIO()
    level = pl.CompatLevel.oldest() if nested else _NEWEST
    # Writing locks a frame and then waits for the GIL, which a thread that reads it would hold.
    frame.clone().write_ipc_stream(stream, compat_level=level)
    return stream.getvalue()


def _as_batches(frame: pl.DataFrame) -> _Batches:
    return _pickled(frame.clone().to_arrow(compat_level=_NEWEST).to_batches())


def _pickled(batches: list[object]) -> _Batches:
    buffers: list[pickle.PickleBuffer] = []
    return _Batches(pickle.dumps(batches, protocol=5, buffer_callback=buffers.append), buffers)


def _survives_pyarrow(dtype: pl.DataType) -> bool:
    if isinstance(dtype, pl.Struct):
        # Names cross as C strings, and Polars replaces an empty one.
        names = [field.name for field in dtype.fields]
        if not names or any(not name or "\0" in name for name in names):
            return False
    if isinstance(dtype, pl.Struct | pl.List):
        return all(map(_survives_pyarrow, dtypes.inner_types(dtype)))
    if dtype.is_integer():
        return dtype not in (pl.Int128, pl.UInt128)
    plain = (pl.Boolean, pl.Float32, pl.Float64, pl.String, pl.Binary, pl.Null)
    return dtype.is_temporal() or dtype in plain

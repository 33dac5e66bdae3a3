"""Frames between processes. A large one is copied once, into shared memory, and read in place."""

import pickle
from typing import NamedTuple

import polars as pl

from scaldbook.engine.blocks import survives_pyarrow
from scaldbook.values.frames import NEWEST, from_ipc, to_ipc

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
    if needed < _SMALL_BYTES or not survives_pyarrow(pl.Struct(frame.schema)):
        return to_ipc(frame)
    batches = _as_batches(frame)
    # A filtered or sliced string column still holds all the text of the one that it came from.
    if sum(buffer.raw().nbytes for buffer in batches.buffers) > 2 * needed:
        import pyarrow as pa

        return _pickled(list(pa.ipc.open_stream(to_ipc(frame))))
    return batches


def unpack(packed: Packed) -> pl.DataFrame:
    if isinstance(packed, bytes):
        return from_ipc(packed)
    import pyarrow as pa

    table = pa.Table.from_batches(pickle.loads(packed.header, buffers=packed.buffers))
    frame = pl.from_arrow(table, rechunk=False)
    assert isinstance(frame, pl.DataFrame)
    return frame


def _as_batches(frame: pl.DataFrame) -> _Batches:
    return _pickled(frame.clone().to_arrow(compat_level=NEWEST).to_batches())


def _pickled(batches: list[object]) -> _Batches:
    buffers: list[pickle.PickleBuffer] = []
    return _Batches(pickle.dumps(batches, protocol=5, buffer_callback=buffers.append), buffers)

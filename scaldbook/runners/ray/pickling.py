"""Pickles of plans, tasks and outcomes.

They cross Ray as bytes. Ray's own copy of cloudpickle would not know a class from a cell for the
one that ours has already loaded.
"""

import io
import pickle
from collections.abc import Mapping, Sequence
from typing import Any

import cloudpickle
import polars as pl

from scaldbook.errors import ClusterError
from scaldbook.runners.ray import frames


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        if type(value) is pl.DataFrame and pl.Object not in value.dtypes:
            return frames.unpack, (frames.pack(value),)
        return super().reducer_override(value)


class _ReferringPickler(_Pickler):
    shared: Mapping[int, int]

    def persistent_id(self, value: object) -> int | None:
        return self.shared.get(id(value))


class _ReferringUnpickler(pickle.Unpickler):
    shared: Sequence[object]

    def persistent_load(self, index: int) -> object:
        return self.shared[index]


def dumps(
    value: object,
    shared: Mapping[int, int] | None = None,
    buffers: list[pickle.PickleBuffer] | None = None,
) -> bytes:
    """`shared` maps the `id` of each object that the reader already has to its index there.

    Given `buffers`, read-only memory such as a frame's is added to it and not copied.
    """

    def needs_copy(buffer: pickle.PickleBuffer) -> bool:
        if buffers is None or not memoryview(buffer).readonly:
            return True
        buffers.append(buffer)
        return False

    stream = io.BytesIO()
    kind = _ReferringPickler if shared else _Pickler  # Asking about each object is slow.
    pickler = kind(stream, protocol=5, buffer_callback=needs_copy)
    pickler.shared = shared or {}
    try:
        pickler.dump(value)
    except (pickle.PicklingError, TypeError) as error:
        raise ClusterError(
            f"The run holds something that cannot be sent to Ray: {error}"
        ) from error
    return stream.getvalue()


def loads(data: bytes, shared: Sequence[object]) -> Any:
    unpickler = _ReferringUnpickler(io.BytesIO(data))
    unpickler.shared = shared
    return unpickler.load()

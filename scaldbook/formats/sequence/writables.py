"""Hadoop's Writables, a column at a time."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.values import dtypes

if TYPE_CHECKING:
    import pyarrow as pa

PACKAGE = "org.apache.hadoop.io."

Ints = NDArray[np.int64]
Octets = NDArray[np.uint8]


class Cells(NamedTuple):
    """Where each serialized value lies in some bytes. They are in order, and do not overlap."""

    data: Octets
    starts: Ints
    ends: Ints


def end_to_end(data: Any, lengths: Ints) -> Cells:
    ends = np.cumsum(lengths)
    if (lengths < 0).any() or lengths.sum() != len(data):
        raise ValueError("a block's lengths do not add up")
    return Cells(np.frombuffer(data, np.uint8), ends - lengths, ends)


def binary(data: Any, offsets: Ints) -> "pa.Array":
    import pyarrow as pa

    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def raw(cells: Cells) -> pl.Series:
    """The gaps between the cells are every other value of an array."""
    offsets = np.column_stack([cells.starts, cells.ends]).ravel()
    return pl.Series(binary(cells.data, offsets).take(np.arange(0, len(offsets), 2)))


def _check(lengths_fit: Any) -> None:
    if not np.all(lengths_fit):
        raise ValueError("a value's length does not fit its class")


def big_endian(code: str, data: Octets, starts: Ints) -> NDArray[Any]:
    width = np.dtype(code).itemsize
    at_each_byte = np.ndarray(len(data) - width + 1, f">{code}", data, strides=(1,))
    return at_each_byte[starts].astype(code)


def _fixed(code: str, cells: Cells) -> pl.Series:
    _check(cells.ends - cells.starts == np.dtype(code).itemsize)
    return pl.Series(big_endian(code, cells.data, cells.starts))


def vint_width(first: int) -> int:
    return 1 if first < 0x80 or first >= 0x90 else 1 + 8 - (first & 7)


_WIDTHS = np.array(list(map(vint_width, range(256))), np.int64)


def vints_at(data: Octets, starts: Ints) -> tuple[Ints, Ints]:
    """Their values and their widths."""
    firsts = data[starts]
    widths = _WIDTHS[firsts]
    values = np.where(widths == 1, firsts.view(np.int8), 0).astype(np.int64)
    for place in range(1, widths.max(initial=1)):
        longer = np.flatnonzero(widths > place)
        values[longer] = values[longer] << 8 | data[starts[longer] + place]
    return np.where((widths > 1) & (firsts < 0x88), ~values, values), widths


def vints_in(buffer: Any, count: int) -> Ints:
    """That many, end to end."""
    data = np.frombuffer(buffer, np.uint8)
    if len(data) == count:
        return vints_at(data, np.arange(count))[0]
    steps, starts, at = _WIDTHS[data].tolist(), [], 0
    for _ in range(count):
        starts.append(at)
        at += steps[at]
    return vints_at(data, np.array(starts, np.int64))[0]


def as_vints(values: Ints) -> "pa.Array":
    """For values that are not negative."""
    extra = np.searchsorted([128, *(2 ** (8 * n) for n in range(1, 8))], values, "right")
    offsets = np.concatenate([[0], np.cumsum(extra + 1)])
    data = np.empty(offsets[-1], np.uint8)
    data[offsets[:-1]] = np.where(extra, 0x90 - extra, values)
    for place in range(extra.max(initial=0)):
        longer = np.flatnonzero(extra > place)
        data[offsets[longer + 1] - 1 - place] = values[longer] >> 8 * place
    return binary(data, offsets)


def _vlongs(cells: Cells) -> pl.Series:
    values, widths = vints_at(cells.data, cells.starts)
    _check(cells.ends - cells.starts == widths)
    return pl.Series(values)


def _texts(cells: Cells) -> pl.Series:
    lengths, widths = vints_at(cells.data, cells.starts)
    _check((lengths >= 0) & (cells.ends - cells.starts == widths + lengths))
    try:
        return raw(cells._replace(starts=cells.starts + widths)).cast(pl.String)
    except pl.exceptions.PolarsError:
        raise ValueError("a Text is not UTF-8. Pass raw=True to read its bytes") from None


def _bytes(cells: Cells) -> pl.Series:
    _check(cells.ends - cells.starts == 4 + big_endian("u4", cells.data, cells.starts))
    return raw(cells._replace(starts=cells.starts + 4))


READERS: dict[str, Callable[[Cells], pl.Series]] = {
    "Text": _texts,
    "BytesWritable": _bytes,
    "BooleanWritable": lambda cells: _fixed("u1", cells) != 0,
    "ByteWritable": partial(_fixed, "i1"),
    "ShortWritable": partial(_fixed, "i2"),
    "IntWritable": partial(_fixed, "i4"),
    "LongWritable": partial(_fixed, "i8"),
    "FloatWritable": partial(_fixed, "f4"),
    "DoubleWritable": partial(_fixed, "f8"),
    "VIntWritable": _vlongs,
    "VLongWritable": _vlongs,
    "NullWritable": lambda cells: dtypes.nulls(len(cells.starts)),
}
WRITTEN: dict[pl.DataType, str] = {
    pl.String(): "Text",
    pl.Binary(): "BytesWritable",
    pl.Boolean(): "BooleanWritable",
    pl.Int32(): "IntWritable",
    pl.Int64(): "LongWritable",
    pl.Float32(): "FloatWritable",
    pl.Float64(): "DoubleWritable",
    pl.Null(): "NullWritable",
}


def as_big_endian(values: NDArray[Any]) -> "pa.Array":
    return binary(values.byteswap().view(np.uint8), np.arange(len(values) + 1) * values.itemsize)


def offsets_of(array: "pa.Array") -> Ints:
    return np.frombuffer(array.buffers()[1], np.int64, len(array) + 1, 8 * array.offset)


def joined(*arrays: "pa.Array") -> "pa.Array":
    """Each row's values, end to end."""
    import pyarrow as pa
    import pyarrow.compute as pc

    return pc.binary_join_element_wise(*arrays, pa.scalar(b"", pa.large_binary()))


def serialized(column: pl.Series) -> "pa.Array":
    """The column has one of the types in `WRITTEN`, and no None unless it is all None."""
    if column.dtype == pl.Null:
        return binary(b"", np.zeros(len(column) + 1, np.int64))
    if column.dtype not in (pl.String, pl.Binary):
        return as_big_endian(column.to_numpy())
    values = column.cast(pl.Binary).rechunk().to_arrow()
    lengths = np.diff(offsets_of(values))
    is_text = column.dtype == pl.String
    return joined(as_vints(lengths) if is_text else as_big_endian(lengths.astype("i4")), values)

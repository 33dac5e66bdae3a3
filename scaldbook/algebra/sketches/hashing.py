"""A 64-bit hash that stored sketches rest on, so it must never change within a format's version.

Values that are equal in Python share it, in every process and column type. The hash for
partitioning will not do: it is Polars', which may change with any release, and it lets values
collide that are merely alike, such as `(1, 2)` and `(2, 1)`.
"""

import dataclasses
import struct
import sys
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from hashlib import blake2b
from numbers import Integral, Real
from typing import Any, TypeVar
from uuid import UUID

import numpy as np
import polars as pl

from scaldbook.algebra.sketches.runs import Array, slices
from scaldbook.values import dtypes
from scaldbook.values.codec import to_values
from scaldbook.values.dtypes import Shape
from scaldbook.values.equality import compares_by_fields, is_nan, since_epoch
from scaldbook.values.scalars import python_scalar

Bits = TypeVar("Bits", int, Array)

_MASK = 2**64 - 1
_GOLDEN = 0x9E3779B97F4A7C15
_LONG_BYTES = 256  # Past this, one call of BLAKE2 is quicker than a pass for each word.
_MICROSECOND = timedelta(microseconds=1)
_EPOCH_DAY = date(1970, 1, 1).toordinal()

# Each sort of value starts from a seed of its own.
(
    _NONE, _NAN, _INT, _FLOAT, _RATIO, _TEXT, _BYTES, _DATE, _NAIVE, _ZONED, _DURATION,
    _TIME, _TUPLE, _LIST, _SET, _DICT, _NAMED, _UUID,
) = (place * _GOLDEN & _MASK for place in range(1, 19))  # fmt: skip


def mixed(seed: Bits | int, bits: Bits) -> Bits:
    """SplitMix64's finalizer of `seed ^ bits`, for one number or an array of them."""
    bits = bits ^ seed
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> shift
        bits *= factor
        bits &= _MASK
    bits ^= bits >> 31
    return bits


def rehashed(hashes: Bits, number: int) -> Bits:
    """One of a family of independent hashes."""
    return mixed(~number * _GOLDEN & _MASK, hashes)


def hash_of(value: Any) -> int:
    match value:
        case str():
            return _of_bytes(_TEXT, value.encode(errors="surrogatepass"))
        case int() if -(2**63) <= value < 2**63:
            return mixed(_INT, int(value) & _MASK)
        case None:
            return _NONE
        case _ if is_nan(value):
            return _NAN
        case np.datetime64() | np.timedelta64():
            return hash_of(python_scalar(value))
        case Real() | Decimal() | np.bool_():
            return _of_number(value)
        case bytes() | bytearray():
            return _of_bytes(_BYTES, bytes(value))
        case datetime():
            return _of_span(_ZONED if value.tzinfo else _NAIVE, since_epoch(value))
        case date():
            return mixed(_DATE, value.toordinal() - _EPOCH_DAY & _MASK)
        case timedelta():
            return _of_span(_DURATION, value)
        case time() if not value.tzinfo:
            return _of_bytes(_TIME, value.isoformat().encode())
        case UUID():
            return _of_bytes(_UUID, value.bytes)
        case Enum():
            return _in_order(_NAMED, (type(value).__name__, value.name))
        case list():
            return _in_order(_LIST, value)
        case set() | frozenset():
            return mixed(_SET, sum(map(hash_of, value)) & _MASK)
        case dict():
            return mixed(_DICT, sum(map(hash_of, value.items())) & _MASK)
    if not compares_by_fields(type(value)):
        raise TypeError(
            f"a sketch has no lasting hash for a value of type {type(value).__name__}. "
            "Give it text, a number or a tuple that identifies the value"
        )
    if isinstance(value, tuple):
        return _in_order(_TUPLE, value)
    parts = (getattr(value, field.name) for field in dataclasses.fields(value))
    return _in_order(_NAMED, (type(value).__name__, *parts))


def _of_number(number: Any) -> int:
    if isinstance(number, Integral | np.bool_):
        number = int(number)
    if number not in (np.inf, -np.inf):
        top, bottom = number.as_integer_ratio()
        if bottom == 1 and -(2**63) <= top < 2**63:
            return hash_of(top)
        exact: Any = number if isinstance(number, float) else Fraction(top, bottom)
        if abs(exact) > sys.float_info.max or float(exact) != exact:
            return _of_bytes(_RATIO, f"{top:x}/{bottom:x}".encode())
    return mixed(_FLOAT, int.from_bytes(struct.pack("<d", number), "little"))


def _of_span(seed: int, span: timedelta) -> int:
    microseconds, nanoseconds = span // _MICROSECOND, getattr(span, "nanoseconds", 0)  # pandas'.
    whole = mixed(seed, microseconds & _MASK)
    return mixed(whole, nanoseconds) if nanoseconds else whole


def _of_bytes(seed: int, data: bytes) -> int:
    state = mixed(seed, len(data))
    if len(data) > _LONG_BYTES:
        data = blake2b(data, digest_size=8).digest()
    for start in range(0, len(data), 8):
        state = mixed(state, int.from_bytes(data[start : start + 8], "little"))
    return state


def _in_order(state: int, parts: Iterable[Any]) -> int:
    for part in parts:
        state = mixed(state, hash_of(part))
    return state


def hashes_of(column: pl.Series) -> Array:
    """`hash_of` each value."""
    hashes = np.empty(len(column), np.uint64)
    for rows in slices(len(column)):
        hashes[rows] = _of_column(dtypes.widened(column[rows]))
    return hashes


def _of_column(column: pl.Series) -> Array:
    dtype = column.dtype
    if column.has_nulls():
        hashes = np.full(len(column), _NONE, np.uint64)
        hashes[column.is_not_null().to_numpy()] = hashes_of(column.drop_nulls())
        return hashes
    if (floats := dtypes.exact_floats(column)) is not None or dtype == pl.Float64:
        return _of_floats((column if floats is None else floats).to_numpy())
    if dtype in (pl.String, pl.Binary):
        return _of_texts(_TEXT if dtype == pl.String else _BYTES, column.cast(pl.Binary))
    if dtypes.shape_of(dtype) is Shape.TUPLE:
        hashes = np.full(len(column), _TUPLE, np.uint64)
        for part in dtypes.parts_of(column):
            hashes = mixed(hashes, hashes_of(part))
        return hashes
    if dtype in (pl.Int64, pl.Boolean, pl.Date):
        return _of_ints(_DATE if dtype == pl.Date else _INT, column)
    if isinstance(dtype, pl.Datetime) and dtypes.finer_than_python(column) is None:
        return _of_ints(_ZONED if dtype.time_zone else _NAIVE, column.dt.cast_time_unit("us"))
    return np.fromiter(map(hash_of, to_values(column)), np.uint64, len(column))


def _of_ints(seed: int, column: pl.Series) -> Array:
    return mixed(seed, column.to_physical().cast(pl.Int64).to_numpy().view(np.uint64))


def _of_floats(floats: Array) -> Array:
    hashes = mixed(_FLOAT, floats.view(np.uint64))
    whole = (floats == np.trunc(floats)) & (floats >= -(2.0**63)) & (floats < 2.0**63)
    hashes[whole] = mixed(_INT, floats[whole].astype(np.int64).view(np.uint64))
    hashes[np.isnan(floats)] = _NAN
    return hashes


def _of_texts(seed: int, column: pl.Series) -> Array:
    """Takes the first eight bytes of every text, then the next eight of those that have more."""
    array = column.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
    padded = data.to_pybytes() + bytes(8)
    word_at: Array = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    lengths = np.diff(bounds)
    hashes = mixed(seed, lengths.view(np.uint64))
    for row in np.flatnonzero(lengths > _LONG_BYTES).tolist():
        hashes[row] = _of_bytes(seed, padded[bounds[row] : bounds[row + 1]])
    rows = np.flatnonzero((lengths > 0) & (lengths <= _LONG_BYTES))
    places, left = bounds[rows], lengths[rows]
    masks = np.array([2 ** (8 * size) - 1 for size in range(9)], np.uint64)
    while len(rows):
        hashes[rows] = mixed(hashes[rows], word_at[places] & masks[np.minimum(left, 8)])
        if not (more := left > 8).all():
            rows, places, left = rows[more], places[more], left[more]
        places, left = places + 8, left - 8
    return hashes

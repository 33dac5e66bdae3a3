"""Many groups in one array: their items end to end, and the size of each."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Sizes = NDArray[np.int64]

_CACHED_ROWS = 2**15


def slices(rows: int) -> Iterator[slice]:
    """NumPy is several times as fast on pieces that stay in the processor's cache."""
    return (slice(start, start + _CACHED_ROWS) for start in range(0, rows, _CACHED_ROWS))


def bounds_of(sizes: Sizes) -> Sizes:
    """Where each group starts, and then where the last ends."""
    return np.concatenate(([0], sizes.cumsum()))


def spans_of(sizes: Sizes) -> Iterator[tuple[int, int]]:
    return pairwise(bounds_of(sizes).tolist())


def owners_of(sizes: Sizes) -> Sizes:
    """The group of each item."""
    return np.arange(len(sizes)).repeat(sizes)


def totals(numbers: Array, sizes: Sizes) -> Sizes:
    """The sum of each group's whole numbers."""
    ends = bounds_of(numbers)[bounds_of(sizes)]
    return ends[1:] - ends[:-1]


def sorted_within(keys: Array, owners: Sizes, stable: bool = False) -> Sizes:
    """The order that sorts each group. Two sorts of plain numbers beat one `lexsort`."""
    order = keys.argsort(stable=stable)
    ranked = owners[order] << 32 | np.arange(len(keys))
    ranked.sort()
    return order.take(ranked & 0xFFFFFFFF)


def lengths_of(payloads: Sequence[bytes]) -> Sizes:
    return np.fromiter(map(len, payloads), np.int64, len(payloads))


def packed(items: Array, sizes: Sizes) -> list[bytes]:
    """The bytes of each group's items."""
    data = items.tobytes()
    return [data[start:end] for start, end in spans_of(sizes * (len(data) // (len(items) or 1)))]


def unpacked(payloads: Sequence[bytes], dtype: DTypeLike) -> Array:
    return np.frombuffer(b"".join(payloads), dtype)

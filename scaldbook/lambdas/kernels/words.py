"""`text.split()`, with no loop over rows. The words are Arrow's views of the text's own bytes."""

from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.lambdas.kernels.characters import FOREIGN_SPACES
from scaldbook.lambdas.kernels.encoded import Bytes, Encoded, places_of
from scaldbook.lambdas.vectors.operands import Column, Ints, Items, Mask, count_before

_CHUNK_BYTES = 2**18  # The arrays for this much text fit the processor's cache.
_TEXT_BITS = np.array(
    [(bytes(4) + b"\xff" * kept).ljust(16, b"\0") for kept in (*range(13), 4)], "V16"
)
"""By a word's length, the bits of its view that hold text."""


def words_of(text: Encoded) -> Items:
    import pyarrow as pa

    data, offsets = text.spaced(margin=16)
    if len(data) >= 2**31:
        raise OverflowError("A view's offset has 31 bits.")
    edges = _edges(data)
    earlier = count_before(edges, offsets) // 2  # The words before each row.
    views = np.empty((earlier[-1], 4), "<u4")
    cuts = offsets.searchsorted(range(0, offsets[-1], _CHUNK_BYTES))
    for first, last in pairwise([*cuts, -1]):
        start, some = offsets[first], views[earlier[first] : earlier[last]]
        places = np.flatnonzero(edges[start : offsets[last]])
        _fill(some, data, start, places[::2], places[1::2] - places[::2])
    buffers = [None, pa.py_buffer(views), pa.py_buffer(data)]
    words = pl.Series(pa.Array.from_buffers(pa.string_view(), len(views), buffers))
    return Items(list, np.diff(earlier), Column(words))


def _edges(data: Bytes) -> Mask:
    """True at the first byte of each word, and at the space that follows it."""
    after_word = np.zeros(len(data) + 1, bool)
    in_word = np.greater(data, ord(" "), out=after_word[1:])
    if data.min(initial=ord(" ")) < ord(" "):  # Some control characters are not white space.
        in_word |= (data < 0x09) | (data - 0x0E < 0x1C - 0x0E)
    in_word[places_of(data, FOREIGN_SPACES)] = False
    edges: Mask = in_word != after_word[:-1]
    return edges


def _fill(views: NDArray[np.uint32], data: Bytes, base: int, starts: Ints, lengths: Ints) -> None:
    """Make the views of the words that start this far past `base`.

    A view is 16 bytes: a length, then the text itself if that fits in 12, or else its first four
    bytes, a buffer's number and an offset. So each starts as the 16 bytes around its word.
    """
    windows = np.ndarray(len(data) - base - 11, "V16", data, base - 4, strides=(1,))
    around, bits = windows[starts], _TEXT_BITS.take(lengths, mode="clip")
    np.bitwise_and(around.view("<u4"), bits.view("<u4"), out=views.ravel())
    views[:, 0] = lengths
    long = np.flatnonzero(lengths > 12)
    views[long, 3] = starts[long] + base

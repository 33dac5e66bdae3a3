"""Text as its UTF-8, in which NumPy and Arrow find things faster than Polars does row by row."""

import functools
from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.lambdas.vectors.operands import Column, Ints, Mask
from scaldbook.values.cached import cached_property

Bytes = NDArray[np.uint8]


class Encoded(Column):
    """An Arrow array of large strings. The next kernel may want the bytes, and never a series."""

    arrow: Any

    def __init__(self, arrow: Any) -> None:
        vars(self).update(arrow=arrow, kind=str, has_nulls=arrow.null_count > 0)

    @staticmethod
    def of(text: pl.Series) -> "Encoded":
        return Encoded(text.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest()))

    @cached_property
    def series(self) -> pl.Series:
        return pl.Series(self.arrow)

    @cached_property
    def _bounds(self) -> Ints:
        start = self.arrow.offset
        return np.frombuffer(self.arrow.buffers()[1], np.int64)[start : start + len(self.arrow) + 1]

    @cached_property
    def data(self) -> Bytes:
        """The bytes of all rows, end to end."""
        everything = np.frombuffer(self.arrow.buffers()[2] or bytearray(), np.uint8)
        return everything[self._bounds[0] : self._bounds[-1]]

    @cached_property
    def offsets(self) -> Ints:
        """Where each row starts in `data`, and where the last one ends."""
        offsets: Ints = self._bounds - self._bounds[0]
        return offsets

    def spaced(self, margin: int) -> tuple[Bytes, Ints]:
        """`data` and `offsets` with a space after each row, and `margin` more at either end."""
        import pyarrow as pa
        import pyarrow.compute as pc

        rows = strings_of(self.data, np.pad(self.offsets, (margin, margin + 1), "edge"))
        one_list = pa.LargeListArray.from_arrays(pl.Series([0, len(rows)]).to_arrow(), rows)
        joined = pc.binary_join(one_list, pl.Series([" "]).to_arrow())
        return Encoded(joined).data, self.offsets + np.arange(margin, margin + len(self.offsets))

    def recased(self, case: str) -> tuple["Encoded", Mask]:
        """The text in `lower` or `upper` case, and the rows that only Python can tell."""
        disputed, rows = places_of(self.data, _disputed(case)), np.zeros(len(self.arrow), bool)
        rows[self.offsets.searchsorted(disputed, side="right") - 1] = True
        data = _converted(f"ascii_{case}", self.data)
        data[disputed] = ord(" ")
        if len(foreign := data[where := foreign_part(data)]):
            data[where] = _converted(f"utf8_{case}", foreign)
        return Encoded(strings_of(data, self.offsets)), rows


def strings_of(data: Bytes, offsets: Ints) -> Any:
    import pyarrow as pa

    buffers = pa.py_buffer(offsets), pa.py_buffer(data)
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)


def _converted(function: str, data: Bytes) -> Bytes:
    """What one of Arrow's functions makes of the bytes, as one string."""
    import pyarrow.compute as pc

    return Encoded(pc.call_function(function, [strings_of(data, np.array([0, len(data)]))])).data


@functools.cache
def _disputed(case: str) -> str:
    """The characters to which Arrow gives another case than Python does, or another width."""
    import pyarrow.compute as pc

    codes = np.r_[0x80:0xD800, 0xE000:0x20000]  # No later plane has capitals.
    blocks: list[str] = codes.astype("<u4").view("<U128").tolist()
    recase = getattr(str, case)
    in_arrow = pc.call_function(f"utf8_{case}", [pl.Series(blocks).to_arrow()]).to_pylist()
    disputed = [
        character
        for block, theirs in zip(blocks, in_arrow, strict=True)
        if not block == theirs == recase(block)
        for character, other in zip(block, theirs, strict=True)
        if other != recase(character) or len(other.encode()) != len(character.encode())
    ]
    return "".join(disputed) + "Σ" * (case == "lower")  # It has another form at the end of a word.


def foreign_part(data: Bytes) -> Ints | slice:
    """An index of the bytes beyond ASCII if they are few, and otherwise of all bytes."""
    if data.max(initial=0) < 128:
        return slice(0)
    foreign = data >= 128
    return np.flatnonzero(foreign) if np.count_nonzero(foreign) < len(data) // 16 else slice(None)


def places_of(data: Bytes, characters: str) -> Ints:
    """Where the bytes of these characters from beyond ASCII are."""
    some, found = data[where := foreign_part(data)], [np.zeros(0, np.int64)]
    highest = some.max(initial=0)
    for first, tails in _tails(characters).items():
        if first <= highest and (likely := some[:-1] == first).any():
            likely &= some[1:] - tails[0][0] <= tails[-1][0] - tails[0][0]
            places = np.flatnonzero(likely)[:, None] + np.arange(1 + len(tails[0]))
            rests = some[places[:, 1:]].view(f"S{len(tails[0])}").ravel()
            found.append(places[np.isin(rests, tails)].ravel())
    return np.concatenate(found) if isinstance(where, slice) else where[np.concatenate(found)]


@functools.cache
def _tails(characters: str) -> dict[int, list[bytes]]:
    """By the first byte of a character, the others, in order."""
    tails = defaultdict(list)
    for encoded in sorted(map(str.encode, characters)):
        tails[encoded[0]].append(encoded[1:])
    return tails

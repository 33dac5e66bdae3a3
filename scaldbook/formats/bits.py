"""One bit for each byte of a buffer, so that a question about every byte costs a few passes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Positions = NDArray[np.intp]

_CHUNK = 2**19  # Keeps NumPy's temporaries in the processor's cache.
_WORD = np.dtype("<u8")
_ONE = np.uint64(1)


@dataclass(frozen=True, eq=False)
class Bits:
    """A set of positions in a buffer of `length` bytes."""

    words: NDArray[np.uint64]
    length: int

    @staticmethod
    def none(length: int) -> "Bits":
        return Bits(np.zeros(length // 64 + 1, _WORD), length)

    @staticmethod
    def where(array: Bytes, test: Callable[[Bytes], NDArray[np.bool_]]) -> "Bits":
        bits = Bits.none(len(array))
        packed = bits.words.view(np.uint8)
        for start in range(0, len(array), _CHUNK):
            chunk = np.packbits(test(array[start : start + _CHUNK]), bitorder="little")
            packed[start // 8 : start // 8 + len(chunk)] = chunk
        return bits

    def __and__(self, other: "Bits") -> "Bits":
        return Bits(self.words & other.words, self.length)

    def __or__(self, other: "Bits") -> "Bits":
        return Bits(self.words | other.words, self.length)

    def __sub__(self, other: "Bits") -> "Bits":
        return Bits(self.words & ~other.words, self.length)

    def __bool__(self) -> bool:
        return bool(self.words.max())

    def __contains__(self, position: int) -> bool:
        return bool(int(self.words[position // 64]) >> position % 64 & 1)

    def count(self) -> int:
        return int(np.bitwise_count(self.words).sum(dtype=np.uint32))

    def next(self, first: bool = False) -> "Bits":
        """The position after each of these, and position 0 if `first`."""
        words = self.words << _ONE
        words[1:] |= self.words[:-1] >> 63
        words[0] |= first
        return self._within(words)

    def previous(self) -> "Bits":
        words = self.words >> _ONE
        words[:-1] |= self.words[1:] << 63
        return Bits(words, self.length)

    def paired(self) -> "Bits":
        """From the first position up to the second, from the third up to the fourth, and so on."""
        words = self.words.copy()
        for shift in (1, 2, 4, 8, 16, 32):
            words ^= words << shift
        words[1:] ^= -np.bitwise_xor.accumulate(words[:-1] >> 63)
        return self._within(words)

    def mask(self) -> NDArray[np.bool_]:
        unpacked = np.unpackbits(self.words.view(np.uint8), count=self.length, bitorder="little")
        return unpacked.view(np.bool_)

    def positions(self) -> Positions:
        packed = self.words.view(np.uint8)
        places = np.flatnonzero(packed != 0)
        octets = packed.take(places)
        if not (octets & (octets - 1)).any():  # They are far apart, as line ends mostly are.
            lone: Positions = (places << 3) + np.bitwise_count(octets - 1)
            return lone
        within = np.flatnonzero(np.unpackbits(octets, bitorder="little").view(np.bool_))
        return (places.take(within >> 3) << 3) + (within & 7)

    def count_before(self, positions: Positions) -> Positions:
        """For each position, how many of these lie before it."""
        through = np.cumsum(np.bitwise_count(self.words), dtype=np.intp)
        word = positions >> 6
        later = self.words.take(word) >> (positions & 63).view(np.uint64)
        counts: Positions = through.take(word) - np.bitwise_count(later)
        return counts

    def _within(self, words: NDArray[np.uint64]) -> "Bits":
        words[-1] &= (1 << self.length % 64) - 1
        return Bits(words, self.length)

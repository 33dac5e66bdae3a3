"""The quantile sketch of Karnin, Lang and Liberty, on whole arrays.

A number on level `h` stands for `2**h` of those seen. A level that is over its capacity is sorted,
and every other number moves up. That shifts any rank by at most `2**h`, up or down by a coin.
Summed over all levels, a rank's standard deviation is under `2.5 / k` of the count.
"""

import random
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from scaldbook.algebra.sketches.runs import Array

_SHRINKING = 2 / 3
_LEAST_CAPACITY = 8


@dataclass(frozen=True)
class Levels:
    levels: Sequence[Array]
    ends: Array
    """The least and the greatest of the numbers. NaN is greater than any other."""

    @classmethod
    def of(cls, numbers: Array) -> Self:
        ordered = np.sort(numbers)
        return cls([ordered], ordered[[0, -1]])

    @classmethod
    def merged(cls, parts: Sequence[Self], k: int) -> Self:
        """The coin is seeded by the content, so the same parts give the same sketch."""
        count = sum(part.count for part in parts)
        top = max(((count - 1) // k).bit_length(), *(len(part.levels) - 1 for part in parts))
        levels, rising = [], np.empty(0)
        for height in range(top + 1):
            own = [part.levels[height] for part in parts if height < len(part.levels)]
            level, rising = _in_order([rising, *own]), np.empty(0)
            if len(level) > max(_LEAST_CAPACITY, k * _SHRINKING ** (top - height)):
                coin = random.Random(f"{count} {height} {zlib.crc32(level[:k].tobytes())}")
                paired = len(level) // 2 * 2
                level, rising = level[paired:], level[coin.getrandbits(1) : paired : 2]
            levels.append(level)
        return cls(levels, np.sort(np.concatenate([part.ends for part in parts]))[[0, -1]])

    @property
    def count(self) -> int:
        return sum(len(level) << height for height, level in enumerate(self.levels))

    def rank(self, number: float) -> float:
        below = (int(level.searchsorted(number, "right")) for level in self.levels)
        return sum(n << height for height, n in enumerate(below)) / self.count

    def quantile(self, q: float) -> float:
        if q in (0, 1):
            return float(self.ends[int(q)])
        numbers = np.concatenate(self.levels)
        weights = np.repeat(2 ** np.arange(len(self.levels)), list(map(len, self.levels)))
        order = numbers.argsort()
        ranks = weights[order].cumsum()
        return float(numbers[order[ranks.searchsorted(q * ranks[-1])]])

    def packed(self) -> Array:
        """The ends, the number of levels, their lengths, and their numbers."""
        sizes = [len(self.levels), *map(len, self.levels)]
        return np.concatenate([self.ends, sizes, *self.levels]).astype("<f8")

    @classmethod
    def unpacked(cls, packed: Array) -> Self:
        """Raises ValueError if `packed` did not make it."""
        sizes, numbers = np.split(packed[3:], [_size(packed[2:3].sum())])
        edges = np.cumsum(list(map(_size, sizes)), dtype=int)
        if not len(numbers) or edges[-1:].sum() != len(numbers):
            raise ValueError("its levels do not add up")
        return cls(np.split(numbers, edges[:-1]), packed[:2])


def _size(number: float) -> int:
    if not 0 <= number < 2**31:
        raise ValueError(f"{number} is no size")
    return int(number)


def _in_order(sorted_runs: Sequence[Array]) -> Array:
    filled = [run for run in sorted_runs if len(run)]
    return filled[0] if len(filled) == 1 else np.sort(np.concatenate(sorted_runs))

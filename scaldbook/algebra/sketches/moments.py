"""The mean, spread and shape of numbers."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scaldbook.algebra.sketches.base import Sketch, counted
from scaldbook.algebra.sketches.floats import Floats, OfNumbers
from scaldbook.algebra.sketches.runs import Array, Sizes


@dataclass(frozen=True)
class _Central(OfNumbers, Floats):
    """The count, the mean, and the sums of the second to fourth powers of distances from it."""

    width = 5

    def settled(self, payload: bytes) -> object:
        """In the unit of the values, so that all round alike."""
        count, mean, second, third, fourth = self.floats(payload) or [0.0] * 5
        shape = (second**0.5, third / second, abs(fourth / second) ** 0.5) if second else (0, 0, 0)
        return count, mean, *shape

    def start(self, items: Array, sizes: Sizes) -> list[bytes]:
        return self.reduced([np.ones_like(items), items, 0, 0, 0], sizes)

    def combined(self, columns: Sequence[Any], starts: Sizes, sizes: Sizes) -> Sequence[Array]:
        counts, means, second, third, fourth = columns
        count = np.add.reduceat(counts, starts)
        # Measuring from a group's first value keeps the spread of equal values at exactly 0.
        origin = np.nan_to_num(means[starts], posinf=0, neginf=0)
        mean = origin + np.add.reduceat(counts * (means - origin.repeat(sizes)), starts) / count
        gap = means - mean.repeat(sizes)
        spread = counts * gap * gap
        powers = (
            second + spread,
            third + gap * (3 * second + spread),
            fourth + gap * (4 * third + gap * (6 * second + spread)),
        )
        return [count, mean, *(np.add.reduceat(power, starts) for power in powers)]


class Moments(Sketch[_Central]):
    """The `count`, `mean`, `variance`, `stdev`, `skewness` and `kurtosis` of numbers.

    They are exact but for rounding, and None where there are too few numbers.

    >>> Moments([1, 3]) + Moments([5])
    <Moments of 3 values with mean 3>
    """

    _SCHEME = _Central

    def __init__(self, values: Iterable[Any] = ()) -> None:
        self._fill(_Central(), values)

    def _part(self, place: int) -> float:
        scheme, payload = self._parts
        return scheme.floats(payload)[place] if payload else 0.0

    @property
    def count(self) -> int:
        """How many numbers there are.

        >>> Moments([1, 3, 5]).count
        3
        """
        return int(self._part(0))

    @property
    def mean(self) -> float | None:
        """Their sum over their count.

        >>> Moments([1, 3, 5]).mean
        3.0
        """
        return self._part(1) if self.count else None

    @property
    def variance(self) -> float | None:
        """Of a sample, like `Stdev`.

        >>> Moments([1, 3, 5]).variance
        4.0
        """
        return self._part(2) / (self.count - 1) if self.count > 1 else None

    @property
    def stdev(self) -> float | None:
        """The square root of the variance.

        >>> Moments([1, 3, 5]).stdev
        2.0
        """
        return None if self.variance is None else math.sqrt(self.variance)

    @property
    def skewness(self) -> float | None:
        """Of the population, like `scipy.stats.skew`.

        >>> Moments([1, 3, 5]).skewness
        0.0
        """
        spread = self._part(2)
        return self._part(3) / spread * math.sqrt(self.count / spread) if spread else None

    @property
    def kurtosis(self) -> float | None:
        """The excess over a normal distribution's, like `scipy.stats.kurtosis`.

        >>> Moments([1, 3, 5]).kurtosis
        -1.5
        """
        spread = self._part(2)
        return self._part(4) / spread * self.count / spread - 3 if spread else None

    def _summary(self) -> str:
        return f"of {counted(self.count)} with mean {self.mean:g}"

"""Sketches that are a few floats: moments, and a sum that fades."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any, ClassVar

import numpy as np
import polars as pl

from scaldbook.algebra.sketches import runs
from scaldbook.algebra.sketches.base import Sketch
from scaldbook.algebra.sketches.runs import Array, Sizes
from scaldbook.algebra.sketches.scheme import ArrayScheme, within
from scaldbook.values import dtypes
from scaldbook.values.dtypes import Shape
from scaldbook.values.equality import since_epoch


def as_float(value: Any) -> float:
    """`ldexp` takes any real number and, unlike `float`, refuses text."""
    return math.ldexp(value, 0)


def as_floats(column: pl.Series) -> Array | None:
    """The column's numbers, if Polars can tell that they are all numbers."""
    if (floats := dtypes.exact_floats(column)) is not None:
        column = floats
    plain = column.dtype.is_integer() or column.dtype.is_float() or column.dtype == pl.Boolean
    return column.cast(pl.Float64).to_numpy() if plain and not column.has_nulls() else None


@dataclass(frozen=True)
class OfNumbers(ArrayScheme):
    item_type = np.float64

    def item(self, value: Any) -> float:
        return as_float(value)

    def items(self, column: pl.Series) -> Array:
        floats = as_floats(column)
        return super().items(column) if floats is None else floats


@dataclass(frozen=True)
class _Floats(ArrayScheme):
    width: ClassVar[int]

    @abstractmethod
    def combined(self, columns: Sequence[Any], starts: Sizes, sizes: Sizes) -> Sequence[Array]:
        """From the columns of states to those of one state for each group. None is empty."""

    def fits(self, payload: bytes) -> bool:
        return len(payload) in (0, 8 * self.width)

    def floats(self, payload: bytes) -> list[float]:
        floats: list[float] = np.frombuffer(payload, "<f8").tolist()
        return floats

    def settled(self, payload: bytes) -> object:
        return self.floats(payload)

    def merge(self, payloads: Sequence[bytes], sizes: Sizes) -> list[bytes]:
        states = runs.unpacked(payloads, "<f8").reshape(-1, self.width)
        return self.reduced(list(states.T), runs.totals(runs.lengths_of(payloads) > 0, sizes))

    def reduced(self, columns: Sequence[Any], sizes: Sizes) -> list[bytes]:
        some = sizes[sizes > 0]
        with np.errstate(all="ignore"):
            states = self.combined(columns, some.cumsum() - some, some)
        return runs.packed(np.array(states).T, np.minimum(sizes, 1))


@dataclass(frozen=True)
class _Central(OfNumbers, _Floats):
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

    >>> both = Moments([1, 3]) + Moments([5])
    >>> both.count, both.mean, both.variance, both.stdev, both.skewness, both.kurtosis
    (3, 3.0, 4.0, 2.0, 0.0, -1.5)
    """

    _SCHEME = _Central

    def __init__(self, values: Iterable[Any] = ()) -> None:
        self._fill(_Central(), values)

    def _part(self, place: int) -> float:
        scheme, payload = self._parts
        return scheme.floats(payload)[place] if payload else 0.0

    @property
    def count(self) -> int:
        return int(self._part(0))

    @property
    def mean(self) -> float | None:
        return self._part(1) if self.count else None

    @property
    def variance(self) -> float | None:
        """Of a sample, like `Stdev`."""
        return self._part(2) / (self.count - 1) if self.count > 1 else None

    @property
    def stdev(self) -> float | None:
        return None if self.variance is None else math.sqrt(self.variance)

    @property
    def skewness(self) -> float | None:
        """Of the population, like `scipy.stats.skew`."""
        spread = self._part(2)
        return self._part(3) / spread * math.sqrt(self.count / spread) if spread else None

    @property
    def kurtosis(self) -> float | None:
        """The excess over a normal distribution's, like `scipy.stats.kurtosis`."""
        spread = self._part(2)
        return self._part(4) / spread * self.count / spread - 3 if spread else None

    def _summary(self) -> str:
        return f"of {self.count:,} values with mean {self.mean:g}"


def _seconds(moment: Any) -> float:
    if isinstance(moment, date):
        exact = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
        return since_epoch(exact).total_seconds()
    if not math.isfinite(moment):
        raise ValueError(f"a time must be finite, not {moment}")
    return as_float(moment)


@dataclass(frozen=True)
class _Fading(_Floats):
    """The sum as it stood at the latest time, and that time."""

    half_life: float

    width = 2
    item_type = np.dtype((np.float64, 2))

    def __post_init__(self) -> None:
        within("half_life", self.half_life, 1e-30, 1e30)

    def item(self, value: Any) -> tuple[float, float]:
        if not isinstance(value, tuple | list) or len(value) != 2:
            raise TypeError("Decayed takes pairs of an amount and a time")
        amount, moment = value
        skipped = amount is None or moment is None
        return (0.0, math.nan) if skipped else (as_float(amount), _seconds(moment))

    def items(self, column: pl.Series) -> Array:
        if dtypes.shape_of(column.dtype) is Shape.TUPLE and len(column.struct.fields) == 2:
            amounts, times = dtypes.parts_of(column)
            if times.dtype in (pl.Date, pl.Datetime):
                times = times.dt.epoch("us") / 1e6
            present = amounts.is_not_null() & times.is_not_null()
            left, right = as_floats(amounts.filter(present)), as_floats(times.filter(present))
            if left is not None and right is not None and np.isfinite(right).all():
                pairs = np.full((len(column), 2), math.nan)
                pairs[present.to_numpy()] = np.column_stack([left, right])
                return pairs
        return super().items(column)

    def start(self, items: Array, sizes: Sizes) -> list[bytes]:
        present = ~np.isnan(items[:, 1])
        return self.reduced(list(items[present].T), runs.totals(present, sizes))

    def combined(self, columns: Sequence[Any], starts: Sizes, sizes: Sizes) -> Sequence[Array]:
        amounts, times = columns
        latest = np.maximum.reduceat(times, starts)
        faded = amounts * np.exp2((times - latest.repeat(sizes)) / self.half_life)
        return [np.add.reduceat(faded, starts), latest]


class Decayed(Sketch[_Fading]):
    """The sum of `(amount, time)` pairs, in which an amount halves every `half_life`.

    Times are numbers, or dates and datetimes with a `timedelta` or seconds for the half-life.

    >>> Decayed([(8, 0), (1, 20)], half_life=10)
    <Decayed to 3>
    """

    _SCHEME = _Fading

    def __init__(self, values: Iterable[Any] = (), *, half_life: float | timedelta) -> None:
        seconds = half_life.total_seconds() if isinstance(half_life, timedelta) else half_life
        self._fill(_Fading(within("half_life", seconds, 1e-30, 1e30)), values)

    def at(self, moment: Any = None) -> float:
        """The sum at a time, by default the latest. It cannot tell of an earlier one.

        >>> Decayed([(8, 0)], half_life=10).at(30)
        1.0
        """
        scheme, payload = self._parts
        if not payload:
            return 0.0
        amount, latest = scheme.floats(payload)
        elapsed = 0.0 if moment is None else _seconds(moment) - latest
        if elapsed < 0:
            raise ValueError(f"this sum holds amounts from after {moment}")
        return amount * math.exp2(-elapsed / scheme.half_life)

    def _summary(self) -> str:
        return f"to {self.at():g}"

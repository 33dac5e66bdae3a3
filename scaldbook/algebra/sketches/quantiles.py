"""Quantiles, exact for few numbers and from a KLL sketch for more.

A payload is the numbers themselves until there are more than a sketch would keep. From then on it
is the sketch, and a byte that makes its length odd.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np
import polars as pl

from scaldbook.algebra.collecting import Interpolated
from scaldbook.algebra.monoid import Combiner, Presenter
from scaldbook.algebra.sketches import runs
from scaldbook.algebra.sketches.base import Sketch, counted
from scaldbook.algebra.sketches.floats import OfNumbers
from scaldbook.algebra.sketches.kll import Levels
from scaldbook.algebra.sketches.runs import Array, Sizes
from scaldbook.algebra.sketches.scheme import whole, within
from scaldbook.values import dtypes


def _is_sketched(payload: bytes) -> bool:
    return len(payload) % 2 == 1


def _opened(payload: bytes) -> Levels:
    return Levels.unpacked(np.frombuffer(payload[:-1], "<f8"))


@dataclass(frozen=True)
class _Kll(OfNumbers):
    k: int

    def __post_init__(self) -> None:
        whole("k", self.k, 8, 65535)

    @classmethod
    def with_error(cls, error: float) -> Self:
        """That is over four standard deviations."""
        return cls(math.ceil(10 / within("error", error, 0.0002, 0.1)))

    @property
    def _most_listed(self) -> int:
        return 3 * self.k

    def fits(self, payload: bytes) -> bool:
        if not _is_sketched(payload):
            return len(payload) % 8 == 0
        try:
            return _opened(payload).count > self._most_listed
        except ValueError:
            return False

    def settled(self, payload: bytes) -> object:
        return self.count(payload) if _is_sketched(payload) else np.sort(np.frombuffer(payload))

    def start(self, items: Array, sizes: Sizes) -> list[bytes]:
        large = sizes > self._most_listed
        payloads = runs.packed(items[(~large).repeat(sizes)], sizes * ~large)
        bounds = runs.bounds_of(sizes)
        for group in np.flatnonzero(large).tolist():
            payloads[group] = self._sketched(items[bounds[group] : bounds[group + 1]], ())
        return payloads

    def merge(self, payloads: Sequence[bytes], sizes: Sizes) -> list[bytes]:
        lengths = runs.lengths_of(payloads)
        listed = lengths % 2 == 0
        numbers = runs.unpacked(list(compress(payloads, listed.tolist())), "<f8")
        merged = self.start(numbers, runs.totals(lengths * listed // 8, sizes))
        bounds = runs.bounds_of(sizes)
        for group in np.flatnonzero(runs.totals(~listed, sizes)).tolist():
            sketches = list(filter(_is_sketched, payloads[bounds[group] : bounds[group + 1]]))
            rest = merged[group]
            if _is_sketched(rest):
                sketches, rest = [*sketches, rest], b""
            merged[group] = self._sketched(np.frombuffer(rest, "<f8"), sketches)
        return merged

    def _sketched(self, numbers: Array, payloads: Iterable[bytes]) -> bytes:
        parts = list(map(_opened, payloads))
        if len(numbers):
            parts.append(Levels.of(numbers))
        return Levels.merged(parts, self.k).packed().tobytes() + b"\0"

    def count(self, payload: bytes) -> int:
        return _opened(payload).count if _is_sketched(payload) else len(payload) // 8

    def quantile(self, payload: bytes, q: float) -> float | None:
        if _is_sketched(payload):
            return _opened(payload).quantile(q)
        exact: float | None = Interpolated(q).value(np.frombuffer(payload, "<f8").tolist())
        return exact

    def rank(self, payload: bytes, number: float) -> float:
        numbers = _opened(payload) if _is_sketched(payload) else Levels.of(np.frombuffer(payload))
        return numbers.rank(number)


@dataclass(frozen=True)
class _Quantile(Presenter):
    scheme: _Kll
    q: float

    def column(self, *states: pl.Series) -> pl.Series:
        payloads = states[0].to_list()
        lengths = runs.lengths_of(payloads)
        listed = lengths % 2 == 0
        numbers = runs.unpacked(list(compress(payloads, listed.tolist())), "<f8")
        lists = dtypes.list_of(pl.Series(numbers), pl.Series(lengths * listed // 8))
        exact = Interpolated(self.q).column(lists)
        assert exact is not None
        estimates = map(self.value, compress(payloads, (~listed).tolist()))
        return exact.scatter(np.flatnonzero(~listed), pl.Series(values=estimates, dtype=pl.Float64))

    def value(self, *states: Any) -> float | None:
        return self.scheme.quantile(states[0], self.q)


def approx_quantile(q: float, error: float) -> Combiner:
    scheme = _Kll.with_error(error)
    return Combiner((scheme.monoid,), _Quantile(scheme, q))


class Quantiles(Sketch[_Kll]):
    """The distribution of numbers, with ranks that are off by at most `error`.

    >>> Quantiles([1, 2]) + Quantiles([9])
    <Quantiles of 3 values with median 2>
    """

    _SCHEME = _Kll

    def __init__(self, values: Iterable[Any] = (), *, error: float = 0.01) -> None:
        self._fill(_Kll.with_error(error), values)

    @property
    def count(self) -> int:
        """Exactly how many numbers were seen.

        >>> Quantiles([5, None, 5]).count
        2
        """
        scheme, payload = self._parts
        return scheme.count(payload)

    def quantile(self, q: float) -> float | None:
        """The number that a share `q` of them lie below. NaN is greater than any number.

        >>> Quantiles([1, 2]).quantile(0.5)
        1.5
        """
        scheme, payload = self._parts
        return scheme.quantile(payload, within("q", q, 0, 1))

    def rank(self, number: float) -> float | None:
        """The share of them that are at most this number.

        >>> Quantiles([1, 2, 3, 4]).rank(3)
        0.75
        """
        scheme, payload = self._parts
        return scheme.rank(payload, scheme.item(number)) if payload else None

    def _summary(self) -> str:
        return f"of {counted(self.count)} with median {self.quantile(0.5):g}"

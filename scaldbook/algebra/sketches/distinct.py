"""Sketches of a set: how large it is, and how like another."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from scaldbook.algebra.monoid import Combiner, Presenter
from scaldbook.algebra.sketches.base import Sketch, counted
from scaldbook.algebra.sketches.hashing import hash_of, mixed, rehashed
from scaldbook.algebra.sketches.runs import Array
from scaldbook.algebra.sketches.scheme import whole, within
from scaldbook.algebra.sketches.tables import Table


@dataclass(frozen=True)
class _Registers(Table):
    """A hash's top `bits` pick a register, which keeps the most trailing zeros seen, plus one."""

    bits: int

    cell_type = "u1"
    combine = np.maximum

    def __post_init__(self) -> None:
        whole("bits", self.bits, 4, 21)

    @classmethod
    def with_error(cls, error: float) -> Self:
        return cls(math.ceil(2 * math.log2(1.04 / within("error", error, 0.001, 0.1))))

    @property
    def cells(self) -> int:
        return 1 << self.bits

    def marks(self, entries: Array) -> Iterator[tuple[Array, Array]]:
        hashes = entries[:, 0]
        stopped = hashes | 1 << 64 - self.bits
        yield hashes >> 64 - self.bits, np.bitwise_count(stopped ^ stopped - 1)

    def estimate(self, payload: bytes) -> int:
        """By Ertl's improved estimator, which needs no table of corrections."""
        if not self.is_table(payload):
            return len(payload) // 8
        shares = np.bincount(self.table(payload)) / self.cells
        weight = float(shares[1:] @ 0.5 ** np.arange(1, len(shares)))
        empty = float(shares[0])
        weight += empty + sum(empty ** (2**power) * 2 ** (power - 1) for power in range(1, 32))
        return round(self.cells / (2 * math.log(2) * weight))


@dataclass(frozen=True)
class _Estimate(Presenter):
    scheme: _Registers

    def column(self, *states: pl.Series) -> pl.Series:
        payloads = states[0].cast(pl.Binary)
        sizes = payloads.bin.size().cast(pl.Int64)
        tables = (sizes == self.scheme.table_bytes).arg_true()
        estimates = pl.Series(values=map(self.value, payloads.gather(tables)), dtype=pl.Int64)
        return (sizes // 8).scatter(tables, estimates)

    def value(self, *states: Any) -> int:
        return self.scheme.estimate(states[0])


def approx_distinct(error: float) -> Combiner:
    scheme = _Registers.with_error(error)
    return Combiner((scheme.monoid,), _Estimate(scheme))


class HyperLogLog(Sketch[_Registers]):
    """How many different values there are, with a relative standard error of at most `error`.

    >>> HyperLogLog([1, 1.0, True, "1"])
    <HyperLogLog of about 2 different values>
    """

    _SCHEME = _Registers

    def __init__(self, values: Iterable[Any] = (), *, error: float = 0.01) -> None:
        self._fill(_Registers.with_error(error), values)

    @property
    def estimate(self) -> int:
        """The number of different values.

        >>> HyperLogLog(range(100)).estimate
        100
        """
        scheme, payload = self._parts
        return scheme.estimate(payload)

    def _summary(self) -> str:
        return f"of about {counted(self.estimate, 'different value')}"


@dataclass(frozen=True)
class _Bins(Table):
    """One-permutation hashing: a hash falls in one bin, which keeps the greatest that it sees."""

    size: int

    cell_type = "<u8"
    combine = np.maximum

    def __post_init__(self) -> None:
        whole("size", self.size, 1, 4096)

    @property
    def cells(self) -> int:
        return self.size

    def marks(self, entries: Array) -> Iterator[tuple[Array, Array]]:
        yield entries[:, 0] % self.size, entries[:, 0]

    def signature(self, payload: bytes) -> Array:
        """The bins. An empty one borrows from the first full one in a random order of its own."""
        bins = self.table(payload).copy()
        full, empty = (np.flatnonzero(which).astype(np.uint64) for which in (bins, bins == 0))
        bins[empty] = bins[full[mixed(rehashed(empty, 0)[:, None], full).argmin(axis=1)]]
        return bins


class MinHash(Sketch[_Bins]):
    """How alike two sets are, with a standard error of at most `0.5 / sqrt(size)`.

    >>> MinHash(["a", "b", "c"]).similarity(MinHash(["b", "c", "d"]))
    0.5
    """

    _SCHEME = _Bins

    def __init__(self, values: Iterable[Any] = (), *, size: int = 256) -> None:
        self._fill(_Bins(whole("size", size, 1, 4096)), values)

    def similarity(self, other: Self) -> float:
        """Jaccard's: the values in both over the values in either. It is 0 for two empty sets.

        >>> MinHash([1, 2]).similarity(MinHash([2]))
        0.5
        """
        (scheme, ours), theirs = self._parts, self._alike(other)
        if scheme.is_table(ours) or scheme.is_table(theirs):
            left, right = scheme.table(ours), scheme.table(theirs)
            return float(np.mean((left == right)[(left | right) != 0]))
        left, right = scheme.entries(ours), scheme.entries(theirs)
        shared = len(np.intersect1d(left, right, assume_unique=True))
        return shared / (len(left) + len(right) - shared or 1)

    def buckets(self, bands: int) -> list[int]:
        """Keys to group or join by, to find similar sets without trying every pair.

        Sets of similarity `s` share one with a chance near `1 - (1 - s**(size // bands))**bands`.

        >>> MinHash([1, 2]).buckets(32) == MinHash([2, 1]).buckets(32)
        True
        """
        scheme, payload = self._parts
        bands = whole("bands", bands, 1, scheme.size)
        if not payload:
            return []
        rows = scheme.signature(payload)[: scheme.size // bands * bands].reshape(-1, bands)
        keys = np.arange(bands, dtype=np.uint64) + np.uint64(hash_of(bands) >> 1)
        for row in rows:
            keys = mixed(keys, row)
        buckets: list[int] = keys.view(np.int64).tolist()
        return buckets

    def _summary(self) -> str:
        return f"of size {self._parts[0].size}"

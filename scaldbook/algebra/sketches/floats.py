"""Schemes that read numbers, and those whose payload is a few floats."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from scaldbook.algebra.sketches import runs
from scaldbook.algebra.sketches.runs import Array, Sizes
from scaldbook.algebra.sketches.scheme import ArrayScheme
from scaldbook.values import dtypes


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
class Floats(ArrayScheme):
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

"""A sketch's settings, and its arithmetic.

A `Scheme` works on *payloads*, which are bytes, for many groups at a time. The payload of no values
is empty.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import polars as pl

from scaldbook.algebra.monoid import Monoid, Reducer
from scaldbook.algebra.sketches.runs import Array, Sizes
from scaldbook.errors import PlanError
from scaldbook.values import dtypes
from scaldbook.values.codec import to_values


def within(name: str, value: Any, least: float, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise PlanError(f"`{name}` must be a number from {least:g} to {most:g}, not {value!r}.")
    return float(value)


def whole(name: str, value: Any, least: int, most: int) -> int:
    if not within(name, value, least, most).is_integer():
        raise PlanError(f"`{name}` must be a whole number, not {value!r}.")
    return int(value)


@dataclass(frozen=True)
class Scheme(ABC):
    @property
    @abstractmethod
    def monoid(self) -> Monoid:
        """How an aggregate makes and merges states."""

    @abstractmethod
    def payload(self, state: Any) -> bytes:
        """The payload of one of those states."""

    @abstractmethod
    def payloads(self, states: pl.Series) -> pl.Series | None:
        """The same for a column of them, or None to ask `payload` of each."""

    @abstractmethod
    def merge(self, payloads: Sequence[bytes], sizes: Sizes) -> list[bytes]:
        """One payload for each group of them."""

    @abstractmethod
    def fits(self, payload: bytes) -> bool:
        """Whether stored bytes could be a payload."""

    def settled(self, payload: bytes) -> object:
        """What does not depend on the order of merging, but for the rounding of floats."""
        return payload

    @cached_property
    def settings(self) -> str:
        return ",".join(map(repr, astuple(self)))


@dataclass(frozen=True)
class ArrayScheme(Scheme):
    """One that reads each value as numbers, and whose states are its payloads."""

    item_type: ClassVar[Any]

    @abstractmethod
    def item(self, value: Any) -> Any:
        """The value as an element of an array."""

    def items(self, column: pl.Series) -> Array:
        return np.fromiter(map(self.item, to_values(column)), self.item_type)

    @abstractmethod
    def start(self, items: Array, sizes: Sizes) -> list[bytes]:
        """One payload for each group of items."""

    @property
    def monoid(self) -> Monoid:
        return Monoid(_Start(self), Merge(self))

    def payload(self, state: bytes) -> bytes:
        return state

    def payloads(self, states: pl.Series) -> pl.Series:
        return states


def opened(lists: pl.Series) -> tuple[pl.Series, Sizes]:
    items, lengths = dtypes.items_of(lists)
    return items, lengths.cast(pl.Int64).to_numpy()


def binary(payloads: list[bytes]) -> pl.Series:
    return pl.Series(values=payloads, dtype=pl.Binary)


@dataclass(frozen=True)
class _Start(Reducer):
    scheme: ArrayScheme

    bounded = True

    def of_lists(self, lists: pl.Series) -> pl.Series | None:
        values, sizes = opened(lists)
        try:
            items = self.scheme.items(values)
        except (TypeError, ValueError, OverflowError):
            return None  # `reduce` fails too, and then the error names the row.
        return binary(self.scheme.start(items, sizes))

    def reduce(self, values: Iterator[Any]) -> bytes:
        items = np.fromiter(map(self.scheme.item, values), self.scheme.item_type)
        return self.scheme.start(items, np.array([len(items)]))[0]


@dataclass(frozen=True)
class Merge(Reducer):
    scheme: Scheme

    def of_lists(self, lists: pl.Series) -> pl.Series:
        payloads, sizes = opened(lists)
        return binary(self.scheme.merge(payloads.to_list(), sizes))

    def reduce(self, values: Iterator[Any]) -> bytes:
        payloads = list(values)
        return self.scheme.merge(payloads, np.array([len(payloads)]))[0]

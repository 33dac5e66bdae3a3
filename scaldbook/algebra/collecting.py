"""Aggregators whose state is a list of the group's values."""

import heapq
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from typing import Any

import polars as pl

from scaldbook.algebra.monoid import AtPlaces, Combiner, Monoid, Presenter, Reducer
from scaldbook.algebra.sketches import runs
from scaldbook.values import dtypes
from scaldbook.values.equality import hashable, polars_can_compare
from scaldbook.values.ordering import order_key, polars_can_order

_SHORT_LIST = 128


def _present(values: pl.Expr, column: pl.Series) -> pl.Expr:
    return values.drop_nulls() if column.has_nulls() else values


def _lists(states: pl.Series) -> pl.Series:
    """Python gives no type to the states of no groups."""
    return states.cast(pl.List(pl.Null)) if states.dtype == pl.Null else states


@dataclass(frozen=True)
class Gather(Reducer):
    with_none: bool = False

    @property
    def keeps_none(self) -> bool:
        return self.with_none

    def expression(self, values: pl.Expr, column: pl.Series) -> pl.Expr:
        return (values if self.with_none else _present(values, column)).implode()

    def reduce(self, values: Iterator[Any]) -> list[Any]:
        return list(values)


@dataclass(frozen=True)
class Distinct(Reducer):
    def expression(self, values: pl.Expr, column: pl.Series) -> pl.Expr | None:
        if not polars_can_compare(column.dtype):
            return None
        return _present(values, column).unique(maintain_order=True).implode()

    def reduce(self, values: Iterator[Any]) -> list[Any]:
        firsts: dict[Hashable, Any] = {}
        for value in values:
            firsts.setdefault(hashable(value), value)
        return list(firsts.values())


@dataclass(frozen=True)
class Top(Reducer):
    k: int
    largest: bool

    def expression(self, values: pl.Expr, column: pl.Series) -> pl.Expr | None:
        if not polars_can_order(column.dtype):
            return None
        return _present(values, column).sort(descending=self.largest).head(self.k).implode()

    def reduce(self, values: Iterator[Any]) -> list[Any]:
        return (heapq.nlargest if self.largest else heapq.nsmallest)(self.k, values, key=order_key)


@dataclass(frozen=True)
class OverItems(Reducer):
    """Applies a reducer to the items of a group's lists."""

    reducer: Reducer

    def expression(self, values: pl.Expr, column: pl.Series) -> pl.Expr | None:
        if column.dtype == pl.Null:
            return None
        items = values.explode(empty_as_null=False, keep_nulls=False)
        return self.reducer.expression(items, dtypes.items_of(column)[0])

    def reduce(self, values: Iterator[Any]) -> Any:
        return self.reducer.reduce(chain.from_iterable(values))


@dataclass(frozen=True)
class Listed(Presenter):
    def column(self, *states: pl.Series) -> pl.Series:
        return dtypes.keep_where(_lists(states[0]).list.len() > 0, states[0])


@dataclass(frozen=True)
class Length(Presenter):
    def column(self, *states: pl.Series) -> pl.Series:
        return _lists(states[0]).list.len().cast(pl.Int64)


@dataclass(frozen=True)
class AsSet(Presenter):
    def column(self, *states: pl.Series) -> None:
        return None

    def value(self, *states: Any) -> Any:
        return set(states[0]) or None


@dataclass(frozen=True)
class Joined(Presenter):
    separator: str

    def column(self, *states: pl.Series) -> pl.Series | None:
        if states[0].dtype != pl.List(pl.String):
            return None
        return Listed().column(states[0]).list.join(self.separator)

    def value(self, *states: Any) -> Any:
        return self.separator.join(states[0]) if states[0] else None


def _each_sorted(lists: pl.Series) -> pl.Series:
    """Polars pays more for each list than a short one takes to sort."""
    items, lengths = dtypes.items_of(lists)
    if len(items) >= _SHORT_LIST * len(lists):
        return lists.list.sort()
    owners = runs.owners_of(lengths.fill_null(0).cast(pl.Int64).to_numpy())
    return dtypes.list_of(items.gather(runs.sorted_within(items.to_numpy(), owners)), lengths)


@dataclass(frozen=True)
class Interpolated(Presenter):
    q: float

    def column(self, *states: pl.Series) -> pl.Series | None:
        if states[0].dtype not in (pl.List(pl.Int64), pl.List(pl.Float64)):
            return None
        ordered = _each_sorted(Listed().column(states[0]).cast(pl.List(pl.Float64)))
        return self.of_sorted(pl.Float64(), ordered.list.len().cast(pl.Int64), ordered.list.get)

    def of_sorted(self, dtype: pl.DataType, sizes: pl.Series, at: AtPlaces) -> pl.Series | None:
        if not dtype.is_numeric() and dtype != dtypes.NUMBER:
            return None
        place = (sizes - 1) * self.q
        ends = place.floor(), place.ceil()
        low, high = (dtypes.rounded_floats(at(end.cast(pl.Int64))) for end in ends)
        return low.zip_with(low == high, low + (high - low) * (place - place.floor()))

    def value(self, *states: Any) -> Any:
        if not states[0]:
            return None
        ordered = sorted(states[0], key=order_key)
        place = (len(ordered) - 1) * self.q
        low, high = ordered[math.floor(place)], ordered[math.ceil(place)]
        if isinstance(low, str | bytes):
            raise TypeError("text has no quantile; convert it to a number")
        if isinstance(low, int | Decimal):
            low, high = float(low), float(high)
        return low if low == high else low + (high - low) * (place % 1)


def _collected(reducer: Reducer, presenter: Presenter) -> Combiner:
    return Combiner((Monoid(reducer, OverItems(reducer)),), presenter)


TO_LIST = _collected(Gather(), Listed())
TO_LIST_WITH_NONE = _collected(Gather(with_none=True), Listed())
TO_SET = _collected(Distinct(), AsSet())
COUNT_DISTINCT = _collected(Distinct(), Length())


def top(k: int, largest: bool) -> Combiner:
    return _collected(Top(k, largest), Listed())


def joined(separator: str) -> Combiner:
    return _collected(Gather(), Joined(separator))


def quantile(q: float) -> Combiner:
    return _collected(Gather(), Interpolated(q))

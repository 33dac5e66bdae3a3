"""Counts, sums, means and deviations."""

import decimal
import inspect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from operator import add
from typing import Any

import polars as pl

from scaldbook.algebra.monoid import Combiner, Monoid, Presenter, Reducer
from scaldbook.algebra.sketches import base as sketches
from scaldbook.algebra.sketches.floats import as_float
from scaldbook.values import dtypes
from scaldbook.values.dtypes import Shape

_DECIMAL_DIGITS = 38


@dataclass(frozen=True)
class CountRows(Reducer):
    @property
    def keeps_none(self) -> bool:
        return True

    def expression(self, values: pl.Expr, column: pl.Series) -> pl.Expr:
        return pl.len().cast(pl.Int64)

    def reduce(self, values: Iterator[Any]) -> int:
        return sum(1 for _ in values)

    def alone(self, column: pl.Series) -> pl.Series:
        return pl.repeat(1, len(column), dtype=pl.Int64, eager=True)


@dataclass(frozen=True)
class CountValues(CountRows):
    @property
    def keeps_none(self) -> bool:
        return False

    def expression(self, values: pl.Expr, column: pl.Series) -> pl.Expr:
        return (values.count() if column.has_nulls() else pl.len()).cast(pl.Int64)

    def alone(self, column: pl.Series) -> pl.Series:
        return column.is_not_null().cast(pl.Int64)


@dataclass(frozen=True)
class AddCounts(Reducer):
    def expression(self, values: pl.Expr, column: pl.Series) -> pl.Expr:
        return values.sum()

    def reduce(self, values: Iterator[Any]) -> int:
        return sum(values)


@dataclass(frozen=True)
class Total(Reducer):
    def expression(self, values: pl.Expr, column: pl.Series) -> pl.Expr | None:
        dtype = column.dtype
        shape = dtypes.shape_of(dtype)
        if dtype == pl.Null:
            return values.first()
        if shape is Shape.NUMBER:
            return self._mixed(values, column)
        if shape is Shape.LIST:
            summed = values.explode(empty_as_null=False, keep_nulls=False).implode()
        elif shape is Shape.TUPLE:
            places = [
                self.expression(values.struct.field(part.name), part)
                for part in dtypes.parts_of(column)
            ]
            named = zip(column.struct.fields, places, strict=True)
            exact = {name: place for name, place in named if place is not None}
            if len(exact) < len(places):
                return None
            summed = pl.struct(place.alias(name) for name, place in exact.items())
        elif dtype == pl.Boolean:
            summed = values.sum().cast(pl.Int64)
        elif dtype == pl.Float64 or _adds_exactly(column):
            summed = values.sum()
        else:
            return None
        always_some = len(column) and not column.has_nulls()
        return summed if always_some else pl.when(values.count() > 0).then(summed)

    def _mixed(self, values: pl.Expr, column: pl.Series) -> pl.Expr | None:
        """As in Python, a sum is an int until it meets a float."""
        if not _adds_exactly(dtypes.parts_of(column)[0]):
            return None
        ints, floats = values.struct.field(dtypes.INT), values.struct.field(dtypes.FLOAT)
        number = pl.struct(
            pl.when(floats.count() == 0).then(ints.sum()).alias(dtypes.INT),
            pl.when(floats.count() > 0).then(floats.sum() + ints.sum()).alias(dtypes.FLOAT),
        )
        return pl.when(values.count() > 0).then(number)

    def of_lists(self, lists: pl.Series) -> pl.Series | None:
        return sketches.summed(lists)

    def reduce(self, values: Iterator[Any]) -> Any:
        return total(values)

    def alone(self, column: pl.Series) -> pl.Series | None:
        return column if column.dtype.is_numeric() else None


def _adds_exactly(column: pl.Series) -> bool:
    """Whether it holds ints, durations or decimals, of which no sum could overflow or round."""
    if column.dtype.is_decimal():
        limit = 10 ** min(decimal.getcontext().prec, _DECIMAL_DIGITS)
    elif column.dtype in (pl.Int64, pl.Duration("us")):
        limit = 2**63
    else:
        return False
    return bool(dtypes.magnitude(column.to_physical()) * len(column) < limit)


def total(values: Iterable[Any]) -> Any:
    """Numbers add, lists join, sets unite, tuples add by place and dicts by key. Skips None."""
    present = (value for value in values if value is not None)
    first = next(present, None)
    if first is None:
        return None
    if isinstance(first, sketches.Sketch):
        return first.plus(present)
    if isinstance(first, str) and sketches.looks_stored(first):
        raise TypeError("this is a stored sketch. Read it first, as in map('a', 'a', Sketch.load)")
    if isinstance(first, str | bytes):
        raise TypeError(
            "text is not a number. One word makes a whole CSV field text: pass types= to find it, "
            "or null_values= if it means None"
        )
    family = next(
        (each for each in (list, tuple, dict, set | frozenset) if isinstance(first, each)), None
    )
    if family is None or _adds_its_own_way(type(first)):
        return reduce(add, present, int(first) if type(first) is bool else first)

    def checked(value: Any) -> Any:
        if not isinstance(value, family):
            raise TypeError(f"cannot add {type(value).__name__} to {type(first).__name__}")
        if family is tuple and len(value) != len(first):
            raise ValueError(f"cannot add tuples of {len(first)} and {len(value)} places")
        return value

    alike = chain([first], map(checked, present))
    if family is list:
        return list(chain.from_iterable(alike))
    if family is tuple:
        return tuple.__new__(type(first), map(total, zip(*alike, strict=True)))
    if family is dict:
        by_key = defaultdict(list)
        for key, item in chain.from_iterable(map(dict.items, alike)):
            by_key[key].append(item)
        summed = {key: total(items) for key, items in by_key.items()}
        return Counter(summed) if isinstance(first, Counter) else summed
    return first.union(*alike)


def _adds_its_own_way(cls: type) -> bool:
    """A `Counter` does, but drops the counts that are not positive."""
    return cls is not Counter and inspect.isfunction(getattr(cls, "__add__", None))


@dataclass(frozen=True)
class Ratio(Presenter):
    def column(self, *states: pl.Series) -> pl.Series | None:
        sums, counts = states
        is_plain = sums.dtype in (pl.Int64, pl.Float64, dtypes.NUMBER)
        return dtypes.rounded_floats(sums) / counts if is_plain else None

    def value(self, *states: Any) -> Any:
        summed, count = states
        return summed / count if count else None


@dataclass(frozen=True)
class Moments(Reducer):
    """A state is the count, the mean, and the sum of squared distances from the mean."""

    def expression(self, values: pl.Expr, column: pl.Series) -> pl.Expr | None:
        if column.dtype not in (pl.Int64, pl.Float64):
            return None
        count, floats = values.count().cast(pl.Int64), values.cast(pl.Float64)
        return _moments(count, floats.mean(), floats.var(ddof=0) * count)

    def reduce(self, values: Iterator[Any]) -> Any:
        return MergeMoments().reduce((1, x, x - x) for x in map(as_float, values))


@dataclass(frozen=True)
class MergeMoments(Reducer):
    def expression(self, values: pl.Expr, column: pl.Series) -> pl.Expr | None:
        if column.dtype == pl.Null:
            return None
        counts, means, squares = map(values.struct.field, column.struct.fields)
        mean = (counts * means).sum() / counts.sum()
        return _moments(counts.sum(), mean, (squares + counts * (means - mean) ** 2).sum())

    def reduce(self, values: Iterator[Any]) -> Any:
        count, mean, squares = 0, 0.0, 0.0
        for more, their_mean, their_squares in values:
            gap, share = their_mean - mean, more / (count + more)
            squares += their_squares + (count and gap * gap * count * share)
            count, mean = count + more, mean + gap * share
        return (count, mean, squares) if count else None


def _moments(count: pl.Expr, *rest: pl.Expr) -> pl.Expr:
    places = (part.alias(dtypes.place_name(place)) for place, part in enumerate((count, *rest)))
    return pl.when(count > 0).then(pl.struct(places))


@dataclass(frozen=True)
class Deviation(Presenter):
    lost_degrees: int

    def column(self, *states: pl.Series) -> pl.Series:
        if states[0].dtype == pl.Null:
            return states[0]
        counts, _, squares = dtypes.parts_of(states[0])
        degrees = counts - self.lost_degrees
        return dtypes.keep_where((degrees > 0).fill_null(False), (squares / degrees).sqrt())


_VALUES = Monoid(CountValues(), AddCounts())
COUNT_ROWS = Combiner((Monoid(CountRows(), AddCounts()),))
COUNT = Combiner((_VALUES,))
SUM = Combiner((Monoid.of(Total()),))
MEAN = Combiner((Monoid.of(Total()), _VALUES), Ratio())


def stdev(population: bool) -> Combiner:
    return Combiner((Monoid(Moments(), MergeMoments()),), Deviation(0 if population else 1))

"""Aggregators that pick one of a group's values."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from scaldbook.algebra.monoid import Combiner, Monoid, Presenter, Reducer
from scaldbook.algebra.numeric import COUNT
from scaldbook.values import dtypes
from scaldbook.values.ordering import order_key, polars_can_order


@dataclass(frozen=True)
class End(Reducer):
    last: bool

    def expression(self, values: pl.Expr, column: pl.Series) -> pl.Expr:
        skip = column.has_nulls()
        return values.last(ignore_nulls=skip) if self.last else values.first(ignore_nulls=skip)

    def reduce(self, values: Iterator[Any]) -> Any:
        return next(iter(deque(values, maxlen=1)) if self.last else values, None)

    def alone(self, column: pl.Series) -> pl.Series:
        return column


@dataclass(frozen=True)
class Extreme(Reducer):
    """The first of the least or greatest values. With `paired`, of `(value, rank)` by rank."""

    greatest: bool
    paired: bool

    def expression(self, values: pl.Expr, column: pl.Series) -> pl.Expr | None:
        if column.dtype == pl.Null:
            return values.first()
        ranks = values
        if self.paired:
            column = dtypes.parts_of(column)[1]
            ranks = values.struct.field(column.name)
        if dtypes.exact_floats(column) is not None:
            ranks = pl.coalesce(ranks.struct.field(dtypes.FLOAT), ranks.struct.field(dtypes.INT))
        elif not polars_can_order(column.dtype):
            return None
        best = ranks.nan_max() if self.greatest else ranks.min()
        return best if ranks is values else values.filter(ranks == best).first()

    def reduce(self, values: Iterator[Any]) -> Any:
        key = (lambda pair: order_key(pair[1])) if self.paired else order_key
        return (max if self.greatest else min)(values, key=key, default=None)

    def alone(self, column: pl.Series) -> pl.Series:
        return column


@dataclass(frozen=True)
class FirstOfPair(Presenter):
    def column(self, *states: pl.Series) -> pl.Series:
        return states[0] if states[0].dtype == pl.Null else dtypes.parts_of(states[0])[0]


@dataclass(frozen=True)
class _Cell(Presenter):
    field: str

    def column(self, *states: pl.Series) -> pl.Series | None:
        values, counts = states
        return None if (counts > 1).any() else values

    def value(self, *states: Any) -> Any:
        value, count = states
        if count > 1:
            raise ValueError(
                f"{count} rows of the group have a value for {self.field!r}. Aggregate by the keys "
                "and the name first, or call sort_by on the group to keep the last"
            )
        return value


def cell(field: str) -> Combiner:
    """A group's only value, for that field of a pivot."""
    return Combiner((*LAST.monoids, *COUNT.monoids), _Cell(field))


FIRST = Combiner((Monoid.of(End(last=False)),))
LAST = Combiner((Monoid.of(End(last=True)),))
MIN = Combiner((Monoid.of(Extreme(greatest=False, paired=False)),))
MAX = Combiner((Monoid.of(Extreme(greatest=True, paired=False)),))
MIN_BY = Combiner((Monoid.of(Extreme(greatest=False, paired=True)),), FirstOfPair())
MAX_BY = Combiner((Monoid.of(Extreme(greatest=True, paired=True)),), FirstOfPair())

"""What SQL's aggregates need besides the combiners that pipes have."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from decimal import Context, Decimal
from functools import reduce
from numbers import Real
from operator import add
from typing import Any

import polars as pl

from scaldbook.algebra.monoid import AtPlaces, Presenter, Reducer
from scaldbook.algebra.numeric import Total
from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.expression import Expression
from scaldbook.queries.scalars.kernels import quantiles
from scaldbook.queries.scalars.terms import Apply, Term
from scaldbook.values import dtypes
from scaldbook.values.dtypes import magnitude

_UNROUNDED = Context(prec=4 * kinds.DIGITS)


@dataclass(frozen=True)
class Sum(Total):
    """Of numbers only. Decimals add exactly, until they meet a float."""

    def expression(self, values: pl.Expr, column: pl.Series) -> pl.Expr | None:
        dtype = column.dtype
        if not isinstance(dtype, pl.Decimal):
            is_flat = dtype == dtypes.NUMBER or not dtype.is_nested()
            return super().expression(values, column) if is_flat else None
        room = 10**kinds.DIGITS // max(1, len(column))
        if 10**dtype.precision > room and magnitude(column.to_physical()) >= room:
            return None
        always_some = len(column) and not column.has_nulls()
        return values.sum() if always_some else pl.when(values.count() > 0).then(values.sum())

    def of_lists(self, lists: pl.Series) -> None:
        return None

    def reduce(self, values: Iterator[Any]) -> Any:
        numbers = list(map(_number, values))
        if not any(isinstance(number, Decimal) for number in numbers):
            return reduce(add, numbers) if numbers else None
        if any(isinstance(number, float) for number in numbers):
            return sum(map(float, numbers))
        total = reduce(_UNROUNDED.add, numbers)
        if len(total.as_tuple().digits) > kinds.DIGITS:
            raise OverflowError(f"the sum needs more than {kinds.DIGITS} digits")
        return total

    def alone(self, column: pl.Series) -> pl.Series | None:
        if isinstance(column.dtype, pl.Decimal):
            return column.cast(pl.Decimal(kinds.DIGITS, column.dtype.scale))
        return super().alone(column)


def _number(value: Any) -> Any:
    if not isinstance(value, Real | Decimal | timedelta):
        raise TypeError(f"cannot add up {type(value).__name__}: CAST it to a number")
    return int(value) if isinstance(value, bool) else value


@dataclass(frozen=True)
class Computed(Presenter):
    """A term whose inputs are the states."""

    term: Term

    def column(self, *states: pl.Series) -> pl.Series | None:
        column, errors = Expression(self.term).evaluate(states, len(states[0]))
        return None if next(errors, None) else column

    def value(self, *states: Any) -> Any:
        return Expression(self.term)(*states)


@dataclass(frozen=True)
class Quantile(Computed):
    """A window frame can give it its values by rank, with no list for each row."""

    term: Apply

    def of_sorted(self, dtype: pl.DataType, sizes: pl.Series, at: AtPlaces) -> pl.Series | None:
        if not quantiles.is_continuous(dtype) or kinds.is_mixed(dtype):
            return None
        return quantiles.by_rank(dtype, sizes.cast(pl.Int64), at, **dict(self.term.options))


@dataclass(frozen=True)
class CoMoments(Reducer):
    """Of pairs `(y, x)`: the count, two means, and the sums of yy, xx and xy about the means."""

    merges: bool

    def expression(self, values: pl.Expr, column: pl.Series) -> pl.Expr | None:
        if column.dtype == pl.Null:
            return values.first()
        places = list(map(values.struct.field, column.struct.fields))
        if not self.merges:
            places = [values.is_not_null().cast(pl.Int64), *places, *[pl.lit(0.0)] * 3]
        counts, ys, xs, *products = places
        y, x = ((counts * each).sum() / counts.sum() for each in (ys, xs))
        gaps = [(ys - y) ** 2, (xs - x) ** 2, (ys - y) * (xs - x)]
        sums = [(own + counts * gap).sum() for own, gap in zip(products, gaps, strict=True)]
        parts = (
            each.alias(dtypes.place_name(at)) for at, each in enumerate([counts.sum(), y, x, *sums])
        )
        return pl.when(counts.sum() > 0).then(pl.struct(parts))

    def reduce(self, values: Iterator[Any]) -> Any:
        count: Any = 0
        y, x, yy, xx, xy = 0.0, 0.0, 0.0, 0.0, 0.0
        for value in values:
            more, their_y, their_x, *theirs = value if self.merges else (1, *value, 0.0, 0.0, 0.0)
            dy, dx, share = their_y - y, their_x - x, more / (count + more)
            gaps = (gap * count * share for gap in (dy * dy, dx * dx, dy * dx))
            yy, xx, xy = (a + b + c for a, b, c in zip((yy, xx, xy), theirs, gaps, strict=True))
            count, y, x = count + more, y + dy * share, x + dx * share
        return (count, y, x, yy, xx, xy) if count else None

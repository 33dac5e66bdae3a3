"""Quantiles of lists, or of anything that can give its values by rank."""

from fractions import Fraction
from typing import Any

import polars as pl

from scaldbook.algebra.monoid import AtPlaces
from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.columns import either, only
from scaldbook.queries.scalars.kernels import exact, lists, times
from scaldbook.queries.scalars.kernels.casts import cast
from scaldbook.queries.scalars.kernels.parameters import LIST
from scaldbook.queries.scalars.kinds import BIGINT, DOUBLE, MismatchError
from scaldbook.queries.scalars.table import define


@define(":quantile", LIST)
def quantile(column: pl.Series, **options: Any) -> pl.Series:
    ordered = lists.sort(column.list.drop_nulls())
    sizes, dtype = lists.length(ordered), lists.opened(ordered)[0].dtype
    return by_rank(
        dtype, only(sizes > 0, sizes), lambda at: lists.element(ordered, at + 1), **options
    )


define("list_median", LIST)(lambda column: quantile(column, shares=0.5))


def by_rank(
    dtype: pl.DataType,
    sizes: pl.Series,
    at: AtPlaces,
    shares: Any,
    continuous: bool | None = None,
    descending: bool = False,
) -> pl.Series:
    """For one share, or a tuple of them. By default it is continuous if the type can be."""

    def ranked(places: pl.Series) -> pl.Series:
        return kinds.standard(at(sizes - 1 - places if descending else places))

    pick = _between if (is_continuous(dtype) if continuous is None else continuous) else _nearest
    if not isinstance(shares, tuple):
        return pick(ranked, sizes, Fraction(str(shares)))
    results = [pick(ranked, sizes, Fraction(str(share))) for share in shares]
    return only(sizes > 0, lists.list_value(*results))


def is_continuous(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (*kinds.MOMENTS, kinds.DURATION)


def _nearest(at: AtPlaces, size: pl.Series, share: Fraction) -> pl.Series:
    scaled = size.cast(exact.WIDE) * exact.wide(share.numerator)
    place = exact.divided(scaled, exact.wide(share.denominator), "ceil").cast(BIGINT)
    return at(place.clip(1) - 1)


def _between(at: AtPlaces, size: pl.Series, share: Fraction) -> pl.Series:
    place = (size - 1) * float(share)
    low, high = (at(end.cast(BIGINT)) for end in (place.floor(), place.ceil()))
    part, dtype = place - place.floor(), low.dtype
    if dtype in (BIGINT, DOUBLE, pl.Null):
        low, high = cast(low, DOUBLE), cast(high, DOUBLE)
        return either(low == high, low, low * (1 - part) + high * part)
    if dtype.is_decimal():
        first, last = exact.digits_of(low), exact.digits_of(high)
        step = (last - first).cast(DOUBLE) * part
        towards_zero = either(first + step.cast(exact.WIDE) < 0, step.ceil(), step.floor())
        return exact.decimal_of(first + towards_zero.cast(exact.WIDE), kinds.scale_of(dtype))
    if dtype not in (*kinds.MOMENTS, kinds.DURATION):
        raise MismatchError
    first, last = times.micros_of(low), times.micros_of(high)
    micros = first + cast((last - first) * part, BIGINT)
    return micros.cast(kinds.TIMESTAMP if dtype == kinds.DATE else dtype)

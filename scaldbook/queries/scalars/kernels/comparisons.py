"""Comparisons and tests. NaN equals itself, and is greater than any other number."""

import operator
from collections.abc import Sequence
from functools import reduce

import polars as pl

from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.columns import either, is_true, length_of, only, spread
from scaldbook.queries.scalars.kernels import times
from scaldbook.queries.scalars.kernels.casts import alike
from scaldbook.queries.scalars.kernels.exact import Operator
from scaldbook.queries.scalars.kernels.parameters import LIST, TRUTH
from scaldbook.queries.scalars.kinds import DATE, TIMESTAMP, MismatchError
from scaldbook.queries.scalars.table import ANY, define
from scaldbook.values import dtypes
from scaldbook.values.merge import concat_columns
from scaldbook.values.ordering import sorted_rows

_FEW = 4
"""So many comparisons cost less than a hash."""


def comparable(columns: Sequence[pl.Series], ordered: bool = True) -> list[pl.Series]:
    """Columns of one type, whose rows Polars compares as SQL does. It is flat, if `ordered`."""
    if any(column.dtype == DATE for column in columns):
        columns = list(map(_as_date, columns))
    columns = alike(columns)
    dtype = columns[0].dtype
    if dtype == kinds.INTERVAL:
        return list(map(times.micros_of, columns))
    if kinds.is_mixed(dtype):
        raise MismatchError
    if not dtype.is_nested() or (not ordered and isinstance(dtype, pl.List)):
        return [column.cast(pl.Boolean) for column in columns] if dtype == pl.Null else columns
    ranks, start, parts = _ranks(concat_columns(columns)), 0, []
    for column in columns:
        parts.append(ranks.slice(start, len(column)))
        start += len(column)
    return parts


def _as_date(column: pl.Series) -> pl.Series:
    """A constant at midnight, such as a date plus an interval, spares the dates a conversion."""
    if len(column) == 1 and column.dtype == TIMESTAMP and (column.dt.date() == column).all():
        return column.cast(DATE)
    return column


def _ranks(column: pl.Series) -> pl.Series:
    """Of lists or structs. A NULL inside one equals another, and is the greatest value."""
    order = sorted_rows([_unnamed(column)], [False])
    ranks = column.gather(order).rle_id()
    return only(column.is_not_null(), ranks.gather(order.arg_sort()))


def _unnamed(column: pl.Series) -> pl.Series:
    """Dicts as tuples, which have an order."""
    if isinstance(column.dtype, pl.List):
        items, lengths = dtypes.items_of(column)
        return dtypes.list_of(_unnamed(items), lengths)
    if not isinstance(column.dtype, pl.Struct):
        return column
    return dtypes.tuple_of(list(map(_unnamed, dtypes.parts_of(column))), column.is_not_null())


def _comparison(op: Operator) -> Operator:
    ordered = op not in (operator.eq, operator.ne, pl.Series.eq_missing)
    return lambda a, b: op(*comparable([a, b], ordered))


for _name, _op in {
    ":=": operator.eq,
    ":<>": operator.ne,
    ":<": operator.lt,
    ":<=": operator.le,
    ":>": operator.gt,
    ":>=": operator.ge,
}.items():
    define(_name, ANY, total=True, broadcasts=True)(_comparison(_op))

same = define(":same", ANY, total=True, broadcasts=True, strict=False)(
    _comparison(pl.Series.eq_missing)
)
define(":is_null", ANY, total=True, strict=False, heeds="no type")(lambda a: a.is_null())
define(":truth", TRUTH, total=True)(lambda a: a)
define(":not", TRUTH, total=True)(lambda a: ~a)


@define(":in", ANY, LIST, total=True, broadcasts=True, strict=False)
def is_among(values: pl.Series, constant: pl.Series) -> pl.Series:
    """`constant` is one list."""
    items = dtypes.items_of(constant)[0]
    if items.is_empty():
        return spread(pl.Series([False]), len(values))
    values, items = comparable([values, items])
    if len(items) <= _FEW:
        return reduce(operator.or_, (values == items.slice(at, 1) for at in range(len(items))))
    found = values.is_in(items.drop_nulls().implode())
    return only(found, found) if items.has_nulls() else found


@define("nullif", ANY, total=True, strict=False)
def null_if(a: pl.Series, b: pl.Series) -> pl.Series:
    return only(~is_true(operator.eq(*comparable([a, b]))), a)


def _extreme(beats: Operator, columns: Sequence[pl.Series], skips_nulls: bool) -> pl.Series:
    def better(best: pl.Series, other: pl.Series) -> pl.Series:
        return either(best.is_null() | beats(*comparable([other, best])), other, best)

    count = length_of(columns)
    result = spread(reduce(better, alike(columns)), count)
    if skips_nulls:
        return result
    return only(reduce(operator.and_, (column.is_not_null() for column in columns)), result)


@define("greatest", ANY, total=True, strict=False)
def greatest(first: pl.Series, *more: pl.Series, ignore_nulls: bool = True) -> pl.Series:
    return _extreme(operator.gt, [first, *more], ignore_nulls)


@define("least", ANY, total=True, strict=False)
def least(first: pl.Series, *more: pl.Series, ignore_nulls: bool = True) -> pl.Series:
    return _extreme(operator.lt, [first, *more], ignore_nulls)

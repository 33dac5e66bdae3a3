"""One value from each list. An aggregate that must see all of a group ends with one of these."""

from collections.abc import Callable, Sequence

import polars as pl

from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.columns import counts_of, filled, only, owners_of, placed
from scaldbook.queries.scalars.kernels import arithmetic, exact, lists
from scaldbook.queries.scalars.kernels.casts import of_items
from scaldbook.queries.scalars.kernels.comparisons import comparable
from scaldbook.queries.scalars.kernels.parameters import FLOAT, INT, LIST, NUMBER, TEXT, TRUTH
from scaldbook.queries.scalars.kinds import BIGINT, DOUBLE
from scaldbook.queries.scalars.table import KERNELS, Parameter, check, define, refusal
from scaldbook.values import dtypes
from scaldbook.values.dtypes import magnitude

Summary = Callable[[pl.Expr], pl.Expr]


def _each(items: pl.Series, lengths: pl.Series, summary: Summary) -> pl.Series:
    """Of the items that are not NULL. A list with none gives NULL."""
    table = pl.DataFrame({"row": owners_of(lengths), "item": items}).filter(items.is_not_null())
    rows, results = table.group_by("row").agg(summary(pl.col("item"))).get_columns()
    return placed([(rows, results)], len(lengths))


def _opened(column: pl.Series, parameter: Parameter) -> tuple[pl.Series, pl.Series]:
    items, lengths = lists.opened(column)
    with of_items(lengths):
        return parameter.convert(items), lengths


def _define(name: str, parameter: Parameter, summary: Summary) -> None:
    define(f"list_{name}", LIST)(lambda column: _each(*_opened(column, parameter), summary))


_define("product", FLOAT, pl.Expr.product)
_define("var_samp", FLOAT, pl.Expr.var)
_define("var_pop", FLOAT, lambda items: items.var(ddof=0))
_define("stddev_samp", FLOAT, pl.Expr.std)
_define("stddev_pop", FLOAT, lambda items: items.std(ddof=0))
_define("bool_and", TRUTH, pl.Expr.all)
_define("bool_or", TRUTH, pl.Expr.any)
_define("bit_and", INT, pl.Expr.bitwise_and)
_define("bit_or", INT, pl.Expr.bitwise_or)
_define("bit_xor", INT, pl.Expr.bitwise_xor)
define("list_first", LIST, total=True)(lambda column: column.list.first())
define("list_last", LIST, total=True)(lambda column: column.list.last())
define("list_any_value", LIST, total=True)(lambda column: column.list.drop_nulls().list.first())
define("list_min", LIST)(lambda column: lists.sort(column).list.first())
define("list_max", LIST)(lambda column: lists.sort(column, descending=True).list.first())


@define("list_count", LIST, total=True)
def count(column: pl.Series) -> pl.Series:
    items, lengths = dtypes.items_of(column)
    return counts_of(items.is_not_null(), lengths)


@define("list_sum", LIST)
def total(column: pl.Series) -> pl.Series:
    items, lengths = lists.opened(column)
    items = items.cast(BIGINT) if items.dtype in (pl.Boolean, pl.Null) else NUMBER.convert(items)
    is_small = items.dtype == BIGINT and magnitude(items) * len(items) < 2**63
    if is_small or items.dtype == DOUBLE:
        return only(count(column) > 0, dtypes.list_of(items, lengths).list.sum())
    digits = exact.digits_of(items)
    roughly = _each(digits.cast(DOUBLE), lengths, pl.Expr.sum)
    check(roughly.abs() >= 1e38, f"needs more than {kinds.DIGITS} digits", OverflowError)
    sums = _each(digits, lengths, pl.Expr.sum)
    return (
        dtypes.widened(sums)
        if items.dtype == BIGINT
        else exact.decimal_of(sums, kinds.scale_of(items.dtype))
    )


@define("list_avg", LIST)
def average(column: pl.Series) -> pl.Series:
    sums = total(column)
    return arithmetic.divide(sums.cast(DOUBLE) if sums.dtype.is_integer() else sums, count(column))


@define("list_string_agg", LIST, TEXT)
def joined(column: pl.Series, separator: pl.Series | None = None) -> pl.Series:
    separator = filled(",", column, kinds.VARCHAR) if separator is None else separator
    return only(count(column) > 0, lists.joined(column, separator))


@define("list_mode", LIST)
def mode(column: pl.Series) -> pl.Series:
    """The first of the most frequent."""
    items, lengths = lists.opened(column.list.drop_nulls())
    keys = pl.DataFrame({"row": owners_of(lengths), "item": comparable([items])[0]})
    repeats = keys.select(pl.len().over("row", "item")).to_series()
    order = lists.sorted_within(lengths, [repeats], [True], [False])
    return dtypes.list_of(items.gather(order), lengths).list.first()


@define(":in_order", LIST, heeds="outer type")
def in_order(rows: pl.Series, descending: Sequence[bool], nulls_first: Sequence[bool]) -> pl.Series:
    """From lists of tuples, each a value and its keys, to lists of the values in order."""
    items, lengths = dtypes.items_of(rows)
    if items.dtype == pl.Null:
        return rows
    values, *keys = dtypes.parts_of(items)
    if keys:
        values = values.gather(lists.sorted_within(lengths, keys, descending, nulls_first))
    return dtypes.list_of(values, lengths)


@define("list_aggregate list_aggr array_aggregate array_aggr aggregate", LIST, TEXT.setting, TEXT)
def aggregate(column: pl.Series, name: str, *more: pl.Series) -> pl.Series:
    if name.lower() not in NAMES or not KERNELS[f"list_{name.lower()}"].takes(1 + len(more)):
        raise refusal(f"cannot apply {name!r} to a list")
    return KERNELS[f"list_{name.lower()}"].compute(column, *more)


NAMES = {
    *("count", "sum", "avg", "min", "max", "product", "median", "mode", "string_agg"),
    *("var_samp", "var_pop", "stddev_samp", "stddev_pop", "first", "last", "any_value"),
    *("bool_and", "bool_or", "bit_and", "bit_or", "bit_xor"),
}

"""Lists, and the functions that take either a list or text."""

import operator
from collections.abc import Sequence
from functools import reduce

import polars as pl

from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.columns import (
    computed,
    counts_of,
    either,
    filled,
    is_true,
    kept_items,
    only,
    owners_of,
    positions_of,
)
from scaldbook.queries.scalars.kernels import structs, text
from scaldbook.queries.scalars.kernels.casts import alike, cast_any, of_items, uniform
from scaldbook.queries.scalars.kernels.comparisons import comparable
from scaldbook.queries.scalars.kernels.parameters import INT, LIST, SPELLED, TEXT
from scaldbook.queries.scalars.kinds import BIGINT, VARCHAR
from scaldbook.queries.scalars.table import ANY, define
from scaldbook.values import dtypes
from scaldbook.values.merge import concat_columns
from scaldbook.values.ordering import sorted_rows


def opened(lists: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The items, in one type, and the lengths."""
    items, lengths = dtypes.items_of(lists)
    with of_items(lengths):
        return uniform(items), lengths.cast(BIGINT)


def is_list(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.List)


define(":items", LIST, total=True, heeds="outer type")(lambda lists: lists)


@define(":numbered", LIST, total=True, heeds="outer type")
def numbered(lists: pl.Series) -> pl.Series:
    items, lengths = dtypes.items_of(lists)
    return dtypes.list_of(dtypes.tuple_of([items, positions_of(lengths)]), lengths)


@define("list_value list_pack", ANY, strict=False)
def list_value(*columns: pl.Series) -> pl.Series:
    if not columns:
        return dtypes.list_of(dtypes.nulls(0), pl.Series([0]))
    height, width = len(columns[0]), len(columns)
    places = pl.int_range(height * width, eager=True)
    items = concat_columns(alike(columns)).gather(places % width * height + places // width)
    return dtypes.list_of(items, filled(width, columns[0], BIGINT))


@define("length len char_length character_length array_length", ANY, total=True, heeds="outer type")
def length(column: pl.Series) -> pl.Series:
    return column.list.len().cast(BIGINT) if is_list(column) else text.length(TEXT.convert(column))


@define("list_concat list_cat array_concat array_cat", LIST, strict=False)
def list_concat(first: pl.Series, *more: pl.Series) -> pl.Series:
    """A NULL counts as an empty list."""
    items, lengths = zip(*map(dtypes.items_of, alike([first, *more])), strict=True)
    order = sorted_rows([pl.concat(map(owners_of, lengths))], [False])
    total = reduce(operator.add, (each.cast(BIGINT).fill_null(0) for each in lengths))
    return dtypes.list_of(concat_columns(items).gather(order), total)


@define("list_append array_append array_push_back", LIST, ANY, strict=False)
def append(lists: pl.Series, item: pl.Series) -> pl.Series:
    return list_concat(lists, list_value(item))


@define("list_prepend array_prepend", ANY, LIST, strict=False)
def prepend(item: pl.Series, lists: pl.Series) -> pl.Series:
    return list_concat(list_value(item), lists)


@define("concat", ANY, total=True, strict=False)
def concat(first: pl.Series, *more: pl.Series, coalesce: bool = True) -> pl.Series:
    """With `coalesce` a NULL counts as empty. Without, it makes the result NULL."""
    columns = [first, *more]
    if any(map(is_list, columns)):
        joined = list_concat(*map(LIST.convert, columns))
        present = reduce(operator.and_, (column.is_not_null() for column in columns))
        return joined if coalesce else only(present, joined)
    if not coalesce and all(column.dtype == kinds.BLOB for column in columns):
        return reduce(operator.add, columns)
    spelled = map(SPELLED.convert, columns)
    return computed(lambda *parts: pl.concat_str(parts, ignore_nulls=coalesce), *spelled)


define(":||", ANY, total=True)(lambda a, b: concat(a, b, coalesce=False))


@define("list_extract list_element array_extract", ANY, INT, total=True, heeds="outer type")
def element(column: pl.Series, place: pl.Series) -> pl.Series:
    """From 1, or from -1 at the end."""
    if not is_list(column):
        return text.substring(TEXT.convert(column), place, pl.Series([1]))
    items, lengths = dtypes.items_of(column)
    lengths = lengths.cast(BIGINT)
    offset = either(place < 0, lengths + place, place - 1)
    starts = lengths.fill_null(0).cum_sum() - lengths
    return items.gather(only((offset >= 0) & (offset < lengths), starts + offset))


@define(":subscript", ANY, heeds="outer type")
def subscript(column: pl.Series, key: pl.Series, first: int) -> pl.Series:
    """`first` is the position of a list's first item, in this dialect."""
    if key.dtype == BIGINT and (is_list(column) or column.dtype == VARCHAR):
        return element(column, key if first else only(key >= 0, key.clip(0, 2**62) + 1))
    return structs.members(column, key)


@define("list_slice array_slice", ANY, INT, total=True)
def sliced(column: pl.Series, first: pl.Series, last: pl.Series) -> pl.Series:
    size = length(column)
    start = either(first < 0, size + first, first - 1).clip(0)
    stop = either(last < 0, size + last + 1, last)
    if not is_list(column):
        return text.between(column, start, stop)
    items, lengths = dtypes.items_of(column)
    owners, places = owners_of(lengths), positions_of(lengths)
    wanted = is_true((places > start.gather(owners)) & (places <= stop.gather(owners)))
    return only(start.is_not_null() & stop.is_not_null(), kept_items(items, wanted, lengths))


def sorted_within(
    lengths: pl.Series,
    keys: Sequence[pl.Series],
    descending: Sequence[bool],
    nulls_first: Sequence[bool],
) -> pl.Series:
    """The places of the items of lists, with each list's in the order of its keys."""
    columns, reverse = [owners_of(lengths)], [False]
    for key, down, first in zip(keys, descending, nulls_first, strict=True):
        with of_items(lengths):
            (key,) = comparable([key])
        columns += [key.is_not_null(), key] if first else [key]
        reverse += [False, down] if first else [down]
    return sorted_rows(columns, reverse)


@define(":sort", LIST)
def sort(lists: pl.Series, descending: bool = False, nulls_first: bool = False) -> pl.Series:
    items, lengths = opened(lists)
    order = sorted_within(lengths, [items], [descending], [nulls_first])
    return dtypes.list_of(items.gather(order), lengths)


define("list_reverse array_reverse", LIST, total=True)(lambda lists: lists.list.reverse())


@define("list_distinct array_distinct", LIST)
def distinct(lists: pl.Series) -> pl.Series:
    items, lengths = opened(lists)
    firsts = dtypes.tuple_of([owners_of(lengths), *comparable([items])]).is_first_distinct()
    return kept_items(items, firsts & items.is_not_null(), lengths)


define("list_unique array_unique", LIST)(lambda lists: length(distinct(lists)))


@define("flatten", LIST, total=True)
def flatten(lists: pl.Series) -> pl.Series:
    inner, lengths = dtypes.items_of(lists)
    items, sizes = dtypes.items_of(LIST.convert(kinds.standard(inner)))
    return dtypes.list_of(items, dtypes.list_of(sizes, lengths).list.sum())


@define("array_to_string", LIST, TEXT)
def joined(lists: pl.Series, separator: pl.Series) -> pl.Series:
    items, lengths = dtypes.items_of(lists)
    spelled = dtypes.list_of(cast_any(items, VARCHAR), lengths).list.join(separator)
    return only((lengths == 0) | (counts_of(items.is_not_null(), lengths) > 0), spelled)

"""Looking for values in lists."""

import polars as pl

from scaldbook.queries.scalars.columns import (
    counts_of,
    is_true,
    kept_items,
    length_of,
    only,
    owners_of,
    positions_of,
    spread,
)
from scaldbook.queries.scalars.kernels import text
from scaldbook.queries.scalars.kernels.casts import alike, of_items
from scaldbook.queries.scalars.kernels.comparisons import comparable
from scaldbook.queries.scalars.kernels.lists import is_list, opened
from scaldbook.queries.scalars.kernels.parameters import LIST, TEXT
from scaldbook.queries.scalars.table import ANY, define
from scaldbook.values import dtypes


def _matches(lists: pl.Series, value: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Which items are their row's value, or NULL as it is. Also the lengths."""
    items, lengths = opened(lists)
    with of_items(lengths):
        items, values = comparable([items, value.gather(owners_of(lengths))])
    return items.eq_missing(values), lengths


@define("list_contains list_has array_contains array_has", LIST, ANY, total=True)
def list_contains(lists: pl.Series, value: pl.Series) -> pl.Series:
    return only(value.is_not_null(), counts_of(*_matches(lists, value)) > 0)


@define(":any", ANY, LIST, total=True, strict=False)
def equals_any(value: pl.Series, lists: pl.Series) -> pl.Series:
    items, lengths = dtypes.items_of(lists)
    found = is_true(list_contains(lists, value))
    unknown = counts_of(items.is_null() | value.is_null().gather(owners_of(lengths)), lengths) > 0
    return only(found | ~is_true(unknown), found)


@define("contains", ANY, total=True, broadcasts=True)
def contains(whole: pl.Series, part: pl.Series) -> pl.Series:
    if not is_list(whole):
        return text.contains(TEXT.convert(whole), TEXT.convert(part))
    count = length_of([whole, part])
    return list_contains(spread(whole, count), spread(part, count))


@define("list_position list_indexof array_position array_indexof", LIST, ANY, strict=False)
def position(lists: pl.Series, value: pl.Series) -> pl.Series:
    found, lengths = _matches(lists, value)
    return kept_items(positions_of(lengths), found, lengths).list.first()


def _among(lists: pl.Series, others: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Which items are in their row's other list, or NULL for a NULL. Also the lengths."""
    (items, lengths), (theirs, their_lengths) = map(dtypes.items_of, alike([lists, others]))
    items, theirs = comparable([items, theirs])
    own = dtypes.tuple_of([owners_of(lengths), items])
    found = own.is_in(dtypes.tuple_of([owners_of(their_lengths), theirs]).implode())
    return only(items.is_not_null(), found), lengths


@define("list_has_any array_has_any", LIST)
def has_any(a: pl.Series, b: pl.Series) -> pl.Series:
    found, lengths = _among(a, b)
    return only(b.is_not_null(), counts_of(is_true(found), lengths) > 0)


@define("list_has_all array_has_all", LIST)
def has_all(a: pl.Series, b: pl.Series) -> pl.Series:
    found, lengths = _among(b, a)
    return only(a.is_not_null(), counts_of(is_true(~found), lengths) == 0)

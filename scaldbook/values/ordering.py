"""Python's `<` for sorting, made total: NaN follows every number, and None follows everything."""

from collections.abc import Sequence
from datetime import datetime
from itertools import chain
from typing import Any

import polars as pl

from scaldbook.values import dtypes
from scaldbook.values.codec import to_values
from scaldbook.values.dtypes import Shape
from scaldbook.values.equality import is_nan, since_epoch
from scaldbook.values.frames import NEWEST, numbered

_MANY_ROWS = 2**14
_MOST_PASSES = 4


def order_key(value: Any) -> tuple[Any, ...]:
    """The `key` for `sorted`, `min` and `max`."""
    if value is None:
        return (2,)
    if type(value) in (str, int):
        return 0, value
    if is_nan(value):
        return (1,)
    if isinstance(value, datetime) and value.tzinfo:
        return 0, since_epoch(value)
    if isinstance(value, tuple) and type(value).__lt__ is tuple.__lt__:
        return 0, tuple(map(order_key, value))
    return 0, list(map(order_key, value)) if type(value) is list else value


def polars_can_order(dtype: pl.DataType) -> bool:
    return not dtype.is_nested() and not isinstance(dtype, pl.Enum)


def order_columns(column: pl.Series) -> list[pl.Series]:
    """Columns that Polars sorts, with nulls last, as Python sorts this one.

    Raises TypeError where Python would.
    """
    column = dtypes.widened(column)
    if polars_can_order(column.dtype):
        return [column]
    if (floats := dtypes.exact_floats(column)) is not None:
        return [floats]
    if dtypes.shape_of(column.dtype) is not Shape.TUPLE:
        return [_ranks(to_values(column))]
    # A None inside a tuple is its greatest value, so it turns around with a reversed sort.
    present = column.is_not_null()
    columns = []
    for part in dtypes.parts_of(column):
        if part.has_nulls():
            columns.append(dtypes.keep_where(present, part.is_null()))
        columns += order_columns(part)
    return columns


def _ranks(values: Sequence[Any]) -> pl.Series:
    keys = list(map(order_key, values))
    ranks: list[int | None] = [None] * len(values)
    rank, previous = 0, None
    for row in sorted(range(len(values)), key=keys.__getitem__):
        rank += previous is not None and previous < keys[row]
        previous = keys[row]
        if values[row] is not None:
            ranks[row] = rank
    return pl.Series(ranks, dtype=pl.Int64)


def sorted_rows(
    columns: Sequence[pl.Series], reverse: Sequence[bool], limit: int | None = None
) -> pl.Series:
    """Row numbers in stable sorted order. None is last in either direction."""
    expanded = [order_columns(column) for column in columns]
    keys = list(chain.from_iterable(expanded))
    descending = [down for down, parts in zip(reverse, expanded, strict=True) for _ in parts]
    if limit is None and len(keys[0]) > _MANY_ROWS and len(keys) <= _MOST_PASSES:
        numbers = [_text_ranks(key) if key.dtype == pl.String else key for key in keys]
        if all(key.dtype != pl.String for key in numbers):
            return _in_passes(numbers, descending)
    query = pl.LazyFrame(named := numbered("k", keys)).with_row_index("row")
    query = query.sort(*named, descending=descending, nulls_last=True, maintain_order=True)
    return (query if limit is None else query.head(limit)).select("row").collect().to_series()


def _in_passes(keys: Sequence[pl.Series], descending: Sequence[bool]) -> pl.Series:
    """Stable sorts by one key, the last first. Polars compares several keys far more slowly."""
    rows = None
    for key, down in zip(reversed(keys), reversed(descending), strict=True):
        table = (key if rows is None else key.gather(rows)).to_frame("key")
        table = table.with_row_index("row") if rows is None else table.with_columns(row=rows)
        rows = table.sort("key", descending=down, nulls_last=True, maintain_order=True)["row"]
    assert rows is not None
    return rows


def _text_ranks(text: pl.Series) -> pl.Series:
    """Numbers in the order of the text, if it repeats enough for that to pay. Otherwise itself."""
    if text.approx_n_unique() > len(text) // 4:  # type: ignore[operator]
        return text
    coded = text.rechunk().to_arrow(compat_level=NEWEST).dictionary_encode()
    return pl.Series(coded.dictionary).rank("ordinal").gather(pl.Series(coded.indices))

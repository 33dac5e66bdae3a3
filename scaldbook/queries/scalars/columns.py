"""Small operations on columns. One of a single row stands for that value in every row."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from scaldbook.values import dtypes
from scaldbook.values.codec import to_values
from scaldbook.values.frames import numbered
from scaldbook.values.merge import concat_columns


def spread(column: pl.Series, count: int) -> pl.Series:
    return column if len(column) == count else column.new_from_index(0, count)


def length_of(columns: Sequence[pl.Series]) -> int:
    return next((len(column) for column in columns if len(column) != 1), 1)


def taken(column: pl.Series, rows: pl.Series) -> pl.Series:
    return column if len(column) == 1 else column.gather(rows)


def filled(value: Any, like: pl.Series, dtype: pl.DataType | None = None) -> pl.Series:
    """The value in as many rows as `like` has."""
    return pl.Series([value], dtype=dtype or like.dtype).new_from_index(0, len(like))


def is_true(flags: pl.Series) -> pl.Series:
    return flags.fill_null(False) if flags.has_nulls() else flags


def either(flags: pl.Series, yes: pl.Series, no: pl.Series) -> pl.Series:
    """`yes` where the flag is true and `no` elsewhere. They have one type."""
    count = length_of([flags, yes, no])
    if yes.dtype == pl.Null:
        return dtypes.nulls(count)
    return spread(yes, count).zip_with(spread(is_true(flags), count), spread(no, count))


def only(flags: pl.Series, column: pl.Series) -> pl.Series:
    """The column, with NULL where the flag is not true."""
    count = length_of([flags, column])
    return dtypes.keep_where(spread(is_true(flags), count), spread(column, count))


def placed(parts: Sequence[tuple[pl.Series, pl.Series]], count: int) -> pl.Series:
    """A column from pairs of row numbers and their values. The other rows are NULL."""
    rows = pl.concat([rows for rows, _ in parts])
    values = concat_columns([spread(values, len(rows)) for rows, values in parts])
    places = pl.Series(dtype=pl.UInt32).clear(count)
    return values.gather(places.scatter(rows, np.arange(len(rows), dtype=np.uint32)))


def groups_of(keys: Sequence[pl.Series]) -> list[pl.Series]:
    """The row numbers of each distinct combination of the keys."""
    named = numbered("k", keys)
    table = pl.DataFrame(named).with_row_index("row")
    return list(table.group_by(*named, maintain_order=True).agg("row").get_column("row"))


def owners_of(lengths: pl.Series) -> pl.Series:
    """For each item of some lists, its list's row."""
    counts = lengths.fill_null(0).to_numpy()
    return pl.Series(np.repeat(np.arange(len(counts), dtype=np.uint32), counts))


def positions_of(lengths: pl.Series) -> pl.Series:
    """For each item of some lists, its place in its list, from 1."""
    counts = lengths.fill_null(0).cast(pl.Int64).to_numpy()
    return pl.Series(np.arange(1, counts.sum() + 1) - np.repeat(counts.cumsum() - counts, counts))


def counts_of(flags: pl.Series, lengths: pl.Series) -> pl.Series:
    """For each of some lists, how many of its items are flagged."""
    owners = owners_of(lengths).filter(flags).to_numpy()
    return only(lengths.is_not_null(), pl.Series(np.bincount(owners, minlength=len(lengths))))


def kept_items(items: pl.Series, flags: pl.Series, lengths: pl.Series) -> pl.Series:
    """Lists of just the flagged items."""
    return dtypes.list_of(items.filter(flags), counts_of(flags, lengths))


def computed(build: Callable[..., pl.Expr], *columns: pl.Series) -> pl.Series:
    """A Polars expression of the columns."""
    named = numbered("c", columns)
    return pl.DataFrame(named).select(build(*map(pl.col, named))).to_series()


def in_python(function: Callable[..., Any], dtype: pl.DataType, *columns: pl.Series) -> pl.Series:
    """For what Polars lacks: a function of each row that has no NULL."""
    rows = zip(*map(to_values, columns), strict=True)
    return pl.Series([None if None in row else function(*row) for row in rows], dtype=dtype)


def mended(
    result: pl.Series, odd: pl.Series, function: Callable[..., Any], *columns: pl.Series
) -> pl.Series:
    """The result, with Python's at the odd rows, for which Polars' differs from SQL's."""
    if not odd.any():
        return result
    rows = odd.arg_true()
    values = in_python(function, result.dtype, *(column.gather(rows) for column in columns))
    return either(odd, placed([(rows, values)], len(result)), result)

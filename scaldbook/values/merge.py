"""Joining columns end to end. Partitions of one field may differ in type; no value changes."""

from collections.abc import Sequence
from itertools import chain

import polars as pl

from scaldbook.values import dtypes
from scaldbook.values.codec import to_column, to_values


def concat_columns(columns: Sequence[pl.Series]) -> pl.Series:
    if len({column.dtype for column in columns}) == 1:
        return pl.concat(columns, rechunk=False)
    filled = [column for column in columns if column.null_count() < len(column)]
    if not filled:
        typed = next(column for column in columns if column.dtype != pl.Null)
        return typed.clear(sum(map(len, columns)))
    if len({column.dtype for column in filled}) > 1:
        return _concat_unlike(columns)
    return pl.concat(
        [c if c.dtype == filled[0].dtype else filled[0].clear(len(c)) for c in columns],
        rechunk=False,
    )


def _concat_unlike(columns: Sequence[pl.Series]) -> pl.Series:
    columns = [dtypes.widened(column) for column in columns]
    types = {column.dtype for column in columns if column.null_count() < len(column)}
    if len(types) == 1:
        return concat_columns(columns)
    model = next(column for column in columns if column.dtype in types)
    columns = [c if c.dtype in types else model.clear(len(c)) for c in columns]
    if types <= {pl.Int64(), pl.Float64(), dtypes.NUMBER}:
        ints, floats = zip(*map(number_parts, columns), strict=True)
        return dtypes.number_of(pl.concat(ints), pl.concat(floats))
    if all(isinstance(dtype, pl.List) for dtype in types):
        items, lengths = zip(*map(dtypes.items_of, columns), strict=True)
        return dtypes.list_of(concat_columns(items), pl.concat(lengths))
    if all(isinstance(dtype, pl.Struct) for dtype in types) and all(
        column.struct.fields == model.struct.fields for column in columns
    ):
        parts = [concat_columns(part) for part in zip(*map(dtypes.parts_of, columns), strict=True)]
        present = pl.concat([column.is_not_null() for column in columns])
        return dtypes.struct_of(model.struct.fields, parts, present)
    return to_column(list(chain.from_iterable(map(to_values, columns))))


def number_parts(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The ints and the floats of an Int64, Float64 or `NUMBER` column."""
    if column.dtype == dtypes.NUMBER:
        ints, floats = dtypes.parts_of(column)
        return ints, floats
    absent = dtypes.nulls(len(column))
    if column.dtype == pl.Int64:
        return column, absent.cast(pl.Float64)
    return absent.cast(pl.Int64), column


def concat_frames(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One or more frames with the same fields, in the same order, as one."""
    first = frames[0]
    if len(frames) == 1:
        return first
    if all(frame.dtypes == first.dtypes for frame in frames[1:]):
        return pl.concat(frames, rechunk=False)
    fields = zip(*(frame.get_columns() for frame in frames), strict=True)
    return pl.DataFrame(dict(zip(first.columns, map(concat_columns, fields), strict=True)))


def patched(column: pl.Series, mask: pl.Series, replacements: pl.Series) -> pl.Series:
    """The column with `replacements`, in order, at the rows where `mask` is true."""
    both = concat_columns([dtypes.keep_where(~mask, column), replacements])
    rows = pl.int_range(len(column), eager=True)
    return both.gather(rows.zip_with(~mask, mask.cum_sum().cast(pl.Int64) + (len(column) - 1)))

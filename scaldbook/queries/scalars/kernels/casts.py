"""CAST, and the conversions that functions and operators make by themselves."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import polars as pl

from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.columns import counts_of, either, is_true, only, spread
from scaldbook.queries.scalars.kernels import exact, parsing, spelling, times
from scaldbook.queries.scalars.kinds import (
    BIGINT,
    BOOLEAN,
    DATE,
    DOUBLE,
    MOMENTS,
    VARCHAR,
    MismatchError,
)
from scaldbook.queries.scalars.table import ANY, RowsError, check, define
from scaldbook.values import dtypes


@define(":cast", ANY, strict=False)
def cast(column: pl.Series, dtype: pl.DataType, rounds: bool = True) -> pl.Series:
    """To a type that may be narrow, which then limits the values but not the result's width."""
    source = column.dtype
    if source == dtype:
        return column
    if source == pl.Null:
        return kinds.standard(pl.Series(dtype=dtype)).clear(len(column))
    if dtype == VARCHAR:
        return spelling.to_text(column)
    if source == VARCHAR:
        result = _parsed(column, dtype, rounds)
        if result.null_count() > column.null_count():
            reason = f"cannot read the text as {kinds.name_of(dtype)}"
            check(result.is_null() & column.is_not_null(), reason)
        return result
    if (kinds.is_number(source) or source == BOOLEAN) and (dtype.is_numeric() or dtype == BOOLEAN):
        return _number(column.cast(BIGINT) if source == BOOLEAN else column, dtype)
    if source in MOMENTS and dtype == DATE:
        return times.date_of(times.micros_of(column) // times.DAY)
    if source in MOMENTS and dtype in MOMENTS:
        return times.micros_of(column).cast(dtype)
    if source in MOMENTS[1:] and dtype == kinds.TIME:
        return times.time_of(times.micros_of(column))
    if source in kinds.INTERVALS and dtype == kinds.INTERVAL:
        return times.interval_of(*times.parts_of(column))
    return _nested(column, dtype, rounds)


def _parsed(text: pl.Series, dtype: pl.DataType, rounds: bool) -> pl.Series:
    if dtype.is_float():
        return _number(parsing.to_double(text), dtype)
    if dtype.is_numeric():
        return _fitted(parsing.to_digits(text, kinds.scale_of(dtype), rounds), dtype)
    if dtype in MOMENTS[1:]:
        return times.moment_of(parsing.to_micros(text, zoned=dtype == kinds.ZONED), dtype)
    if dtype in kinds.INTERVALS:
        return parsing.to_interval(text, dtype)
    parsers = {
        BOOLEAN: parsing.to_boolean,
        DATE: parsing.to_date,
        kinds.TIME: parsing.to_time,
        kinds.BLOB: parsing.to_blob,
    }
    if dtype not in parsers:
        raise MismatchError
    return parsers[dtype](text)


def _number(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    source, scale = column.dtype, kinds.scale_of(dtype)
    if dtype == BOOLEAN:
        return column.to_physical() != 0
    if dtype.is_float():
        floats = exact.to_double(column) if source.is_decimal() else column.cast(DOUBLE)
        if dtype == DOUBLE:
            return floats
        narrow = floats.cast(pl.Float32, strict=False)
        check(floats.is_finite() & ~is_true(narrow.is_finite()), _beyond(dtype), OverflowError)
        return narrow.cast(DOUBLE)
    if source == DOUBLE:
        mode = "half_to_even" if dtype.is_integer() else "half_away_from_zero"
        near = (column * 10.0**scale).round(mode=mode)  # type: ignore[arg-type]
        check(near.abs() >= 1e38, _beyond(dtype), OverflowError)
        return _fitted(near.cast(exact.WIDE), dtype)
    if source == BIGINT and dtype.is_integer():
        return _fitted(column, dtype)
    return _fitted(exact.at_scale(column, scale), dtype)


def _beyond(dtype: pl.DataType) -> str:
    return f"is out of the range of {kinds.name_of(dtype)}"


def _fitted(digits: pl.Series, dtype: pl.DataType) -> pl.Series:
    if not isinstance(dtype, pl.Decimal):
        bounds = np.iinfo(str(dtype).lower())
        return exact.within(digits, bounds.min, bounds.max, kinds.name_of(dtype))
    if dtype.precision < kinds.DIGITS:
        check(digits.abs() >= exact.wide(10**dtype.precision), _beyond(dtype), OverflowError)
    return exact.decimal_of(digits, dtype.scale)


def _nested(column: pl.Series, dtype: pl.DataType, rounds: bool) -> pl.Series:
    inner = dtypes.inner_types(dtype)
    if isinstance(column.dtype, pl.List) and isinstance(dtype, pl.List):
        items, lengths = dtypes.items_of(column)
        with of_items(lengths):
            return dtypes.list_of(cast_any(items, inner[0], rounds), lengths)
    if not (kinds.is_struct(column.dtype) and kinds.is_struct(dtype)):
        raise MismatchError
    parts, present = dtypes.parts_of(column), column.is_not_null()
    if (own := kinds.field_names(column.dtype)) and (wanted := kinds.field_names(dtype)):
        by_name = dict(zip(map(str.lower, own), parts, strict=True))
        parts = [by_name.get(name.lower(), dtypes.nulls(len(column))) for name in wanted]
    if len(parts) != len(inner):
        raise MismatchError
    parts = [cast_any(part, to, rounds) for part, to in zip(parts, inner, strict=True)]
    assert isinstance(dtype, pl.Struct)
    return dtypes.struct_of(list(dtype.to_schema()), parts, present)


def cast_any(column: pl.Series, dtype: pl.DataType, rounds: bool = True) -> pl.Series:
    """For a column that came out of a list or a struct, and so may have any width or be mixed."""
    column = kinds.standard(column)
    if kinds.is_mixed(dtype):
        return column
    if not kinds.is_mixed(column.dtype):
        return cast(column, dtype, rounds)
    result, codes = cast(dtypes.nulls(len(column)), dtype), kinds.type_codes(column)
    for code in codes.drop_nulls().unique():
        typed = kinds.unmixed(only(codes == code, column))
        result = either(codes == code, cast(typed, dtype, rounds), result)
    return result


@contextmanager
def of_items(lengths: pl.Series) -> Iterator[None]:
    """An item that fails within fails its list."""
    try:
        yield
    except RowsError as error:
        flags = spread(error.rows, int(lengths.sum()))
        rows = is_true(counts_of(flags, lengths) > 0)
        raise RowsError(rows, error.reason, error.kind) from None


@define(":meet", ANY, strict=False)
def meet(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """To a type that `kinds.common` gave. Text is never rounded."""
    if isinstance(dtype, pl.Decimal) and (column.dtype.is_decimal() or column.dtype == BIGINT):
        return column if column.dtype == dtype else exact.upscaled(column, dtype.scale)
    return cast(column, dtype, rounds=False)


def alike(columns: Sequence[pl.Series]) -> list[pl.Series]:
    """The columns in the type in which they meet."""
    columns = list(map(uniform, columns))
    dtype = kinds.common(column.dtype for column in columns)
    return [meet(column, dtype) for column in columns]


def uniform(column: pl.Series) -> pl.Series:
    """The items of lists in one type, which those of a Python list need not have."""
    column = kinds.standard(column)
    if isinstance(column.dtype, pl.List) and not dtypes.is_plain(column.dtype):
        items, lengths = dtypes.items_of(column)
        with of_items(lengths):
            return dtypes.list_of(uniform(items), lengths)
    if kinds.is_struct(column.dtype):
        parts = list(map(uniform, dtypes.parts_of(column)))
        return dtypes.struct_of(column.struct.fields, parts, column.is_not_null())
    if not kinds.is_mixed(column.dtype):
        return column
    samples = column.gather(kinds.type_codes(column).arg_unique())
    dtype = kinds.common(kinds.unmixed(samples.slice(at, 1)).dtype for at in range(len(samples)))
    if kinds.is_mixed(dtype):
        raise MismatchError
    return cast_any(column, dtype, rounds=False)

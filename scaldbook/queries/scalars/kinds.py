"""SQL's types, as column types. Each has one width, so that no answer depends on a batch's."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from scaldbook.values import classes, dtypes
from scaldbook.values.codec import to_column, to_values
from scaldbook.values.dtypes import Shape


class Interval(NamedTuple):
    """An interval with months, which have no fixed length. Any other is a `timedelta`."""

    months: int
    rest: timedelta


DIGITS = 38
NULL, BOOLEAN, BIGINT, DOUBLE = pl.Null(), pl.Boolean(), pl.Int64(), pl.Float64()
VARCHAR, BLOB, DATE, TIME = pl.String(), pl.Binary(), pl.Date(), pl.Time()
TIMESTAMP, ZONED, DURATION = pl.Datetime("us"), pl.Datetime("us", "UTC"), pl.Duration("us")
INTERVAL = dtypes.record_of(Interval, [pl.Series(dtype=BIGINT), pl.Series(dtype=DURATION)]).dtype
MOMENTS = (DATE, TIMESTAMP, ZONED)
INTERVALS = (DURATION, INTERVAL)

_NAMES = {
    NULL: "NULL",
    BOOLEAN: "BOOLEAN",
    BIGINT: "BIGINT",
    DOUBLE: "DOUBLE",
    VARCHAR: "VARCHAR",
    BLOB: "BLOB",
    DATE: "DATE",
    TIME: "TIME",
    TIMESTAMP: "TIMESTAMP",
    ZONED: "TIMESTAMPTZ",
    DURATION: "INTERVAL",
    INTERVAL: "INTERVAL",
    pl.Float32(): "FLOAT",
    pl.Int8(): "TINYINT",
    pl.Int16(): "SMALLINT",
    pl.Int32(): "INTEGER",
    pl.UInt8(): "UTINYINT",
    pl.UInt16(): "USMALLINT",
    pl.UInt32(): "UINTEGER",
}


class MismatchError(Exception):
    """An operation has no meaning for its arguments' types."""


def name_of(dtype: pl.DataType) -> str:
    if isinstance(dtype, pl.Decimal):
        return f"DECIMAL({dtype.precision},{dtype.scale})"
    if isinstance(dtype, pl.List):
        return f"{name_of(dtypes.inner_types(dtype)[0])}[]"
    return _NAMES.get(dtype) or ("STRUCT" if is_struct(dtype) else "a Python object")


def is_number(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Int64 | pl.Float64 | pl.Decimal)


def is_struct(dtype: pl.DataType) -> bool:
    return dtypes.shape_of(dtype) in (Shape.DICT, Shape.TUPLE, Shape.RECORD) and dtype != INTERVAL


def scale_of(dtype: pl.DataType) -> int:
    return dtype.scale if isinstance(dtype, pl.Decimal) else 0


def field_names(dtype: pl.DataType) -> list[str] | None:
    """A struct's names, or None for a tuple."""
    assert isinstance(dtype, pl.Struct)
    match dtypes.shape_of(dtype):
        case Shape.DICT:
            return [field.name for field in dtype.fields]
        case Shape.RECORD:
            return list(classes.record_fields(dtypes.record_class(dtype)))
    return None


def standard(column: pl.Series) -> pl.Series:
    """The column in SQL's own width, unit and zone."""
    column = dtypes.widened(column)
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime) and dtype not in MOMENTS:
        column = column.dt.cast_time_unit("us")
        return column.dt.convert_time_zone("UTC") if dtype.time_zone else column
    if isinstance(dtype, pl.Duration) and dtype != DURATION:
        return column.cast(DURATION)
    return column


def is_mixed(dtype: pl.DataType, deeply: bool = False) -> bool:
    """Whether the rows of a standard column may differ in type, or `deeply` in that of a part."""
    if deeply and any(is_mixed(inner, deeply) for inner in dtypes.inner_types(dtype)):
        return True
    if isinstance(dtype, pl.Struct):
        return dtype in (dtypes.NUMBER, dtypes.OBJECT)
    return isinstance(dtype, pl.UInt64 | pl.Int128 | pl.UInt128)


def type_codes(column: pl.Series, deeply: bool = False) -> pl.Series:
    """For a mixed column, a code that is equal for rows of one type."""
    if column.dtype == dtypes.NUMBER:
        return dtypes.parts_of(column)[0].is_null()
    codes: dict[object, int] = defaultdict(lambda: len(codes))
    types = map(_whole_type_of if deeply else _type_of, map(_plain, to_values(column)))
    return pl.Series(list(map(codes.__getitem__, types)), dtype=BIGINT)


def unmixed(column: pl.Series) -> pl.Series:
    """Rows of a mixed column that have one code, in their own type. Objects stay objects."""
    if column.dtype == dtypes.NUMBER:
        ints, floats = dtypes.parts_of(column)
        return ints if ints.count() else floats if floats.count() else dtypes.nulls(len(column))
    return standard(to_column(list(map(_plain, to_values(column)))))


def _type_of(value: Any) -> object:
    match value:
        case Decimal():
            return Decimal, value.as_tuple().exponent, len(value.as_tuple().digits) > DIGITS
        case datetime():
            return datetime, value.tzinfo
        case tuple():
            return type(value), len(value)
    return type(value)


def _whole_type_of(value: Any) -> object:
    if type(value) is list:
        return frozenset(map(_whole_type_of, value))
    if type(value) is dict:
        return tuple(value), tuple(map(_whole_type_of, value.values()))
    if isinstance(value, tuple):
        return type(value), *map(_whole_type_of, value)
    names = classes.record_fields(type(value))
    return _type_of(value), *(_whole_type_of(getattr(value, name, None)) for name in names)


def _plain(value: Any) -> Any:
    """The value as one that has a column type, if it stands for one."""
    match value:
        case bool():
            return value
        case int():
            return int(value) if -(2**63) <= value < 2**63 else Decimal(value)
        case datetime():
            value = value.astimezone(UTC) if value.tzinfo else value
            return datetime.combine(value.date(), value.timetz().replace(fold=0))
        case Decimal():
            if not value.is_finite():
                return float("nan" if value.is_nan() else value)
            whole = 0 <= value.adjusted() < DIGITS and int(value.as_tuple().exponent) > 0
            return Decimal(int(value)) if whole else value or value.copy_abs()
        case np.datetime64() | np.timedelta64():
            return value.astype(f"{value.dtype.kind}8[us]").item()
        case np.generic() | np.ndarray():
            return value.tolist()
        case str():
            return str.__str__(value)
        case bytearray():
            return bytes(value)
        case date():
            return date.fromordinal(value.toordinal())
        case timedelta():
            return timedelta(value.days, value.seconds, value.microseconds)
    return value


def common(types: Iterable[pl.DataType]) -> pl.DataType:
    """The type in which values of all these types meet. Text is read as whatever it meets."""
    return reduce(_common, [NULL, *sorted(types, key=lambda each: each == VARCHAR)])


def _common(a: pl.DataType, b: pl.DataType) -> pl.DataType:
    if a == NULL or b == NULL:
        return b if a == NULL else a
    if a == b:
        return a
    if is_mixed(a) or is_mixed(b):
        return dtypes.OBJECT
    if all(is_number(each) or each == BOOLEAN for each in (a, b)):
        if DOUBLE in (a, b):
            return DOUBLE
        has_decimal = a.is_decimal() or b.is_decimal()
        return pl.Decimal(DIGITS, max(scale_of(a), scale_of(b))) if has_decimal else BIGINT
    for family in (MOMENTS, INTERVALS):
        if a in family and b in family:
            return max(a, b, key=family.index)
    if isinstance(a, pl.List) and isinstance(b, pl.List):
        return pl.List(_inner_common([a, b])[0])
    if is_struct(a) and is_struct(b) and _same_fields(a, b):
        named = a if field_names(a) else b
        assert isinstance(named, pl.Struct)
        return pl.Struct(dict(zip(named.to_schema(), _inner_common([a, b]), strict=True)))
    if VARCHAR in (a, b) and ((other := b if a == VARCHAR else a) == INTERVAL or _is_flat(other)):
        return other
    raise MismatchError


def _is_flat(dtype: pl.DataType) -> bool:
    return not dtype.is_nested()


def _same_fields(a: pl.DataType, b: pl.DataType) -> bool:
    names = field_names(a), field_names(b)
    if len(dtypes.inner_types(a)) != len(dtypes.inner_types(b)):
        return False
    return None in names or names[0] == names[1]


def _inner_common(types: Sequence[pl.DataType]) -> list[pl.DataType]:
    return [
        common(standard(pl.Series(dtype=each)).dtype for each in place)
        for place in zip(*map(dtypes.inner_types, types), strict=True)
    ]

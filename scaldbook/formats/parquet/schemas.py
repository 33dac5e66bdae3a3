"""One type for a field whose parts differ in type, reached without changing a value."""

from collections.abc import Sequence

import polars as pl

from scaldbook.errors import WriteError
from scaldbook.values import dtypes
from scaldbook.values.export import mixed_types


def common_schema(schemas: Sequence[pl.Schema]) -> pl.Schema:
    return pl.Schema({f: common_type([schema[f] for schema in schemas], f) for f in schemas[0]})


def common_type(types: Sequence[pl.DataType], field: str) -> pl.DataType:
    known = list(dict.fromkeys(dtype for dtype in types if dtype != pl.Null))
    if len(known) <= 1:
        return known[0] if known else pl.Null()
    if all(isinstance(dtype, pl.List | pl.Array) for dtype in known):
        return pl.List(common_type([dtypes.inner_types(dtype)[0] for dtype in known], field))
    if len(structs := [pl.Schema(d) for d in known if isinstance(d, pl.Struct)]) == len(known):
        keys = dict.fromkeys(key for struct in structs for key in struct)
        return pl.Struct({k: common_type([s[k] for s in structs if k in s], field) for k in keys})
    if all(isinstance(dtype, pl.String | pl.Categorical | pl.Enum) for dtype in known):
        return pl.String()
    if all(dtype.is_integer() for dtype in known):
        return pl.UInt64() if pl.UInt64() in known else pl.Int64()
    if all(dtype.is_integer() or dtype.is_float() for dtype in known):
        return pl.Float64()
    if len(decimals := [d for d in known if isinstance(d, pl.Decimal)]) == len(known):
        return pl.Decimal(38, max(decimal.scale for decimal in decimals))
    times = [dtype for dtype in known if isinstance(dtype, pl.Datetime)]
    if len(times) == len(known) and len({time.time_zone is None for time in times}) == 1:
        zones = {time.time_zone for time in times}
        return pl.Datetime("us", zones.pop() if len(zones) == 1 else "UTC")
    if all(isinstance(dtype, pl.Duration) for dtype in known):
        return pl.Duration("us")
    raise WriteError(mixed_types(field, map(dtypes.type_name, known)))


def conformed(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    return pl.DataFrame({f: _conformed(frame.get_column(f), schema[f], f) for f in schema})


def _conformed(column: pl.Series, dtype: pl.DataType, field: str) -> pl.Series:
    if column.dtype == dtype:
        return column
    column = column.alias("")  # A name such as "^a$" would be taken for a pattern.
    if column.null_count() == len(column):
        return pl.Series(dtype=dtype).clear(len(column))
    if isinstance(dtype, pl.List):
        items, lengths = dtypes.items_of(column)
        return dtypes.list_of(_conformed(items, dtypes.inner_types(dtype)[0], field), lengths)
    if isinstance(dtype, pl.Struct):
        have, absent = (
            {part.name: part for part in dtypes.parts_of(column)},
            dtypes.nulls(len(column)),
        )
        wanted = pl.Schema(dtype)
        parts = [_conformed(have.get(key, absent), wanted[key], field) for key in wanted]
        return dtypes.struct_of(wanted.names(), parts, column.is_not_null())
    values = column.cast(dtype, strict=False)
    if not values.cast(column.dtype, strict=False).equals(column):
        raise WriteError(f"`{field}` mixes types, and as {dtype} some of its values would change.")
    return values

"""Columns in the types that Avro has, and one type for a field whose batches differ."""

from collections.abc import Sequence
from itertools import chain
from typing import Any
from uuid import UUID

import polars as pl

from scaldbook.errors import WriteError
from scaldbook.formats.avro.types import ENTRY, NAME, map_of, map_values
from scaldbook.formats.parquet.schemas import common_type, conformed
from scaldbook.values import classes, dtypes
from scaldbook.values.codec import to_column, to_values
from scaldbook.values.dtypes import Shape
from scaldbook.values.export import plain_column, step_to_text


def plain(column: pl.Series, field: str) -> pl.Series:
    column = column.alias("")
    match dtypes.shape_of(column.dtype):
        case Shape.SCALAR:
            return _scalars(column, field)
        case Shape.LIST:
            items, lengths = dtypes.items_of(column)
            return dtypes.list_of(plain(items, field), lengths)
        case Shape.DICT:
            names = column.struct.fields
        case Shape.TUPLE:
            names = [f"_{place + 1}" for place in range(len(column.struct.fields))]
        case Shape.RECORD:
            names = list(classes.record_fields(dtypes.record_class(column.dtype)))
        case Shape.OBJECT if all(isinstance(v, dict | None) for v in to_values(column)):
            return _entries(to_values(column), field)
        case Shape.OBJECT if any(isinstance(value, UUID) for value in to_values(column)):
            raise WriteError(f"`{field}` holds UUIDs. Write them as text: {step_to_text(field)}.")
        case _:
            return plain(plain_column(column, field), field)
    parts = [plain(part, field) for part in dtypes.parts_of(column)]
    if not names or not all(map(NAME.fullmatch, names)):
        return _entries(to_values(column), field)
    return dtypes.struct_of(names, parts, column.is_not_null())


def _scalars(column: pl.Series, field: str) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return column.dt.convert_time_zone("UTC")
    if column.dtype == pl.Time and (column.to_physical() % 1000 != 0).any():
        raise WriteError(f"`{field}` holds a time of day with nanoseconds, which Avro would drop.")
    return column if column.dtype in (pl.Int32, pl.Float32) else dtypes.widened(column)


def _entries(dicts: Sequence[Any], field: str) -> pl.Series:
    if not all(isinstance(each, dict | None) for each in dicts):
        raise WriteError(f"`{field}` holds records whose fields' names are not in ASCII.")
    present = [each for each in dicts if each is not None]
    keys = list(chain.from_iterable(present))
    if not all(type(key) is str for key in keys):
        raise WriteError(f"`{field}` holds dicts with keys that are not text, which Avro cannot.")
    values = plain(to_column([value for each in present for value in each.values()]), field)
    entries = dtypes.struct_of(ENTRY, [pl.Series(keys, dtype=pl.String), values])
    lengths = pl.Series([None if each is None else len(each) for each in dicts], dtype=pl.Int64)
    return dtypes.list_of(entries, lengths)


def common(types: Sequence[pl.DataType], field: str) -> pl.DataType:
    known = [dtype for dtype in dict.fromkeys(types) if dtype != pl.Null]
    structs = [pl.Schema(dtype) for dtype in known if isinstance(dtype, pl.Struct)]
    maps = [values for values in map(map_values, known) if values is not None]
    if len(known) > 1 and len(structs) + len(maps) == len(known):
        if maps or len(set(map(frozenset, structs))) > 1:
            return map_of(common([*maps, *chain.from_iterable(s.dtypes() for s in structs)], field))
        return pl.Struct({key: common([s[key] for s in structs], field) for key in structs[0]})
    if len(known) > 1 and all(isinstance(dtype, pl.List) for dtype in known):
        if maps:
            raise WriteError(f"`{field}` mixes lists with dicts, and no one Avro type fits both.")
        return pl.List(common([dtypes.inner_types(dtype)[0] for dtype in known], field))
    return common_type(known, field)


def widened(column: pl.Series, dtype: pl.DataType, field: str) -> pl.Series:
    """A plain column in a type that `common` gave for it."""
    if column.dtype == dtype or not column.count():
        return column if column.dtype == dtype else pl.Series(dtype=dtype).clear(len(column))
    if isinstance(column.dtype, pl.Struct) and (values := map_values(dtype)) is not None:
        entries = [
            dtypes.struct_of(
                ENTRY, [pl.repeat(p.name, len(p), eager=True), widened(p, values, field)]
            )
            for p in dtypes.parts_of(column)
        ]
        lists = pl.select(pl.concat_list(entries)).to_series()
        return dtypes.keep_where(column.is_not_null(), lists)
    if isinstance(dtype, pl.List):
        items, lengths = dtypes.items_of(column)
        return dtypes.list_of(widened(items, dtypes.inner_types(dtype)[0], field), lengths)
    if isinstance(dtype, pl.Struct):
        wanted = pl.Schema(dtype)
        parts = [widened(column.struct.field(key), wanted[key], field) for key in wanted]
        return dtypes.struct_of(wanted.names(), parts, column.is_not_null())
    return conformed(pl.DataFrame({field: column}), pl.Schema({field: dtype})).to_series()


def stored(column: pl.Series) -> pl.Series:
    """A plain column in a type that has the same encoding, and that Polars can write."""
    dtype = column.dtype
    if isinstance(dtype, pl.List):
        items, lengths = dtypes.items_of(column)
        return dtypes.list_of(stored(items), lengths)
    if isinstance(dtype, pl.Struct):
        parts = list(map(stored, dtypes.parts_of(column)))
        return dtypes.struct_of([f"c{at}" for at in range(len(parts))], parts, column.is_not_null())
    if dtype == pl.Time:
        return column.to_physical() // 1000
    if dtype == pl.Null:
        return column.cast(pl.String)
    return column.to_physical() if dtype.is_temporal() else column

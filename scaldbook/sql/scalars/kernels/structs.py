"""Structs: dicts, records and tuples."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from scaldbook.sql.scalars import kinds
from scaldbook.sql.scalars.kinds import MismatchError
from scaldbook.sql.scalars.table import ANY, check, define
from scaldbook.values import classes, dtypes
from scaldbook.values.codec import to_column, to_values

_ANYTHING = {"total": True, "strict": False, "raw": True}


@define(":struct", ANY, **_ANYTHING)
def struct(*parts: pl.Series, names: Sequence[str]) -> pl.Series:
    return dtypes.struct_of(names, parts)


@define("row", ANY, **_ANYTHING)
def row(first: pl.Series, *more: pl.Series) -> pl.Series:
    return dtypes.tuple_of([first, *more])


def _place(names: Sequence[Any], name: str) -> int | None:
    """A name in another case serves if there is none in this one."""
    if name in names:
        return names.index(name)
    folded = [each.lower() if isinstance(each, str) else each for each in names]
    return folded.index(name.lower()) if name.lower() in folded else None


@define("struct_extract", ANY, ANY.setting)
def field(structs: pl.Series, key: str | int) -> pl.Series:
    """A dict that lacks the key gives NULL, as the rows of a JSON file often do."""
    if structs.dtype == dtypes.OBJECT:
        return to_column([_member(value, key) for value in to_values(structs)])
    if not kinds.is_struct(structs.dtype):
        raise MismatchError
    parts = dtypes.parts_of(structs)
    place = _place(kinds.field_names(structs.dtype) or (), key) if isinstance(key, str) else key - 1
    if place is not None and 0 <= place < len(parts):
        return parts[place]
    if dtypes.shape_of(structs.dtype) is not dtypes.Shape.DICT:
        check(structs.is_not_null(), "names a field that the value lacks", LookupError)
    return dtypes.nulls(len(structs))


def members(structs: pl.Series, keys: pl.Series) -> pl.Series:
    """`field`, with a key for each row."""
    if len(keys) and (keys == keys[0]).all(ignore_nulls=False):
        return field(structs, keys[0])
    return to_column(list(map(_member, to_values(structs), to_values(keys))))


def _member(value: Any, key: Any) -> Any:
    if names := classes.record_fields(type(value)):
        value = {name: getattr(value, name) for name in names}
    if value is None or key is None:
        return None
    if not isinstance(value, Mapping):
        raise MismatchError
    if key in value or not isinstance(key, str):
        return value.get(key)
    place = _place(keys := list(value), key)
    return None if place is None else value[keys[place]]

"""Structs: dicts, records and tuples."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.kinds import MismatchError
from scaldbook.queries.scalars.table import ANY, check, define
from scaldbook.values import classes, dtypes
from scaldbook.values.codec import to_column, to_values

_ANYTHING = {"total": True, "strict": False, "heeds": "no type"}


@define(":struct", ANY, **_ANYTHING)
def struct(*parts: pl.Series, names: Sequence[str]) -> pl.Series:
    return dtypes.struct_of(names, parts)


@define("row", ANY, **_ANYTHING)
def row(first: pl.Series, *more: pl.Series) -> pl.Series:
    return dtypes.tuple_of([first, *more])


def _place(names: Sequence[Any], name: object) -> int | None:
    """A name in another case serves if there is none in this one."""
    if name in names:
        return names.index(name)
    if not isinstance(name, str):
        return None
    folded = [each.lower() if isinstance(each, str) else each for each in names]
    return folded.index(name.lower()) if name.lower() in folded else None


@define("struct_extract", ANY, ANY.setting, total=True, heeds="outer type")
def field(structs: pl.Series, key: str | int) -> pl.Series:
    """A dict that lacks the key gives NULL, as the rows of a JSON file often do."""
    if structs.dtype == dtypes.OBJECT:
        return to_column([_member(value, key) for value in to_values(structs)])
    if not kinds.is_struct(structs.dtype):
        raise MismatchError
    parts, names = dtypes.parts_of(structs), kinds.field_names(structs.dtype)
    place = _place(names or range(1, len(parts) + 1), key)
    if place is not None:
        return parts[place]
    if dtypes.shape_of(structs.dtype) is not dtypes.Shape.DICT:
        check(structs.is_not_null(), "names a field that the value lacks", TypeError)
    return dtypes.nulls(len(structs))


def members(structs: pl.Series, keys: pl.Series) -> pl.Series:
    """`field`, with a key for each row."""
    if keys.dtype not in (kinds.VARCHAR, kinds.BIGINT):
        raise MismatchError
    if len(keys) and not keys.has_nulls() and (keys == keys[0]).all():
        return field(structs, keys[0])
    return to_column(list(map(_member, to_values(structs), to_values(keys))))


def _member(value: Any, key: Any) -> Any:
    if value is None or key is None:
        return None
    if isinstance(value, Mapping):
        if key in value:
            return value[key]
        place = _place(keys := list(value), key)
        return None if place is None else value[keys[place]]
    if (place := _place(names := classes.record_fields(type(value)), key)) is not None:
        return getattr(value, names[place])
    if type(value) is tuple and key in range(1, len(value) + 1):
        return value[key - 1]
    raise MismatchError

"""How values are spelled in text files.

Python's spelling is the rule, so the text never depends on the dtype that a batch happens to have.
Polars spells the values for which it gives the same text.
"""

import json
from collections.abc import Callable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl

from scaldbook.errors import WriteError
from scaldbook.values import classes, dtypes
from scaldbook.values.codec import to_values
from scaldbook.values.dtypes import Shape

_JSON = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def plain(value: Any) -> Any:
    """The value in the types that JSON has. Dates, decimals and the like become text."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        items = {spell(key) if key is not None else "null": plain(v) for key, v in value.items()}
        if len(items) < len(value):
            raise TypeError("two of a dict's keys are the same as text")
        return items
    if names := classes.record_fields(type(value)):
        return {name: plain(getattr(value, name)) for name in names}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=_set_order)
    if isinstance(value, np.ndarray | np.number | np.bool_):
        return plain(value.tolist())
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | timedelta | UUID | PurePath):
        return str(value)
    raise TypeError(f"text has no form for a value of type {type(value).__name__}")


def _set_order(item: object) -> tuple[bool, Any]:
    return (False, item) if isinstance(item, int | float) else (True, _JSON.encode(item))


def to_json(value: object) -> str:
    return _JSON.encode(plain(value))


def spell(value: object) -> str:
    """A value as a field of a text file. A list, a dict or a record is JSON."""
    simple = plain(value)
    if isinstance(simple, float):
        return float.__repr__(simple)
    return str.__str__(simple) if isinstance(simple, str) else _JSON.encode(simple)


def each_field(batch: pl.DataFrame, render: Callable[[pl.Series], pl.Series]) -> list[pl.Series]:
    """`render` of each column, or a `WriteError` that names the field that has no text."""
    rendered = []
    for column in batch:
        try:
            rendered.append(render(dtypes.widened(column.alias(""))))
        except (TypeError, ValueError, RecursionError) as error:
            raise WriteError(
                f"`{column.name}` cannot be written: {error}. "
                f"Convert it first, as in map({column.name!r}, {column.name!r}, repr)."
            ) from None
    return rendered


def spelled(column: pl.Series, speller: Callable[[Any], str]) -> pl.Series:
    """Each value's text, by way of Python. None stays None."""
    texts = [None if value is None else speller(value) for value in to_values(column)]
    return pl.Series(values=texts, dtype=pl.String)


def is_native(column: pl.Series) -> bool:
    """Whether Polars writes these values, nested or not, as Python would."""
    dtype = column.dtype
    match dtypes.shape_of(dtype):
        case Shape.LIST:
            return is_native(dtypes.items_of(column)[0])
        case Shape.DICT:
            return all(is_native(part.alias("")) for part in dtypes.parts_of(column))
    if dtype == pl.Float64:  # They differ in NaN, and in how they write an exponent.
        sizes = column.abs()
        return (sizes.is_between(1e-4, 1e16, closed="left") | (sizes == 0)).all()
    return dtype.is_integer() or dtype in (pl.String, pl.Boolean, pl.Date, pl.Null)


def iso_times(column: pl.Series) -> pl.Series:
    """A Datetime column as `isoformat` spells it."""
    zone = "%:z" if getattr(column.dtype, "time_zone", None) else ""
    column = column.dt.cast_time_unit("us")
    if not column.dt.microsecond().max():
        return column.dt.to_string(f"%Y-%m-%dT%H:%M:%S{zone}")
    text = column.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.6f{zone}")
    return text.str.replace(".000000", "", literal=True)


def as_text(column: pl.Series) -> pl.Series:
    """`spell` of each value."""
    if column.dtype == dtypes.NUMBER:
        ints, floats = map(as_text, dtypes.parts_of(column))
        return ints.fill_null(floats)
    if column.dtype == pl.Datetime:
        return iso_times(column)
    if column.dtype.is_nested() or not is_native(column):
        return spelled(column, spell)
    return column.cast(pl.String)

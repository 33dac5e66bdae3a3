"""The values that a sketch keeps, as JSON. Unlike a pickle, it is safe to read and it lasts."""

import json
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl

from scaldbook.values import dtypes
from scaldbook.values.scalars import python_scalar

_Way = Callable[[Any], Any]

# What JSON lacks is an object of one key, which names the type. A subclass goes as its base.
_TAGGED: dict[type, tuple[_Way, _Way]] = {
    tuple: (list, tuple),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    date: (date.isoformat, date.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    timedelta: (lambda span: [span.days, span.seconds, span.microseconds], lambda x: timedelta(*x)),
    bytes: (bytes.hex, bytes.fromhex),
    Decimal: (str, Decimal),
    UUID: (str, UUID),
    dict: (lambda pairs: list(map(list, pairs.items())), dict),
}
_READERS = {cls.__name__: read for cls, (_, read) in _TAGGED.items()}


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, np.generic) and not isinstance(value, np.longdouble):
        return _plain(python_scalar(value))
    for cls, (write, _) in _TAGGED.items():
        if isinstance(value, cls):
            return {cls.__name__: _plain(write(value))}
    raise TypeError(
        f"a sketch cannot store a value of type {type(value).__name__}. "
        "Give it text, a number, a date or a tuple of them"
    )


def _restored(tagged: dict[str, Any]) -> Any:
    [(name, content)] = tagged.items()
    return _READERS[name](content)


_ENCODER = json.JSONEncoder(separators=(",", ":"))
_DECODER = json.JSONDecoder(object_hook=_restored)


def dumped(items: list[Any]) -> bytes:
    return _ENCODER.encode(_plain(items)).encode() if items else b""


def dumped_column(lists: pl.Series, rows: bool) -> pl.Series | None:
    """`dumped` of each list, where Polars spells the same. With `rows`, its tuples go as lists."""
    if not isinstance(lists.dtype, pl.List):
        return None
    items, lengths = dtypes.items_of(lists)
    texts = _array(items) if rows else _spelled(items)
    if texts is None:
        return None
    arrays = "[" + dtypes.list_of(texts, lengths).list.join(",") + "]"
    return dtypes.keep_where(lengths > 0, arrays).fill_null("").cast(pl.Binary)


def _spelled(column: pl.Series) -> pl.Series | None:
    if column.has_nulls():
        return None
    if column.dtype == pl.Int64:
        return column.cast(pl.String)
    if column.dtype == pl.String and not column.str.contains(r'[^ -~]|["\\]').any():
        return '"' + column + '"'
    places = _array(column)
    return None if places is None else '{"tuple":' + places + "}"


def _array(tuples: pl.Series) -> pl.Series | None:
    if dtypes.shape_of(tuples.dtype) is not dtypes.Shape.TUPLE:
        return None
    places = [_spelled(part) for part in dtypes.parts_of(tuples)]
    texts = [place for place in places if place is not None]
    if len(texts) < len(places):
        return None
    return "[" + pl.select(pl.concat_str(texts, separator=",")).to_series() + "]"


def loaded(payload: bytes) -> list[Any]:
    items: list[Any] = _DECODER.decode(payload.decode()) if payload else []
    return items

"""The kinds of column that the sinks make, and a batch's values in the form that they stage.

A kind is one of `null`, `bool`, `int`, `float`, `decimal`, `text`, `bytes`, `date`, `time`,
`datetime`, `instant`, `duration` and `json`, or a list of one, such as `int[]`. Decimals and JSON
are staged as text. `merged` gives a field the kind that it would have had in one batch.
"""

import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from scaldbook.formats.database.reporting import StoreError
from scaldbook.values import classes, dtypes
from scaldbook.values.codec import to_column, to_values
from scaldbook.values.dtypes import Shape
from scaldbook.values.export import mixed_types, step_to_text

Kind = str

NUMBERS = ("int", "float", "decimal")

_AS_THEY_ARE = {
    pl.Null: "null",
    pl.Boolean: "bool",
    pl.Int64: "int",
    pl.Float64: "float",
    pl.String: "text",
    pl.Binary: "bytes",
    pl.Date: "date",
}
_JSON_ATOMS = (type(None), bool, int, float, str)
_STRING_OR_LARGE_FLOAT = re.compile(r'"(?:[^"\\]|\\.)*"|(\d(?:\.\d+)?e\+\d+)')
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False)


def fits_json(kind: Kind) -> bool:
    return kind.removesuffix("[]") in ("null", "bool", "int", "float", "text", "json")


def merged(kinds: Iterable[Kind], field: str) -> Kind:
    known = set(kinds) - {"null"}
    if len(known) <= 1:
        return known.pop() if known else "null"
    if all(kind.endswith("[]") for kind in known):
        item = merged((kind.removesuffix("[]") for kind in known), field)
        return item if item == "json" else f"{item}[]"
    if known in ({"int", "float"}, {"int", "decimal"}):
        return (known - {"int"}).pop()
    if all(map(fits_json, known)):
        return "json"
    raise _mixed(field, known)


def staged(column: pl.Series, field: str) -> tuple[Kind, pl.Series]:
    column = dtypes.widened(column.alias(""))
    dtype = column.dtype
    match dtypes.shape_of(dtype):
        case Shape.SCALAR:
            return _scalars(column, field)
        case Shape.NUMBER:
            if (floats := dtypes.exact_floats(column)) is None:
                raise StoreError(f"`{field}` mixes floats with ints that a float would round.")
            return "float", floats
        case Shape.LIST:
            items, lengths = dtypes.items_of(column)
            kind, items = staged(items, field) if items.count() else ("null", items.cast(pl.Null))
            if kind != "json" and not kind.endswith("[]"):
                return f"{kind}[]", dtypes.list_of(items, lengths)
        case Shape.OBJECT:
            return _objects(to_values(column), field)
    return "json", as_json(to_values(column), field)


def _scalars(column: pl.Series, field: str) -> tuple[Kind, pl.Series]:
    dtype = column.dtype
    if kind := _AS_THEY_ARE.get(dtype.base_type()):
        return kind, column
    if dtype.is_decimal() or dtype.is_integer():
        return "decimal", column.cast(pl.String)
    if (
        dtypes.finer_than_python(column.cast(pl.Duration("ns")) if dtype == pl.Time else column)
        is not None
    ):
        raise StoreError(
            f"`{field}` holds nanoseconds, which a table would drop. Round them first."
        )
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return "instant", column.dt.convert_time_zone("UTC").dt.cast_time_unit("us")
    if dtype == pl.Time:
        return "time", column
    return "duration" if dtype == pl.Duration else "datetime", column.dt.cast_time_unit("us")


def _objects(values: list[Any], field: str) -> tuple[Kind, pl.Series]:
    values = [v.tolist() if isinstance(v, np.generic | np.ndarray) else v for v in values]
    present = [value for value in values if value is not None]
    types = set(map(type, present))
    if types == {datetime} and all(value.tzinfo for value in present):
        values = [value and value.astimezone(UTC) for value in values]
    if (column := to_column(values)).dtype != dtypes.OBJECT:
        return staged(column, field)
    if types <= {int, Decimal}:
        return "decimal", pl.Series([None if value is None else str(value) for value in values])
    return "json", as_json(values, field)


def as_json(values: Iterable[Any], field: str) -> pl.Series:
    def text(value: object) -> str:
        encoded = _ENCODER.encode(_plain(value, field))
        # PostgreSQL would give 1e+30 back as an int.
        return _STRING_OR_LARGE_FLOAT.sub(_in_full, encoded) if "e+" in encoded else encoded

    try:
        return pl.Series([None if v is None else text(v) for v in values], dtype=pl.String)
    except (RecursionError, ValueError) as error:
        raise StoreError(f"`{field}` cannot be stored as JSON: {error}.") from None


def _in_full(found: re.Match[str]) -> str:
    return f"{Decimal(found[1]):.1f}" if found[1] else found[0]


def _plain(value: Any, field: str) -> object:
    """Tuples become lists, and records become dicts."""
    if isinstance(value, _JSON_ATOMS):
        return value
    if names := classes.record_fields(type(value)):
        return {name: _plain(getattr(value, name), field) for name in names}
    if isinstance(value, list | tuple):
        return [_plain(item, field) for item in value]
    if isinstance(value, dict) and all(type(key) is str for key in value):
        return {key: _plain(item, field) for key, item in value.items()}
    what = "dict with keys that are not text" if isinstance(value, dict) else type(value).__name__
    raise StoreError(
        f"`{field}` holds a {what}, in a place where neither a column's type nor JSON would keep "
        f"it. Convert it first, as in {step_to_text(field)}."
    )


def _mixed(field: str, kinds: Iterable[Kind]) -> StoreError:
    return StoreError(mixed_types(field, kinds))

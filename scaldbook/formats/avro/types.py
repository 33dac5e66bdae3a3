"""The Avro schema that a sink writes for a frame's types, and the way back.

Dicts whose keys vary are a map, which a frame holds as a list of entries.
"""

import re
from collections.abc import Iterator
from itertools import count
from typing import Any

import polars as pl

from scaldbook.errors import WriteError
from scaldbook.values import dtypes

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

PRIMITIVES: dict[str, pl.DataType] = {
    "boolean": pl.Boolean(),
    "int": pl.Int32(),
    "long": pl.Int64(),
    "float": pl.Float32(),
    "double": pl.Float64(),
    "string": pl.String(),
    "bytes": pl.Binary(),
}
LOGICAL: dict[tuple[str, str | None], pl.DataType] = {
    ("int", "date"): pl.Date(),
    ("int", "time-millis"): pl.Time(),
    ("long", "time-micros"): pl.Time(),
    ("long", "timestamp-millis"): pl.Datetime("ms", "UTC"),
    ("long", "timestamp-micros"): pl.Datetime("us", "UTC"),
    ("long", "timestamp-nanos"): pl.Datetime("ns", "UTC"),
    ("long", "local-timestamp-millis"): pl.Datetime("ms"),
    ("long", "local-timestamp-micros"): pl.Datetime("us"),
    ("long", "local-timestamp-nanos"): pl.Datetime("ns"),
    ("long", "duration-millis"): pl.Duration("ms"),
    ("long", "duration-micros"): pl.Duration("us"),
    ("long", "duration-nanos"): pl.Duration("ns"),
}
NULL = {"type": "string", "logicalType": "always-null"}
"""For a field that held only None. Avro's own `null` cannot be in a union with itself."""

ENTRY = ("map key", "map value")  # No record has such names.

_SCHEMAS: dict[pl.DataType, Any] = {
    pl.Null(): NULL,
    **{dtype: name for name, dtype in PRIMITIVES.items()},
    **{dtype: {"type": type, "logicalType": name} for (type, name), dtype in LOGICAL.items()},
}


def map_of(values: pl.DataType) -> pl.DataType:
    return pl.List(pl.Struct(dict(zip(ENTRY, [pl.String(), values], strict=True))))


def map_values(dtype: pl.DataType) -> pl.DataType | None:
    """The type of its values, if it is a map."""
    entry = dtype.inner if isinstance(dtype, pl.List) else None
    is_map = isinstance(entry, pl.Struct) and tuple(pl.Schema(entry)) == ENTRY
    return dtypes.inner_types(entry)[1] if is_map and isinstance(entry, pl.Struct) else None


def avro_schema(schema: pl.Schema) -> dict[str, Any]:
    return _record(schema, (f"Record{number or ''}" for number in count()), None)


def _record(schema: pl.Schema, names: Iterator[str], field: str | None) -> dict[str, Any]:
    return {
        "type": "record",
        "name": next(names),
        "fields": [
            {"name": name, "type": _nullable(dtype, names, field or name), "default": None}
            for name, dtype in schema.items()
        ],
    }


def _nullable(dtype: pl.DataType, names: Iterator[str], field: str) -> list[Any]:
    if (values := map_values(dtype)) is not None:
        return ["null", {"type": "map", "values": _nullable(values, names, field)}]
    if isinstance(dtype, pl.List):
        items = _nullable(dtypes.inner_types(dtype)[0], names, field)
        return ["null", {"type": "array", "items": items}]
    if isinstance(dtype, pl.Struct):
        return ["null", _record(pl.Schema(dtype), names, field)]
    if isinstance(dtype, pl.Decimal):
        digits = {"precision": dtype.precision, "scale": dtype.scale}
        return ["null", {"type": "bytes", "logicalType": "decimal"} | digits]
    if dtype not in _SCHEMAS:
        raise WriteError(f"`{field}` holds values of type {dtype}, which Avro has no type for.")
    return ["null", _SCHEMAS[dtype]]


def written_schema(avro: dict[str, Any]) -> pl.Schema | None:
    """The inverse of `avro_schema`, or None for a schema that it never gives."""
    try:
        schema = pl.Schema({field["name"]: _dtype(field["type"]) for field in avro["fields"]})
    except ValueError:
        return None
    return schema if avro_schema(schema) == avro else None


def _dtype(avro: Any) -> pl.DataType:
    match avro:
        case ["null", {"type": "map", "values": values}]:
            return map_of(_dtype(values))
        case ["null", {"type": "array", "items": items}]:
            return pl.List(_dtype(items))
        case ["null", {"type": "record", "fields": fields}]:
            return pl.Struct({field["name"]: _dtype(field["type"]) for field in fields})
        case ["null", {"logicalType": "decimal", "precision": precision, "scale": scale}]:
            return pl.Decimal(precision, scale)
        case ["null", scalar] if scalar in _SCHEMAS.values():
            return next(dtype for dtype, schema in _SCHEMAS.items() if schema == scalar)
    raise ValueError(avro)

"""Reading Avro with Polars, which is many times as fast as fastavro but knows fewer types.

So Polars is given a schema with the same encoding in simpler types, and its columns are converted.
"""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import polars as pl

from scaldbook.formats.avro.blocks import long
from scaldbook.formats.avro.types import LOGICAL, NULL, PRIMITIVES
from scaldbook.values import dtypes
from scaldbook.values.codec import to_column, to_values

Convert = Callable[[pl.Series], pl.Series]

MARK = b"\x1d\x7f\x02\x5c"

_MOST_TYPES = 50_000
_NANOS_IN = {"time-millis": 10**6, "time-micros": 10**3}


class IrregularError(Exception):
    """Only fastavro reads this schema: it has a union of types, say, or refers to itself."""


class Simpler(NamedTuple):
    schema: Any
    convert: Convert = lambda column: column


class Simplifier:
    """`named` has the schema's records, enums and fixed types by their full names."""

    def __init__(self, named: dict[str, Any]) -> None:
        self._named, self._open, self._count = named, set[str](), 0

    def __call__(self, schema: Any) -> Simpler:
        self._count += 1
        if self._count > _MOST_TYPES:
            raise IrregularError
        match schema:
            case str() if schema in PRIMITIVES:
                return Simpler(schema)
            case str() if schema in self._named:
                return self(self._named[schema])
            case ["null", only] | [only, "null"]:
                inner = self(only)
                return inner._replace(schema=[inner.schema if s is only else s for s in schema])
            case {"type": "record"}:
                return self._record(schema)
            case {"type": "array", "items": items}:
                inner = self(items)
                return Simpler(_array(inner.schema), partial(_items, inner.convert))
            case {"type": "map", "values": values}:
                inner = self(values)
                entry = self._anonymous(["string", inner.schema])
                return Simpler(_array(entry), partial(_dicts, inner.convert))
            case {"type": "enum", "symbols": symbols}:
                return Simpler("int", pl.Series(symbols, dtype=pl.String).gather)
            case {"type": str()}:
                return self._scalar(schema)
        raise IrregularError

    def _scalar(self, schema: dict[str, Any]) -> Simpler:
        type, logical = schema["type"], schema.get("logicalType")
        stored = {"type": type}
        if type == "fixed":
            stored |= {"name": f"t{self._count}", "size": schema["size"]}
        if logical == "decimal" and type in ("bytes", "fixed"):
            if not 0 < schema.get("precision", 0) <= 38 or schema.get("size", 0) > 16:
                raise IrregularError
            digits = {"precision": schema["precision"], "scale": schema.get("scale", 0)}
            return Simpler(stored | digits | {"logicalType": logical})
        if type == "fixed":
            if logical or not schema["size"]:
                raise IrregularError
            return Simpler(stored)
        if schema == NULL:
            return Simpler(type, lambda column: dtypes.nulls(len(column)))
        if (type, logical) in LOGICAL:
            return Simpler(type, partial(_logical, LOGICAL[type, logical], str(logical)))
        return self(type)

    def _record(self, schema: dict[str, Any]) -> Simpler:
        names = [field["name"] for field in schema["fields"]]
        if schema["name"] in self._open or not names or not all(map(str.isprintable, names)):
            raise IrregularError
        self._open.add(schema["name"])
        parts = [self(field["type"]) for field in schema["fields"]]
        self._open.remove(schema["name"])

        def convert(column: pl.Series) -> pl.Series:
            pairs = zip(parts, dtypes.parts_of(column), strict=True)
            values = [part.convert(values) for part, values in pairs]
            return dtypes.struct_of(names, values, column.is_not_null())

        return Simpler(self._anonymous([part.schema for part in parts]), convert)

    def _anonymous(self, types: list[Any]) -> dict[str, Any]:
        self._count += 1
        return record(f"t{self._count}", types)


def record(name: str, types: list[Any]) -> dict[str, Any]:
    fields = [{"name": f"c{at}", "type": type} for at, type in enumerate(types)]
    return {"type": "record", "name": name, "fields": fields}


def last_row(schema: Any) -> bytes:
    """A value of a simpler schema, encoded, that a file is most unlikely to hold."""
    match schema:
        case [first, second]:
            return long(1) + last_row(second) if first == "null" else long(0) + last_row(first)
        case {"type": "record", "fields": fields}:
            return b"".join(last_row(field["type"]) for field in fields)
        case {"type": "array", "items": items}:
            return long(1) + last_row(items) + long(0)
        case {"type": "fixed", "size": size}:
            return MARK.rjust(size, b"\0")[:size]
        case {"type": type}:
            return last_row(type)
    number, text = long(int.from_bytes(MARK)), long(len(MARK)) + MARK
    sized = {"null": b"", "boolean": b"\1", "float": MARK, "double": MARK * 2}
    return (sized | {"int": number, "long": number}).get(schema, text)


def _array(items: Any) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _items(convert: Convert, lists: pl.Series) -> pl.Series:
    items, lengths = dtypes.items_of(lists)
    return dtypes.list_of(convert(items), lengths)


def _dicts(convert: Convert, lists: pl.Series) -> pl.Series:
    entries, lengths = dtypes.items_of(lists)
    keys, values = dtypes.parts_of(entries)
    pairs = zip(to_values(keys), to_values(convert(values)), strict=True)
    return to_column([n if n is None else dict(islice(pairs, n)) for n in lengths.to_list()])


def _logical(dtype: pl.DataType, name: str, ints: pl.Series) -> pl.Series:
    return (ints.cast(pl.Int64) * _NANOS_IN[name] if dtype == pl.Time else ints).cast(dtype)

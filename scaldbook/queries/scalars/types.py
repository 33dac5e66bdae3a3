"""The types that a query names."""

import polars as pl
from sqlglot import exp

from scaldbook.queries.errors import SqlError
from scaldbook.queries.scalars import kinds

_Type = exp.DataType.Type
_HUGE = pl.Decimal(kinds.DIGITS, 0)
_TYPES: dict[exp.DType, pl.DataType] = {
    _Type.BOOLEAN: kinds.BOOLEAN,
    _Type.TINYINT: pl.Int8(),
    _Type.SMALLINT: pl.Int16(),
    _Type.INT: pl.Int32(),
    _Type.BIGINT: kinds.BIGINT,
    _Type.UTINYINT: pl.UInt8(),
    _Type.USMALLINT: pl.UInt16(),
    _Type.UINT: pl.UInt32(),
    _Type.INT128: _HUGE,
    _Type.JSON: kinds.VARCHAR,
    _Type.FLOAT: pl.Float32(),
    _Type.DOUBLE: kinds.DOUBLE,
    _Type.DATE: kinds.DATE,
    _Type.TIME: kinds.TIME,
    _Type.TIMESTAMPTZ: kinds.ZONED,
    _Type.TIMESTAMPLTZ: kinds.ZONED,
    _Type.INTERVAL: kinds.INTERVAL,
    **dict.fromkeys((_Type.TIMESTAMP, _Type.TIMESTAMPNTZ, _Type.DATETIME), kinds.TIMESTAMP),
    **dict.fromkeys((_Type.BINARY, _Type.VARBINARY, _Type.BLOB), kinds.BLOB),
    **dict.fromkeys(exp.DataType.TEXT_TYPES, kinds.VARCHAR),
}


def dtype_of(node: exp.Expr, place: exp.Expr, bare_decimal: tuple[int, ...] = ()) -> pl.DataType:
    """A type has no place in the text, so an error points at the cast."""
    parts = node.expressions
    if node.this == _Type.DECIMAL:
        if not (given := tuple(int(part.name) for part in parts) or bare_decimal):
            raise SqlError(place, "Give the DECIMAL its digits, as in DECIMAL(18, 3).")
        precision, scale = (*given, 0)[:2]
        if not (1 <= precision <= kinds.DIGITS and scale <= precision):
            raise SqlError(place, "A DECIMAL has 1 to 38 digits, and no more after its point.")
        return pl.Decimal(precision, scale)
    if node.this == _Type.ARRAY and parts:
        return pl.List(dtype_of(parts[0], place))
    if node.this == _Type.STRUCT and parts and all(isinstance(p, exp.ColumnDef) for p in parts):
        return pl.Struct({part.name: dtype_of(part.args["kind"], place) for part in parts})
    if not isinstance(node.this, exp.DType) or node.this not in _TYPES:
        raise SqlError(place, f"The type {node.sql('duckdb')} is not supported.")
    return _TYPES[node.this]

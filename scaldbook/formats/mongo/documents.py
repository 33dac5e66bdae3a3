"""Values as BSON, and back. Importing this needs the driver."""

import re
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from itertools import repeat
from typing import Any

import bson
import numpy as np
import polars as pl
from bson.binary import UuidRepresentation
from bson.codec_options import CodecOptions, DatetimeConversion, TypeDecoder, TypeRegistry

from scaldbook.formats.database.reporting import StoreError
from scaldbook.formats.mongo.server import Document
from scaldbook.values import classes, dtypes
from scaldbook.values.codec import to_values

_AS_THEY_ARE = (type(None), bool, float, str, bytes, uuid.UUID, re.Pattern)
_DEEPEST = 100


class _Ints(TypeDecoder):
    bson_type = bson.Int64

    def transform_bson(self, value: Any) -> int:
        return int(value)


class _Decimals(TypeDecoder):
    bson_type = bson.Decimal128

    def transform_bson(self, value: Any) -> Decimal:
        return Decimal(value.to_decimal())


OPTIONS: CodecOptions[Document] = CodecOptions(
    tz_aware=True,
    tzinfo=UTC,
    uuid_representation=UuidRepresentation.STANDARD,
    datetime_conversion=DatetimeConversion.DATETIME_AUTO,
    type_registry=TypeRegistry([_Ints(), _Decimals()]),
)


def as_documents(frame: pl.DataFrame) -> list[Document]:
    columns = [_storable_values(column) for column in frame]
    return list(map(dict, map(zip, repeat(frame.columns), zip(*columns, strict=True))))


def _storable_values(column: pl.Series) -> list[Any]:
    values = to_values(column)
    if _is_storable(column.dtype):
        return values
    return [_storable(value, column.name) for value in values]


def _is_storable(dtype: pl.DataType) -> bool:
    if dtypes.shape_of(dtype) in (dtypes.Shape.LIST, dtypes.Shape.DICT, dtypes.Shape.NUMBER):
        return all(map(_is_storable, dtypes.inner_types(dtype)))
    return dtype in (pl.Null, pl.Boolean, pl.Int32, pl.Int64, pl.Float64, pl.String, pl.Binary)


def _storable(value: Any, field: str, depth: int = 0) -> Any:
    """Tuples become lists, and records become dicts. What would not read back is refused."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, _AS_THEY_ARE) or type(value).__module__.startswith("bson."):
        return value
    problem, remedy = f"a {type(value).__name__}", "str"
    if depth > _DEEPEST:
        problem = f"values nested over {_DEEPEST} deep"
    elif isinstance(value, int):
        if -(2**63) <= value < 2**63:
            return value
        problem, remedy = "an int past 64 bits", "Decimal"
    elif isinstance(value, Decimal):
        try:
            return bson.Decimal128(value)
        except ArithmeticError:
            problem = "a Decimal of over 34 digits"
    elif isinstance(value, datetime):
        if value.tzinfo is None:
            problem, remedy = "a time with no zone", "lambda t: t.replace(tzinfo=UTC)"
        elif value.microsecond % 1000 or getattr(value, "nanosecond", 0):
            problem = "a time finer than milliseconds"
            remedy = "lambda t: t.replace(microsecond=t.microsecond // 1000 * 1000)"
        else:
            return value
    elif names := classes.record_fields(type(value)):
        return {name: _storable(getattr(value, name), field, depth + 1) for name in names}
    elif isinstance(value, list | tuple):
        return [_storable(item, field, depth + 1) for item in value]
    elif isinstance(value, dict):
        if all(isinstance(key, str) for key in value):
            return {key: _storable(item, field, depth + 1) for key, item in value.items()}
        problem = "a dict with keys that are not text"
    raise StoreError(
        f"`{field}` holds {problem}, which MongoDB would not give back. "
        f"Convert it first, as in map({field!r}, {field!r}, {remedy})."
    )

"""PostgreSQL's types. Those that the driver would change or refuse travel as text."""

import re
from collections.abc import Callable
from datetime import timedelta
from functools import partial

import polars as pl

from scaldbook.formats.database import values
from scaldbook.formats.database.columns import Column, Part, reference
from scaldbook.formats.database.kinds import Kind

SQL_TYPES: dict[Kind, str] = {
    "bool": "boolean",
    "int": "bigint",
    "float": "double precision",
    "decimal": "numeric",
    "text": "text",
    "bytes": "bytea",
    "date": "date",
    "time": "time without time zone",
    "datetime": "timestamp without time zone",
    "instant": "timestamp with time zone",
    "duration": "interval",
    "json": "jsonb",
}
_KINDS = {name: kind for kind, name in SQL_TYPES.items()} | {
    "smallint": "int",
    "integer": "int",
    "real": "float",
    "json": "json",
}
_DECODERS: dict[Kind, Callable[[pl.Series], pl.Series] | None] = {
    "decimal": values.decimals,
    "json": values.from_json,
    "text": None,
}
_COMPARABLE = {
    "bool": ("bool",),
    "int": ("small int", "int"),
    "float": ("small int", "float"),
    "decimal": ("small int", "int"),
    "date": ("date",),
    "datetime": ("datetime",),
    "instant": ("aware datetime",),
}
_IN_PYTHON = {
    "date": "{0} BETWEEN '0001-01-01' AND '9999-12-31'",
    "datetime": "{0} BETWEEN '0001-01-01' AND '9999-12-31 23:59:59.999999'",
    "instant": "{0} BETWEEN '0001-01-01 00:00Z' AND '9999-12-31 23:59:59.999999Z'",
    "time": "{0} < '24:00'",
    "duration": "date_trunc('month', {0}) = '0' AND {0} BETWEEN '-99999999 d' AND '99999999 d'",
}
"""The values that Python's type can hold. Others, such as `infinity` and `P1M`, are text."""


def sql_type(kind: Kind) -> str:
    item = kind.removesuffix("[]")
    return SQL_TYPES.get(item, "text") + kind[len(item) :]


def kind_of(type: str) -> Kind:
    item = type.removesuffix("[]")
    return _KINDS.get(item, "text") + type[len(item) :]


def as_text(value: object) -> str:
    """What PostgreSQL reads as this value, given its type."""
    match value:
        case list():
            return "{" + ",".join(map(_as_item, value)) + "}"
        case bytes():
            return f"\\x{value.hex()}"
        case timedelta():
            return f"{value // timedelta(microseconds=1)} microseconds"
    return str(value)


def _as_item(item: object) -> str:
    return "NULL" if item is None else '"' + re.sub(r'["\\]', r"\\\g<0>", as_text(item)) + '"'


def column(name: str, type: str, is_utf8: bool) -> Column:
    value, kind = reference(name), kind_of(type)
    parts = _list_parts(value, kind[:-2]) if kind.endswith("[]") else _parts(value, kind, type)
    odd = f"{value} IS NULL"
    if type in ("text", "character varying") and is_utf8:
        return Column(name, type, parts, ("str",), odd, 'COLLATE "C"')
    if kind in _IN_PYTHON:
        odd += f" OR NOT ({_IN_PYTHON[kind].format(value)})"
    elif kind == "decimal":
        odd += f" OR {value} = 'NaN'"
    return Column(name, type, parts, _COMPARABLE.get(kind, ()), odd)


def _parts(value: str, kind: Kind, type: str) -> tuple[Part, ...]:
    if type == "character":  # A cast would drop the padding.
        return (Part(value),)
    if kind in _DECODERS:
        return (Part(f"{value}::text", _DECODERS[kind]),)
    if kind not in _IN_PYTHON:
        return (Part(value),)
    fits = _IN_PYTHON[kind].format(value)
    usual = Part(f"CASE WHEN {fits} THEN {value} END")
    if kind == "duration":
        usual = Part(f"CASE WHEN {fits} THEN {_micros(value)} END", values.durations)
    return usual, Part(f"CASE WHEN NOT ({fits}) THEN {value}::text END")


def _list_parts(value: str, item: Kind) -> tuple[Part, ...]:
    """The driver would flatten an array of several dimensions."""
    plain, items, decode = f"coalesce(array_ndims({value}), 1) = 1", value, _DECODERS.get(item)
    if item in _DECODERS:
        items = f"{value}::text[]"
    elif item in _IN_PYTHON:
        fits = _IN_PYTHON[item].format("item")
        plain += f" AND NOT EXISTS (SELECT FROM unnest({value}) AS item WHERE NOT ({fits}))"
    if item == "duration":
        items, decode = (
            f"ARRAY(SELECT {_micros('item')} FROM unnest({value}) AS item)",
            values.durations,
        )
        plain += f" AND {value} IS NOT NULL"
    nested = f"{value}::text[]" if item == "decimal" else value
    return (
        Part(f"CASE WHEN {plain} THEN {items} END", decode and partial(values.each_item, decode)),
        Part(f"CASE WHEN NOT ({plain}) THEN to_json({nested})::text END", values.from_json),
    )


def _micros(interval: str) -> str:
    return f"(extract(epoch FROM {interval}) * 1000000)::bigint"

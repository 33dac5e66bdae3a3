"""SQLite stores ints, floats, text and bytes in any column. Its type says what they mean."""

import re
from collections.abc import Callable
from datetime import date, datetime, time
from functools import partial

import polars as pl

from scaldbook.formats.database import values
from scaldbook.formats.database.columns import Column, Part, reference
from scaldbook.formats.database.kinds import Kind, as_json, fits_json
from scaldbook.formats.database.query import Param
from scaldbook.formats.database.reporting import StoreError
from scaldbook.formats.database.sink import Declared, misfit
from scaldbook.values.codec import to_column, to_values

SQL_TYPES: dict[Kind, str] = {
    "null": "",
    "bool": "BOOLEAN",
    "int": "INTEGER",
    "float": "REAL",
    "decimal": "DECIMAL TEXT",  # With TEXT in its type, a column never makes a float of "1.10".
    "text": "TEXT",
    "bytes": "BLOB",
    "date": "DATE",
    "time": "TIME",
    "datetime": "TIMESTAMP",
    "instant": "TIMESTAMPTZ",
    "duration": "INTEGER MICROSECONDS",
    "json": "JSON TEXT",
}
BLANKS = {"integer": "0", "real": "0.0", "text": "''", "blob": "x''"}
"""A value of each storage class."""

_KINDS = {name: kind for kind, name in SQL_TYPES.items()} | {
    "ANY": "null",
    "BOOL": "bool",
    "DATETIME": "datetime",
    "JSON": "json",
}
_AFFINITIES = {"INT": "int", "CHAR|CLOB|TEXT": "text", "BLOB": "bytes", "REAL|FLOA|DOUB": "float"}
_CLASSES = {"bool": "integer", "int": "integer", "duration": "integer"}
_CLASSES |= {"float": "real", "number": "real", "bytes": "blob"}
_COMPARABLE = {"int": ("small int", "int", "float"), "text": ("str",)}
_COMPARABLE |= {"float": _COMPARABLE["int"]}
_FORMATS = {"date": "%Y-%m-%d", "time": "%H:%M:%S%.f", "datetime": "%Y-%m-%d %H:%M:%S%.f"}
_FORMATS |= {"instant": _FORMATS["datetime"] + "+00:00"}
_NANOSECONDS = re.compile(r"[.,]\d{7}")


def kind_of(declared: str) -> Kind:
    """`number` is for the types, such as NUMERIC, under which SQLite makes a number if it can."""
    name = declared.upper()
    by_affinity = (kind for words, kind in _AFFINITIES.items() if re.search(words, name))
    return _KINDS.get(name) or next(by_affinity, "number")


def classes(declared: str) -> list[str]:
    """The storage classes, with the one that such a column should hold first."""
    usual = _CLASSES.get(kind_of(declared), "text")
    return [usual, *(name for name in BLANKS if name != usual)]


def column(name: str, declared: str, is_utf8: bool) -> Column:
    """It has a part for each of its `classes`."""
    value, kind, (usual, *others) = reference(name), kind_of(declared), classes(declared)
    parts = (
        Part(f"CASE typeof({value}) WHEN '{usual}' THEN {value} END", _DECODERS.get(kind)),
        *(Part(f"CASE typeof({value}) WHEN '{other}' THEN {value} END") for other in others),
    )
    # Values sort as NULL, numbers, text, bytes. An index can serve these tests, unlike `typeof`.
    odd = f"{value} < '' OR {value} >= x''" if kind == "text" else f"{value} >= ''"
    collation = "COLLATE BINARY" if is_utf8 or kind != "text" else None
    comparable = _COMPARABLE.get(kind, ())
    return Column(name, declared, parts, comparable, f"{value} IS NULL OR {odd}", collation)


def _bools(ints: pl.Series) -> pl.Series:
    if ints.is_between(0, 1).all():
        return ints.cast(pl.Boolean)
    return to_column([bool(value) if value in (0, 1) else value for value in ints.to_list()])


def _iso(kind: type[date | time], text: str) -> object:
    return text if _NANOSECONDS.search(text) else kind.fromisoformat(text)


def _times(kind: Kind, texts: pl.Series) -> pl.Series:
    """Quick for text as the sink writes it."""
    if kind == "date" or kind == "datetime" or kind == "instant":
        dtype = pl.Date() if kind == "date" else pl.Datetime("us")
        times = texts.str.strptime(dtype, _FORMATS[kind], strict=False)
        if times.dt.year().is_between(1, 9999).all() and _as_text(kind, times).equals(texts):
            return times.dt.replace_time_zone("UTC") if kind == "instant" else times
    parse = partial(_iso, date if kind == "date" else time if kind == "time" else datetime)
    return values.parsed(parse, texts)


def _as_text(kind: Kind, times: pl.Series) -> pl.Series:
    return times.dt.to_string(_FORMATS[kind])


_DECODERS: dict[Kind, Callable[[pl.Series], pl.Series]] = {
    "bool": _bools,
    "duration": values.durations,
    "decimal": values.decimals,
    "json": values.from_json,
    **{kind: partial(_times, kind) for kind in _FORMATS},
}


def encoded(staged: pl.Series, kind: Kind, column: Declared, field: str) -> pl.Series:
    """What to store so that the column gives the same values back."""
    target = column.kind
    if kind == "null":
        return pl.Series(dtype=pl.Int64).clear(len(staged))
    if target == "json" and fits_json(kind):
        return staged if kind == "json" else as_json(to_values(staged), field)
    if kind in _FORMATS and (kind == target or {kind, target} == {"datetime", "instant"}):
        return _as_text(kind, staged)
    if kind == target:
        return staged.cast(pl.Int64) if kind in ("bool", "duration") else staged
    if (kind, target) == ("int", "decimal"):
        return staged.cast(pl.String)
    if kind == "decimal" and target in ("float", "number"):
        floats = staged.cast(pl.Float64)
        if to_values(values.decimals(floats.cast(pl.String))) == to_values(values.decimals(staged)):
            return floats
    elif _is_stored_as_it_is(staged, kind, target):
        return staged
    raise misfit(field, kind, column)


def _is_stored_as_it_is(staged: pl.Series, kind: Kind, target: Kind) -> bool:
    if target in ("null", "bytes"):  # These convert nothing.
        return kind in ("int", "float", "text", "bytes")
    if kind == "text":
        numbers = staged.str.strip_chars().cast(pl.Float64, strict=False)
        return (target == "number" or target in _FORMATS) and not numbers.is_finite().any()
    if (kind, target) == ("int", "float"):
        return staged.cast(pl.Float64).cast(pl.Int128).equals(staged.cast(pl.Int128))
    return kind in ("int", "float") and target in ("int", "number")


def check_storable(field: str, kind: Kind, column: pl.Series) -> None:
    if kind == "float" and column.is_nan().any():
        raise StoreError(f"`{field}` holds NaN, which SQLite would store as NULL.")
    if kind.endswith("[]") and not fits_json(kind):
        raise StoreError(f"`{field}` holds lists of {kind[:-2]} values, which JSON would not keep.")


def declared_for(kind: Kind) -> Declared:
    kind = "json" if kind.endswith("[]") else kind
    return Declared(SQL_TYPES[kind], kind)


def bound(param: Param) -> object:
    """A parameter, as a sink would store it."""
    name, kind = param.name, param.kind
    if kind.startswith("decimal"):
        raise StoreError(f"SQLite would compare :{name} as text. Give a float or a 64-bit int.")
    check_storable(name, kind, staged := to_column([param.value]))
    return encoded(staged, kind, declared_for(kind), name).item()

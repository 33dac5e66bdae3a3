"""How a column is selected and decoded, and which tests of it a server may make for Python."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import polars as pl

from scaldbook.formats.base import Condition
from scaldbook.formats.database.session import quoted
from scaldbook.lambdas.forms import Readings
from scaldbook.values import dtypes
from scaldbook.values.merge import patched

Bind = Callable[[object], str]
"""Takes a value for a statement, and gives the SQL that stands for it."""


class Part(NamedTuple):
    """An expression that gives some of a column's values, and is NULL for the others."""

    sql: str
    decode: Callable[[pl.Series], pl.Series] | None = None


@dataclass(frozen=True)
class Column:
    """`type` is as the server names it. `comparable` names the constants that it can test."""

    name: str
    type: str
    parts: tuple[Part, ...]
    comparable: tuple[str, ...] = ()
    odd: str = ""
    """SQL that is true for the values, NULL too, that Python may refuse to order."""

    collation: str | None = ""
    """A clause under which the server orders them as Python does, or None if there is none."""


def reference(name: str) -> str:
    """Unqualified, SQLite would take the name of a missing column for a string."""
    return f"t.{quoted(name)}"


def decoded(parts: Sequence[Part], arrays: Sequence[pl.Series]) -> pl.Series:
    def values(part: Part, array: pl.Series) -> pl.Series:
        return part.decode(array) if part.decode else array

    pairs = list(zip(parts, arrays, strict=True))
    first, *others = [pair for pair in pairs if pair[1].count()] or pairs[:1]
    column = values(*first)
    for part, array in others:
        column = patched(column, array.is_not_null(), values(part, array.drop_nulls()))
    return column


def kept(conditions: Sequence[Condition], columns: Mapping[str, Column], bind: Bind) -> list[str]:
    """A test that is true of every row that the conditions keep, or that one of them raises on."""
    if not conditions:
        return []
    (field, op, value), rest = conditions[0], conditions[1:]
    column = columns[field]
    if isinstance(value, Readings):
        return [*_kept_by_sql(column, op, value, bind), *kept(rest, columns, bind)]
    if family(value) not in column.comparable or (op != "==" and column.collation is None):
        return []
    if op == "==":
        return [f"{reference(field)} = {bind(value)}", *kept(rest, columns, bind)]
    test = f"{reference(field)} {column.collation} {op} {bind(value)}"
    return [f"({column.odd} OR {' AND '.join([test, *kept(rest, columns, bind)])})"]


def _kept_by_sql(column: Column, op: str, readings: Readings, bind: Bind) -> list[str]:
    """SQL converts a value of an odd type, where a server would just find it unequal."""
    usable = [each for each in readings if family(each) in column.comparable]
    if not usable or column.collation is None:
        return []
    if "float" in column.comparable and abs(usable[0]) >= dtypes.EXACT_IN_FLOAT:
        return []  # SQL would round an int to compare it with a float.
    collation = "" if op == "==" else column.collation  # An index has the column's own.
    test = f"{reference(column.name)} {collation} {op.replace('==', '=')} {bind(usable[0])}"
    return [f"({column.odd} OR {test})"]


def family(value: Any) -> str | None:
    """The name of a constant's type, if every store takes it as it is."""
    if type(value) is int:
        exact = abs(value) <= dtypes.EXACT_IN_FLOAT
        return "small int" if exact else "int" if abs(value) < 2**63 else None
    if type(value) is str and not value.isprintable():  # It may hold a NUL or a surrogate.
        return None
    if type(value) is datetime and value.tzinfo:
        return "aware datetime"
    return type(value).__name__

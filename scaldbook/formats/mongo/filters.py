"""Which of a filter's tests MongoDB may make for Python."""

import math
from collections.abc import Sequence
from typing import Any

from scaldbook.formats.base import Condition
from scaldbook.formats.database.columns import family
from scaldbook.formats.mongo.server import Document
from scaldbook.lambdas.forms import Readings
from scaldbook.values.dtypes import EXACT_IN_FLOAT

_OPERATORS = {"<": "$lt", "<=": "$lte", ">=": "$gte", ">": "$gt"}
_NUMBERS = ["int", "long", "double"]
_ORDERED = {"small int": _NUMBERS, "int": _NUMBERS, "float": _NUMBERS}
"""The stored types that order as in Python. Text may have a collation, and times are rounded."""


def is_plain(field: str) -> bool:
    """Whether a query would take the name for a field, and not for a path or an operator."""
    return bool(field) and "." not in field and not field.startswith("$")


def kept(conditions: Sequence[Condition]) -> Document:
    """Matches every document that the conditions keep, or that one of them raises on."""
    if not conditions or not is_plain(conditions[0].field):
        return {}
    (field, op, value), rest = conditions[0], kept(conditions[1:])
    if isinstance(value, Readings):
        return {"$and": [_kept_by_sql(field, op, value), rest]}
    kind = family(value)
    if op == "==" and (kind in _ORDERED or kind in ("str", "bool")):
        alike: list[Any] = [bool(value), int(value)] if value in (0, 1) else [value]
        return {"$and": [{field: {"$in": alike}}, rest]}
    if op == "==" or kind is None or kind not in _ORDERED:
        return {}
    odd = [{field: {"$not": {"$type": _ORDERED[kind]}}}, {field: {"$type": "array"}}]
    return {"$or": [*odd, {"$and": [{field: {_OPERATORS[op]: value}}, rest]}]}


def _kept_by_sql(field: str, op: str, readings: Readings) -> Document:
    """SQL converts a value of another type, and its NaN is the greatest number."""
    for value in readings:
        is_number = family(value) in ("small int", "float") and abs(value) < EXACT_IN_FLOAT
        if is_number or (op == "==" and family(value) == "str"):
            other = {"$not": {"$type": _NUMBERS if is_number else "string"}}
            tests = [{_OPERATORS.get(op, "$eq"): value}, other, {"$type": "array"}, math.nan]
            return {"$or": [{field: test} for test in tests]}
    return {}

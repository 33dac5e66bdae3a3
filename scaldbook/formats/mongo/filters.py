"""Which of a filter's tests MongoDB may make for Python."""

from collections.abc import Sequence
from typing import Any

from scaldbook.formats.base import Condition
from scaldbook.formats.database.columns import family
from scaldbook.formats.mongo.server import Document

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
    kind = family(value)
    if op == "==" and (kind in _ORDERED or kind in ("str", "bool")):
        alike: list[Any] = [bool(value), int(value)] if value in (0, 1) else [value]
        return {"$and": [{field: {"$in": alike}}, rest]}
    if op == "==" or kind is None or kind not in _ORDERED:
        return {}
    odd = [{field: {"$not": {"$type": _ORDERED[kind]}}}, {field: {"$type": "array"}}]
    return {"$or": [*odd, {"$and": [{field: {_OPERATORS[op]: value}}, rest]}]}

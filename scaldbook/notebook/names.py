"""The names that a `%%scald` cell has at hand."""

import re
from collections.abc import Container

import scaldbook

_MAGIC_LINE = re.compile(r"\s*(%%.*\n)*%%scald\b")


def dsl_names(among: Container[str] | None = None) -> dict[str, object]:
    """Each is imported when it is first asked for."""
    names = (name for name in (*scaldbook.__all__, "sb") if among is None or name in among)
    return {name: scaldbook if name == "sb" else getattr(scaldbook, name) for name in names}


def is_scald(cell: str) -> bool:
    """Whether the cell starts with the magic, perhaps under others such as `%%time`."""
    return bool(_MAGIC_LINE.match(cell))

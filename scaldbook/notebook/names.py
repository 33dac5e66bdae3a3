"""The names that a `%%scald` cell has at hand."""

import re

import scaldbook

_MAGIC_LINE = re.compile(r"\s*(%%.*\n)*%%scald\b")


def dsl_names() -> dict[str, object]:
    return {name: getattr(scaldbook, name) for name in scaldbook.__all__} | {"sb": scaldbook}


def is_scald(cell: str) -> bool:
    """Whether the cell starts with the magic, perhaps under others such as `%%time`."""
    return bool(_MAGIC_LINE.match(cell))

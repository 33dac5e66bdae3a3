"""Several lists side by side. Tasks call these, so this module imports no parser."""

from itertools import zip_longest
from typing import Any


def places(*lists: Any) -> list[tuple[Any, ...]]:
    for each in lists:
        if not isinstance(each, list | tuple | None):
            raise TypeError(f"UNNEST takes a list, not a {type(each).__name__}")
    return list(zip_longest(*(each or () for each in lists)))


def numbered_places(*lists: Any) -> list[tuple[Any, ...]]:
    return [(*items, number) for number, items in enumerate(places(*lists), 1)]

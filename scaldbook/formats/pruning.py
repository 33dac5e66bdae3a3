"""When the bounds of some rows prove that a filter drops them all."""

import operator
from collections.abc import Callable, Sequence
from datetime import date, datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from scaldbook.formats.base import Condition

_COMPARE = {"<": operator.lt, "<=": operator.le, ">=": operator.ge, ">": operator.gt}


class Bounds(NamedTuple):
    """Every value is of the type of `low`, and from `low` to `high`, unless it is None or NaN."""

    low: Any
    high: Any
    has_none: bool = False


def drops_all(conditions: Sequence[Condition], bounds_of: Callable[[str], Bounds | None]) -> bool:
    """Whether one test is false for every row, and neither it nor one before it can raise."""
    for field, op, value in conditions:
        bounds = bounds_of(field)
        if bounds is None or _family(bounds.low) != _family(value) or _family(value) is None:
            return False
        if isinstance(getattr(value, "tzinfo", None), ZoneInfo):
            return False  # Times in one zone compare by its clock, which runs back once a year.
        if op == "==":  # None equals nothing, and NaN fails every test.
            if value < bounds.low or value > bounds.high:
                return True
        elif bounds.has_none:
            return False
        elif not any(_COMPARE[op](end, value) for end in (bounds.low, bounds.high)):
            return True
    return False


def _family(value: object) -> str | None:
    """Values of one family compare with each other."""
    if type(value) is datetime:
        return "naive" if value.tzinfo is None else "aware"
    return {int: "number", float: "number", str: "text", date: "date"}.get(type(value))

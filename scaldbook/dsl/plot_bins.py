"""Bins of equal width, whose edges are round numbers or times."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

_DAY = 86_400
_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200]
_UNITS = {"day": _DAY, "hour": 3600, "minute": 60, "second": 1}
_SLACK = 1e-9  # As floats, 0.3 / 0.1 is just under 3.


@dataclass(frozen=True)
class Bins:
    step: Any
    name: str
    """Of the step, unless each bin holds one value."""

    number: Callable[[Any], int]
    """Of the bin that holds a value."""

    start: Callable[[int], Any]


def bins_between(low: Any, high: Any, most: int) -> Bins | None:
    """About that many, and no more than one over. None for values that have no distance."""
    if isinstance(low, date):
        return _of_times(low, high, most)
    if isinstance(low, int) and isinstance(high, int):
        step = int(_round_up(Decimal(max(1, -((low - high) // most)))))
        name = f"{step:,}" if step > 1 else ""
        return Bins(step, name, lambda x: int(x // step), lambda number: number * step)
    if not isinstance(low, int | float | Decimal):
        return None
    exact = _round_up((Decimal(high) - Decimal(low)) / most or Decimal(1))
    width = float(exact)
    return Bins(
        width,
        f"{width:,.12g}",
        lambda x: math.floor(float(x) / width + _SLACK),
        lambda number: float(number * exact),
    )


def _round_up(least: Decimal) -> Decimal:
    """1, 2 or 5 times a power of ten."""
    steps = (Decimal(digit).scaleb(least.adjusted()) for digit in (1, 2, 5, 10))
    return next(step for step in steps if float(step) >= float(least))


def _of_times(low: Any, high: Any, most: int) -> Bins:
    least, origin, choices = (high - low).total_seconds() / most, low, [_DAY]
    if isinstance(low, datetime):
        origin, choices = datetime(low.year, low.month, low.day, tzinfo=low.tzinfo), _SECONDS
    days = int(_round_up(Decimal(max(1, math.ceil(least / _DAY)))))
    seconds = next((choice for choice in choices if choice >= least), days * _DAY)
    unit = next(unit for unit, length in _UNITS.items() if seconds % length == 0)
    count, step = seconds // _UNITS[unit], timedelta(seconds=seconds)
    return Bins(
        step,
        f"{count:,} {unit}{'s' * (count > 1)}",
        lambda x: (x - origin) // step,
        lambda number: origin + number * step,
    )

"""A sum in which older amounts count for less."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
import polars as pl

from scaldbook.algebra.sketches import runs
from scaldbook.algebra.sketches.base import Sketch
from scaldbook.algebra.sketches.floats import Floats, as_float, as_floats
from scaldbook.algebra.sketches.runs import Array, Sizes
from scaldbook.algebra.sketches.scheme import within
from scaldbook.values import dtypes
from scaldbook.values.dtypes import Shape
from scaldbook.values.equality import since_epoch
from scaldbook.values.scalars import python_scalar


def _seconds(moment: Any) -> float:
    if isinstance(moment := python_scalar(moment), date):
        exact = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
        return since_epoch(exact).total_seconds()
    if not math.isfinite(moment):
        raise ValueError(f"a time must be finite, not {moment}")
    return as_float(moment)


@dataclass(frozen=True)
class _Fading(Floats):
    """The sum as it stood at the latest time, and that time."""

    half_life: float

    width = 2
    item_type = np.dtype((np.float64, 2))

    def __post_init__(self) -> None:
        within("half_life", self.half_life, 1e-30, 1e30)

    def item(self, value: Any) -> tuple[float, float]:
        if not isinstance(value, tuple | list) or len(value) != 2:
            raise TypeError("Decayed takes pairs of an amount and a time")
        amount, moment = value
        skipped = amount is None or moment is None
        return (0.0, math.nan) if skipped else (as_float(amount), _seconds(moment))

    def items(self, column: pl.Series) -> Array:
        if dtypes.shape_of(column.dtype) is Shape.TUPLE and len(column.struct.fields) == 2:
            amounts, times = dtypes.parts_of(column)
            if times.dtype in (pl.Date, pl.Datetime):
                micros = times.dt.epoch("us").to_numpy()  # Polars would multiply by a reciprocal.
                times = pl.Series(micros / 1e6, nan_to_null=True)
            present = amounts.is_not_null() & times.is_not_null()
            left, right = as_floats(amounts.filter(present)), as_floats(times.filter(present))
            if left is not None and right is not None and np.isfinite(right).all():
                pairs = np.full((len(column), 2), math.nan)
                pairs[present.to_numpy()] = np.column_stack([left, right])
                return pairs
        return super().items(column)

    def start(self, items: Array, sizes: Sizes) -> list[bytes]:
        present = ~np.isnan(items[:, 1])
        return self.reduced(list(items[present].T), runs.totals(present, sizes))

    def combined(self, columns: Sequence[Any], starts: Sizes, sizes: Sizes) -> Sequence[Array]:
        amounts, times = columns
        latest = np.maximum.reduceat(times, starts)
        faded = amounts * np.exp2((times - latest.repeat(sizes)) / self.half_life)
        return [np.add.reduceat(faded, starts), latest]


class Decayed(Sketch[_Fading]):
    """The sum of `(amount, time)` pairs, in which an amount halves every `half_life`.

    Times are numbers, or dates and datetimes with a `timedelta` or seconds for the half-life.

    >>> Decayed([(8, 0), (1, 20)], half_life=10)
    <Decayed to 3>
    """

    _SCHEME = _Fading

    def __init__(self, values: Iterable[Any] = (), *, half_life: float | timedelta) -> None:
        seconds = half_life.total_seconds() if isinstance(half_life, timedelta) else half_life
        self._fill(_Fading(within("half_life", seconds, 1e-30, 1e30)), values)

    def at(self, moment: Any = None) -> float:
        """The sum at a time, by default the latest. It cannot tell of an earlier one.

        >>> Decayed([(8, 0)], half_life=10).at(30)
        1.0
        """
        scheme, payload = self._parts
        if not payload:
            return 0.0
        amount, latest = scheme.floats(payload)
        elapsed = 0.0 if moment is None else _seconds(moment) - latest
        if elapsed < 0:
            raise ValueError(f"this sum holds amounts from after {moment}")
        return amount * math.exp2(-elapsed / scheme.half_life)

    def _summary(self) -> str:
        return f"to {self.at():g}"

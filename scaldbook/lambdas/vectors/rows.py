"""The rows that reach a point in a function, and those that must go to the real call."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from types import BuiltinMethodType
from typing import Any, TypeVar

import numpy as np
import polars as pl

from scaldbook.lambdas.refusal import UnsupportedError
from scaldbook.lambdas.vectors.operands import (
    MOST_ITEMS,
    Column,
    Constant,
    Ints,
    Items,
    Mask,
    Operand,
)

T = TypeVar("T")

_MOST_STEPS = 20_000
_MOST_REMEMBERED = 4096


@dataclass
class Run:
    """What all parts of one evaluation share."""

    call: Callable[..., Operand]  # `call(rows, function, *arguments)`, for `key=` and the like.
    cache: dict[Any, Any]  # Outlives the batch.
    stack: list[object] = field(default_factory=list)  # The functions being inlined.
    steps: int = 0

    def step(self) -> None:
        self.steps += 1
        if self.steps > _MOST_STEPS:
            raise UnsupportedError("takes too many steps to gain from columns")

    def remember(self, make: Callable[..., T], *constants: Any) -> T:
        """`make(*constants)`, computed once for all batches."""
        key = (make, *map(_identity, constants))
        if (entry := self.cache.get(key)) is None:
            if len(self.cache) > _MOST_REMEMBERED:
                self.cache.clear()
            entry = self.cache[key] = make(*constants), constants  # Held, so their ids stay theirs.
        result: T = entry[0]
        return result


def _identity(constant: Any) -> object:
    kind = type(constant)
    if kind is float:
        return kind, constant.hex()
    return (kind, constant) if kind in (int, str, BuiltinMethodType) else id(constant)


@dataclass(frozen=True, eq=False)
class Rows:
    """Operands hold `count` rows. Only the `active` ones reach this point; None means all."""

    run: Run
    count: int
    tripped: Mask
    active: Mask | None = None
    trip_owners: Callable[[Mask], None] | None = None

    def where(self, mask: Mask) -> "Rows":
        return self.instead(mask if self.active is None else mask & self.active)

    def instead(self, active: Mask) -> "Rows":
        return replace(self, active=None if active.all() else active)

    def inside(self, items: Items) -> "Rows":
        """One row for each item. An item that trips takes its owner along."""

        def trip_owners(mask: Mask) -> None:
            self.trip(items.counts(mask) > 0)

        live = self.live()
        active = None if live is None else live.repeat(items.lengths)
        return Rows(self.run, items.total, np.zeros(items.total, bool), active, trip_owners)

    def mask(self) -> Mask:
        return np.ones(self.count, bool) if self.active is None else self.active

    def live(self) -> Mask | None:
        """The rows whose results still matter; None means all."""
        return self.mask() & ~self.tripped if self.tripped.any() else self.active

    def trip(self, where: Any = True) -> None:
        """Leave the active rows in a mask, a Boolean series or a plain bool to the real call."""
        if not (where if isinstance(where, bool) else where.any()):
            return
        mask = self.mask() & (to_mask(where) if isinstance(where, pl.Series) else where)
        self.tripped[mask] = True
        if self.trip_owners:
            self.trip_owners(mask)

    def need(self, operand: Operand) -> None:
        """Trip the rows where the operand is None."""
        if isinstance(operand, Column) and operand.has_nulls:
            self.trip(operand.series.is_null())
        elif isinstance(operand, Constant) and operand.value is None:
            self.trip()

    def room_for(self, lengths: Ints) -> Ints:
        """The lengths to allocate: none for idle rows. Rows that would fill memory trip."""
        live = self.live()
        lengths = lengths.clip(0, MOST_ITEMS + 1) * (True if live is None else live)
        excess = lengths > MOST_ITEMS
        excess |= (lengths * ~excess).cumsum() > MOST_ITEMS
        self.trip(excess)
        return np.where(excess, 0, lengths)


def to_mask(series: pl.Series) -> Mask:
    return (series.fill_null(False) if series.has_nulls() else series).to_numpy()

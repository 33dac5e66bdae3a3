"""Aggregators made of the user's functions."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from itertools import starmap
from typing import Any

import polars as pl

from scaldbook.algebra.monoid import Combiner, Monoid, Presenter, Reducer
from scaldbook.lambdas.function import Function


@dataclass(frozen=True)
class Reduction(Reducer):
    merge: Function
    prepare: Function | None = None
    spread: bool = False  # Whether a value is a tuple of arguments.

    python_only = True

    def reduce(self, values: Iterator[Any]) -> Any:
        if self.prepare:
            prepare = self.prepare.call
            values = starmap(prepare, values) if self.spread else map(prepare, values)
            values = (value for value in values if value is not None)
        first = next(values, None)
        return reduce(self.merge.call, values, first)


@dataclass(frozen=True)
class Folding(Reducer):
    start: Function  # Takes nothing, and gives the first state.
    step: Function
    spread: bool
    with_none: bool

    python_only = True

    @property
    def keeps_none(self) -> bool:
        return self.with_none

    def reduce(self, values: Iterator[Any]) -> Any:
        state, step = deepcopy(self.start.call()), self.step.call
        if not self.spread:
            return reduce(step, values, state)
        for arguments in values:
            state = step(state, *arguments)
        return state


@dataclass(frozen=True)
class Applied(Presenter):
    present: Function

    def column(self, *states: pl.Series) -> None:
        return None

    def value(self, *states: Any) -> Any:
        return None if states[0] is None else self.present.call(states[0])


def reduction(
    merge: Function,
    prepare: Function | None = None,
    present: Function | None = None,
    spread: bool = False,
) -> Combiner:
    monoid = Monoid(Reduction(merge, prepare, spread), Reduction(merge))
    return Combiner((monoid,), Applied(present) if present else Presenter())


def folding(start: Function, step: Function, spread: bool, with_none: bool = False) -> Combiner:
    return Combiner((Monoid(Folding(start, step, spread, with_none), None),))

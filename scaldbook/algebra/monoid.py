"""The parts that an aggregator is made of.

Each has a column form and a Python form with one meaning. A state is an ordinary value, so a
partition that needed Python merges with one that did not.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

AtPlaces = Callable[[pl.Series], pl.Series]
"""From a place for each group, 0 for its least value, to the values at those places."""


@dataclass(frozen=True)
class Reducer(ABC):
    """Turns the values of a group, in order, into one."""

    @property
    def keeps_none(self) -> bool:
        return False

    python_only: ClassVar[bool] = False
    """Whether it calls a function of the user's."""

    bounded: ClassVar[bool] = False
    """Whether it is a sketch, which should take little memory however many values it sees."""

    def expression(self, values: pl.Expr, column: pl.Series) -> pl.Expr | None:
        """The aggregation of `values`, or None if Polars would not be exact on this column."""
        return None

    def of_lists(self, lists: pl.Series) -> pl.Series | None:
        """With no `expression`: every group's result from its list, or None to ask `reduce`."""
        return None

    @abstractmethod
    def reduce(self, values: Iterator[Any]) -> Any:
        """The same in Python. It is given no None unless it `keeps_none`."""

    def alone(self, column: pl.Series) -> pl.Series | None:
        """What each row would reduce to by itself, if that is cheap to say."""
        return None


@dataclass(frozen=True)
class Monoid:
    """Law: merging the states of consecutive runs of values gives the state of all of them.

    One with no `merge` must see a whole group at once.
    """

    start: Reducer
    merge: Reducer | None

    @classmethod
    def of(cls, reducer: Reducer) -> "Monoid":
        """For a reducer whose states are values like those that it reduces."""
        return cls(reducer, reducer)


@dataclass(frozen=True)
class Presenter:
    """Turns a group's final states into the result. This one gives its single state as it is."""

    def column(self, *states: pl.Series) -> pl.Series | None:
        """The results, or None to ask for `value` on each group."""
        return states[0]

    def value(self, *states: Any) -> Any:
        return states[0]

    def of_sorted(self, dtype: pl.DataType, sizes: pl.Series, at: AtPlaces) -> pl.Series | None:
        """If a state is a list of values, of which a few ranks matter: the results without it."""
        return None


@dataclass(frozen=True)
class Combiner:
    """An aggregator of one column."""

    monoids: tuple[Monoid, ...]
    presenter: Presenter = Presenter()

    @property
    def combinable(self) -> bool:
        return all(monoid.merge for monoid in self.monoids)

"""Functions that are written for columns, as SQL's expressions are, and need no compiling."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from scaldbook.values.codec import to_column, to_values

Comparison = tuple[int, str, Any]
"""An argument's place, an operator and a constant."""

Errors = Iterator[tuple[int, BaseException]]
"""Each row that failed, in order, with its first error."""

CallHelper = Callable[
    [int, Sequence[pl.Series], int], tuple[pl.Series, Mapping[int, BaseException]]
]
"""Calls one of the user's functions, by its place among a call's helpers, on so many rows."""


class Readings(tuple[Any, ...]):
    """A constant of SQL, in each type of value that it can be compared with as Python would.

    SQL's test drops None and raises on nothing that a reader must keep. NaN is its greatest float.
    """


@dataclass(frozen=True)
class Facts:
    """What a plan may assume of a function. These defaults assume nothing."""

    movable: bool = False
    """It has no effects, so it may be reordered, skipped or repeated."""

    total: bool = False
    """It also raises on no value of a type that it takes, so it may run on extra rows."""

    only_compares: bool = False
    """It gives the same for values that are equal as keys, such as `1` and `1.0`."""

    strict: frozenset[int] = frozenset()
    """The places of the arguments of which a None makes the result None or false."""

    selectivity: float | None = None
    """A guess at the share of rows for which it is true."""

    comparisons: tuple[Comparison, ...] = ()
    """Tests that hold wherever it is true. Their constants are `Readings`."""


class ColumnForm(ABC):
    counts: bool
    """Whether a helper may add to a counter."""

    @abstractmethod
    def evaluate(
        self, arguments: Sequence[pl.Series], rows: int, call_helper: CallHelper
    ) -> tuple[pl.Series, Errors]:
        """The result for each row. That of a row that failed means nothing."""

    @property
    @abstractmethod
    def facts(self) -> Facts: ...

    def __call__(self, *values: Any) -> Any:
        """The result for one row, which needs no helper."""
        column, errors = self.evaluate([to_column([value]) for value in values], 1, no_helper)
        for _, error in errors:
            raise error
        return to_values(column)[0]


def no_helper(helper: int, arguments: Sequence[pl.Series], rows: int) -> Any:
    raise TypeError("only a run can call a Python function in SQL")

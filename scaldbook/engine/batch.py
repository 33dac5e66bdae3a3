"""Rows between two steps. A column converts to or from Python only when a step needs it to."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from itertools import compress
from types import NoneType
from typing import Any, Self

import polars as pl

from scaldbook.plan.origin import Origin
from scaldbook.values.cached import cached_property
from scaldbook.values.codec import to_column, to_values
from scaldbook.values.frames import frame_of, where

IMMUTABLE = frozenset({int, float, str, bytes, bool, NoneType})


def copied(state: Any) -> Any:
    """A function may change its state in place, and a row keeps the state as it was then."""
    parts = state if type(state) is tuple else (state,)
    return state if IMMUTABLE.issuperset(map(type, parts)) else deepcopy(state)


def stored(values: list[Any], origin: Origin) -> pl.Series:
    """The column for what a step's function gave."""
    try:
        return to_column(values)
    except Exception as error:
        error = TypeError(f"the function gave a value that cannot be pickled ({error})")
        raise origin.failure({}, error) from error


class Arrow:
    """A column that came as Arrow."""

    def __init__(self, series: pl.Series) -> None:
        self.series = series

    def values(self, last_use: bool = False) -> list[Any]:
        # A function may change a list that it is given, so each gets its own.
        return to_values(self.series) if self.series.dtype.is_nested() else self._scalars

    @cached_property
    def _scalars(self) -> list[Any]:
        return to_values(self.series)


class Listed:
    """A column that a Python function gave. The next one can take it as it is."""

    def __init__(self, items: list[Any], origin: Origin) -> None:
        self.items, self.origin = items, origin

    @cached_property
    def series(self) -> pl.Series:
        return stored(self.items, self.origin)

    def values(self, last_use: bool = False) -> list[Any]:
        if last_use or IMMUTABLE.issuperset(map(type, self.items)):
            return self.items
        return to_values(self.series)


Column = Arrow | Listed


@dataclass(frozen=True)
class Batch:
    columns: Mapping[str, Column]
    height: int

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Self:
        return cls({series.name: Arrow(series) for series in frame.get_columns()}, frame.height)

    def frame(self) -> pl.DataFrame:
        return frame_of({name: column.series for name, column in self.columns.items()}, self.height)

    def row(self, index: int) -> dict[str, Any]:
        return {
            name: column.items[index]
            if isinstance(column, Listed)
            else to_values(column.series.slice(index, 1))[0]
            for name, column in self.columns.items()
        }

    def only(self, fields: Iterable[str]) -> "Batch":
        return Batch({name: self.columns[name] for name in fields}, self.height)

    def filter(self, mask: pl.Series) -> "Batch":
        kept = int(mask.sum())
        if kept == self.height:
            return self
        arrow = {name: c.series for name, c in self.columns.items() if isinstance(c, Arrow)}
        filtered = dict(Batch.of(where(frame_of(arrow, self.height), mask)).columns)
        flags = mask.to_list() if len(arrow) < len(self.columns) else []
        for name, column in self.columns.items():
            if isinstance(column, Listed):
                filtered[name] = Listed(list(compress(column.items, flags)), column.origin)
        return Batch(filtered, kept).only(self.columns)

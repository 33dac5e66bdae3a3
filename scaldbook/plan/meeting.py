"""What SQL's union does beyond a pipe's: it gives each column one type."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from scaldbook.plan.fields import Fields


class Offer(NamedTuple):
    """A type that a column has in some batch."""

    dtype: pl.DataType
    has_values: bool


@dataclass(frozen=True)
class Meeting(ABC):
    """The types in which a union's inputs meet, for some `fields`."""

    fields: Fields

    @abstractmethod
    def offers(self, column: pl.Series) -> set[Offer]: ...

    @abstractmethod
    def is_told(self, offers: Collection[Offer]) -> bool:
        """Whether these, from one input, are enough to know its type."""

    @abstractmethod
    def chosen(self, field: str, offers: Collection[Offer]) -> pl.DataType:
        """Raises a `PlanError` if there is none."""

    @abstractmethod
    def converted(self, column: pl.Series, dtype: pl.DataType) -> pl.Series:
        """To the chosen type, which may have been chosen before this column was seen."""

"""Where a part of a plan came from."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from scaldbook.errors import Place, StepError
from scaldbook.plan.fields import shown_names
from scaldbook.values.equality import shared_equality_keys
from scaldbook.values.sql_equality import shared_sql_keys


@dataclass(frozen=True)
class Position:
    """Some rows of a source: one of a run's readers, one of its splits, and a range in that."""

    reader: int
    split: int
    rows: range


@dataclass
class Clues:
    """What is known of a failure, and gathered on its way from a task to the user."""

    number: int
    row: dict[str, Any]  # With just the fields that the run carried, hidden ones too.
    position: Position | None = None  # What the task had last read.
    group: pl.DataFrame | None = None  # The input of a function of groups.
    witness: Any = None


@dataclass(frozen=True, eq=False)
class Origin:
    """One call of a verb. Every node and step that the call made shares this object."""

    verb: str
    label: str
    place: Place = field(default_factory=Place.of_caller)

    number: int = -1
    """In a run, each node has a copy of its own, with its place in the plan as it was written."""

    trapped: bool = False
    """Whether, in this run, a trap takes the rows on which the node raises."""

    is_sql: bool = False
    """Whether a query made it. SQL finds more keys equal than Python does."""

    counted_as: int | None = None
    """If a rewrite changed its rows: the number of the node that was to give those, or -1."""

    @property
    def counted(self) -> int:
        """The number that its rows are counted under."""
        return self.number if self.counted_as is None else self.counted_as

    def counting_as(self, number: int) -> "Origin":
        return self if number == self.counted else replace(self, counted_as=number)

    @contextmanager
    def comparing(self) -> Iterator[None]:
        """Values that Python cannot hash or order fail this step."""
        try:
            yield
        except (TypeError, ValueError) as error:
            raise self.failure({}, error) from error

    def shared_keys(
        self, some: Sequence[pl.Series], others: Sequence[pl.Series]
    ) -> list[tuple[pl.Series, pl.Series]]:
        """For each key of a join, columns that Polars finds equal where this step does the keys."""
        shared = shared_sql_keys if self.is_sql else shared_equality_keys
        with self.comparing():
            return [shared(a, b) for a, b in zip(some, others, strict=True)]

    def failure(self, row: Mapping[str, Any], cause: BaseException) -> StepError:
        shown = {name: row[field] for field, name in shown_names(row).items()}
        error = StepError(self.label, self.place, shown, cause)
        error.clues = Clues(self.number, dict(row))
        return error

"""The rows on which a term is evaluated, and those of them that have failed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache

import polars as pl

from scaldbook.lambdas.forms import CallHelper
from scaldbook.queries.scalars.calling import Failure, Result
from scaldbook.queries.scalars.columns import length_of, spread, taken

Name = int | str
"""The place of one of the call's inputs, or the name of a variable."""


@dataclass(frozen=True)
class Scope:
    column: Callable[[Name], pl.Series]
    count: int
    call_helper: CallHelper
    failures: list[Failure] = field(default_factory=list)

    def with_variables(self, variables: dict[Name, pl.Series]) -> "Scope":
        def column(name: Name) -> pl.Series:
            return variables[name] if name in variables else self.column(name)

        return replace(self, column=column)

    def apart(self) -> "Scope":
        """The same rows, with failures of their own."""
        return replace(self, failures=[])

    def of_rows(self, rows: pl.Series) -> "Scope":
        """Some of the rows, perhaps repeated, with failures of their own."""
        column = cache(lambda name: taken(self.column(name), rows))
        return Scope(column, len(rows), self.call_helper)

    def take(self, result: Result, columns: Iterable[pl.Series]) -> pl.Series:
        """The result of a function of the columns. What fails on constants fails on every row."""
        for rows, error in result.failures:
            if len(rows) and length_of(list(columns)) == 1:
                self._fail_all(error(0))
            elif len(rows):
                self.failures.append(Failure(rows, error))
        return result.column

    def _fail_all(self, error: BaseException) -> None:
        rows = pl.int_range(self.count, dtype=pl.UInt32, eager=True)
        self.failures.append(Failure(rows, lambda _: error))

    def fail_within(self, wanted: pl.Series, failure: Failure) -> None:
        """Takes a failure, but for the rows whose result nobody wants."""
        places = spread(wanted, self.count).gather(failure.rows).arg_true()
        kept = Failure(failure.rows.gather(places), lambda place: failure.error(places[place]))
        self.failures.append(kept)

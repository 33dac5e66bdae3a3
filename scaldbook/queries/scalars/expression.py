"""A term as the function of a plan's step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from scaldbook.lambdas.forms import CallHelper, ColumnForm, Errors, Facts, no_helper
from scaldbook.lambdas.function import Function, capture
from scaldbook.plan.fields import Fields
from scaldbook.plan.steps import Call
from scaldbook.queries.scalars import facts, kinds
from scaldbook.queries.scalars.calling import Columns, Failure, Result, by_type
from scaldbook.queries.scalars.columns import length_of, spread
from scaldbook.queries.scalars.scope import Scope
from scaldbook.queries.scalars.terms import Term


@dataclass(frozen=True)
class Expression(ColumnForm):
    term: Term
    counts: bool = False

    def evaluate(
        self, arguments: Sequence[pl.Series], rows: int, call_helper: CallHelper = no_helper
    ) -> tuple[pl.Series, Errors]:
        def compute(columns: Columns, count: int) -> Result:
            scope = Scope(dict[Any, pl.Series](enumerate(columns)).__getitem__, count, call_helper)
            return Result(spread(self.term.evaluate(scope), count), scope.failures)

        if facts.chooses(self.term) and any(kinds.is_mixed(each.dtype) for each in arguments):
            # The branches of a choice meet in a type that a row's own values decide.
            column, failures = by_type(arguments, lambda part: compute(part, length_of(part)))
        else:
            column, failures = compute(arguments, rows)
        if isinstance(column.dtype, pl.Decimal):
            column = column.cast(pl.Decimal(kinds.DIGITS, column.dtype.scale))
        return column, _first_errors(failures)

    @property
    def facts(self) -> Facts:
        return facts.of(self.term)


def _first_errors(failures: Sequence[Failure]) -> Iterator[tuple[int, BaseException]]:
    if not failures:
        return
    rows = np.concatenate([failure.rows.to_numpy() for failure in failures])
    ends = np.cumsum([len(failure.rows) for failure in failures])
    for row, first in zip(*np.unique(rows, return_index=True), strict=True):
        owner = ends.searchsorted(first, "right")
        failure = failures[owner]
        yield int(row), failure.error(int(first - ends[owner] + len(failure.rows)))


def call_of(
    term: Term, text: str, inputs: Fields, outputs: Fields, helpers: tuple[Function, ...]
) -> Call:
    form = Expression(term, any(helper.counts for helper in helpers))
    function = replace(capture(form), text=text)
    return Call(function, inputs, outputs, unpack=len(outputs) > 1, helpers=helpers)

"""The terms that evaluate a part only for the rows that need it."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.calling import Invocation
from scaldbook.queries.scalars.columns import either, is_true, only, placed, spread
from scaldbook.queries.scalars.kernels import KERNELS
from scaldbook.queries.scalars.scope import Scope
from scaldbook.queries.scalars.terms import Term
from scaldbook.values import dtypes

Branch = tuple[pl.Series, pl.Series]
"""The rows that take a branch, as flags, and its values."""


@dataclass(frozen=True)
class Connective(Term):
    """AND or OR of conditions, from left to right."""

    operands: tuple[Term, ...]
    is_and: bool

    @property
    def children(self) -> Sequence[Term]:
        return self.operands

    def evaluate(self, scope: Scope) -> pl.Series:
        result = _flags(self.operands[0].evaluate(scope))
        for operand in self.operands[1:]:
            undecided = result if self.is_and else ~result
            undecided = undecided.fill_null(True) if undecided.has_nulls() else undecided
            flags = _flags(operand.evaluate_where(undecided, scope))
            result = result & flags if self.is_and else result | flags
        return result


@dataclass(frozen=True)
class Case(Term):
    conditions: tuple[Term, ...]
    values: tuple[Term, ...]  # One more than the conditions.
    text: str
    text_wins: bool = False  # In Spark, what meets text becomes text.

    @property
    def children(self) -> Sequence[Term]:
        return *self.conditions, *self.values

    def evaluate(self, scope: Scope) -> pl.Series:
        left, branches = pl.Series([True]), []
        for condition, value in zip(self.conditions, self.values, strict=False):
            chosen = left & is_true(_flags(condition.evaluate_where(left, scope)))
            branches.append((chosen, value.evaluate_where(chosen, scope)))
            left = left & ~chosen
        branches.append((left, self.values[-1].evaluate_where(left, scope)))
        return _merged(branches, self, scope)


@dataclass(frozen=True)
class Coalesce(Term):
    values: tuple[Term, ...]
    text: str
    text_wins: bool = False

    @property
    def children(self) -> Sequence[Term]:
        return self.values

    def evaluate(self, scope: Scope) -> pl.Series:
        left, branches = pl.Series([True]), []
        for value in self.values[:-1]:
            column = value.evaluate_where(left, scope)
            branches.append((left & column.is_not_null(), column))
            left = left & column.is_null()
        branches.append((left, self.values[-1].evaluate_where(left, scope)))
        return _merged(branches, self, scope)


def _flags(column: pl.Series) -> pl.Series:
    return column if column.dtype == pl.Boolean else column.cast(pl.Boolean)


def _merged(branches: Sequence[Branch], choice: Case | Coalesce, scope: Scope) -> pl.Series:
    """Each row's value, in the type in which all the branches meet, taken or not."""
    branches = [(chosen, kinds.standard(column)) for chosen, column in branches]
    try:
        dtype = kinds.common(column.dtype for _, column in branches)
    except kinds.MismatchError:
        dtype = dtypes.OBJECT  # Each value stays as it is.
    kernel = ":meet"
    if choice.text_wins and any(column.dtype == kinds.VARCHAR for _, column in branches):
        dtype, kernel = kinds.VARCHAR, ":spark_cast"
    if not kinds.is_mixed(dtype):
        convert = Invocation(KERNELS[kernel], {"dtype": dtype}, choice.text)
        branches = [_converted(branch, dtype, convert, scope) for branch in branches]
    if len({column.dtype for _, column in branches}) > 1:
        picks = [(spread(chosen, scope.count), column) for chosen, column in branches]
        parts = [(c.arg_true(), spread(column, scope.count).filter(c)) for c, column in picks]
        return placed(parts, scope.count)
    result = branches[-1][1]
    for chosen, column in branches[:-1]:
        result = either(chosen, column, result)
    return result


def _converted(branch: Branch, dtype: pl.DataType, convert: Invocation, scope: Scope) -> Branch:
    chosen, column = branch
    if column.dtype == dtype:
        return branch
    result = convert([column])
    if result.failures:
        result = convert([column := only(chosen, column)])
    return chosen, scope.take(result, [column])

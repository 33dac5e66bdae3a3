"""An expression as a tree that evaluates itself on columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import polars as pl

from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.calling import Failure, Invocation, Result
from scaldbook.queries.scalars.columns import (
    is_true,
    kept_items,
    only,
    owners_of,
    placed,
    positions_of,
    spread,
)
from scaldbook.queries.scalars.kernels import KERNELS
from scaldbook.queries.scalars.scope import Name, Scope
from scaldbook.queries.scalars.table import Kernel
from scaldbook.values import dtypes
from scaldbook.values.cached import cached_property
from scaldbook.values.codec import to_column

Forgiven = tuple[type[Exception], ...]

_WORTH_PICKING = 8
"""Computing every row is quicker than picking some, unless fewer than one in this are wanted."""


@dataclass(frozen=True)
class Term(ABC):
    @abstractmethod
    def evaluate(self, scope: Scope) -> pl.Series:
        """A value for each row of the scope, or one for them all."""

    @property
    def children(self) -> Sequence["Term"]:
        return ()

    def walk(self) -> Iterator["Term"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @cached_property
    def costly(self) -> bool:
        return any(child.costly for child in self.children)

    def evaluate_where(self, wanted: pl.Series, scope: Scope) -> pl.Series:
        """Only the wanted rows can fail or reach a UDF. The others have any value of the type."""
        if not self.children and not self.costly:
            return self.evaluate(scope)
        wanted = spread(wanted, scope.count)
        if not self.costly and wanted.sum() * _WORTH_PICKING >= scope.count:
            column = self.evaluate(inner := scope.apart())
            for failure in inner.failures:
                scope.fail_within(wanted, failure)
            return column
        rows = wanted.arg_true()
        column = self.evaluate(inner := scope.of_rows(rows))
        scope.failures.extend(failure.among(rows) for failure in inner.failures)
        return placed([(rows, column)], scope.count)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what it has cached."""
        return type(self), tuple(getattr(self, each.name) for each in fields(self))


@dataclass(frozen=True)
class Field(Term):
    name: Name

    def evaluate(self, scope: Scope) -> pl.Series:
        return scope.column(self.name)


@dataclass(frozen=True)
class Constant(Term):
    value: Any
    dtype: pl.DataType | None = None  # For a value that does not tell it, such as NULL.

    @cached_property
    def column(self) -> pl.Series:
        column = to_column([self.value])
        return column if self.dtype is None else column.cast(self.dtype)

    def evaluate(self, scope: Scope) -> pl.Series:
        return self.column


@dataclass(frozen=True)
class Apply(Term):
    """A function of the table. A row that fails with an error that it `forgives` is NULL."""

    name: str
    arguments: tuple[Term, ...]
    text: str = ""
    options: tuple[tuple[str, Any], ...] = ()
    forgives: Forgiven = ()

    @property
    def kernel(self) -> Kernel:
        return KERNELS[self.name]

    @property
    def children(self) -> Sequence[Term]:
        return self.arguments

    @cached_property
    def costly(self) -> bool:
        return self.kernel.costly or any(child.costly for child in self.children)

    def evaluate(self, scope: Scope) -> pl.Series:
        columns = [argument.evaluate(scope) for argument in self.arguments]
        column, failures = Invocation(self.kernel, dict(self.options), self.text)(columns)
        counted = [f for f in failures if len(f.rows) and not isinstance(f.error(0), self.forgives)]
        return scope.take(Result(column, counted), columns)


@dataclass(frozen=True)
class Let(Term):
    """Computes a value once, for a body that uses it several times."""

    name: str
    value: Term
    body: Term

    @property
    def children(self) -> Sequence[Term]:
        return self.value, self.body

    def evaluate(self, scope: Scope) -> pl.Series:
        return self.body.evaluate(scope.with_variables({self.name: self.value.evaluate(scope)}))


@dataclass(frozen=True)
class Try(Term):
    body: Term

    @property
    def children(self) -> Sequence[Term]:
        return (self.body,)

    def evaluate(self, scope: Scope) -> pl.Series:
        column = self.body.evaluate(inner := scope.apart())
        passed = np.ones(scope.count, bool)
        for failure in inner.failures:
            passed[failure.rows.to_numpy()] = False
        return only(pl.Series(passed), column)


@dataclass(frozen=True)
class Random(Term):
    costly = True

    def evaluate(self, scope: Scope) -> pl.Series:
        return pl.Series(np.random.default_rng().random(scope.count))


@dataclass(frozen=True)
class Udf(Term):
    """One of the call's helpers. If it is `strict`, a row with a NULL argument never reaches it."""

    helper: int
    arguments: tuple[Term, ...]
    strict: bool
    costly = True

    @property
    def children(self) -> Sequence[Term]:
        return self.arguments

    def evaluate(self, scope: Scope) -> pl.Series:
        columns = [spread(argument.evaluate(scope), scope.count) for argument in self.arguments]
        wanted = np.ones(scope.count, bool)
        for column in columns if self.strict else ():
            wanted &= column.is_not_null().to_numpy()
        for failure in scope.failures:
            wanted[failure.rows.to_numpy()] = False
        rows, is_whole = pl.Series(wanted).arg_true(), wanted.all()
        arguments = columns if is_whole else [column.gather(rows) for column in columns]
        column, errors = scope.call_helper(self.helper, arguments, len(rows))
        if errors:
            raised = list(errors.values())
            scope.failures.append(Failure(rows.gather(list(errors)), raised.__getitem__))
        return column if is_whole else placed([(rows, column)], scope.count)


@dataclass(frozen=True)
class EachItem(Term):
    """Transforms or filters lists. The variables are an item and, perhaps, its position."""

    lists: Term
    variables: tuple[str, ...]
    body: Term
    filters: bool
    first_position: int

    @property
    def children(self) -> Sequence[Term]:
        return self.lists, self.body

    def evaluate(self, scope: Scope) -> pl.Series:
        lists = kinds.standard(spread(self.lists.evaluate(scope), scope.count))
        if lists.dtype == pl.Null:
            return lists
        items, lengths = dtypes.items_of(lists)
        owners = owners_of(lengths)
        positions = positions_of(lengths) + (self.first_position - 1)
        inner = scope.of_rows(owners).with_variables(
            dict(zip(self.variables, (items, positions), strict=False))
        )
        results = spread(self.body.evaluate(inner), len(items))
        scope.failures.extend(failure.among(owners) for failure in inner.failures)
        if self.filters:
            return kept_items(items, is_true(results.cast(pl.Boolean)), lengths)
        return dtypes.list_of(results, lengths)

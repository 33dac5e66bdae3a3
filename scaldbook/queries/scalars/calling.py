"""Calling a function of the table on columns of any types, of which some rows may fail."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import compress
from typing import Any, NamedTuple

import polars as pl

from scaldbook.credentials import redacted
from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.columns import groups_of, length_of, placed, spread, taken
from scaldbook.queries.scalars.kinds import MismatchError
from scaldbook.queries.scalars.table import Kernel, RaisedError, RowsError
from scaldbook.values import dtypes
from scaldbook.values.codec import to_values

Columns = Sequence[pl.Series]


class Failure(NamedTuple):
    """Rows that failed. `error` takes a place among them."""

    rows: pl.Series
    error: Callable[[int], BaseException]

    def among(self, rows: pl.Series) -> "Failure":
        """The same, for rows that were taken from others."""
        return self._replace(rows=rows.gather(self.rows))


class Result(NamedTuple):
    """The column is NULL at the rows that failed."""

    column: pl.Series
    failures: Sequence[Failure] = ()


def by_type(columns: Columns, compute: Callable[[Columns], Result], deeply: bool = False) -> Result:
    """Computes the rows of each combination of types apart, as if each were a batch."""
    mixed = [kinds.is_mixed(column.dtype, deeply) for column in columns]
    if not any(mixed):
        return compute(columns)

    def typed(part: Columns) -> Result:
        pairs = zip(part, mixed, strict=True)
        return compute([kinds.unmixed(each) if is_mixed else each for each, is_mixed in pairs])

    varying = [kinds.type_codes(each, deeply) for each in compress(columns, mixed) if len(each) > 1]
    if not varying:
        return typed(columns)
    return _in_groups(groups_of(varying), columns, typed)


def _in_groups(groups: Columns, columns: Columns, compute: Callable[[Columns], Result]) -> Result:
    parts, failures = [], []
    for rows in groups:
        column, failed = compute([taken(each, rows) for each in columns])
        parts.append((rows, column))
        failures += [failure.among(rows) for failure in failed]
    return Result(placed(parts, length_of(columns)), failures)


class Invocation(NamedTuple):
    """`text` is the piece of SQL that errors quote."""

    kernel: Kernel
    options: Mapping[str, Any]
    text: str

    def __call__(self, columns: Columns) -> Result:
        columns = list(map(kinds.standard, columns))
        if self.kernel.heeds == "no type":
            return self._by_setting(columns)
        return by_type(columns, self._by_setting, deeply=self.kernel.heeds == "whole type")

    def _by_setting(self, columns: Columns) -> Result:
        varying = [
            column
            for place, column in enumerate(columns)
            if self.kernel.parameter(place).is_setting and len(column) > 1
        ]
        if not varying:
            return self._sparing(columns)
        return _in_groups(groups_of(varying), columns, self._sparing)

    def _sparing(self, columns: Columns) -> Result:
        """The rows that fail are set aside, and the others are tried again."""
        count = length_of(columns)
        try:
            return Result(self._computed(columns, count))
        except MismatchError:
            types = " and ".join(kinds.name_of(column.dtype) for column in columns)
            error = RowsError(pl.Series([True]), f"cannot take {types}", TypeError)
        except RowsError as raised:
            error = raised
        bad = spread(error.rows, count)
        present = [column.is_not_null() for column in columns]
        blamed = reduce(operator.and_, present, bad) if self.kernel.strict else bad
        failure = self._failure(blamed.arg_true(), error, columns)
        if not count or error.kind is TypeError:
            return Result(dtypes.nulls(count), [failure])
        rest = (~bad).arg_true()
        column, failures = self._sparing([taken(c, rest) if len(rest) else c[:0] for c in columns])
        later = [each.among(rest) for each in failures]
        return Result(placed([(rest, column)], count), [failure, *later])

    def _computed(self, columns: Columns, count: int) -> pl.Series:
        kernel = self.kernel
        arguments: list[Any] = []
        for place, column in enumerate(columns):
            parameter = kernel.parameter(place)
            column = parameter.convert(column)
            if parameter.is_setting:
                if not column.count():
                    return dtypes.nulls(count)
                arguments += to_values(column[:1])
            elif kernel.strict and column.dtype == pl.Null:
                return dtypes.nulls(count)
            else:
                arguments.append(column if kernel.broadcasts else spread(column, count))
        return kernel.compute(*arguments, **self.options)

    def _failure(self, rows: pl.Series, error: RowsError, columns: Columns) -> Failure:
        def described(place: int) -> Exception:
            if isinstance(error, RaisedError):
                return error.kind(redacted(error.reason))
            row = rows[place]
            values = (to_values(c if len(c) == 1 else c.slice(row, 1))[0] for c in columns)
            given = ", ".join(map(_brief, values))
            return error.kind(f"`{self.text}` {error.reason} (given {given})")

        return Failure(rows, described)


def _brief(value: object) -> str:
    """A secret is masked before the text is cut."""
    if value is None:
        return "NULL"
    text = redacted(repr(value) if isinstance(value, str) else str(value))
    return text if len(text) <= 60 else f"{text[:57]}..."

"""Compares a compiled function with the real call."""

import dataclasses
from datetime import datetime

import polars as pl

from scaldbook.lambdas.compiler import Goal, NotCompilable, interpret
from scaldbook.lambdas.function import Function, capture
from scaldbook.values.codec import to_column, to_values

_WANTED = {Goal.VALUE: lambda result: result, Goal.TRUTH: bool, Goal.ITEMS: list}


def exactly(value):
    """Equal only for values of the same type at every depth. It tells 0.0 from -0.0."""
    if isinstance(value, list | tuple):
        return type(value), [exactly(item) for item in value]
    if isinstance(value, dict):
        return type(value), [(exactly(key), exactly(item)) for key, item in value.items()]
    if isinstance(value, set | frozenset):
        return type(value), sorted(map(repr, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return type(value), [exactly(getattr(value, f.name)) for f in dataclasses.fields(value)]
    return type(value), repr(value), isinstance(value, datetime) and value.fold


def check(fn, *columns, goal=Goal.VALUE):
    """Assert that it compiles and equals the real call. Returns the rows that fall back."""
    function = fn if isinstance(fn, Function) else capture(fn)
    columns = [c if isinstance(c, pl.Series) else to_column(c) for c in columns]
    count = len(columns[0])
    evaluation = interpret(function, columns, count, goal)
    assert len(evaluation.column) == count
    fallback = [False] * count if evaluation.fallback is None else evaluation.fallback.to_list()
    kept = pl.Series(fallback, dtype=pl.Boolean).not_()
    results = iter(to_values(evaluation.column.filter(kept)))
    for row, falls_back in zip(zip(*map(to_values, columns), strict=True), fallback, strict=True):
        if not falls_back:
            result = next(results)
            try:
                expected = _WANTED[goal](function.call(*row))
            except Exception as error:
                raise AssertionError(
                    f"{function.text} on {row}: {result!r}, not {error!r}"
                ) from None
            assert exactly(result) == exactly(expected), (
                f"{function.text} on {row}: {result!r}, not {expected!r}"
            )
    return [place for place, falls_back in enumerate(fallback) if falls_back]


def refusal(fn, *columns, goal=Goal.VALUE):
    """Why the function does not compile, or None if it does."""
    try:
        check(fn, *columns, goal=goal)
    except NotCompilable as error:
        return error
    return None

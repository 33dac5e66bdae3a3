"""Calling a function on a batch: compiled where that is exact, and as Python elsewhere."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice, repeat, starmap
from operator import itemgetter
from typing import Any

import polars as pl

from scaldbook.credentials import redacted
from scaldbook.engine.batch import Arrow, Batch, Column, Listed, stored
from scaldbook.engine.context import Context, check_stop
from scaldbook.lambdas.compiler import Evaluation, Goal, NotCompilable, evaluate
from scaldbook.lambdas.forms import ColumnForm
from scaldbook.plan.fields import visible
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import Call
from scaldbook.values import classes, dtypes
from scaldbook.values.codec import to_values
from scaldbook.values.dtypes import Shape
from scaldbook.values.frames import numbered
from scaldbook.values.merge import patched

_SLICE_SECONDS = 0.02

RowAt = Callable[[int], dict[str, Any]]

Failures = dict[int, BaseException]
"""Under a trap, each row's first error. Such a row has None for a result."""


def apply(
    origin: Origin,
    call: Call,
    batch: Batch,
    goal: Goal,
    context: Context,
    dying: Collection[str] = (),
    failures: Failures | None = None,
) -> Column:
    """The function's results. No later step reads the `dying` fields."""
    if isinstance(form := call.function.call, ColumnForm):
        return Arrow(_by_columns(origin, call, form, batch, goal, context, failures))
    evaluation = compiled(call, batch, goal, context)
    if evaluation is None:
        dying = dying if failures is None else ()  # A trap reads them, as they were.
        arguments = [batch.columns[name].values(name in dying) for name in call.inputs]
        results = _python(context.callable(call.function), goal, arguments, batch.height)
        column: Column = Listed(
            each_row(origin, results, batch.height, batch.row, failures), origin
        )
        slow = batch.height
    elif evaluation.fallback is None:
        column, slow = Arrow(evaluation.column), 0
    else:
        rows = evaluation.fallback.arg_true()
        arguments = [to_values(batch.columns[name].series.gather(rows)) for name in call.inputs]
        results = _python(context.callable(call.function), goal, arguments, slow := len(rows))
        among: Failures | None = None if failures is None else {}
        drawn = each_row(origin, results, slow, lambda index: batch.row(rows[index]), among)
        column = Arrow(patched(evaluation.column, evaluation.fallback, stored(drawn, origin)))
        if among and failures is not None:
            failures.update(zip(rows.gather(list(among)), among.values(), strict=True))
    if not call.ours:
        context.tally.count(origin, batch.height - slow, slow)
    return column


def _by_columns(
    origin: Origin,
    call: Call,
    form: ColumnForm,
    batch: Batch,
    goal: Goal,
    context: Context,
    failures: Failures | None,
) -> pl.Series:
    def call_helper(
        place: int, arguments: Sequence[pl.Series], rows: int
    ) -> tuple[pl.Series, Failures]:
        columns = {name: Arrow(each) for name, each in numbered("a", arguments).items()}
        helper, given = Call(call.helpers[place], tuple(columns)), Batch(columns, rows)
        raised: Failures = {}
        return apply(origin, helper, given, Goal.VALUE, context, (), raised).series, raised

    arguments = [batch.columns[name].series for name in call.inputs]
    column, errors = form.evaluate(arguments, batch.height, call_helper)
    failed = []
    for row, error in errors:
        if failures is None:
            raise origin.failure(batch.row(row), error) from error
        failures[row] = error
        failed.append(row)
    if failed:
        column = dtypes.keep_where(~pl.int_range(batch.height, eager=True).is_in(failed), column)
    if not call.ours and not call.helpers:
        context.tally.count(origin, batch.height, 0)
    if goal is Goal.TRUTH and column.has_nulls():
        return column.cast(pl.Boolean).fill_null(False)
    return column


def compiled(call: Call, batch: Batch, goal: Goal, context: Context) -> Evaluation | None:
    if not context.compile or call.function.token in context.refused:
        return None
    arguments = [batch.columns[name].series for name in call.inputs]
    try:
        return evaluate(call.function, arguments, batch.height, goal)
    except NotCompilable:
        context.refused.add(call.function.token)
        return None


def _python(
    function: Callable[..., Any], goal: Goal, arguments: list[list[Any]], rows: int
) -> Iterator[Any]:
    results = map(function, *arguments) if arguments else starmap(function, repeat((), rows))
    return results if goal is Goal.VALUE else map(bool if goal is Goal.TRUTH else listed, results)


def each_row(
    origin: Origin,
    results: Iterator[Any],
    rows: int,
    row_at: RowAt,
    failures: Failures | None = None,
) -> list[Any]:
    """Draws one lazy result for each row, and names the row whose result raises.

    To go on past `failures`, the results must come from `map`, which outlives an exception.
    """
    drawn: list[Any] = []
    while True:
        try:
            _draw(drawn, results)
            if len(drawn) >= rows:
                return drawn
            raise StopIteration  # The function raised it, and so ended the iteration.
        except Exception as error:
            if failures is None or isinstance(error, MemoryError):
                raise origin.failure(row_at(len(drawn)), error) from error
            failures[len(drawn)] = error.with_traceback(None) if failures else error
            drawn.append(None)


def _draw(drawn: list[Any], results: Iterator[Any]) -> None:
    """`drawn.extend(results)`, in slices that grow while they are quick, so that a run can stop."""
    count = 1
    while True:
        started, before = time.monotonic(), len(drawn)
        drawn.extend(islice(results, count))
        if len(drawn) - before < count:
            return
        check_stop()
        if time.monotonic() - started < _SLICE_SECONDS:
            count *= 8


def listed(result: Any) -> list[Any]:
    """The items of what a function that makes rows gave."""
    if isinstance(result, str | bytes):
        raise TypeError(
            f"expected a list, but got the text {redacted(repr(result)):.42}, which would become "
            "one row for each character"
        )
    if result is None:
        raise TypeError(
            "expected a list, but got None. To give no rows for it, use flat_map with `items or []`"
        )
    return list(result)


def outputs_of(
    origin: Origin, call: Call, column: Column, row_at: RowAt, failures: Failures | None = None
) -> dict[str, Column]:
    """The call's output fields, from the column of its results."""
    if call.unpack:
        return unpacked(origin, call.outputs, column, row_at, failures)
    return {call.outputs[0]: column}


def unpacked(
    origin: Origin,
    names: Sequence[str],
    column: Column,
    row_at: RowAt,
    failures: Failures | None = None,
) -> dict[str, Column]:
    """The parts of a column of tuples, records or dicts, under the names."""
    failed, blank = failures or {}, (None,) * len(names)
    is_whole = isinstance(column, Arrow) and column.series.null_count() == len(failed)
    if is_whole and (parts := _parts(column.series, names)) is not None:
        return dict(zip(names, map(Arrow, parts), strict=True))
    values = column.values(last_use=True)
    for index in failed:
        values[index] = blank
    if set(map(type, values)) - {tuple} or set(map(len, values)) - {len(names)}:
        places = map(_places, values, repeat(names))
        values = [each or blank for each in each_row(origin, places, len(values), row_at, failures)]
    return {
        name: Listed(list(map(itemgetter(place), values)), origin)
        for place, name in enumerate(names)
    }


def _parts(series: pl.Series, names: Sequence[str]) -> list[pl.Series] | None:
    shape = dtypes.shape_of(series.dtype)
    if shape not in (Shape.TUPLE, Shape.RECORD, Shape.DICT):
        return None
    parts = dtypes.parts_of(series)
    if shape is not Shape.TUPLE:
        keys: Sequence[str] = series.struct.fields
        if shape is Shape.RECORD:
            keys = classes.record_fields(dtypes.record_class(series.dtype))
        by_name = dict(zip(keys, parts, strict=True))
        if by_name.keys() >= set(names):
            return [by_name[name] for name in names]
    return parts if shape is not Shape.DICT and len(parts) == len(names) else None


def _places(value: Any, names: Sequence[str]) -> Sequence[Any]:
    """A dict, or a record that has every name, gives those. Anything else goes by position."""
    if isinstance(value, dict) and not names[0].startswith(dtypes.MARK):
        if absent := [name for name in names if name not in value]:
            got = redacted(repr(value))[:200]
            raise ValueError(
                f"there is no key {absent[0]!r} in {got}. If it may be absent, give a default, "
                f"as in {{{absent[0]!r}: None}} | value"
            )
        return [value[name] for name in names]
    if fields := classes.record_fields(type(value)):
        value = [getattr(value, name) for name in (names if set(fields) >= set(names) else fields)]
    if not isinstance(value, tuple | list) or len(value) != len(names):
        got = redacted(repr(value))[:200]
        shown = ", ".join(visible(names))
        raise ValueError(f"expected a tuple of {len(names)}, for {shown}, but got {got}")
    return value

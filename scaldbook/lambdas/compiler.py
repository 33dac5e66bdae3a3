"""Runs a function on whole columns, and says which rows need the real call."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import polars as pl

from scaldbook.lambdas.function import Function
from scaldbook.lambdas.interpreter.calls import Caller
from scaldbook.lambdas.interpreter.statements import inline
from scaldbook.lambdas.kernels.base import apply
from scaldbook.lambdas.kernels.iteration import items_of
from scaldbook.lambdas.kernels.truth import truth
from scaldbook.lambdas.refusal import NotCompilable, UnsupportedError
from scaldbook.lambdas.vectors.columns import read, write
from scaldbook.lambdas.vectors.operands import ABSENT, Constant, Operand, type_name
from scaldbook.lambdas.vectors.rows import Rows, Run
from scaldbook.values.memory import reuse_freed_memory

__all__ = ["Evaluation", "Goal", "NotCompilable", "evaluate"]

_log = logging.getLogger(__name__)
_MANY_ROWS = 2**14


class Goal(Enum):
    """What the caller wants of the function's result."""

    VALUE = auto()
    TRUTH = auto()  # `bool(result)`
    ITEMS = auto()  # `list(result)`


@dataclass(frozen=True)
class Evaluation:
    """`column` holds Python's result, except at the rows where `fallback` is true."""

    column: pl.Series
    fallback: pl.Series | None


def evaluate(
    function: Function, arguments: Sequence[pl.Series], rows: int, goal: Goal
) -> Evaluation:
    """Call the function on each of `rows` rows without calling it, or raise `NotCompilable`.

    Whether it compiles depends on the types of the arguments, never on their rows.
    """
    try:
        return interpret(function, arguments, rows, goal)
    except NotCompilable:
        raise
    except RecursionError:
        raise NotCompilable.because(function.text, "is nested too deeply") from None
    except (Exception, pl.exceptions.PanicException):
        # Polars has limits of its own, such as on the size of a pattern. Python is always right.
        _log.debug("Columns failed on a batch of %s", function.text, exc_info=True)
        batch = Rows(Run(Caller(inline), {}), rows, np.ones(rows, bool))
        return Evaluation(_column_for(goal, batch, ABSENT), pl.Series(batch.tripped))


def interpret(
    function: Function, arguments: Sequence[pl.Series], count: int, goal: Goal
) -> Evaluation:
    """`evaluate` with no safety net."""
    if count > _MANY_ROWS:
        reuse_freed_memory()
    run = Run(Caller(inline), function.cache)
    rows = Rows(run, count, np.zeros(count, bool))
    with np.errstate(all="ignore"):  # Guards, not warnings, deal with overflow and the like.
        operands = [read(rows, argument) for argument in arguments]
        try:
            result = run.call(rows, Constant(function.call), *operands)
            column = _column_for(goal, rows, result)
        except UnsupportedError as error:
            raise NotCompilable.because(function.text, str(error)) from None
    return Evaluation(column, pl.Series(rows.tripped) if rows.tripped.any() else None)


def _column_for(goal: Goal, rows: Rows, result: Operand) -> pl.Series:
    if goal is Goal.TRUTH:
        flags = write(truth(rows, result), rows.count)
        return flags.fill_null(False) if flags.has_nulls() else flags
    if goal is Goal.ITEMS:
        result = items_of(rows, apply(rows, _flattenable, result)).of_kind(list)
    return write(result, rows.count)


def _flattenable(rows: Rows, result: Operand) -> Operand:
    if result.kind in (str, bytes):
        raise UnsupportedError(f"gives {type_name(result)} where a collection is needed")
    return items_of(rows, result)

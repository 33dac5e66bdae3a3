"""Runs a function on whole columns, and says which rows need the real call."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import polars as pl

from scaldbook.lambdas.function import Function
from scaldbook.lambdas.refusal import NotCompilable

__all__ = ["Evaluation", "Goal", "NotCompilable", "evaluate"]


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
    raise NotCompilable(f"`{function.text}` has no column form.", function.text)

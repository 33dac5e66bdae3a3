"""Checking that an aggregator gives one result however its input is partitioned."""

from typing import Any

from scaldbook.algebra import laws
from scaldbook.dsl import arguments
from scaldbook.dsl.aggregators import Aggregation
from scaldbook.dsl.arguments import Names
from scaldbook.dsl.pipe import Pipe
from scaldbook.dsl.taps import Rows
from scaldbook.errors import PlanError, ScaldbookError
from scaldbook.plan.fields import require
from scaldbook.plan.steps import Call

_ROWS_OF_A_PIPE = 1000


class LawError(ScaldbookError, AssertionError):
    """An aggregator broke a law. The message names it, and gives values that show it.

    >>> check_laws(First("n"), [1, 2], "n", commutative=True)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    scaldbook.dsl.laws.LawError: `First("n")` breaks commutativity: with a = ...
    """


def check_laws(
    aggregator: Aggregation, rows: Any, fields: Names | None = None, *, commutative: bool = False
) -> None:
    """Raise a `LawError` if the result could depend on how rows like these are partitioned.

    `rows` and `fields` are as for `Rows`, or `rows` is a pipe, whose first rows serve.
    With `commutative`, their order must not matter either.

    >>> check_laws(Reduce("n", lambda a, b: a * b), [0.1, 2, -3], "n", commutative=True)
    >>> check_laws(Reduce("n", lambda a, b: a - b), [1], "n")  # doctest: +NORMALIZE_WHITESPACE
    Traceback (most recent call last):
    scaldbook.dsl.laws.LawError: `Reduce("n", lambda a, b: a - b)` breaks associativity:
    with a = 1, b = 1, c = 1, merge(merge(a, b), c) gives -1, but merge(a, merge(b, c)) gives 1.
    """
    if not isinstance(aggregator, Aggregation):
        raise PlanError(f"Expected an aggregator, but got {arguments.shown(aggregator)}.")
    named_as = None if fields is None else arguments.names(fields)
    pipe = rows.limit(_ROWS_OF_A_PIPE) if isinstance(rows, Pipe) else Rows(rows, named_as)
    calls, measure = aggregator.lowered("result", pipe.node.fields)
    if not measure.combiner.combinable:
        raise PlanError(f"`{aggregator}` sees a whole group in order, so it has no laws to keep.")
    named = [dict(zip(pipe.node.fields, row, strict=True)) for row in pipe.collect(on="local")]
    values = [_input(row, calls, measure.input) for row in named]
    if measure.input is not None and all(value is None for value in values):
        raise PlanError(f"The rows give `{aggregator}` no values to check it on.")
    claimed = [laws.COMMUTATIVITY] if commutative else []
    for law in (laws.ASSOCIATIVITY, laws.IDENTITY, laws.PARTITIONING, *claimed):
        if breach := laws.first_breach(law, measure.combiner, values or [None]):
            raise LawError(f"`{aggregator}` breaks {law.name}: {breach}.")


def _input(row: dict[str, Any], calls: list[Call], field: str | None) -> Any:
    for call in calls:
        require(call.inputs, tuple(row))
        row[call.outputs[0]] = call.function.call(*(row[name] for name in call.inputs))
    if field is None:
        return None
    require([field], tuple(row))
    return row[field]

"""`iterate`: the step is called once, and what it builds goes between a `State` and a `Loop`."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from scaldbook.algebra import numeric, picking
from scaldbook.dsl import arguments
from scaldbook.dsl import matrix_lowering as cells
from scaldbook.dsl.arguments import our_call, shown
from scaldbook.dsl.base import BasePipe, with_steps
from scaldbook.dsl.matrix_base import Sparse
from scaldbook.dsl.pipe import Pipe
from scaldbook.errors import PlanError
from scaldbook.plan import nodes
from scaldbook.plan.barriers import Loop, Snapshot, State
from scaldbook.plan.fields import hidden, require
from scaldbook.plan.loops import unfinished
from scaldbook.plan.nodes import Measure, Node
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import Filter, Map, Select

P = TypeVar("P", bound=BasePipe)

_MAX_ROUNDS = 100
_SIGN, _BALANCE, _ROWS = hidden("sign"), hidden("balance"), hidden("rows")


def iterate(
    start: P,
    step: Callable[[P], P],
    rounds: int | None,
    tolerance: Any,
    changes: Callable[[P, P], BasePipe] | None,
    max_rounds: int | None,
) -> Node:
    options = {"rounds": rounds, "tolerance": tolerance, "changes": changes}
    given = [name for name, value in options.items() if value is not None]
    given += ["max_rounds"] * (rounds is not None and max_rounds is not None)
    if len(given) > 1:
        raise PlanError(f"`iterate` takes `{given[0]}` or `{given[1]}`, not both.")
    for function in filter(lambda each: not callable(each), (step, changes or step)):
        raise PlanError(f"`iterate` takes functions of pipes, not {shown(function)}.")
    named = options | {"changes": changes and _named(changes), "max_rounds": max_rounds}
    made = arguments.origin("iterate", _named(step), **named)
    state = State(Origin("state", "each round's state", made.place), (start._core(start),))
    old = start._like(state)
    following = _next_state(state, old, step(old))
    if rounds is not None:
        return _loop(made, arguments.count("rounds", rounds), state, following)
    most = _MAX_ROUNDS if max_rounds is None else arguments.count("max_rounds", max_rounds)
    if not most:
        raise PlanError("`max_rounds` must be at least 1.")
    if changes:
        changed = _pipe_from("changes", changes(old, old._like(following))).node
        if state not in unfinished([changed])[changed]:
            raise PlanError("`changes` must make its pipe from the two states that it is given.")
    elif isinstance(start, Sparse) and tolerance is not None:
        changed = _changed_cells(made, state, following, _limit(tolerance))
    else:
        changed = _changed_rows(made, state, following, _limits(start, tolerance))
    return _loop(made, most, state, following, with_steps(changed, Select.only(made, ())))


def _named(function: Callable[..., Any]) -> arguments.Verbatim:
    return arguments.Verbatim(getattr(function, "__name__", type(function).__name__).strip("<>"))


def _pipe_from(name: str, result: object) -> BasePipe:
    if not isinstance(result, BasePipe):
        raise PlanError(f"The `{name}` of `iterate` must give a pipe, not {shown(result)}.")
    return result


def _next_state(state: State, old: P, result: P) -> Node:
    """With its fields in the state's order."""
    is_alike = isinstance(_pipe_from("step", result), type(old))
    if not is_alike or set((node := old._core(result)).fields) != set(state.fields):
        raise PlanError(f"The step of `iterate` must give what it takes, {old!r}, not {result!r}.")
    if node.fields == state.fields:
        return node
    made = Origin("project", "the state's fields, in order", state.origin.place)
    return with_steps(node, Select.only(made, state.fields))


def _loop(made: Origin, rounds: int, *inputs: Node) -> Loop:
    for node, states in unfinished(inputs).items():
        if states and (type(node) is nodes.Write or isinstance(node, Snapshot)):
            raise PlanError(
                f"`{node.origin.label}` is inside `iterate`, whose rounds write nothing. "
                "Move it after the loop.",
                node.origin.place,
            )
    return Loop(made, inputs, rounds)


def _changed_cells(made: Origin, old: Node, new: Node, limit: float) -> Node:
    negated = cells.computed(made, old, [cells.VALUE], value=lambda value: -value)
    steps = cells.added(made, new, negated)
    return cells.kept(made, steps, lambda step: not abs(step) <= limit, cells.VALUE)


def _changed_rows(made: Origin, old: Node, new: Node, tolerance: Mapping[str, float]) -> Node:
    """A row for each that one state has and the other lacks.

    The fields with a `tolerance` may differ by it, and the others must then tell rows apart.
    """
    both = nodes.Union(made, (_signed(made, old, -1), _signed(made, new, 1)))
    measures = [Measure(_BALANCE, _SIGN, numeric.SUM), Measure(_ROWS, None, numeric.COUNT_ROWS)]
    flags = [our_call(lambda balance: bool(balance), [_BALANCE], hidden("moved"))]
    for place, (field, limit) in enumerate(tolerance.items()):
        first, last, known = (hidden(f"{name} {place}") for name in ("first", "last", "known"))
        measures += [
            Measure(first, field, picking.FIRST),
            Measure(last, field, picking.LAST),
            Measure(known, field, numeric.COUNT),
        ]
        inputs = first, last, known, _ROWS, _BALANCE
        flags.append(our_call(_beyond(limit), inputs, hidden(f"moved {place}")))
    keys = tuple(field for field in old.fields if field not in tolerance)
    groups = nodes.Aggregate(made, (both,), keys, tuple(measures))
    any_flag = our_call(lambda *moved: any(moved), [flag.outputs[0] for flag in flags], ())
    return with_steps(groups, Map(made, tuple(flags)), Filter(made, any_flag))


def _beyond(limit: float) -> Callable[..., bool]:
    def has_moved(first: Any, last: Any, known: int, rows: int, balance: int) -> bool:
        if rows > 2 and not balance:
            raise ValueError(
                "the fields without a `tolerance` must tell the rows apart. "
                "Keep a key in the state, or pass `changes`."
            )
        return known == 1 or _are_apart(first, last, limit)

    return has_moved


def _are_apart(one: Any, other: Any, limit: float) -> bool:
    """Tuples, lists and arrays are compared place by place."""
    if isinstance(one, (tuple, list, np.ndarray)):
        pairs = zip(one, other, strict=False)
        return len(one) != len(other) or any(_are_apart(a, b, limit) for a, b in pairs)
    return bool(one != other and not abs(one - other) <= limit)


def _signed(made: Origin, node: Node, sign: int) -> Node:
    return with_steps(node, Map(made, (our_call(lambda: sign, [], _SIGN),)))


def _limits(start: BasePipe, tolerance: object) -> dict[str, float]:
    if tolerance is None:
        return {}
    if not isinstance(start, Pipe):
        raise PlanError("A typed pipe has no fields to give a `tolerance`. Pass `changes`.")
    if not isinstance(tolerance, Mapping):
        raise PlanError('`tolerance` names the fields that may differ, as in {"rank": 1e-9}.')
    require(arguments.names(*tolerance), start.fields)
    return {field: _limit(limit) for field, limit in tolerance.items()}


def _limit(tolerance: object) -> float:
    if isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not float(tolerance) >= 0:
        raise PlanError(f"A tolerance is a number of 0 or more, not {shown(tolerance)}.")
    return float(tolerance)

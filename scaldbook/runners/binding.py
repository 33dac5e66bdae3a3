"""Steps after a `cross` with one row, whose functions can take that row as constants.

The row is then never repeated, and the compiler can unroll a loop over it, as over k centres.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from scaldbook.engine.batch import IMMUTABLE
from scaldbook.lambdas.forms import ColumnForm
from scaldbook.lambdas.function import Function, capture
from scaldbook.lambdas.kernels.copies import copy_of
from scaldbook.plan.nodes import Aggregate, Join, Node, PerRow
from scaldbook.plan.steps import Call, Filter, FlatMap, Map, Select, Step, calls_of, changes_count
from scaldbook.values.codec import pickled


def can_bind(node: Node) -> bool:
    """Whether only functions read the row's fields, and no trap or later step would see them."""
    match node:
        case PerRow(inputs=(Join(how="cross", inputs=(_, right)),)) if _is_one_row(right):
            constants = set(right.fields)
        case _:
            return False
    calls: list[Call] = []
    for step in node.steps:
        if isinstance(step, Select):
            moved = {old for new, old in zip(step.names, step.sources, strict=True) if new != old}
            if constants & moved:
                return False
            constants &= set(step.sources)
        elif constants:
            made = {name for call in calls_of(step) for name in call.outputs}
            if (
                step.origin.trapped
                or constants & made
                or not isinstance(step, Map | Filter | FlatMap)
            ):
                return False
            calls += [call for call in calls_of(step) if not constants.isdisjoint(call.inputs)]
    are_plain = all(not (call.ours or isinstance(call.function.call, ColumnForm)) for call in calls)
    return bool(calls) and are_plain and not constants


def _is_one_row(node: Node) -> bool:
    while isinstance(node, PerRow) and not any(map(changes_count, node.steps)):
        node = node.input
    return isinstance(node, Aggregate) and not node.keys and not node.origin.trapped


def bound(node: PerRow, row: Mapping[str, Any]) -> PerRow:
    """The node's steps on the left side of the cross, with the row in their functions."""
    steps: list[Step] = []
    for step in node.steps:
        match step:
            case Select():
                pairs = [x for x in zip(step.names, step.sources, strict=True) if x[1] not in row]
                row = {name: value for name, value in row.items() if name in step.sources}
                step = Select(step.origin, tuple(x[0] for x in pairs), tuple(x[1] for x in pairs))
            case Map():
                step = replace(step, calls=tuple(_given(call, row) for call in step.calls))
            case Filter() | FlatMap():
                step = replace(step, call=_given(step.call, row))
        steps.append(step)
    return PerRow(node.origin, node.input.inputs[:1], tuple(steps))


def _given(call: Call, row: Mapping[str, Any]) -> Call:
    values = {place: row[name] for place, name in enumerate(call.inputs) if name in row}
    if not values:
        return call
    inputs = tuple(name for name in call.inputs if name not in row)
    return replace(call, function=_with_arguments(call.function, values), inputs=inputs)


def _with_arguments(function: Function, values: Mapping[int, Any]) -> Function:
    call = function.call
    for place in sorted(values, reverse=True):
        call = _with_argument(call, place, values[place])
    return replace(capture(call), text=function.text)


def _with_argument(call: Any, place: int, value: Any) -> Any:
    if type(value) in IMMUTABLE:
        return lambda *others: call(*others[:place], value, *others[place:])
    data = pickled(value)
    return lambda *others: call(*others[:place], copy_of(value, data), *others[place:])

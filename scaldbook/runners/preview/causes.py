"""The likely reason that a filter keeps no rows, or that a join matches none."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from types import FunctionType
from typing import Any

import polars as pl

from scaldbook.errors import brief
from scaldbook.formats.pruning import reading_like
from scaldbook.lambdas.conditions import leading_comparisons
from scaldbook.lambdas.function import Function
from scaldbook.plan.nodes import Join, Node, PerRow
from scaldbook.plan.steps import Call, Filter, FlatMap
from scaldbook.runners.preview.wording import named
from scaldbook.values.codec import to_column, to_values
from scaldbook.values.equality import families, hashable, is_nan

_MOST_VALUES = 30_000
_EXAMPLES = 3
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge, ">": operator.gt}

Values = list[Any]


def _bare(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


def _folded(value: Any) -> Any:
    return value.casefold() if isinstance(value, str) else value


def _as_text(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


_SLIPS: list[tuple[str, Callable[[Any], Any]]] = [
    ("stray spaces", _bare),
    ("letter case", _folded),
    ("letter case and stray spaces", lambda value: _folded(_bare(value))),
    ("type", _as_text),
    ("leading zeros", lambda value: _as_text(value).lstrip("0")),
]

_STYLES: list[tuple[str, Callable[[str], bool], Callable[[str], bool]]] = [
    ("stray spaces", lambda text: text != text.strip(), lambda text: text == text.strip()),
    ("letter case", str.isupper, str.islower),
]
"""For samples too sparse to hold one key in both spellings."""


def likely_cause(node: Node, frames: Sequence[pl.DataFrame]) -> str | None:
    """A sentence with example values, given the step's inputs."""
    match node:
        case Join(left_on=[_, *_]):
            return _of_join(node, *frames)
        case PerRow(steps=(Filter(call=call, keep=True),)):
            return next(_of_filter(call, frames[0]), None) or _of_inputs(call, frames[0])
        case PerRow(steps=(Filter(call=call) | FlatMap(call=call),)):
            return _of_inputs(call, frames[0])
    return None


def _of_join(node: Join, left: pl.DataFrame, right: pl.DataFrame) -> str:
    apart = []
    for first, second in zip(node.left_on, node.right_on, strict=True):
        lefts, rights = _values(left, first), _values(right, second)
        name, other = named([first]), "" if first == second else f"{named([second])} is like "
        if not lefts or not rights:
            return f"{named([second if lefts else first])} is always None, which matches nothing."
        if _meet(lefts, rights):
            continue
        if slip := _slip(lefts, rights) or _style(lefts, rights):
            how, a, b = slip
            return (
                f"{name} is like {brief(a)} on the left and {other}{brief(b)} on the right, "
                f"which differ in {how}."
            )
        apart.append(
            f"the keys do not overlap: on the left {name} {_spread(lefts)}, and on the right "
            f"{named([second])} {_spread(rights)}."
        )
    return apart[0] if apart else f"{named(node.left_on)} match one by one, but never together."


def _of_filter(call: Call, frame: pl.DataFrame) -> Iterator[str]:
    """The tests that it starts with say the most. Any constant of its may be a near miss."""
    for place, op, constant in leading_comparisons(call.function):
        name, values = named([call.inputs[place]]), _values(frame, call.inputs[place])
        if not values or (constant := reading_like(constant, values[0])) is None:
            continue
        if op == "==" and not _meet(values, [constant]):
            yield from _near_miss(name, values, [constant])
            yield f"{name} is never {brief(constant)}: it {_spread(values)}."
        with suppress(TypeError, KeyError):
            if not any(_COMPARISONS[op](value, constant) for value in values):
                yield f"{name} is never {op} {brief(constant)}: it {_spread(values)}."
    constants = list(_constants(call.function))
    for field in call.inputs:
        values = _values(frame, field)
        if not _meet(values, constants):
            yield from _near_miss(named([field]), values, constants, typed=False)


def _near_miss(name: str, values: Values, constants: Values, typed: bool = True) -> Iterator[str]:
    if slip := _slip(values, constants) or (typed and _other_type(values, constants)):
        how, value, constant = slip
        yield (
            f"{name} is like {brief(value)} and the test has {brief(constant)}, "
            f"which differ in {how}."
        )


def _of_inputs(call: Call, frame: pl.DataFrame) -> str | None:
    clauses = [f"{named([name])} {_spread(_values(frame, name))}" for name in call.inputs]
    return f"{'; '.join(clauses[:_EXAMPLES])}." if clauses else None


def _values(frame: pl.DataFrame, field: str) -> Values:
    """Without None. Of a large frame, some from all over it."""
    column = frame.get_column(field).drop_nulls()
    return to_values(column.gather_every(1 + len(column) // _MOST_VALUES))


def _constants(function: Function) -> Iterator[Any]:
    """The text and numbers that a function spells out or has captured."""
    call = function.call
    if isinstance(call, FunctionType):
        code = call.__code__
        found = [*code.co_consts, *map(call.__globals__.get, code.co_names)]
        with suppress(ValueError):  # A name that was never bound.
            found += (cell.cell_contents for cell in call.__closure__ or ())
        for each in (*found, *(call.__defaults__ or ())):
            items = each if isinstance(each, tuple | list | set | frozenset | dict) else [each]
            yield from (item for item in islice(items, _MOST_VALUES) if type(item) in (str, int))


def _meet(
    lefts: Values, rights: Values, spelling: Callable[[Any], Any] = lambda value: value
) -> tuple[Any, Any] | None:
    """Two values that are equal when spelled so."""
    with suppress(Exception):  # The values may be of the user's own classes.
        known = {hashable(spelling(value)): value for value in reversed(rights)}
        for value in lefts:
            if (key := hashable(spelling(value))) in known:
                return value, known[key]
    return None


def _slip(lefts: Values, rights: Values) -> tuple[str, Any, Any] | None:
    return next(((how, *pair) for how, f in _SLIPS if (pair := _meet(lefts, rights, f))), None)


def _other_type(lefts: Values, rights: Values) -> tuple[str, Any, Any] | None:
    ours, theirs = (families(to_column(values)) for values in (lefts, rights))
    return ("type", lefts[0], rights[0]) if ours.isdisjoint(theirs) else None


def _style(lefts: Values, rights: Values) -> tuple[str, Any, Any] | None:
    if all(type(value) is str for value in (*lefts, *rights)):
        for how, one, other in _STYLES:
            for first, second in ((one, other), (other, one)):
                if all(map(first, lefts)) and all(map(second, rights)):
                    return how, lefts[0], rights[0]
    return _other_type(lefts, rights)


def _spread(values: Values) -> str:
    """A phrase such as "runs from 1 to 9"."""
    if not values:
        return "is always None"
    distinct = list({brief(value): None for value in values[:1000]})
    ranked = [value for value in values if not is_nan(value)]
    with suppress(Exception):
        if not isinstance(values[0], str | tuple | list) and min(ranked) != max(ranked):
            return f"runs from {brief(min(ranked))} to {brief(max(ranked))}"
    if len(distinct) == 1 and all(brief(value) in distinct for value in values):
        return f"is always {distinct[0]}"
    return f"is like {', '.join(distinct[:_EXAMPLES])}"

"""What the planner may know of a term without the data."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from math import prod
from typing import Any

from scaldbook.lambdas.forms import Comparison, Facts, Readings
from scaldbook.queries.scalars.choices import Case, Coalesce, Connective
from scaldbook.queries.scalars.kernels.patterns import like_prefix
from scaldbook.queries.scalars.terms import Apply, Constant, Field, Let, Random, Term, Try, Udf

_OPERATORS = {":=": "==", ":<": "<", ":<=": "<=", ":>": ">", ":>=": ">="}
TESTS = {*_OPERATORS, ":<>", ":same", ":is_null", ":not", ":in", ":like"}
_FLIPPED = {"<": ">", "<=": ">=", "==": "==", ">=": "<=", ">": "<"}
_SHARES = {":=": 0.05, ":same": 0.05, ":is_null": 0.05, ":<>": 0.95, ":like": 0.1}
_RANGE_SHARE, _OTHER_SHARE = 0.3, 0.5


def of(term: Term) -> Facts:
    movable = not any(isinstance(each, Udf | Random) for each in term.walk())
    return Facts(
        movable=movable,
        total=movable and _is_total(term),
        only_compares=all(map(_only_compares, term.walk())),
        strict=frozenset(_never_true(term)),
        selectivity=_selectivity(term),
        comparisons=tuple(_comparisons(term)) if movable else (),
    )


def chooses(term: Term) -> bool:
    return any(isinstance(each, Case | Coalesce) for each in term.walk())


def _is_total(term: Term) -> bool:
    if isinstance(term, Apply) and not (term.kernel.total or term.forgives):
        return False
    return isinstance(term, Try) or all(map(_is_total, term.children))


def _only_compares(term: Term) -> bool:
    if isinstance(term, Apply):
        return term.name in TESTS
    return isinstance(term, Field | Constant | Connective | Let)


def _null_with(term: Term) -> set[int]:
    """The inputs of which a NULL makes the term NULL."""
    match term:
        case Field(int(place)):
            return {place}
        case Apply() if term.kernel.strict:
            return set().union(*map(_null_with, term.arguments))
        case Apply(":in", (value, Constant([_, *_]))):
            return _null_with(value)
        case Connective() | Coalesce():
            return set.intersection(*map(_null_with, term.children))
    return set()


def _never_true(term: Term) -> set[int]:
    """The inputs of which a NULL makes the term NULL or false."""
    match term:
        case Connective(operands, is_and):
            return (set.union if is_and else set.intersection)(*map(_never_true, operands))
        case Apply(":not", (Apply(":is_null", (value,)),)) | Apply(":in", (value, _)):
            return _null_with(value)
    return _null_with(term)


def _selectivity(term: Term) -> float:
    match term:
        case Constant(value):
            return float(value is True)
        case Connective(operands, True):
            return prod(map(_selectivity, operands))
        case Connective(operands, False):
            return 1 - prod(1 - _selectivity(operand) for operand in operands)
        case Let(body=body):
            return _selectivity(body)
        case Apply(":not", (operand,)):
            return 1 - _selectivity(operand)
        case Apply(":in", (_, Constant(list(values)))):
            return min(_OTHER_SHARE, len(values) * _SHARES[":="])
        case Apply(name):
            return _SHARES.get(name, _RANGE_SHARE if name in _OPERATORS else _OTHER_SHARE)
    return _OTHER_SHARE


def _comparisons(term: Term) -> Iterator[Comparison]:
    """Tests of an input against a constant that hold wherever the term is true."""
    match term:
        case Connective(operands, True):
            for operand in operands:
                yield from _comparisons(operand)
        case Apply(name, (Field(int(place)), Constant(value))) if name in _OPERATORS:
            yield from _tested(place, _OPERATORS[name], _readings(value))
        case Apply(name, (Constant(value), Field(int(place)))) if name in _OPERATORS:
            yield from _tested(place, _FLIPPED[_OPERATORS[name]], _readings(value))
        case Apply(":in", (Field(int(place)), Constant(list(values)))):
            yield from _bounds(place, [value for value in values if value is not None])
        case Apply(":like", (Field(int(place)), Constant(str(pattern))), options=()):
            yield from _prefixed(place, like_prefix(pattern))
        case Apply("starts_with", (Field(int(place)), Constant(str(prefix)))):
            yield from _prefixed(place, prefix)


def _tested(place: int, op: str, readings: list[Any]) -> Iterator[Comparison]:
    if readings:
        yield place, op, Readings(readings)


def _bounds(place: int, values: list[Any]) -> Iterator[Comparison]:
    each = [{type(reading): reading for reading in _readings(value)} for value in values]
    types = [cls for cls in (each[0] if each else ()) if all(cls in other for other in each)]
    for op, end in [("==", min)] if len(values) == 1 else [(">=", min), ("<=", max)]:
        with suppress(TypeError):  # Times with a zone, among times without.
            yield from _tested(place, op, [end(one[cls] for one in each) for cls in types])


def _prefixed(place: int, prefix: str) -> Iterator[Comparison]:
    if prefix:
        yield place, ">=", Readings([prefix])
        if prefix[-1] < "\ud7ff":
            yield place, "<", Readings([prefix[:-1] + chr(ord(prefix[-1]) + 1)])


def _readings(value: Any) -> list[Any]:
    """The constant in each type of column against which Python compares it as SQL does."""
    match value:
        case bool():
            return [value]
        case int():
            return [value, Decimal(value), float(value)]
        case Decimal():
            is_whole = value == int(value)
            rounds_alike = len(value.as_tuple().digits) <= 15
            return [value, *[int(value)] * is_whole, *[float(value)] * rounds_alike]
        case float() if value == value:
            return [value, *[int(value)] * (value.is_integer() and abs(value) < 2**53)]
        case datetime():
            return [value, *[value.date()] * (value.time() == time() and not value.tzinfo)]
        case date():
            return [value, datetime.combine(value, time())]
        case str():
            with suppress(ValueError):
                if (moment := datetime.fromisoformat(value)).tzinfo is None and value[4] == "-":
                    return [value, *_readings(moment)]
            return [value]
    return []

"""What the rules know of a *test*: a filter or a sieve."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from scaldbook.formats.base import Condition
from scaldbook.lambdas.conditions import leading_comparisons
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Node, PerRow
from scaldbook.plan.steps import Filter, Sieve, Step, calls_of, is_pinned

Test = Filter | Sieve


def reads(test: Test) -> Fields:
    return test.call.inputs if isinstance(test, Filter) else tuple(x.field for x in test.conditions)


def is_users(test: Test) -> bool:
    return isinstance(test, Filter) and not test.call.function.movable


def may_fail(step: Step) -> bool:
    """Whether it could raise on a value of a type that it takes."""
    return not all(call.function.total for call in calls_of(step))


def is_harmless(step: Step) -> bool:
    """Whether it is a test that may see any rows of its query, in any order."""
    return isinstance(step, Test) and not may_fail(step) and not is_pinned(step)


def is_rough(step: Step) -> bool:
    """Whether it only goes ahead of another test. It may leave a part of a group."""
    return isinstance(step, Sieve) or (isinstance(step, Filter) and step.lenient)


def passes_joins(step: Step, is_sql: bool) -> bool:
    """A pipe's join may be there to drop the rows whose types a query cannot take."""
    return is_harmless(step) and (is_sql or is_rough(step))


def passes_groupings(test: Test) -> bool:
    return isinstance(test, Sieve) or test.call.function.facts.only_compares


def leading(steps: Sequence[Step]) -> list[Test]:
    """The first tests, whose comparisons may drop rows before any of the steps."""
    tests = []
    for step in steps:
        if isinstance(step, Test) and not step.origin.trapped:
            tests.append(step)
        if step.origin.trapped or not is_harmless(step):
            break
    return tests


def conditions_of(test: Test) -> tuple[Condition, ...]:
    if isinstance(test, Sieve):
        return test.conditions
    found = leading_comparisons(test.call.function) if test.keep else ()
    return tuple(Condition(test.call.inputs[place], op, value) for place, op, value in found)


def sieve_of(test: Test, fields: Collection[str]) -> Sieve | None:
    """Its comparisons on these fields, up to one on another that could raise."""
    own: list[Condition] = []
    for condition in conditions_of(test):
        if condition.field in fields:
            own.append(condition)
        elif condition.op != "==":
            break
    return Sieve(test.origin.counting_as(-1), tuple(own)) if own else None


def counting(test: Test, number: int) -> Test:
    origin = test.origin.counting_as(number)
    return test if origin is test.origin else replace(test, origin=origin)


def renamed(test: Test, names: Mapping[str, str]) -> Test:
    if isinstance(test, Sieve):
        conditions = tuple(each._replace(field=names[each.field]) for each in test.conditions)
        return replace(test, conditions=conditions)
    return replace(test, call=replace(test.call, inputs=tuple(map(names.__getitem__, reads(test)))))


def tested(node: Node, tests: Sequence[Test]) -> Node:
    return PerRow(tests[0].origin, (node,), tuple(tests)) if tests else node

"""Moving filters towards the readers.

A *test* is a filter or a sieve. Any test passes the steps that give one row for each row, and a
union, since it then sees the same rows. Only one that is pure and cannot raise passes a join, an
aggregate or a sort. A user's filter stays above those, and sends down a sieve of its comparisons.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

from scaldbook.formats.base import Condition
from scaldbook.lambdas.conditions import leading_comparisons, leading_equalities
from scaldbook.plan.actions import Annotate
from scaldbook.plan.fields import Fields
from scaldbook.plan.graph import consumers
from scaldbook.plan.meeting import Meeting
from scaldbook.plan.nodes import Aggregate, Groups, How, Join, Node, PerRow, Sort, Union
from scaldbook.plan.steps import Filter, Map, Select, Sieve, Step, is_pinned
from scaldbook.planner.rewrite import is_shared

Test = Filter | Sieve
Route = Mapping[str, str]
"""The fields that come unchanged from one input, each with its name there."""


class _Change(NamedTuple):
    """What becomes of a node: tests above it, new attributes, and tests for each of its inputs."""

    above: Sequence[Test]
    attributes: dict[str, Any]
    below: Sequence[Sequence[Test]]


def push_filters(roots: Sequence[Node]) -> list[Node]:
    readers = consumers(roots)
    arriving: dict[Node, Sequence[Test]] = {}
    changes: dict[Node, _Change] = {}
    for node in reversed(readers):
        changes[node] = change = _change(node, arriving.pop(node, ()))
        for source, tests in zip(node.inputs, change.below, strict=True):
            if not is_shared(source, readers):
                arriving[source] = tests
    made: dict[Node, Node] = {}
    for node in readers:
        above, attributes, below = changes[node]
        inputs = tuple(
            tested(made[source], tests if is_shared(source, readers) else ())
            for source, tests in zip(node.inputs, below, strict=True)
        )
        if attributes.get("steps") == ():
            made[node] = inputs[0]
        else:
            rebuilt = (
                replace(node, inputs=inputs, **attributes) if attributes else node.over(*inputs)
            )
            made[node] = tested(rebuilt, above)
    return [made[root] for root in roots]


def tested(node: Node, tests: Sequence[Test]) -> Node:
    return PerRow(tests[0].origin, (node,), tuple(tests)) if tests else node


def reads(test: Test) -> Fields:
    return test.call.inputs if isinstance(test, Filter) else tuple(x.field for x in test.conditions)


def is_harmless(test: Step) -> bool:
    """Whether it is a test that may see any rows, in any order."""
    if isinstance(test, Filter):
        return test.call.function.total and not is_pinned(test)
    return isinstance(test, Sieve)


def conditions_of(test: Test) -> tuple[Condition, ...]:
    if isinstance(test, Sieve):
        return test.conditions
    found = leading_comparisons(test.call.function) if test.keep else ()
    return tuple(Condition(test.call.inputs[place], op, value) for place, op, value in found)


def _change(node: Node, tests: Sequence[Test]) -> _Change:
    if isinstance(node, PerRow):
        return _through_steps(node, tests)
    if tests and not node.origin.trapped:
        match node:
            case Union(meeting=Meeting()):
                return _through_meeting(node, tests)
            case Union():  # A count is the sum of the copies', and only the last test's is sure.
                copies = [*(_counting(test, -1) for test in tests[:-1]), tests[-1]]
                return _Change((), {}, [copies] * len(node.inputs))
            case Join():
                return _through_join(node, tests)
            case Aggregate(keys=keys, calls_users=False):
                return _through_exchange(node, tests, [_same(keys)], {})
            case Groups(keys=keys, action=Annotate(), calls_users=False):
                return _through_exchange(node, tests, [_same(set(keys) - set(node.made))], {})
            case Sort(limit=None):
                passing, staying = _parted(tests, is_harmless)
                return _Change(staying, {}, [passing])
    return _Change(tests, {}, [()] * len(node.inputs))


def _through_steps(node: PerRow, tests: Sequence[Test]) -> _Change:
    backwards: list[Step] = []
    moving = list(tests)
    for step in reversed(node.steps):
        if isinstance(step, Filter | Sieve) and not is_pinned(step) and reads(step):
            moving.insert(0, step)
            continue
        moving, staying = _past(step, moving)
        backwards += [*reversed(staying), step]
    steps = tuple(reversed(backwards))
    return _Change((), {} if steps == node.steps else {"steps": steps}, [moving])


def _past(step: Step, tests: Sequence[Test]) -> tuple[list[Test], list[Test]]:
    """The tests that go before the step, and those that stay after it."""
    if not tests or step.origin.trapped or is_pinned(step):
        return [], list(tests)
    if isinstance(step, Map):
        made = {name for call in step.calls for name in call.outputs}
        return _parted(tests, lambda test: made.isdisjoint(reads(test)))
    if isinstance(step, Select):  # An error shows the row that a user's function saw, by name.
        renames = step.names != step.sources
        passing, staying = _parted(tests, lambda test: not (renames and _is_users(test)))
        route = dict(zip(step.names, step.sources, strict=True))
        return [renamed(test, route) for test in passing], staying
    return [], list(tests)


def _through_meeting(node: Union, tests: Sequence[Test]) -> _Change:
    """Values change their types here. Only SQL's comparisons hold alike before and after."""
    leading = takewhile(lambda test: test.origin.is_sql and is_harmless(test), tests)
    sieves = [sieve for test in leading if (sieve := _sieve(test, _same(node.fields)))]
    attributes = {"origin": node.origin.counting_as(-1)} if sieves else {}
    return _Change(tests, attributes, [sieves] * len(node.inputs))


def _through_join(node: Join, tests: Sequence[Test]) -> _Change:
    left, right = (_same(side.fields) for side in node.inputs)
    own_right = _same(set(right) - set(node.merged_keys))
    how = _narrowed(node, tests)
    routes: dict[How, list[Route]] = {
        "inner": [left, own_right],
        "cross": [left, own_right],
        "right": [{}, own_right],
        "outer": [{}, {}],
    }
    attributes: dict[str, Any] = {} if how == node.how else {"how": how}
    if how == "cross" and not node.left_on and (pairs := _equated(tests[0], left, right)):
        attributes["left_on"], attributes["right_on"] = zip(*pairs, strict=True)
    return _through_exchange(node, tests, routes.get(how, [left, {}]), attributes)


def _narrowed(node: Join, tests: Sequence[Test]) -> How:
    """Law: an outer join need not pad a side with None if a filter then drops every such row."""
    if node.how not in ("left", "right", "outer") or node.merged_keys:
        return node.how
    required: set[str] = set()
    for test in tests:
        if _is_users(test):
            break
        if isinstance(test, Filter) and test.keep:
            required.update(test.call.inputs[place] for place in test.call.function.strict)
    keeps_left, keeps_right = (
        node.how in (side, "outer") and required.isdisjoint(other.fields)
        for side, other in zip(("left", "right"), reversed(node.inputs), strict=True)
    )
    if keeps_left:
        return "outer" if keeps_right else "left"
    return "right" if keeps_right else "inner"


def _equated(test: Test, left: Route, right: Route) -> list[tuple[str, str]]:
    """Law: a cross may leave out the pairs that the filter after it would find unequal."""
    if not isinstance(test, Filter) or not test.keep:
        return []
    names = test.call.inputs
    pairs = [(names[a], names[b]) for a, b in leading_equalities(test.call.function)]
    return [(a, b) for pair in pairs for a, b in (pair, pair[::-1]) if a in left and b in right]


def _through_exchange(
    node: Node, tests: Sequence[Test], routes: Sequence[Route], attributes: dict[str, Any]
) -> _Change:
    def way(test: Test) -> int | None:
        return next((at for at, r in enumerate(routes) if r.keys() >= set(reads(test))), None)

    first = next((at for at, test in enumerate(tests) if not is_harmless(test)), len(tests))
    sieves = [s for test in tests[first : first + 1] for r in routes if (s := _sieve(test, r))]
    tests = [*tests[:first], *sieves, *tests[first:]]
    passing, staying = _parted(tests, lambda test: is_harmless(test) and way(test) is not None)
    if passing or attributes:
        exact = passing and "left_on" not in attributes and not (attributes and staying)
        counted = passing[-1].origin.counted if exact else -1
        attributes = attributes | {"origin": node.origin.counting_as(counted)}
    if "how" in attributes:
        staying = [*(_counting(test, -1) for test in staying[:-1]), *staying[-1:]]
    below = [[_counting(t, -1) for t in passing if way(t) == at] for at in range(len(routes))]
    return _Change(staying, attributes, below)


def _sieve(test: Test, route: Route) -> Sieve | None:
    """Its comparisons on one input's fields, up to one on another's that could raise."""
    own: list[Condition] = []
    for condition in conditions_of(test):
        if condition.field in route:
            own.append(condition)
        elif condition.op != "==":
            break
    return Sieve(test.origin.counting_as(-1), tuple(own)) if own else None


def _parted(
    tests: Sequence[Test], can_pass: Callable[[Test], bool]
) -> tuple[list[Test], list[Test]]:
    """Those that go first, and the rest. Only a harmless one overtakes, and never a user's.

    A test keeps a count only where the tests up to it are still those that were written.
    """
    passing: list[int] = []
    staying: list[int] = []
    is_blocked = False
    for at, test in enumerate(tests):
        passes = not is_blocked and (not staying or is_harmless(test)) and can_pass(test)
        (passing if passes else staying).append(at)
        is_blocked |= not passes and _is_users(test)
    ordered, latest = [], -1
    for place, at in enumerate(passing + staying):
        latest = max(latest, at)
        ordered.append(_counting(tests[at], tests[place].origin.counted if latest == place else -1))
    return ordered[: len(passing)], ordered[len(passing) :]


def _is_users(test: Test) -> bool:
    return isinstance(test, Filter) and not test.call.function.movable


def _same(fields: Fields | set[str]) -> Route:
    return {field: field for field in fields}


def _counting(test: Test, number: int) -> Test:
    origin = test.origin.counting_as(number)
    return test if origin is test.origin else replace(test, origin=origin)


def renamed(test: Test, route: Route) -> Test:
    if isinstance(test, Sieve):
        conditions = tuple(each._replace(field=route[each.field]) for each in test.conditions)
        return replace(test, conditions=conditions)
    return replace(test, call=replace(test.call, inputs=tuple(map(route.__getitem__, reads(test)))))

"""Moving filters towards the readers.

Any test passes the steps that give one row for each row, and a union, since it then sees the same
rows. Only a harmless one passes a join, an aggregate or a sort. Another stays above those, and
sends down a sieve of its comparisons.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

from scaldbook.lambdas.conditions import leading_equalities
from scaldbook.plan.actions import Annotate
from scaldbook.plan.graph import consumers
from scaldbook.plan.loops import inside
from scaldbook.plan.meeting import Meeting
from scaldbook.plan.nodes import Aggregate, Groups, How, Join, Node, PerRow, Sort, Union
from scaldbook.plan.steps import Filter, Map, Select, Step, is_pinned
from scaldbook.planner.filters import (
    Test,
    counting,
    is_harmless,
    is_rough,
    is_users,
    may_fail,
    passes_groupings,
    passes_joins,
    reads,
    renamed,
    sieve_of,
    tested,
)
from scaldbook.planner.rewrite import is_shared


class _Change(NamedTuple):
    """What becomes of a node: tests above it, new attributes, and tests for each of its inputs."""

    above: Sequence[Test]
    attributes: dict[str, Any]
    below: Sequence[Sequence[Test]]


def push_filters(roots: Sequence[Node]) -> list[Node]:
    readers = consumers(roots)
    repeated, grouped = inside(list(readers)), set[Node]()
    for node in readers:
        if isinstance(node, Aggregate | Groups) or not grouped.isdisjoint(node.inputs):
            grouped.add(node)
    arriving: dict[Node, Sequence[Test]] = {}
    changes: dict[Node, _Change] = {}
    for node in reversed(readers):
        tests = arriving.pop(node, ())
        if isinstance(node, PerRow):
            changes[node] = _through_steps(node, tests, node in grouped)
        elif isinstance(node, Union) and node in repeated and not repeated.issuperset(node.inputs):
            changes[node] = _stopped(node, tests)  # A copy would run once for all rounds.
        else:
            changes[node] = _change(node, tests)
        for source, tests in zip(node.inputs, changes[node].below, strict=True):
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


def _change(node: Node, tests: Sequence[Test]) -> _Change:
    if tests and not node.origin.trapped:
        match node:
            case Union(meeting=Meeting()):
                return _through_meeting(node, tests)
            case Union():  # A count is the sum of the copies', and only the last test's is sure.
                copies = [*(counting(test, -1) for test in tests[:-1]), tests[-1]]
                return _Change((), {}, [copies] * len(node.inputs))
            case Join():
                return _through_join(node, tests)
            case Aggregate(keys=keys, calls_users=False):
                return _through_exchange(node, tests, [keys], passes_groupings, {})
            case Groups(keys=keys, action=Annotate(), calls_users=False):
                unchanged = set(keys) - set(node.made)
                return _through_exchange(node, tests, [unchanged], passes_groupings, {})
            case Sort(limit=None):
                passing, staying = _parted(tests, is_harmless)
                return _Change(staying, {}, [passing])
    return _stopped(node, tests)


def _stopped(node: Node, tests: Sequence[Test]) -> _Change:
    return _Change(tests, {}, [()] * len(node.inputs))


def _through_steps(node: PerRow, tests: Sequence[Test], of_groups: bool) -> _Change:
    backwards: list[Step] = []
    moving = list(tests)
    for step in reversed(node.steps):
        if isinstance(step, Test) and not is_pinned(step) and reads(step):
            moving.insert(0, step)
            continue
        moving, staying = _past(step, moving, of_groups)
        backwards += [*reversed(staying), step]
    steps = tuple(reversed(backwards))
    return _Change((), {} if steps == node.steps else {"steps": steps}, [moving])


def _past(step: Step, tests: Sequence[Test], of_groups: bool) -> tuple[list[Test], list[Test]]:
    """The tests that go before the step, and those that stay after it.

    A rough one may leave a part of a group, which no step that could fail must see.
    """
    if not tests or step.origin.trapped or is_pinned(step):
        return [], list(tests)
    if isinstance(step, Map):
        made = {name for call in step.calls for name in call.outputs}
        exact = of_groups and may_fail(step)
        return _parted(tests, lambda t: made.isdisjoint(reads(t)) and not (exact and is_rough(t)))
    if isinstance(step, Select):  # An error shows the row that a user's function saw, by name.
        renames = step.names != step.sources
        passing, staying = _parted(tests, lambda test: not (renames and is_users(test)))
        route = dict(zip(step.names, step.sources, strict=True))
        return [renamed(test, route) for test in passing], staying
    return [], list(tests)


def _through_meeting(node: Union, tests: Sequence[Test]) -> _Change:
    """Values change their types here. Only SQL's comparisons hold alike before and after."""
    leading = takewhile(lambda test: test.origin.is_sql and is_harmless(test), tests)
    sieves = [sieve for test in leading if (sieve := sieve_of(test, node.fields))]
    attributes = {"origin": node.origin.counting_as(-1)} if sieves else {}
    return _Change(tests, attributes, [sieves] * len(node.inputs))


def _through_join(node: Join, tests: Sequence[Test]) -> _Change:
    left, right = (set(side.fields) for side in node.inputs)
    how = _narrowed(node, tests)
    routes = [
        set() if how in ("right", "outer") else left,
        right - set(node.merged_keys) if how in ("inner", "cross", "right") else set(),
    ]
    attributes: dict[str, Any] = {} if how == node.how else {"how": how}
    if how == "cross" and not node.left_on and (pairs := _equated(tests[0], left, right)):
        attributes["left_on"], attributes["right_on"] = zip(*pairs, strict=True)
    passes = partial(passes_joins, is_sql=node.origin.is_sql)
    return _through_exchange(node, tests, routes, passes, attributes)


def _narrowed(node: Join, tests: Sequence[Test]) -> How:
    """Law: an outer join need not pad a side with None if a filter then drops every such row."""
    if node.how not in ("left", "right", "outer") or node.merged_keys:
        return node.how
    required: set[str] = set()
    for test in tests:
        if is_users(test):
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


def _equated(test: Test, left: set[str], right: set[str]) -> list[tuple[str, str]]:
    """Law: a cross may leave out the pairs that the filter after it would find unequal."""
    if not isinstance(test, Filter) or not test.keep:
        return []
    names = test.call.inputs
    pairs = [(names[a], names[b]) for a, b in leading_equalities(test.call.function)]
    return [(a, b) for pair in pairs for a, b in (pair, pair[::-1]) if a in left and b in right]


def _through_exchange(
    node: Node,
    tests: Sequence[Test],
    routes: Sequence[Collection[str]],
    fits: Callable[[Test], bool],
    attributes: dict[str, Any],
) -> _Change:
    """A route has the fields that come unchanged from one input. Only a test that `fits` passes."""

    def way(test: Test) -> int | None:
        return next((at for at, r in enumerate(routes) if all(f in r for f in reads(test))), None)

    def can_pass(test: Test) -> bool:
        return is_harmless(test) and fits(test) and way(test) is not None

    def copies(test: Test) -> list[Test]:
        """What goes ahead in its place."""
        if not is_harmless(test):
            return [sieve for route in routes if (sieve := sieve_of(test, route))]
        if isinstance(test, Filter) and not can_pass(test):
            return list(filter(can_pass, [counting(replace(test, lenient=True), -1)]))
        return []

    end = next((at + 1 for at, test in enumerate(tests) if not is_harmless(test)), len(tests))
    tests = [*(each for test in tests[:end] for each in (*copies(test), test)), *tests[end:]]
    passing, staying = _parted(tests, can_pass)
    if passing or attributes:
        exact = passing and "left_on" not in attributes and not (attributes and staying)
        counted = passing[-1].origin.counted if exact else -1
        attributes = attributes | {"origin": node.origin.counting_as(counted)}
    if "how" in attributes:
        staying = [*(counting(test, -1) for test in staying[:-1]), *staying[-1:]]
    below = [[counting(t, -1) for t in passing if way(t) == at] for at in range(len(routes))]
    return _Change(staying, attributes, below)


def _parted(
    tests: Sequence[Test], can_pass: Callable[[Test], bool]
) -> tuple[list[Test], list[Test]]:
    """Those that go first, and the rest. Only a harmless one overtakes, and never a user's.

    Nor does a rough one overtake one that could fail.
    A test keeps a count only where the tests up to it are still those that were written.
    """
    passing: list[int] = []
    staying: list[int] = []
    is_blocked = could_fail = False
    for at, test in enumerate(tests):
        overtakes = is_harmless(test) and not (could_fail and is_rough(test))
        if not is_blocked and (not staying or overtakes) and can_pass(test):
            passing.append(at)
        else:
            staying.append(at)
            is_blocked, could_fail = is_blocked or is_users(test), could_fail or may_fail(test)
    ordered, latest = [], -1
    for place, at in enumerate(passing + staying):
        latest = max(latest, at)
        ordered.append(counting(tests[at], tests[place].origin.counted if latest == place else -1))
    return ordered[: len(passing)], ordered[len(passing) :]

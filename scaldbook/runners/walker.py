"""Giving each node of a plan its lanes, in order, and a loop's nodes theirs in every round."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from scaldbook.engine import endings
from scaldbook.engine.batch import Batch
from scaldbook.engine.reading import Reading
from scaldbook.engine.task import counted
from scaldbook.errors import ConvergenceError, ScaldbookError
from scaldbook.plan.barriers import Loop
from scaldbook.plan.loops import body_of, inside, needs
from scaldbook.plan.nodes import Node, PerRow, Read, Sample
from scaldbook.runners.binding import bound, can_bind
from scaldbook.runners.dataflow import Dataflow
from scaldbook.runners.held import Held, positioned
from scaldbook.runners.lanes import Lanes, total_size
from scaldbook.runners.ledger import is_measured

_MOST_BOUND_BYTES = 2**16


class Route:
    """The nodes but for those inside loops, what each needs, and how often each is taken."""

    def __init__(self, nodes: Sequence[Node], wanted: Iterable[Node]) -> None:
        repeated = inside(nodes)
        self.needs = {node: needs(node) for node in nodes if node not in repeated}
        self.uses = Counter([*wanted, *(node for its in self.needs.values() for node in its)])
        self.binding = {
            node
            for node in filter(can_bind, self.needs)
            if node.input in self.needs and self.uses[node.input] == 1
        }
        for node in self.binding:  # It does the work of the cross before it.
            self.needs[node] = self.needs.pop(node.input)


class Walker:
    """A shared node is computed once, and held until its last use. The `given` ones are held.

    `rounds` has the round that each loop around the route is in.
    """

    def __init__(
        self,
        flow: Dataflow,
        route: Route,
        given: Mapping[Node, Lanes] = {},
        rounds: tuple[int, ...] = (),
    ) -> None:
        self._flow, self._route, self._uses, self._rounds = flow, route, route.uses.copy(), rounds
        self.to_come, self.lanes = list(route.needs), dict(given)

    def take(self, node: Node) -> Lanes:
        self._uses[node] -= 1
        return self.lanes[node] if self._uses[node] else self.lanes.pop(node)

    def advance(self) -> Node:
        """Gives the next node its lanes."""
        flow, node = self._flow, self.to_come.pop(0)
        inputs = [self.take(source) for source in self._route.needs[node]]
        if isinstance(node, PerRow) and node in self._route.binding:
            self.lanes[node] = _with_one_row(flow, node, *inputs)
        elif isinstance(node, Loop):
            self.lanes[node] = lanes_of(flow, node, [_repeated(flow, node, inputs, self._rounds)])
        elif isinstance(node, Sample):
            self.lanes[node] = lanes_of(flow, node.in_rounds(self._rounds), inputs)
        else:
            self.lanes[node] = lanes_of(flow, node, inputs)
        return node

    def hold_if_shared(self, node: Node) -> bool:
        if is_shared := self._route.uses[node] > 1:
            self.lanes[node] = self._flow.hold(self.lanes[node])
        return is_shared

    def pending(self) -> set[int]:
        """The numbers of the nodes that have rows left to compute."""
        to_come = (*self.to_come, *inside(self.to_come))
        waiting = (lane.numbers for lanes in self.lanes.values() for lane in lanes)
        return set().union(*map(numbers_of, to_come), *waiting)


def _with_one_row(flow: Dataflow, node: PerRow, left: Lanes, right: Lanes) -> Lanes:
    cross, right = node.input, flow.computed(right)
    if total_size(right) > _MOST_BOUND_BYTES:  # It would travel with every task.
        return lanes_of(flow, node, [lanes_of(flow, cross, [left, right])])
    row = Batch.of(flow.collect(right)).row(0)
    left = [lane.then(partial(counted, cross.origin.counted)) for lane in left]
    return lanes_of(flow, bound(node, row), [_marked(left, numbers_of(cross))])


def _repeated(flow: Dataflow, loop: Loop, inputs: list[Lanes], outer: tuple[int, ...]) -> Lanes:
    """Only the invariants and the latest state stay from one round to the next."""
    body, stages = body_of(loop), flow.stages
    state = flow.hold(_as_state(loop, inputs.pop(0)))
    invariants = {node: flow.hold(inputs.pop(0)) for node in body.invariants}
    route, checks, first = Route(body.nodes, loop.inputs[1:]), list(flow.checks), stages.count
    done, changed, rows = 0, 1, stages.tally.rows
    taken = rows[loop.state.origin.number]
    while changed and done < loop.rounds:
        done, taken = done + 1, rows[loop.state.origin.number]
        walker = Walker(flow, route, invariants | {loop.state: state}, (*outer, done))
        try:
            state, changed = _round(flow, loop, walker)
        except ScaldbookError as error:
            error.add_note(loop.note_of(done))
            raise
        flow.checks[:] = checks
        stages.fold(first, f"{loop.origin.verb}: {done:,} round{'s' * (done > 1)}")
    rows[loop.state.origin.number] = taken  # No round takes the last state.
    if loop.converges and changed:
        raise ConvergenceError.after(loop.origin.label, loop.origin.place, loop.rounds, changed)
    return state


def _round(flow: Dataflow, loop: Loop, walker: Walker) -> tuple[Lanes, int]:
    """The next state, and how many rows tell of a change. A loop with no test always has one."""
    while walker.to_come:
        if (node := walker.advance()) is loop.inputs[1]:
            walker.lanes[node] = _as_state(loop, walker.lanes[node])
        walker.hold_if_shared(node)
    state = flow.hold(walker.take(loop.inputs[1]))
    if not loop.converges:
        return state, 1
    changes = walker.take(loop.inputs[2])
    results = flow.run(changes, [endings.discard] * len(changes))
    return state, sum(finished.report.rows for finished in results)


def _as_state(loop: Loop, lanes: Lanes) -> Lanes:
    """The state's rows count over all rounds, as those of the steps after it do."""
    return [lane.then(partial(counted, loop.state.origin.number)) for lane in lanes]


def lanes_of(flow: Dataflow, node: Node, inputs: Sequence[Lanes]) -> Lanes:
    """The node's lanes, set to count its rows."""
    numbers = numbers_of(node)
    if not numbers:
        return flow.lanes(node, inputs)

    lanes = _marked(flow.lanes(node, [_marked(each, numbers) for each in inputs]), numbers)
    if isinstance(node, Read):
        readers, index = flow.stages.ledger.readers, count()
        reading = partial(Reading, node.origin, len(readers))
        readers.append(node)
        if isinstance(node.source, Held):
            return [x.then(partial(positioned, len(readers) - 1, next(index))) for x in lanes]
        return [replace(x, splits=tuple(reading(next(index), s) for s in x.splits)) for x in lanes]
    if is_measured(node) and not isinstance(node, PerRow):
        return [lane.then(partial(counted, node.origin.counted)) for lane in lanes]
    return lanes


def _marked(lanes: Lanes, numbers: frozenset[int]) -> Lanes:
    return [replace(lane, numbers=lane.numbers | numbers) for lane in lanes]


def numbers_of(node: Node) -> frozenset[int]:
    """The nodes, as they were written, that this one computes."""
    steps = node.steps if isinstance(node, PerRow) else ()
    return frozenset({node.origin.number, *(step.origin.number for step in steps)} - {-1})

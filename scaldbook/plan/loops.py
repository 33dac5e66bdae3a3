"""Which nodes a loop repeats. They are in the plan once, between its `State` and its `Loop`."""

from collections.abc import Sequence
from dataclasses import dataclass

from scaldbook.errors import PlanError
from scaldbook.plan.barriers import Loop, State
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Node


@dataclass(frozen=True)
class Body:
    nodes: tuple[Node, ...]
    """What each round computes from the state, in order. Inner loops are there in full."""

    invariants: tuple[Node, ...]
    """What a round reads besides the state. It is the same in every round."""


def body_of(loop: Loop) -> Body:
    before, repeated = walk(loop.inputs), {loop.state}
    for node in before:
        if not repeated.isdisjoint(node.inputs):
            repeated.add(node)
            repeated.update(inside([node]))
    nodes = tuple(node for node in before if node in repeated and node is not loop.state)
    read = (source for node in (*nodes, loop) for source in node.inputs)
    return Body(nodes, tuple(dict.fromkeys(node for node in read if node not in repeated)))


def inside(nodes: Sequence[Node]) -> set[Node]:
    """All that the loops among the nodes repeat."""
    loops = (node for node in nodes if isinstance(node, Loop))
    return {node for loop in loops for node in (loop.state, *body_of(loop).nodes)}


def needs(node: Node) -> tuple[Node, ...]:
    """Its inputs or, for a loop, the first state and then the invariants."""
    if isinstance(node, Loop):
        return node.state.input, *body_of(node).invariants
    return node.inputs


def unfinished(roots: Sequence[Node]) -> dict[Node, frozenset[Node]]:
    """For each node, the states that it comes from and whose loops have not ended before it."""
    states: dict[Node, frozenset[Node]] = {}
    for node in walk(roots):
        found = frozenset[Node]().union(*(states[source] for source in node.inputs))
        if isinstance(node, Loop):
            found -= {node.state}
        states[node] = found | {node} if isinstance(node, State) else found
    return states


def refuse_unfinished(roots: Sequence[Node]) -> None:
    states = unfinished(roots)
    if any(states[root] for root in roots):
        raise PlanError(
            "The step of `iterate` is built once for all rounds, so it cannot run or collect its "
            "pipes. To use a small result in a function, make it one row and `cross` with it."
        )

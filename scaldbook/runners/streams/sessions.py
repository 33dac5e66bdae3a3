"""When an open session can be kept as an aggregate's states, and not as its rows."""

from scaldbook.algebra.collecting import Gather
from scaldbook.algebra.monoid import Monoid
from scaldbook.algebra.picking import End
from scaldbook.plan.actions import Sessions
from scaldbook.plan.nodes import Aggregate, Groups, Node, PerRow
from scaldbook.plan.steps import Map, calls_of
from scaldbook.planner.rewrite import Readers, is_shared
from scaldbook.runners.streams.modes import Flow, can_merge, mode_of


def from_sessions(node: Aggregate, readers: Readers) -> list[Node]:
    """If it can: the node that finds the sessions, then the maps between that and the aggregate."""
    monoids = (monoid for measure in node.measures for monoid in measure.combiner.monoids)
    if (
        mode_of(node).flow is not Flow.CLOSED
        or not can_merge(node)
        or any(map(_minds_order, monoids))
    ):
        return []
    maps, first = list[PerRow](), node.input
    while isinstance(first, PerRow) and isinstance(first.steps[0], Map):
        maps.insert(0, first)
        first = first.input
    if not (isinstance(first, Groups) and isinstance(first.action, Sessions)):
        return []
    calls = [call for link in maps for step in link.steps for call in calls_of(step)]
    made = {name for call in calls for name in call.outputs}
    read = {name for call in calls for name in call.inputs} | {m.input for m in node.measures}
    needs_rows = (
        not set(first.keys) <= set(node.keys) - made
        or not (made | read).isdisjoint(first.action.bounds)
        or any(link.origin.trapped for link in maps)
        or any(is_shared(link, readers) for link in (first, *maps))
    )
    return [] if needs_rows else [first, *maps]


def _minds_order(monoid: Monoid) -> bool:
    """Two sessions that a row joins have rows that came in turns."""
    start = monoid.start
    return start.python_only or isinstance(start, End | Gather) or getattr(start, "paired", False)

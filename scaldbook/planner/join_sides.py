"""What a join's smaller side is good for: it is the one to hold, and its keys thin the other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from scaldbook.plan.fields import Fields
from scaldbook.plan.graph import consumers
from scaldbook.plan.loops import inside
from scaldbook.plan.nodes import Aggregate, Join, Node, PerRow, Side
from scaldbook.plan.sifting import Sift
from scaldbook.plan.steps import Filter, Map, Select, Sieve, Step, changes_count, is_pinned
from scaldbook.planner.estimates import Estimates, key_count
from scaldbook.planner.filters import may_fail
from scaldbook.planner.rewrite import is_shared

_CLEARLY_SMALLER = 2
_MOST_KEPT = 0.5  # Of the rows that are sifted.
_FEWEST_SIFTED = 20_000


def use_smaller_sides(roots: Sequence[Node]) -> list[Node]:
    readers, sides = consumers(roots), _Sides()
    repeated = inside(list(readers))  # Estimates do not know what a loop computes just once.
    made: dict[Node, Node] = {}
    for old in readers:
        node = old.over(*(made[source] for source in old.inputs))
        if isinstance(node, Join) and node.how not in ("cross", "outer") and old not in repeated:
            node = node if node.smaller else sides.used(node)
        made[old] = node
        if is_shared(old, readers):
            sides.shared.add(node)
    return [made[root] for root in roots]


class _Sides:
    def __init__(self) -> None:
        self.estimates = Estimates()
        self.shared: set[Node] = set()

    def used(self, join: Join) -> Node:
        left, right = join.inputs
        if join.how != "right" and (thinned := self._sifted(join, "right")):
            return join.over(left, thinned)
        if join.how in ("inner", "right", "semi") and (thinned := self._sifted(join, "left")):
            return join.over(thinned, right)
        ratio = self.estimates[left].rows / self.estimates[right].rows if join.how == "inner" else 1
        if 1 / _CLEARLY_SMALLER < ratio < _CLEARLY_SMALLER:
            return join
        return replace(join, smaller="left" if ratio < 1 else "right")

    def _sifted(self, join: Join, side: Side) -> Node | None:
        """Law: the rows of a side that the join drops unless they match may be dropped earlier.

        It pays before an aggregate, and for a side that must be held although it is the larger.
        """
        sides = list(zip(join.inputs, (join.left_on, join.right_on), strict=True))
        (top, keys), (other, other_keys) = sides if side == "left" else sides[::-1]
        *path, (bottom, keys_there) = self._way_down(top, keys)
        if join.broadcastable != (side,) and not any(isinstance(x, Aggregate) for x, _ in path):
            return None
        large, small = self.estimates[bottom], self.estimates[other]
        kept = small.rows / key_count(large, small, keys_there, other_keys)
        if large.rows < max(_FEWEST_SIFTED, _CLEARLY_SMALLER * small.rows) or kept > _MOST_KEPT:
            return None
        self.shared.add(other)
        origin = replace(join.origin, number=-1, counted_as=None)
        thinned: Node = Sift(origin, (bottom, other), "semi", keys_there, other_keys)
        for node, _ in reversed(path):
            thinned, bottom = _uncounted(node, bottom, thinned), node
        return thinned

    def _way_down(self, node: Node, keys: Fields) -> Iterator[tuple[Node, Fields]]:
        """The nodes that the keys come through, with their names, as far as rows may be dropped.

        It stops above the steps next to a reader, whose filters the reader can use. A sift may
        leave a part of a group, so it also stops at an aggregate that a function could fail on.
        """
        could_fail = False
        while True:
            yield node, keys
            if node in self.shared or node.origin.trapped:
                return
            match node:
                case PerRow(input=Aggregate() | Join()) if before := _before(node.steps, keys):
                    could_fail |= any(map(may_fail, node.steps))
                    node, keys = node.input, before
                case Aggregate(calls_users=False) if set(keys) <= set(node.keys) and not could_fail:
                    node = node.input
                case Join(how="inner" | "left" | "semi" | "anti") if _has(node.inputs[0], keys):
                    node = node.inputs[0]
                case Join(how="inner") if set(keys).isdisjoint(node.inputs[0].fields):
                    node = node.inputs[1]
                case _:
                    return


def _has(node: Node, keys: Fields) -> bool:
    return set(keys) <= set(node.fields)


def _before(steps: Sequence[Step], keys: Fields) -> Fields | None:
    for step in reversed(steps):
        match step:
            case _ if step.origin.trapped or is_pinned(step):
                return None
            case Select():
                keys = tuple(step.sources[step.names.index(key)] for key in keys)
            case Map() if all(set(keys).isdisjoint(call.outputs) for call in step.calls):
                pass
            case Filter() if step.call.function.movable:
                pass
            case Sieve():
                pass
            case _:
                return None
    return keys


def _uncounted(node: Node, old: Node, new: Node) -> Node:
    """The node with a thinned input in place of the old one."""
    place = node.inputs.index(old)  # Both sides of a join may be one node.
    inputs = (*node.inputs[:place], new, *node.inputs[place + 1 :])
    if not isinstance(node, PerRow):
        return replace(node, inputs=inputs, origin=node.origin.counting_as(-1))
    steps = (
        replace(s, origin=s.origin.counting_as(-1)) if changes_count(s) else s for s in node.steps
    )
    return replace(node, inputs=inputs, steps=tuple(steps))

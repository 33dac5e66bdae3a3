"""Putting kept rows in place of the nodes that made them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from scaldbook.formats.base import Request
from scaldbook.plan.barriers import Keep
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Node, Read
from scaldbook.plan.origin import Origin
from scaldbook.runners.held import Blocks
from scaldbook.runners.keeping.effects import Counted, Effects
from scaldbook.runners.keeping.entry import Entry


@dataclass(frozen=True)
class Hit:
    """An entry that a run could use. `numbers` has the run's for each of its places."""

    entry: Entry
    numbers: Sequence[int]

    @property
    def effects(self) -> Effects:
        return self.entry.effects.renumbered(dict(enumerate(self.numbers)))


def read_of(origin: Origin, rows: Blocks) -> Read:
    return Read(origin, (), rows, Request(rows.fields))


def needed(roots: Sequence[Node], served: Collection[Node]) -> list[Node]:
    """The nodes, in order, without those that only the served ones need."""
    wanted, everything = set(roots), walk(roots)
    for node in reversed(everything):
        if node in wanted and node not in served:
            wanted.update(node.inputs)
    return [node for node in everything if node in wanted]


def usable(roots: Sequence[Node], hits: Mapping[Keep, Hit]) -> dict[Keep, Hit]:
    """The hits that the run comes to, but for those that would have a counter count twice."""
    hits = dict(hits)
    while True:
        nodes = needed(roots, hits)
        running = frozenset(node.origin.number for node in nodes)
        reached = {node: hits[node] for node in nodes if isinstance(node, Keep) and node in hits}
        claimed = [running]
        for node, hit in reached.items():
            own = [counted for counted in hit.effects.counted if not counted.nodes <= running]
            if any(_straddles(counted, other) for counted in own for other in claimed):
                del hits[node]
                break
            claimed += [counted.nodes for counted in own]
        else:
            return reached


def _straddles(counted: Counted, nodes: frozenset[int]) -> bool:
    return counted.nodes != nodes and not counted.nodes.isdisjoint(nodes)

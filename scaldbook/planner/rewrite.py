"""Applying a rule to every node of a plan, in one pass from the sources down."""

from collections.abc import Callable, Mapping, Sequence

from scaldbook.plan.graph import consumers
from scaldbook.plan.nodes import Node

Readers = Mapping[Node, Sequence[Node | None]]
"""What reads each node. A node that a rule made inside its result is not listed."""

Rule = Callable[[Node, Readers], Node | None]
"""Gives the node's replacement, or None if the rule does not apply."""

Phase = Callable[[Sequence[Node]], Sequence[Node]]


def is_shared(node: Node, readers: Readers) -> bool:
    return len(readers.get(node, ())) > 1


def everywhere(rule: Rule) -> Phase:
    def phase(roots: Sequence[Node]) -> list[Node]:
        before = consumers(roots)
        readers: dict[Node, Sequence[Node | None]] = {}
        rewritten: dict[Node, Node] = {}
        for old, its_readers in before.items():
            node = old.over(*(rewritten[source] for source in old.inputs))
            readers[node] = its_readers
            rewritten[old] = rule(node, readers) or node
            readers[rewritten[old]] = its_readers
        return [rewritten[root] for root in roots]

    return phase

"""Which nodes a trap covers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from scaldbook.plan.graph import consumers
from scaldbook.plan.nodes import Node, Trap

N = TypeVar("N", bound=Node)


def covering(roots: Sequence[Node]) -> dict[Node, tuple[Trap, ...]]:
    """The nodes whose rows all come to a trap, each with the first trap on each way.

    A node that also feeds a branch with no trap is left out: its failure fails that branch.
    """
    covered: dict[Node, tuple[Trap, ...]] = {}
    for node, readers in reversed(consumers(roots).items()):
        ways = [(r,) if isinstance(r, Trap) else covered.get(r, ()) for r in readers if r]
        if ways and all(ways):
            covered[node] = tuple(dict.fromkeys(trap for way in ways for trap in way))
    return covered


def under_trap(node: N) -> N:
    """The node, set to drop and tally the rows on which it raises."""
    return node.made_by(replace(node.origin, trapped=True), *node.inputs)

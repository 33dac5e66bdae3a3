"""Which nodes a trap covers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TypeVar

from scaldbook.plan.barriers import Loop
from scaldbook.plan.graph import consumers
from scaldbook.plan.nodes import Join, Node, Trap

N = TypeVar("N", bound=Node)


def covering(roots: Sequence[Node]) -> dict[Node, tuple[Trap, ...]]:
    """The nodes whose rows all come to a trap, each with the first trap on each way.

    A node that also feeds a branch with no trap is left out: its failure fails that branch.
    So is a loop's test, under a later trap: a row that it lost would pass for one that had settled.
    """
    covered: dict[Node, tuple[Trap, ...]] = {}
    tests: set[Node] = set()
    for node, readers in reversed(consumers(roots).items()):
        ways = [(r,) if isinstance(r, Trap) else covered.get(r, ()) for r in readers if r]
        if ways and all(ways):
            covered[node] = tuple(dict.fromkeys(trap for way in ways for trap in way))
        if all(r in tests or (isinstance(r, Loop) and node not in r.inputs[:2]) for r in readers):
            tests.add(node)
    for node in tests & covered.keys():
        covered[node] = tuple(trap for trap in covered[node] if trap in tests)
    return {node: traps for node, traps in covered.items() if traps}


def under_trap(node: N) -> N:
    """The node, set to drop and tally the rows on which it raises."""
    return node.made_by(replace(node.origin, trapped=True), *node.inputs)


def trapped_share(
    trap: Trap, covered: Sequence[Node], rows: Mapping[Node, int], lost: Mapping[Node, int]
) -> Fraction:
    """Each node loses a share of its input.

    A union's branch weighs as the rows that it began with. A join has lost as much as its worse
    side, however small that is. A loop has lost what its step has.
    """
    flows: dict[Node, tuple[int, Fraction]] = {}  # The rows at the start, and the share still left.
    for node in covered:
        its_loss = lost.get(node, 0)
        counts = [rows.get(source, 0) for source in node.inputs] or [rows.get(node, 0) + its_loss]
        sources = zip(node.inputs or [node], counts, strict=True)
        before = [flows.get(source, (count, Fraction(1))) for source, count in sources]
        began = sum(weight for weight, _ in before)
        if isinstance(node, Loop):
            began, left = before[0][0], min(share for _, share in before[:2])
        elif isinstance(node, Join) or not began:
            left = min(share for _, share in before)
        else:
            left = sum(Fraction(weight, began) * share for weight, share in before) or Fraction(0)
        flows[node] = began, left * (1 - Fraction(its_loss, max(1, its_loss, sum(counts))))
    return 1 - flows[trap.input][1]

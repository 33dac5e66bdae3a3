"""The cut of a plan into stages, between which rows move from task to task."""

from collections.abc import Sequence

from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Aggregate, Groups, Join, Limit, Node, Sort


def exchanges_rows(node: Node) -> bool:
    """Whether the node needs rows from more than one partition at a time."""
    return isinstance(node, Aggregate | Groups | Join | Sort | Limit)


def stage_numbers(roots: Sequence[Node]) -> dict[Node, int]:
    """For each node, 1 more than the most exchanges between a source and its output."""
    numbers: dict[Node, int] = {}
    for node in walk(roots):
        before = max((numbers[source] for source in node.inputs), default=1)
        numbers[node] = before + exchanges_rows(node)
    return numbers

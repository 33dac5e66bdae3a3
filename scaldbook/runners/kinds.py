"""How true a preview is."""

from collections.abc import Sequence
from typing import Literal

from scaldbook.plan.nodes import Aggregate, Groups, Join, Limit, Node, Sample

Kind = Literal["exact", "real", "sampled"]
"""
exact: the whole input fitted, so this is the result.
real: each row is a row of the full result, which has more.
sampled: values were computed from part of the input, and will change.
"""

_WEAKENING: tuple[Kind, ...] = ("exact", "real", "sampled")


def weakest(*kinds: Kind) -> Kind:
    return max(kinds, key=_WEAKENING.index)


def kind_of(node: Node, inputs: Sequence[Kind]) -> Kind:
    """The kind of a node's rows, from those of its inputs."""
    kind = weakest(*inputs)
    if kind != "real":
        return kind
    match node:
        case Aggregate(measures=()):
            return "real"
        case Aggregate() | Groups() | Limit() | Sample():
            return "sampled"
        case Join() if may_miss_matches(node, inputs):
            return "sampled"
    return "real"


def may_miss_matches(node: Join, inputs: Sequence[Kind]) -> bool:
    """Whether the join shows a row as unmatched without having searched all of the other side."""
    left, right = inputs
    return (node.how in ("left", "anti", "outer") and right != "exact") or (
        node.how in ("right", "outer") and left != "exact"
    )

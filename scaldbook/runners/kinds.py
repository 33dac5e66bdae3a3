"""How true a preview is."""

from collections.abc import Sequence
from typing import Literal

from scaldbook.plan.nodes import Aggregate, Groups, Join, Limit, Node, Sample

Kind = Literal["exact", "real", "sampled"]
"""
exact: the whole input fitted, so this is the result.
real: each row is a row of the full result, which may have more.
sampled: values were computed from part of the input, and will change.
"""

_WEAKENING: tuple[Kind, ...] = ("exact", "real", "sampled")


def weakest(*kinds: Kind) -> Kind:
    return max(kinds, key=_WEAKENING.index)


def truer(kind: Kind, other: Kind) -> bool:
    return _WEAKENING.index(kind) < _WEAKENING.index(other)


def kind_of(node: Node, inputs: Sequence[Kind]) -> Kind:
    """The kind of a node's rows, from those of its inputs, unless a join shows some unmatched."""
    kind = weakest(*inputs)
    match node:
        case Aggregate(measures=(), keys=[_, *_]):
            return kind
        case Aggregate() | Groups() | Limit() | Sample() if kind == "real":
            return "sampled"
    return kind


def shows_unmatched(node: Join, side: int) -> bool:
    """Whether the rows of a side, 0 for the left, that match nothing are in the result."""
    return node.how in (("left", "anti", "outer"), ("right", "outer"))[side]

"""A product of matrices, whose order and method the run chooses. Only the planner makes one."""

from collections.abc import Mapping
from dataclasses import dataclass

from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Node
from scaldbook.plan.origin import Origin

ROW, COL, VALUE = CELL = "row", "col", "value"
INNER = "inner label"
PRODUCT = "matrix @ matrix"
"""The label of a product that the user has not named."""

Brackets = int | tuple["Brackets", "Brackets"]
"""An order of multiplying, over the places of the factors."""


@dataclass(frozen=True, eq=False, repr=False)
class Factor(Node):
    """Stands for a matrix's cells."""

    name: object

    def _checked_fields(self) -> Fields:
        return CELL


@dataclass(frozen=True, eq=False, repr=False)
class Products(Node):
    """The product of all its inputs."""

    written: Brackets
    pattern: Node
    """The product of two `Factor`s, as a join and a sum."""

    def _checked_fields(self) -> Fields:
        return CELL


def copied(node: Node, origin: Origin, swaps: Mapping[Node, Node]) -> Node:
    """The steps from the swapped nodes to this one, over their replacements."""
    if node in swaps:
        return swaps[node]
    return node.made_by(origin, *(copied(source, origin, swaps) for source in node.inputs))

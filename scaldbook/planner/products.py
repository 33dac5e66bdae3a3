"""Law: `(a @ b) @ c` is `a @ (b @ c)`, so how to multiply can wait until the run has the sizes."""

from collections.abc import Sequence
from dataclasses import replace

from scaldbook.plan.graph import consumers
from scaldbook.plan.nodes import Aggregate, Join, Node, PerRow
from scaldbook.plan.products import CELL, INNER, PRODUCT, Brackets, Factor, Products, copied
from scaldbook.planner.rewrite import Readers, is_shared

_VERBS = "@", "cosine_similarity"
_DEEPEST = 16  # Finding the best order takes time in the cube of a chain's length.


def gather_products(roots: Sequence[Node]) -> Sequence[Node]:
    """It goes first, while each product still has the steps that the DSL made."""
    readers = consumers(roots)
    chains: dict[Node, tuple[list[Node], Brackets]] = {}
    inner: set[Node] = set()
    for node in reversed(list(readers)):
        if _sides(node) and node not in inner:
            factors: list[Node] = []
            chains[node] = factors, _opened(node, readers, factors, inner, _DEEPEST)
    made: dict[Node, Node] = {}
    for node in readers:
        if node in chains:
            factors, written = chains[node]
            given = tuple(made[factor] for factor in factors)
            made[node] = Products(node.origin, given, written, _pattern(node))
        else:
            made[node] = node.over(*(made[source] for source in node.inputs))
    return [made[root] for root in roots]


def _sides(node: Node) -> list[Node]:
    """If it ends a product of two matrices, the step that reads each. A trap takes its terms."""
    if node.origin.verb in _VERBS and node.fields == CELL and not node.origin.trapped:
        match node:
            case PerRow(inputs=(Aggregate(inputs=(PerRow(inputs=(Join() as join,)),)),)):
                return [side.input for side in join.inputs if join.left_on == (INNER,)]
    return []


def _opened(
    product: Node, readers: Readers, factors: list[Node], inner: set[Node], depth: int
) -> Brackets:
    """Adds to `factors` and `inner`. A product that is named, or used again, is one factor."""

    def brackets(matrix: Node) -> Brackets:
        is_free = matrix.origin.label == PRODUCT and not is_shared(matrix, readers)
        if depth and is_free and _sides(matrix):
            inner.add(matrix)
            return _opened(matrix, readers, factors, inner, depth - 1)
        factors.append(matrix)
        return len(factors) - 1

    left, right = (brackets(side.input) for side in _sides(product))
    return left, right


def _pattern(product: Node) -> Node:
    origin = replace(product.origin, number=-1)  # The steps that run are not those written.
    firsts = {
        side: side.made_by(origin, Factor(origin, (), place))
        for place, side in enumerate(_sides(product))
    }
    return copied(product, origin, firsts)

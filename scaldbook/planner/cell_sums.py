"""Law: the sum of a matrix's cells is the sum of the rows that they were added up from."""

from scaldbook.plan.nodes import Aggregate, Node, PerRow
from scaldbook.planner.rewrite import Readers, is_shared

_SUMS = "row_sums", "col_sums"
_SOURCES = "to_matrix", "from_scipy"


def sum_rows_for_cells(node: Node, readers: Readers) -> Node | None:
    """It saves the shuffle of repeated cells. The sums too refuse what is no number."""
    match node:
        case Aggregate(inputs=(PerRow(inputs=(Aggregate() as cells,)) as matrix,)) if (
            node.origin.verb in _SUMS
            and matrix.origin.verb in _SOURCES
            and not matrix.origin.trapped
            and not is_shared(matrix, readers)
        ):
            return node.over(cells.input)
    return None

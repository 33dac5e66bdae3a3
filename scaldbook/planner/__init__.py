"""Rewrites that keep a plan's rows and make it cheaper, then the cut into stages.

No rewrite shows a user's function a row that it would not have seen as written. One may skip work
whose result nothing uses.
"""

from collections.abc import Sequence

from scaldbook.plan.nodes import Node
from scaldbook.planner import rules
from scaldbook.planner.cell_sums import sum_rows_for_cells
from scaldbook.planner.join_order import order_joins
from scaldbook.planner.join_sides import use_smaller_sides
from scaldbook.planner.products import gather_products
from scaldbook.planner.pruning import prune_fields
from scaldbook.planner.pushdown import push_filters
from scaldbook.planner.rewrite import Phase, everywhere

PHASES: tuple[Phase, ...] = (
    gather_products,
    everywhere(sum_rows_for_cells),
    everywhere(rules.bypass_marks),
    everywhere(rules.flatten_unions),
    everywhere(rules.read_for_each_consumer),
    everywhere(rules.limit_before_maps),
    everywhere(rules.limit_into_sort),
    push_filters,
    everywhere(rules.fuse_steps),
    everywhere(rules.filter_in_reader),
    everywhere(rules.bound_row_numbers),
    order_joins,
    use_smaller_sides,
    prune_fields,
    everywhere(rules.fuse_steps),
)

UNSIZED_PHASES = tuple(phase for phase in PHASES if phase not in (order_joins, use_smaller_sides))
"""They ask nothing of a source, and leave each reader the same request."""


def optimize(roots: Sequence[Node], phases: Sequence[Phase] = PHASES) -> Sequence[Node]:
    for phase in phases:
        roots = phase(roots)
    return roots

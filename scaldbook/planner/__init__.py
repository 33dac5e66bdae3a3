"""Rewrites that keep a plan's rows and make it cheaper, then the cut into stages.

No rewrite shows a function a row that it would not have seen as written. One may skip work whose
result nothing uses.
"""

from collections.abc import Sequence

from scaldbook.plan.nodes import Node
from scaldbook.planner import rules
from scaldbook.planner.products import gather_products
from scaldbook.planner.pruning import prune_fields
from scaldbook.planner.rewrite import Phase, everywhere

PHASES: tuple[Phase, ...] = (
    gather_products,
    everywhere(rules.bypass_marks),
    everywhere(rules.flatten_unions),
    everywhere(rules.read_for_each_consumer),
    everywhere(rules.limit_before_maps),
    everywhere(rules.limit_into_sort),
    everywhere(rules.fuse_steps),
    everywhere(rules.filter_before_maps),
    everywhere(rules.filter_in_reader),
    prune_fields,
    everywhere(rules.fuse_steps),
)


def optimize(roots: Sequence[Node], phases: Sequence[Phase] = PHASES) -> Sequence[Node]:
    for phase in phases:
        roots = phase(roots)
    return roots

"""Dropping rows early that a later step would drop. Only the planner asks for it."""

from dataclasses import dataclass

from scaldbook.plan.nodes import Join


@dataclass(frozen=True, eq=False, repr=False)
class Sift(Join):
    """A semi join that may keep any rows without a match, if dropping them would cost too much."""

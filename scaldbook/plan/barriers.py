"""Nodes whose rows outlast one pass: caches, snapshots and the state of a loop."""

from dataclasses import dataclass

from scaldbook.formats.base import Sink
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Node


@dataclass(frozen=True, eq=False, repr=False)
class Barrier(Node):
    """It takes and gives every row and field, whatever the nodes after it want."""


@dataclass(frozen=True, eq=False, repr=False)
class Keep(Barrier):
    """Passes its rows on, and keeps them for later runs."""


@dataclass(eq=False)
class Lease:
    """The wish for a cache, which all equal pipes share."""

    token: str
    is_wanted: bool = True


@dataclass(frozen=True, eq=False, repr=False)
class Cache(Keep):
    lease: Lease


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot(Keep):
    sink: Sink


@dataclass(frozen=True, eq=False, repr=False)
class State(Barrier):
    """Its input's rows in a loop's first round, and then those that the round before gave."""


@dataclass(frozen=True, eq=False, repr=False)
class Loop(Barrier):
    """Its inputs are a `State`, the next state and, if it is to converge, what has changed.

    It gives the state after `rounds` rounds or, before that, the first in which nothing changed.
    """

    rounds: int

    @property
    def state(self) -> Node:
        return self.inputs[0]

    @property
    def converges(self) -> bool:
        return len(self.inputs) > 2

    def note_of(self, round: int) -> str:
        """For an error."""
        return f"That was in round {round:,} of `{self.origin.label}`."

    def _checked_fields(self) -> Fields:
        return self.state.fields

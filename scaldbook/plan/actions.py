"""What can be done with the rows of a group, in order."""

from dataclasses import dataclass

from scaldbook.lambdas.function import Function
from scaldbook.plan.analytics import Analytic
from scaldbook.plan.steps import Call


@dataclass(frozen=True)
class Take:
    n: int


@dataclass(frozen=True)
class Drop:
    n: int


@dataclass(frozen=True)
class While:
    """Takes the rows before the first on which the call is false, or drops them."""

    call: Call
    take: bool


@dataclass(frozen=True)
class Scan:
    call: Call  # Takes the state, then its inputs.
    start: Function  # Takes nothing, and gives the first state.


@dataclass(frozen=True)
class MapStream:
    call: Call  # Takes an iterator, and gives an iterable.
    pack: bool  # Whether the iterator gives tuples of the inputs.


@dataclass(frozen=True)
class Annotate:
    """Each row gains the values of window functions, which all see the rows as they came."""

    outputs: tuple[Analytic, ...]
    first: int | None = None  # A later filter drops each group's other rows, so they may go early.


@dataclass(frozen=True)
class Sessions:
    """Windows in time that overlap become one. `implied` if a later `group_by` may set the keys."""

    bounds: tuple[str, ...]  # The fields with each row's start and end.
    implied: bool = False


Action = Take | Drop | While | Scan | MapStream | Annotate | Sessions

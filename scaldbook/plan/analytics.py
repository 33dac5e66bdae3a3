"""Window functions: a value for each row, from its place among the rows of its group.

A row's peers are those that tie with it in the order. With no order, all rows are peers.
"""

from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Literal

from scaldbook.algebra.monoid import Combiner
from scaldbook.plan.fields import Fields


@dataclass(frozen=True)
class Rows:
    """The row so many after this one. A negative count goes back."""

    count: int


@dataclass(frozen=True)
class Peers:
    """The set of peers so many after this row's own."""

    count: int


@dataclass(frozen=True)
class Reach:
    """As far as `key` stays within the row's `limit` or, where it is None, the row's peers.

    `key` is the last field of the order, in the type of the limits.
    """

    key: str
    limit: str


Distance = int | float | Decimal | timedelta


@dataclass(frozen=True)
class Within:
    """A `Reach` whose limits are so far along the order's last field. A negative one goes back."""

    distance: Distance


Edge = Rows | Peers | Reach | Within | None
"""None is the group's own edge."""


Exclusion = Literal["row", "peers", "ties"]
"""The row's peers include it, and its ties do not."""


@dataclass(frozen=True)
class Frame:
    """The rows that a function sees from each row. Both edges are inside it."""

    start: Edge = None
    end: Edge = None
    without: Exclusion | None = None

    @property
    def reads(self) -> Fields:
        reaches = (edge for edge in (self.start, self.end) if isinstance(edge, Reach))
        return tuple(field for reach in reaches for field in (reach.key, reach.limit))


ROW, PEERS = Frame(Rows(0), Rows(0)), Frame(Peers(0), Peers(0))

Ranking = Literal["row_number", "rank", "dense_rank", "percent_rank", "cume_dist"]


@dataclass(frozen=True)
class Ranked:
    name: str
    ranking: Ranking


@dataclass(frozen=True)
class Tiled:
    """Which of so many runs of rows the row is in. The first are longer by one, if any are."""

    name: str
    tiles: int


@dataclass(frozen=True)
class Picked:
    """The input at a place in the frame: 0 is the first, and -1 the last."""

    name: str
    input: str
    frame: Frame
    place: int
    skips_none: bool = False
    default: str | None = None  # The field that stands in where the frame has no such place.

    @classmethod
    def shifted(
        cls, name: str, input: str, by: int, skips_none: bool = False, default: str | None = None
    ) -> "Picked":
        """The input so many rows later or, for a negative number, earlier."""
        if by > 0:
            return cls(name, input, Frame(start=Rows(1)), by - 1, skips_none, default)
        if by < 0:
            return cls(name, input, Frame(end=Rows(-1)), by, skips_none, default)
        return cls(name, input, ROW, 0)


@dataclass(frozen=True)
class Framed:
    """An aggregate of the frame. One that only counts rows has no input."""

    name: str
    input: str | None
    frame: Frame
    combiner: Combiner


Analytic = Ranked | Tiled | Picked | Framed


def inputs_of(analytic: Analytic) -> Fields:
    if isinstance(analytic, Ranked | Tiled):
        return ()
    default = analytic.default if isinstance(analytic, Picked) else None
    named = (analytic.input, default, *analytic.frame.reads)
    return tuple(name for name in named if name is not None)

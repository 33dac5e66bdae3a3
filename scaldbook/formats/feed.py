"""What a stream asks of a source with no end. A feed pickles; its cursor stays in the driver."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from scaldbook.errors import PlanError
from scaldbook.formats.base import Request, Source, Split
from scaldbook.formats.paths import File

Marks = Mapping[str, str]
"""How far each partition or file has been read, by a name that no other input in the world has."""

SUMMED = "summed "
"""Before the path of a file that a batch job has summed, for a feed that it may be moved to."""


class Lag(NamedTuple):
    """What waits to be read, such as `Lag(120, "messages")`."""

    amount: int
    unit: str


@dataclass(frozen=True)
class Chunk:
    """What one read took. It may hold marks and no rows."""

    partitions: Mapping[str, Sequence[Split]] = field(default_factory=dict)
    """The rows of each partition, in order, with the requested fields. Splits must pickle."""

    marks: Marks = field(default_factory=dict)
    """Only those that moved, so that a commit costs what its batch does. An empty one is erased."""

    behind: frozenset[str] = frozenset()
    """The partitions with rows still waiting. Each holds event time back; an idle one does not."""


class Cursor(ABC):
    """One stream's place in a feed. One thread uses it, but for `lag`, `trouble` and `end`."""

    trouble: str = ""
    """What keeps it from reading for now, such as a server that is down."""

    @abstractmethod
    def read(self, most_bytes: int, seconds: float) -> Chunk:
        """About that much at most, as soon as there is any. It waits no longer than `seconds`.

        What is not asked for stays with the sender, or in a buffer of a fixed size.
        """

    @abstractmethod
    def end(self) -> Callable[[], bool]:
        """Notes where the input ends now. The result tells whether `read` has given all of that."""

    @abstractmethod
    def lag(self) -> Lag | None:
        """As of the last read, if the feed can tell. It does not wait."""

    def committed(self, marks: Marks) -> None:  # noqa: B027 - Most feeds have nobody to tell.
        """The stream has saved these marks, and will never ask for what comes before them."""

    @abstractmethod
    def close(self) -> None: ...


class Feed(Source):
    """Its `token` names what it reads, and is the same in every process."""

    replays: bool
    """Whether `open` can go back to any marks that it gave."""

    @abstractmethod
    def open(self, request: Request, marks: Marks) -> Cursor:
        """A cursor just after the marks, some of which may be those of other inputs.

        One that picks its own start, such as a topic's end, gives it as its first chunk's marks.
        """

    def files(self) -> Sequence[File]:
        """Those that it has now, if it reads files."""
        return ()

    def size(self) -> int:
        raise self.endless()

    def splits(self, request: Request, target_bytes: int) -> list[Split]:
        raise self.endless()

    def endless(self) -> PlanError:
        return PlanError(
            f"{self.label} has no end, so a run of it would never finish. "
            "Call start() to run it as a stream, or preview() to see a few seconds of it."
        )

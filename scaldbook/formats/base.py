"""What the engine asks of a format. Sources, splits, sinks and writes all pickle."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar, cast

import polars as pl

from scaldbook.errors import PlanError, ReadError
from scaldbook.lambdas.function import Function

Reject = Callable[[ReadError, dict[str, Any]], None]
"""Takes a record that cannot be read: its error, and what there is of it, such as its text."""


Effect = Literal["write", "create", "replace", "replace partitions", "append", "refuse"]

Found = TypeVar("Found")

_listings: ContextVar[dict[Hashable, Any] | None] = ContextVar("listings", default=None)


@contextmanager
def one_listing() -> Iterator[None]:
    """Inside it each path is listed once, so that versions, sizes and rows agree."""
    outer = _listings.get()
    token = _listings.set({} if outer is None else outer)
    try:
        yield
    finally:
        _listings.reset(token)


def listed_once(key: Hashable, find: Callable[[], Found]) -> Found:
    if (listings := _listings.get()) is None:
        return find()
    if key not in listings:
        listings[key] = find()
    return cast(Found, listings[key])


class Condition(NamedTuple):
    """`field op value`, where `op` is one of `<`, `<=`, `==`, `>=` and `>`."""

    field: str
    op: str
    value: Any


@dataclass(frozen=True)
class Request:
    """What a plan needs of a source.

    The filter after the read tests `conditions` in order and drops a row at the first false one.
    A source may skip rows that it knows would be dropped so without any of those tests raising.
    """

    fields: tuple[str, ...]
    conditions: tuple[Condition, ...] = ()


class Split(ABC):
    """A stretch of a source that one task reads."""

    size: int
    """About how many bytes it holds when decompressed."""

    rows: int | None = None
    """How many rows it covers, if it knows, with those that the conditions let it skip."""

    @abstractmethod
    def read(self) -> Iterator[pl.DataFrame]:
        """One or more batches of a few megabytes, in order, with just the requested fields."""

    def read_past_errors(self, reject: Reject) -> Iterator[pl.DataFrame]:
        """`read` under a trap. A format that can find the record after a bad one overrides it."""
        return self.read()


@dataclass(frozen=True)
class Sample:
    """Rows of a source, in source order, with every field."""

    frame: pl.DataFrame
    bytes_read: int
    total_bytes: int
    complete: bool


class Spread(NamedTuple):
    """About what a field holds. Each part is None if it is not known."""

    low: Any = None
    high: Any = None
    distinct: int | None = None


class Source(ABC):
    label: str
    """How a plan shows it, such as `Csv("logs.csv")`."""

    fields: tuple[str, ...]

    token: str
    """Equal for two sources only if they read the same paths or rows in the same way."""

    paths: tuple[str, ...] = ()
    """The absolute paths, URLs and globs that it reads."""

    def tables(self) -> frozenset[str]:
        """The database tables that it reads, named alike however their server was reached."""
        return frozenset()

    def pinned(self) -> AbstractContextManager["Source"]:
        """The source as it is now, for all the tasks of one run, if its store can keep it so."""
        return nullcontext(self)

    def notes(self, fields: Sequence[str]) -> tuple[str, ...]:
        """What the user should know of how its last `sample` or `splits` reads these fields."""
        return ()

    def guessed(self, fields: Sequence[str]) -> tuple[str, ...]:
        """Those of the fields whose type only a read to the end confirms."""
        return ()

    def keeps_type(self, field: str) -> bool:
        """Whether the field has its type even in a batch where all its values are None."""
        return False

    def classes(self) -> Function | None:
        """What brings the cell's classes that its rows hold to another process."""
        return None

    def row_count(self) -> int | None:
        """About how many rows it has, if it can tell without reading them."""
        return None

    def spread(self, field: str) -> Spread:
        """What it can tell of a field without reading rows. Only estimates rest on it."""
        return Spread()

    def version(self) -> str:
        """Changes whenever the data may have."""
        return ""

    @abstractmethod
    def size(self) -> int:
        """About the sum of the splits' sizes."""

    @abstractmethod
    def splits(self, request: Request, target_bytes: int) -> list[Split]:
        """One or more splits that cover the source in order."""

    @abstractmethod
    def sample(self, budget_bytes: int) -> Sample:
        """About that much, spread over files and offsets, and the same each time."""

    def sample_past_errors(self, budget_bytes: int, reject: Reject) -> Sample:
        """`sample` under a trap."""
        return self.sample(budget_bytes)


def listed_size(source: Source) -> int:
    """Its size, which a run asks for just once, since that may take a query."""
    return listed_once(("size", source.token), source.size)


class RereadError(Exception):
    """A split does not fit what was assumed of its source. The run restarts on `source`.

    It replaces the source whose token is `token`, and `note` tells the user what changed.
    """

    def __init__(self, token: str, source: Source, note: str) -> None:
        super().__init__(token, source, note)
        self.token, self.source, self.note = token, source, note


class Write(ABC):
    """One run's output on its way to a sink. Nothing shows there until `commit`."""

    @abstractmethod
    def write_part(self, index: int, batches: Iterable[pl.DataFrame]) -> Any:
        """Stage one or more batches and return a small receipt. It may run again for an index."""

    @abstractmethod
    def commit(self, receipts: Sequence[Any]) -> None:
        """Make these parts, in this order, the sink's content, all at once."""

    @abstractmethod
    def abort(self) -> None:
        """Remove what was staged."""


class Sink(ABC):
    label: str

    token: str

    path: str | None = None
    """The absolute path or the URL that it writes."""

    fields: tuple[str, ...] | None = None
    """The names that the user gave its columns. A typed pipe's tuples take them."""

    keeps_values = False
    """Whether it stores any value as it is, so that a typed pipe need not become a table."""

    @abstractmethod
    def begin(self, fields: tuple[str, ...]) -> Write:
        """Start a run's output, or raise `WriteError` if it could not be committed."""

    def refusal(self, rows: pl.DataFrame) -> str | None:
        """Why a run could not write these values, if that is known without writing them."""
        return None

    def tables(self) -> frozenset[str]:
        """The database tables that it writes, named as a source names them."""
        return frozenset()

    def effect(self) -> Effect:
        """What a run would do to the target as it is now. "write" does not know."""
        return "write"

    def partitioned(self, keys: tuple[str, ...]) -> "Sink":
        """The sink with a `key=value` folder for each value of these fields."""
        raise PlanError(f"`partition_by` is for folders of files, which {self.label} is not.")

    def source(self) -> Source | None:
        """What reads the output back, if anything does."""
        return None

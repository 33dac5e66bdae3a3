"""Reading a table or a query by ranges of a key."""

import copy
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import polars as pl

from scaldbook.errors import PlanError
from scaldbook.formats.base import Condition, Request, Sample, Source, Split
from scaldbook.formats.database.columns import Bind, Column, Part, decoded, kept, reference
from scaldbook.formats.database.reporting import StoreError, reading
from scaldbook.formats.database.session import Session
from scaldbook.formats.files import digest
from scaldbook.formats.frames import filled
from scaldbook.settings import current
from scaldbook.values.merge import concat_frames

if TYPE_CHECKING:
    import pyarrow as pa

FIRST_ROWS = 16
_SAMPLE_SPANS = 16
_SAMPLE_PATIENCE = 10  # Times `preview_seconds`.


@dataclass(frozen=True)
class Key:
    """What orders and splits the rows. `bound` turns the SQL of a cut into one of its values."""

    sql: str
    bound: str = "{}"
    has_nulls: bool = False
    is_indexed_int: bool = False
    needs_sort: bool = True


class Layout(NamedTuple):
    columns: dict[str, Column]
    key: Key | None


@dataclass(frozen=True)
class Select:
    """The rows whose key is from `low` up to `high`, or is NULL. None leaves that end open."""

    layout: Layout
    fields: tuple[str, ...]
    conditions: tuple[Condition, ...] = ()
    low: object = None
    high: object = None
    null_keys: bool = False
    limit: int | None = None

    @property
    def columns(self) -> list[Column]:
        return [self.layout.columns[field] for field in self.fields]

    def clauses(self, bind: Bind) -> str:
        """Its WHERE and ORDER BY."""
        tests, order = kept(self.conditions, self.layout.columns, bind), ""
        if key := self.layout.key:
            ends = [
                (op, cut) for op, cut in [(">=", self.low), ("<", self.high)] if cut is not None
            ]
            tests += [f"{key.sql} {op} {key.bound.format(bind(cut))}" for op, cut in ends]
            tests += [f"{key.sql} IS NULL"] * self.null_keys
            order = f" ORDER BY {key.sql}{' NULLS LAST' * key.has_nulls}" * key.needs_sort
        return (f" WHERE {' AND '.join(tests)}" if tests else "") + order


def as_frame(
    fields: Sequence[str], parts: Sequence[Sequence[Part]], table: "pa.Table"
) -> pl.DataFrame:
    """The table has a column for each part of each field."""
    arrays = (pl.Series(array).alias("") for array in table.columns)
    columns = [decoded(own, list(islice(arrays, len(own)))) for own in parts]
    return filled(dict(zip(fields, columns, strict=True)), fields, table.num_rows)


class SqlSource(Source):
    """Its SQL calls the table or the query `t`."""

    def __init__(self, label: str, identity: object, key: str | None) -> None:
        self.label, self._key = label, key
        with reading(label), self._session() as session:
            self.fields = tuple(self._layout(session).columns)
        self.token = digest(identity, key, self.fields)

    @abstractmethod
    def _session(self) -> AbstractContextManager[Session]:
        """A connection in a transaction that can only read."""

    @abstractmethod
    def _layout(self, session: Session) -> Layout: ...

    @abstractmethod
    def _size(self, session: Session, layout: Layout) -> int: ...

    @abstractmethod
    def _cuts(self, session: Session, key: Key, count: int) -> Sequence[object]:
        """Keys, in order, that cut the rows into about `count` equal ranges."""

    @abstractmethod
    def _extent(self, session: Session, key: Key) -> tuple[int, int]:
        """The least and the greatest value of an indexed int."""

    @abstractmethod
    def _batches(self, session: Session, select: Select) -> Iterator[pl.DataFrame]: ...

    @abstractmethod
    def _limit_wait(self, session: Session, layout: Layout, seconds: float) -> None:
        """See that a sample raises `too_slow` if its first rows take longer."""

    def _check_unchanged(self, session: Session) -> None:
        """Raise if this range of a read may not see the rows that its other ranges see."""

    def _changed(self, **attributes: Any) -> Self:
        other = copy.copy(self)
        vars(other).update(attributes)
        return other

    def _named_key(self, columns: dict[str, Column]) -> Key | None:
        if self._key is not None and self._key not in columns:
            raise PlanError(f"`key` is `{self._key}`, but {self.label} has {', '.join(columns)}.")
        return None if self._key is None else Key(reference(self._key), has_nulls=True)

    def _checked_layout(self, session: Session) -> Layout:
        layout = self._layout(session)
        if changed := sorted(layout.columns.keys() ^ set(self.fields)):
            how = "gone" if changed[0] in self.fields else "new"
            raise StoreError(
                f"`{changed[0]}` is {how} since the tap was first used. Make it again."
            )
        return layout

    def size(self) -> int:
        with reading(self.label), self._session() as session:
            return self._size(session, self._checked_layout(session))

    def splits(self, request: Request, target_bytes: int) -> list[Split]:
        with reading(self.label), self._session() as session:
            layout = self._checked_layout(session)
            size, key = self._size(session, layout), layout.key
            count = -(-size // target_bytes)
            cuts = list(dict.fromkeys(self._cuts(session, key, count))) if key and count > 1 else []
        whole = Select(layout, request.fields, request.conditions)
        if not cuts:
            return [_Range(self, whole, size, alone=True)]
        selects = [replace(whole, low=a, high=b) for a, b in pairwise([None, *cuts, None])]
        splits: list[Split] = [_Range(self, select, size // len(selects)) for select in selects]
        if key and key.has_nulls:
            splits.append(_Range(self, replace(whole, null_keys=True), 1))
        return splits

    def sample(self, budget_bytes: int) -> Sample:
        with reading(self.label), self._session() as session:
            layout = self._checked_layout(session)
            self._limit_wait(session, layout, _SAMPLE_PATIENCE * current().preview_seconds)

            def first(rows: int, low: int | None = None, high: int | None = None) -> pl.DataFrame:
                select = Select(layout, self.fields, (), low, high, limit=rows)
                return concat_frames(list(self._read(session, select)))

            frame, rows = first(FIRST_ROWS + 1), FIRST_ROWS
            if frame.height > rows:
                rows = max(rows, budget_bytes // bytes_per_row(frame))
                frame = first(rows + 1)
            complete = frame.height <= rows
            if not complete and layout.key and layout.key.is_indexed_int:
                low, high = self._extent(session, layout.key)
                starts = sorted(
                    {low + (high - low) * n // _SAMPLE_SPANS for n in range(_SAMPLE_SPANS)}
                )
                spans: list[pl.DataFrame] = []
                for done, (start, stop) in enumerate(zip(starts, [*starts[1:], None], strict=True)):
                    left = rows - sum(span.height for span in spans)
                    spans.append(first(left // (len(starts) - done), start, stop))
                frame = concat_frames(spans)
            read = frame.height * bytes_per_row(frame)
            total = read if complete else max(read + 1, self._size(session, layout))
        return Sample(frame, read, total, complete)

    def _read(self, session: Session, select: Select) -> Iterator[pl.DataFrame]:
        empty = True
        for batch in self._batches(session, select):
            empty = False
            yield batch
        if empty:
            yield filled({}, select.fields, 0)


def bytes_per_row(frame: pl.DataFrame) -> int:
    return int(frame.estimated_size()) // max(1, frame.height) + 1


@dataclass
class _Range(Split):
    source: SqlSource
    select: Select
    size: int
    alone: bool = False

    def read(self) -> Iterator[pl.DataFrame]:
        with reading(self.source.label), self.source._session() as session:
            if not self.alone:
                self.source._check_unchanged(session)
            yield from self.source._read(session, self.select)

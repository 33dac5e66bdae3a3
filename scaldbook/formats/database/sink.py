"""Writing a table: tasks stage pieces, and one transaction moves them in."""

import contextlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal, NamedTuple

import polars as pl

from scaldbook.formats.base import Sink, Write
from scaldbook.formats.database.kinds import Kind, merged, staged
from scaldbook.formats.database.reporting import StoreError, writing
from scaldbook.formats.database.session import Session, quoted
from scaldbook.formats.frames import select
from scaldbook.values.merge import concat_frames

_BATCH_BYTES = 2**22


class Piece(NamedTuple):
    """Staged rows whose columns, `c0`, `c1` and so on, each have one kind."""

    name: str
    kinds: tuple[Kind, ...]
    rows: int
    filled: tuple[bool, ...]
    """Which columns hold a value. The kind of another is only a hint."""

    def kind(self, at: int) -> Kind:
        return self.kinds[at] if self.filled[at] else "null"


class Declared(NamedTuple):
    """A column of a table: its type in SQL, and the kind of value that reading it gives."""

    type: str
    kind: Kind


Definition = dict[str, Declared]


def effect_of(mode: str, exists: bool) -> Literal["create", "replace", "append", "refuse"]:
    if not exists:
        return "create"
    return "replace" if mode == "replace" else "append" if mode == "append" else "refuse"


def refuse_existing(mode: str) -> None:
    if mode == "error":
        raise StoreError('It exists. Pass mode="replace" or mode="append".')


@dataclass
class TableWrite(Write):
    sink: "SqlSink"
    fields: tuple[str, ...]

    @abstractmethod
    def _stage(self, kinds: tuple[Kind, ...], batches: Iterator[pl.DataFrame]) -> str:
        """Store a piece under a new name."""

    @abstractmethod
    def _transaction(self) -> contextlib.AbstractContextManager[Session]:
        """One that no other writer of the table can overtake. It commits at the end."""

    @abstractmethod
    def _empty(self, session: Session) -> None: ...

    @abstractmethod
    def _insert(self, session: Session, piece: Piece, columns: Sequence[Declared]) -> None:
        """Add the piece to the table, or raise if a value would change."""

    def _fewer(self, pieces: list[Piece], kinds: tuple[Kind, ...]) -> list[Piece]:
        """The same rows, in as many pieces as one transaction can take."""
        return pieces

    def write_part(self, index: int, batches: Iterable[pl.DataFrame]) -> list[Piece]:
        pieces = []
        with writing(self.sink.label):
            for kinds, run in groupby(self._staged(batches), itemgetter(0)):
                counts: list[list[int]] = []
                name = self._stage(kinds, (_counted(frame, counts) for _, frame in run))
                rows, *values = map(sum, zip(*counts, strict=True))
                pieces.append(Piece(name, kinds, rows, tuple(map(bool, values))))
        return pieces

    def _staged(
        self, batches: Iterable[pl.DataFrame]
    ) -> Iterator[tuple[tuple[Kind, ...], pl.DataFrame]]:
        last: list[tuple[Kind, pl.Series]] = []
        for batch in _gathered(select(batch, self.fields) for batch in batches):
            columns = [staged(column, column.name) for column in batch]
            for at, (kind, column) in enumerate(last):
                if not columns[at][1].count():  # A run of Nones starts no new piece.
                    columns[at] = kind, column.clear(batch.height)
            last = columns
            frame = pl.DataFrame({f"c{at}": column for at, (_, column) in enumerate(columns)})
            yield tuple(kind for kind, _ in columns), frame

    def commit(self, receipts: Sequence[Any]) -> None:
        pieces: list[Piece] = [piece for receipt in receipts for piece in receipt]
        try:
            with writing(self.sink.label):
                kinds = {
                    field: merged((piece.kind(at) for piece in pieces), field)
                    for at, field in enumerate(self.fields)
                }
                pieces = self._fewer(pieces, hinted(kinds.values(), pieces))
                with self._transaction() as session:
                    table = self._prepared(session, kinds, pieces)
                    for piece in pieces:
                        self._insert(session, piece, [table[field] for field in self.fields])
        finally:
            self.abort()

    def _prepared(
        self, session: Session, kinds: Mapping[str, Kind], pieces: Sequence[Piece]
    ) -> Definition:
        """The table, ready for the rows. It is made anew only if it must be and is bare."""
        sink = self.sink
        if (table := sink.checked(session, self.fields)) is not None:
            if sink.mode == "append":
                return table
            same = tuple(table) == self.fields and all(
                kind in ("null", table[field].kind) for field, kind in kinds.items()
            )
            if same or not sink.is_bare(session, table):
                self._empty(session)
                return table
            session.run(f"DROP TABLE {sink.relation(session)}")
        table = dict(zip(kinds, map(sink.declared, hinted(kinds.values(), pieces)), strict=True))
        session.run(create_table(sink.relation(session), table))
        return table


def hinted(kinds: Iterable[Kind], pieces: Sequence[Piece]) -> tuple[Kind, ...]:
    """A column with no value takes the kind that its pieces suggest."""
    hints = zip(kinds, *(piece.kinds for piece in pieces), strict=True)
    return tuple(next((kind for kind in each if kind != "null"), "null") for each in hints)


def create_table(relation: str, table: Definition) -> str:
    columns = ", ".join(f"{quoted(name)} {column.type}".strip() for name, column in table.items())
    return f"CREATE TABLE {relation} ({columns})"


def misfit(field: str, kind: Kind, column: Declared) -> StoreError:
    return StoreError(
        f"`{field}` holds {kind} values that its column, of type {column.type}, would change. "
        "Convert them, or alter or drop the table."
    )


def _counted(frame: pl.DataFrame, counts: list[list[int]]) -> pl.DataFrame:
    counts.append([frame.height, *(column.count() for column in frame)])
    return frame


def _gathered(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Small batches joined, so that their changes of type make few pieces."""
    held: list[pl.DataFrame] = []
    size = 0.0
    for batch in batches:
        held.append(batch)
        if (size := size + batch.estimated_size()) >= _BATCH_BYTES:
            yield concat_frames(held)
            held, size = [], 0
    if held:
        yield concat_frames(held)


class SqlSink(Sink):
    mode: str

    @abstractmethod
    def relation(self, session: Session) -> str:
        """The table's name in SQL."""

    @abstractmethod
    def definition(self, session: Session) -> Definition | None:
        """The table's columns, if it exists."""

    @abstractmethod
    def is_bare(self, session: Session, table: Definition) -> bool:
        """Whether dropping it would lose only columns and rows: no index, grant, view or rule."""

    @abstractmethod
    def declared(self, kind: Kind) -> Declared:
        """The column that a new table has for a kind."""

    @abstractmethod
    def check_replaceable(self, session: Session) -> None: ...

    def checked(self, session: Session, fields: Sequence[str]) -> Definition | None:
        """The table as it is now, if rows with these fields may be written to it."""
        if not fields:
            raise StoreError("The pipe has no fields.")
        if (table := self.definition(session)) is None:
            return None
        refuse_existing(self.mode)
        if self.mode == "replace":
            self.check_replaceable(session)
        new = [field for field in fields if field not in table]
        if new and (self.mode == "append" or not self.is_bare(session, table)):
            kept = "" if self.mode == "append" else _KEPT
            raise StoreError(f"It has no column `{new[0]}`, only {', '.join(table)}.{kept}")
        return table


_KEPT = (
    " Making it anew would lose an index, a constraint, a grant, a view or the like. "
    "Alter or drop it yourself."
)

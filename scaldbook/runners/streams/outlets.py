"""Sinks behind an outbox. Rows commit with the batch that made them, and are then delivered.

A delivery that is cut short happens again, with the same rows, before the stream reads on. So a
row that its sink can never take must fail its batch, or it would block the outbox for good.
"""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import polars as pl

from scaldbook.engine import spread
from scaldbook.engine.context import Context
from scaldbook.formats import base
from scaldbook.formats.base import Sink
from scaldbook.formats.feed import Feed, Marks
from scaldbook.formats.location import overlaps
from scaldbook.formats.store.database import Database
from scaldbook.formats.store.table import Table
from scaldbook.formats.store.tap import SUMS
from scaldbook.plan.fields import visible
from scaldbook.plan.nodes import TRAP_FIELDS, Trap, Write
from scaldbook.runners.streams.cutting import Store
from scaldbook.runners.streams.job import name_of
from scaldbook.values.codec import to_column, to_values

_MOST_WAITING_BYTES = 2**26


class Outlet(ABC):
    seconds = 0.0
    """The least time between two deliveries, unless much is waiting."""

    def __init__(self, sink: Sink, checkpoint: Database) -> None:
        self.name, self.checkpoint = name_of(sink), checkpoint
        self._waiting_bytes, self._delivered = len(self._waiting()), -self.seconds

    def post(self, frame: pl.DataFrame | None, marks: Marks | None = None) -> None:
        number, size = (None, 1) if frame is None else self.checkpoint.save(frame)
        statement = "INSERT INTO outbox (sink, frame, marks) VALUES (?, ?, ?)"
        self.checkpoint.run(statement, self.name, number, json.dumps(marks or {}))
        self._waiting_bytes += size

    def flush(self, now: bool) -> None:
        """For when all that was posted is committed."""
        is_due = now or time.monotonic() >= self._delivered + self.seconds
        if self._waiting_bytes > (0 if is_due else _MOST_WAITING_BYTES):
            if waiting := self._waiting():
                self._deliver(waiting)
            for _, frame, _ in waiting:
                self.checkpoint.drop(frame)
            self.checkpoint.run("DELETE FROM outbox WHERE sink = ?", self.name)
            self.checkpoint.commit()
            self._waiting_bytes, self._delivered = 0, time.monotonic()

    def _waiting(self) -> list[tuple[int, int, str]]:
        query = "SELECT id, frame, marks FROM outbox WHERE sink = ? ORDER BY id"
        return self.checkpoint.run(query, self.name)

    @abstractmethod
    def _deliver(self, waiting: Sequence[tuple[int, int, str]]) -> None: ...


class RowsOutlet(Outlet):
    def __init__(self, node: Write, checkpoint: Database) -> None:
        super().__init__(node.sink, checkpoint)
        self._node = node
        fields = TRAP_FIELDS if isinstance(node, Trap) else node.fields
        self.fields = None if spread.is_typed(fields) and not node.sink.keeps_values else fields
        """A typed pipe's are known only from its values."""

    def post(self, frame: pl.DataFrame | None, marks: Marks | None = None) -> None:
        assert frame is not None
        self._offer(rows := self._as_table(frame) if self.fields is None else frame)
        super().post(rows)

    @abstractmethod
    def _offer(self, rows: pl.DataFrame) -> None:
        """Raises if the sink cannot take them."""

    def _as_table(self, frame: pl.DataFrame) -> pl.DataFrame:
        parts = spread.part_names(to_column(to_values(frame.to_series().head(1))))
        names = self._node.sink.fields or parts or visible(self._node.fields)
        unpack = bool(parts) or len(names) > 1
        return next(spread.spread(self._node.origin, names, unpack, iter([frame]), Context(True)))


class AppendOutlet(RowsOutlet):
    """Each delivery commits one write that appends. One that happens again repeats its rows."""

    def __init__(self, node: Write, checkpoint: Database) -> None:
        super().__init__(node, checkpoint)
        self._write: base.Write | None = None
        self._receipts: list[Any] = []

    def _offer(self, rows: pl.DataFrame) -> None:
        self._write = self._write or self._node.sink.begin(tuple(rows.columns))
        self._receipts.append(self._write.write_part(len(self._receipts), iter([rows])))

    def _deliver(self, waiting: Sequence[tuple[int, int, str]]) -> None:
        try:
            if len(self._receipts) != len(waiting):  # After a restart, or a batch that failed.
                self.abort()
                for _, frame, _ in waiting:
                    self._offer(self.checkpoint.load(frame))
            assert self._write
            self._write.commit(self._receipts)
            self._write = None
        finally:
            self.abort()

    def abort(self) -> None:
        write, self._write, self._receipts = self._write, None, []
        if write:
            write.abort()


class StoreOutlet(Outlet):
    """A store besides the one that is the checkpoint. It notes the last delivery that it took."""

    def __init__(self, store: Store, database: Database, checkpoint: Database, stream: str) -> None:
        super().__init__(store.sink, checkpoint)
        self._sums, self._database, self._fact = store.sums, database, f"delivered {stream}"
        self._table = Table(database, SUMS)

    def _deliver(self, waiting: Sequence[tuple[int, int, str]]) -> None:
        database = self._database
        for number, frame, marks in waiting:
            if number > database.fact(self._fact, 0):
                if frame is not None:
                    self._sums.add(self._table, self.checkpoint.load(frame))
                database.mark(json.loads(marks))
                database.note(self._fact, number)
        database.commit()

    def check_history(self, feeds: Sequence[Feed]) -> None:
        """The feeds are read once for both stores, so both must have had the same of them."""
        ours, theirs = self._database, self.checkpoint
        paths = [path for feed in feeds for path in feed.paths]
        for name, _ in sorted(ours.marks().items() ^ theirs.marks().items()):
            _, job = ours.marked(name) or theirs.marked(name) or ("", "")
            if not job or any(overlaps(name, path) for path in paths):
                raise ours.error(
                    f"It has not had the same of {name} as {theirs.folder} has, so one stream "
                    "cannot go on with both. Give each store a stream of its own."
                )

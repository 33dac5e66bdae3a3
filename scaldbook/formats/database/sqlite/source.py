"""Reading SQLite. The driver would make one type of a column's classes, so each comes apart."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from scaldbook.formats.base import Request, RereadError, Split
from scaldbook.formats.database.columns import Column, Part, reference
from scaldbook.formats.database.query import Param, Query
from scaldbook.formats.database.reporting import StoreError, reading, too_slow
from scaldbook.formats.database.session import Session, quoted
from scaldbook.formats.database.source import (
    FIRST_ROWS,
    Key,
    Layout,
    Select,
    SqlSource,
    as_frame,
    bytes_per_row,
)
from scaldbook.formats.database.sqlite import types
from scaldbook.formats.database.sqlite.file import (
    DRIVER,
    Statement,
    connect,
    identities,
    is_slow,
    stamp,
)
from scaldbook.formats.files import digest
from scaldbook.formats.frames import BATCH_ROWS

if TYPE_CHECKING:
    import pyarrow as pa

_VIEW = "scaldbook query"
_PARAMS = 'temp."scaldbook params"'
_BATCH_BYTES = 2**23
_MOST_COLUMNS = 2000
_LEAST_ROW_BYTES = 8
_FRESH_SECONDS = 30


class SqliteSource(SqlSource):
    imports = (DRIVER,)

    def __init__(
        self, label: str, path: Path, table: str | None, query: Query | None, key: str | None
    ) -> None:
        self._path, self._query, self._name = path, query, table or _VIEW
        self.paths, self._stamp, self._is_busy = (str(path),), "", False
        with reading(label):
            self._setup = _defining(query) if query else []
        super().__init__(label, (path, table, query), key)

    @property
    def _from(self) -> str:
        return quoted(self._name)

    @contextlib.contextmanager
    def _session(self) -> Iterator[Session]:
        with connect(self._path) as session:
            for sql, values in self._setup:
                session.rows(sql, *values)
            session.run("BEGIN")
            session.rows("SELECT count(*) FROM main.sqlite_schema")  # A read takes the lock.
            yield session

    def version(self) -> str:
        """A query may also read the clock."""
        return f"{stamp(self._path)} {time.time() // _FRESH_SECONDS if self._query else ''}"

    def tables(self) -> frozenset[str]:
        with reading(self.label), self._session() as session:
            owners = dict(session.rows("SELECT rootpage, tbl_name FROM main.sqlite_schema"))
            program = session.rows(f"EXPLAIN SELECT * FROM {self._from}")
        opened = [step for step in program if step[1] in ("OpenRead", "ReopenIdx")]
        pages = [page for _, _, _, page, is_temporary, *_ in opened if not is_temporary]
        return identities(self._path, [self._name, *filter(None, map(owners.get, pages))])

    def splits(self, request: Request, target_bytes: int) -> list[Split]:
        stamped = self._changed(_stamp=stamp(self._path))
        return SqlSource.splits(stamped, request, 2**62 if self._is_busy else target_bytes)

    def _limit_wait(self, session: Session, layout: Layout, seconds: float) -> None:
        if layout.key and not layout.key.has_nulls:  # A table, read in its own order.
            return
        clauses = Select(layout, self.fields).clauses(str)
        first = f"SELECT * FROM {self._from} AS t{clauses} LIMIT ?", [FIRST_ROWS + 1]
        if is_slow(self._path, [*self._setup, first], seconds):
            raise too_slow(self.label)

    def _check_unchanged(self, session: Session) -> None:
        """Connections cannot share a snapshot, but one transaction is its own."""
        if stamp(self._path) != self._stamp:
            whole = self._changed(_is_busy=True, token=digest(self.token, "busy"))
            note = f"{self.label} changed while tasks read it, so one task read it again."
            raise RereadError(self.token, whole, note)

    def _layout(self, session: Session) -> Layout:
        session.rows(f"SELECT 1 FROM {self._from} LIMIT 0")  # If it is missing, this says so.
        is_utf8 = session.value("PRAGMA encoding") == "UTF-8"
        described = session.rows(
            "SELECT name, type, pk FROM pragma_table_xinfo(?) WHERE hidden <> 1", self._name
        )
        columns = {name: types.column(name, type, is_utf8) for name, type, _ in described}
        if (key := self._named_key(columns)) or self._query:
            return Layout(columns, key)
        listed = session.rows("SELECT type, wr FROM pragma_table_list(?)", self._name)
        taken = {name.lower() for name in columns}
        aliases = [name for name in ("rowid", "_rowid_", "oid") if name not in taken]
        if listed == [("table", 0)] and aliases:
            key = Key(f"t.{aliases[0]}", is_indexed_int=True)
        elif listed == [("table", 1)]:
            key = Key(reference(next(name for name, _, place in described if place == 1)))
        return Layout(columns, key)

    def _size(self, session: Session, layout: Layout) -> int:
        """Counting the rows would read the whole table."""
        size = self._file_size()
        if not (layout.key and layout.key.is_indexed_int):
            return size
        head = next(self._read(session, Select(layout, self.fields, limit=64)))
        low, high = self._extent(session, layout.key)
        return min(size, (high - low + 1) * bytes_per_row(head))

    def _file_size(self) -> int:
        files = [self._path, Path(f"{self._path.resolve()}-wal")]
        return sum(file.stat().st_size for file in files if file.exists())

    def _extent(self, session: Session, key: Key) -> tuple[int, int]:
        """Each is a look at the index, but both at once would be a scan."""
        low, high = (
            session.value(f"SELECT {end}({key.sql}) FROM {self._from} AS t")
            for end in ("min", "max")
        )
        return low or 0, high or 0

    def _cuts(self, session: Session, key: Key, count: int) -> Sequence[object]:
        if key.is_indexed_int:
            low, high = self._extent(session, key)
            if (high - low) * _LEAST_ROW_BYTES < self._file_size():  # Few keys can be missing.
                return [low + (high - low) * number // count for number in range(1, count)]
        rows = f"FROM {self._from} AS t"
        step = -(
            -session.value(f"SELECT count({key.sql if key.has_nulls else '*'}) {rows}") // count
        )
        cuts = [session.value(f"SELECT min({key.sql}) {rows}")]
        onward = f"SELECT {key.sql} {rows} WHERE {key.sql} > ? ORDER BY 1 LIMIT 1 OFFSET ?"
        while cuts[-1] is not None:
            cuts.append(session.value(onward, cuts[-1], step - 1))
        return cuts[1:-1]

    def _batches(self, session: Session, select: Select) -> Iterator[pl.DataFrame]:
        constants: list[object] = []

        def bind(value: object) -> str:
            constants.append(value)
            return f"?{len(constants)}"

        named = ", ".join(f"{reference(field)} AS {quoted(field)}" for field in select.fields)
        # With a LIMIT and an OFFSET, SQLite keeps a subquery's order, and computes its values once.
        rows = (
            f"(SELECT {named or 1} FROM {self._from} AS t{select.clauses(bind)} "
            f"LIMIT {bind(-1 if select.limit is None else select.limit)} OFFSET 0) AS t"
        )
        parts, blanks = self._parts(session, select, rows, constants)
        selected = ", ".join(part.sql for own in parts for part in own)
        # The driver takes its types from the first rows, so it gets a row of blanks first.
        sql = f"SELECT {', '.join(blanks) or 1} UNION ALL SELECT {selected or 1} FROM {rows}"
        for number, table in enumerate(_gathered(session.stream(sql, constants))):
            yield as_frame(select.fields, parts, table if number else table.slice(1))

    def _parts(
        self, session: Session, select: Select, rows: str, constants: Sequence[object]
    ) -> tuple[list[tuple[Part, ...]], list[str]]:
        """For each column, the parts that it needs, and a blank for each of them."""
        columns = select.columns
        is_stored = select.layout.key and not select.layout.key.has_nulls
        is_wide = len(types.BLANKS) * len(columns) > _MOST_COLUMNS
        # A look at the classes costs less than fetching them all, but would run a query twice.
        pure = _of_one_class(session, columns, rows, constants) if is_stored or is_wide else set()
        parts, blanks = [], []
        for at, column in enumerate(columns):
            whole = column.parts[0]._replace(sql=reference(column.name))
            parts.append((whole,) if at in pure else column.parts)
            blanks += [types.BLANKS[name] for name in types.classes(column.type)[: len(parts[-1])]]
        return parts, blanks


def _defining(query: Query) -> list[Statement]:
    """A view has declared types, and cannot write. It takes no parameters, so it reads a table."""

    def fetched(param: Param) -> str:
        return f"(SELECT +value FROM {_PARAMS} WHERE rowid = {param.place})"  # + has no affinity.

    store = f"INSERT INTO {_PARAMS} (rowid, value) VALUES (?, ?)"
    statements: list[Statement] = [(f"CREATE TABLE {_PARAMS} (value)", ())] * bool(query.params)
    statements += [(store, (param.place, types.bound(param))) for param in query.params]
    among = "IN (SELECT +value FROM json_each({}))"
    select = query.subquery(fetched, among, f"NOT {among}")
    view = f"CREATE TEMP VIEW {quoted(_VIEW)} AS SELECT * FROM {select}"
    return [*statements, (view, ())]


def _of_one_class(
    session: Session, columns: Sequence[Column], rows: str, constants: Sequence[object]
) -> set[int]:
    """The places of the columns that hold only the class that their type says."""
    tests = {
        at: f"WHEN typeof({reference(column.name)}) <> '{types.classes(column.type)[0]}' "
        f"AND {reference(column.name)} IS NOT NULL THEN {at}"
        for at, column in enumerate(columns)
    }
    while tests:
        mixed = f"CASE {' '.join(tests.values())} END"
        found = session.value(f"SELECT {mixed} FROM {rows} WHERE {mixed} >= 0 LIMIT 1", *constants)
        if found is None:
            break
        del tests[found]
    return set(tests)


def _gathered(batches: Iterator["pa.RecordBatch"]) -> Iterator["pa.Table"]:
    """The driver's batches are small, and it does not check their text."""
    import pyarrow as pa

    while True:
        held, rows, size = [], 0, 0
        for batch in batches:
            held.append(batch)
            rows, size = rows + batch.num_rows, size + batch.get_total_buffer_size()
            if rows >= BATCH_ROWS or size >= _BATCH_BYTES:
                break
        if not held:
            return
        table = pa.Table.from_batches(held).combine_chunks()
        try:
            table.validate(full=True)
        except pa.ArrowInvalid:
            raise StoreError("Some text is not UTF-8. Read it with CAST(... AS BLOB).") from None
        yield table

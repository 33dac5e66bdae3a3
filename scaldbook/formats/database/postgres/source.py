"""Reading PostgreSQL. The tasks of a run share one exported snapshot."""

import contextlib
import json
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import Any

import polars as pl

from scaldbook.errors import ReadError
from scaldbook.formats.base import Sample, Source
from scaldbook.formats.database.address import Address
from scaldbook.formats.database.columns import Column, reference
from scaldbook.formats.database.postgres import types
from scaldbook.formats.database.postgres.server import (
    DRIVER,
    FAMILY,
    Table,
    configure,
    connect,
    identities,
)
from scaldbook.formats.database.query import Param, Query
from scaldbook.formats.database.reporting import StoreError, reading, too_slow
from scaldbook.formats.database.session import Session, quoted
from scaldbook.formats.database.source import Key, Layout, Select, SqlSource, as_frame

_PAGE = Key("t.ctid", "(SELECT format('(%s,0)', {})::tid)", is_indexed_int=True, needs_sort=False)
"""A row's place on disk: every plain table has one, and its ranges are read in sequence."""

_IN_PAGE_ORDER = {
    "enable_seqscan": "off",
    "enable_indexscan": "off",
    "enable_indexonlyscan": "off",
    "synchronize_seqscans": "off",
    "max_parallel_workers_per_gather": "0",
    "jit": "off",  # A plan that had to use a disabled scan would look costly enough for it.
}
_CONSTANTS = {bool: "bool", int: "int8", float: "float8", str: "text", date: "date"}
_FRESH_SECONDS = 30
_MOST_RANGES = 1000
_AMONG = "= ANY({})", "<> ALL({})"
_PARAM = "scaldbook.param_{}"


class PostgresSource(SqlSource):
    imports = (DRIVER,)

    def __init__(self, label: str, address: Address, what: Table | Query, key: str | None) -> None:
        self._address, self._table = address, what if isinstance(what, Table) else None
        self._snapshot: str | None = None
        self._storage: str | None = None
        params = what.params if isinstance(what, Query) else ()
        self._params = {_PARAM.format(p.place): types.as_text(p.value) for p in params}
        if any("\0" in text for text in self._params.values()):
            raise ReadError(label, "A parameter holds NUL, which PostgreSQL's text cannot.")
        with reading(label):
            self._from = what.sql if isinstance(what, Table) else what.subquery(_fetched, *_AMONG)
        super().__init__(label, (address.token, self._from, self._params), key)

    @contextlib.contextmanager
    def _session(self) -> Iterator[Session]:
        with connect(self._address, self._params) as session:
            session.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            if self._snapshot:
                session.run(f"SET TRANSACTION SNAPSHOT '{self._snapshot}'")
                if self._files(session) != self._storage:
                    raise StoreError("A table was replaced or rewritten while it was being read.")
            yield session

    @contextlib.contextmanager
    def pinned(self) -> Iterator[Source]:
        """The holder of the snapshot locks no table, so a long job blocks no one."""
        with contextlib.ExitStack() as holding:
            with reading(self.label), contextlib.ExitStack() as opening:
                holder = opening.enter_context(self._session())
                snapshot = holder.value("SELECT pg_export_snapshot()")
                assert re.fullmatch("[0-9A-F-]+", snapshot)  # SET takes no parameters.
                with self._session() as session:
                    storage = self._files(session)
                holding.push(opening.pop_all())
            yield self._changed(_snapshot=snapshot, _storage=storage)

    def _files(self, session: Session) -> str:
        """TRUNCATE and rewrites, which a snapshot does not hide, give a table another file."""
        names = json.dumps([quoted(*table) for table in self._scanned(session)])
        files = session.rows(
            "SELECT pg_relation_filenode(to_regclass(name))::text "
            "FROM json_array_elements_text($1::json) AS name",
            names,
        )
        return repr(files)

    def _plan(self, session: Session) -> dict[str, Any]:
        sql = f"EXPLAIN (VERBOSE, FORMAT JSON) SELECT * FROM {self._from} AS t"
        (batch,) = session.stream(sql, options={"adbc.postgresql.use_copy": "false"})
        return dict(json.loads(batch[0][0].as_py())[0]["Plan"])

    def _scanned(self, session: Session) -> list[tuple[str, str]]:
        """The tables that it reads, through any views."""
        nodes = [self._plan(session)]
        for node in nodes:
            nodes += node.get("Plans", ())
        return sorted({(n["Schema"], n["Relation Name"]) for n in nodes if "Relation Name" in n})

    def tables(self) -> frozenset[str]:
        with reading(self.label), self._session() as session:
            return identities(session, self._scanned(session))

    def version(self) -> str:
        """The snapshot changes with any write. A query may also read the clock."""
        with reading(self.label), self._session() as session:
            snapshot = session.value("SELECT pg_current_snapshot()::text")
        return f"{snapshot} {time.time() // _FRESH_SECONDS}"

    def _layout(self, session: Session) -> Layout:
        names = session.names(self._from)
        if repeats := [name for name, times in Counter(names).items() if times > 1]:
            raise StoreError(f"The query has two columns named `{repeats[0]}`. Rename one with AS.")
        # COALESCE gives the type beneath a domain.
        typed = ", ".join(f"pg_typeof(coalesce({reference(name)}, NULL))::text" for name in names)
        ((found, is_utf8),) = session.rows(
            f"SELECT ARRAY[{typed}]::text[], current_setting('server_encoding') = 'UTF8' FROM "
            f"(SELECT) AS one LEFT JOIN (SELECT * FROM {self._from} AS t LIMIT 0) AS t ON true"
        )
        columns = {n: types.column(n, t, is_utf8) for n, t in zip(names, found, strict=True)}
        if key := self._named_key(columns):
            return Layout(columns, replace(key, bound=_cast(columns[str(self._key)])))
        return Layout(columns, self._own_key(session, columns) if self._table else None)

    def _own_key(self, session: Session, columns: dict[str, Column]) -> Key | None:
        ((is_plain, primary),) = session.rows(
            """SELECT relkind IN ('r', 'm') AND NOT relhassubclass, (
                SELECT attname::text FROM pg_index
                JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
                WHERE indrelid = c.oid AND indisprimary
            ) FROM pg_class AS c WHERE oid = to_regclass($1)""",
            self._from,
        )
        if is_plain or primary is None:
            return _PAGE if is_plain else None
        is_int = types.kind_of(columns[primary].type) == "int"
        return Key(reference(primary), _cast(columns[primary]), True, is_int)

    def _size(self, session: Session, layout: Layout) -> int:
        sizes = f"{FAMILY} SELECT sum(pg_table_size(id))::bigint FROM family"
        if self._table and (size := session.value(sizes, self._from)):
            return int(size)
        plan = self._plan(session)
        return int(plan["Plan Rows"] * max(1, plan["Plan Width"]))

    def _extent(self, session: Session, key: Key) -> tuple[int, int]:
        if key == _PAGE:
            pages = "SELECT pg_relation_size(to_regclass($1)) / current_setting('block_size')::int"
            return 0, session.value(pages, self._from)
        ((low, high),) = session.rows(
            f"SELECT min({key.sql}), max({key.sql}) FROM {self._from} AS t"
        )
        return low, high

    def _cuts(self, session: Session, key: Key, count: int) -> Sequence[object]:
        if key == _PAGE:
            _, pages = self._extent(session, key)
            count = min(count, pages)
            return [pages * number // count for number in range(1, count)]
        fractions = "ARRAY(SELECT n / $1::float8 FROM generate_series(1, $1 - 1) AS n)"
        cuts = session.value(
            f"SELECT (percentile_disc({fractions}) WITHIN GROUP (ORDER BY {key.sql}))::text[] "
            f"FROM {self._from} AS t",
            min(count, _MOST_RANGES),
        )
        return cuts or []

    def _batches(self, session: Session, select: Select) -> Iterator[pl.DataFrame]:
        import pyarrow as pa

        settings: dict[str, str] = {}

        def bind(value: object) -> str:
            """Only COPY streams its rows, and it takes no parameters. It can read a setting."""
            name = f"scaldbook.value_{len(settings)}"
            settings[name] = types.as_text(value)
            zoned = "timestamptz" if isinstance(value, datetime) and value.tzinfo else "timestamp"
            return f"(SELECT current_setting('{name}')::{_CONSTANTS.get(type(value), zoned)})"

        if select.layout.key == _PAGE:
            settings |= _IN_PAGE_ORDER
            select = replace(select, low=select.low or 0)
        parts = [column.parts for column in select.columns]
        selected = ", ".join(part.sql for own in parts for part in own) or "true"
        limit = "" if select.limit is None else f" LIMIT {bind(select.limit)}"
        sql = f"SELECT {selected} FROM {self._from} AS t{select.clauses(bind)}{limit}"
        configure(session, settings)
        for batch in session.stream(sql):
            yield as_frame(select.fields, parts, pa.table(batch))

    def _limit_wait(self, session: Session, layout: Layout, seconds: float) -> None:
        configure(session, {"statement_timeout": str(int(min(1000 * seconds + 1, 2**31 - 1)))})

    def sample(self, budget_bytes: int) -> Sample:
        try:
            return super().sample(budget_bytes)
        except ReadError as error:
            if "statement timeout" in error.cause:
                raise too_slow(self.label) from None
            raise


def _fetched(param: Param) -> str:
    """A parameter is a setting. One that is only Nones takes the type that its place asks for."""
    if param.kind.startswith("null"):
        return "NULL" if param.value is None else f"'{types.as_text(param.value)}'"
    return f"(current_setting('{_PARAM.format(param.place)}')::{types.sql_type(param.kind)})"


def _cast(column: Column) -> str:
    """The server wrote the type's name, and quoted it. A bare `character` has a length of one."""
    name = {"character": "bpchar", "bit": "varbit"}.get(column.type, column.type)
    return "(SELECT {}::" + name.replace("{", "{{").replace("}", "}}") + ")"

"""Writing PostgreSQL. Tasks COPY into tables of their own, which the commit selects from."""

import contextlib
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from scaldbook.formats.base import Effect, Source, Write
from scaldbook.formats.database.address import Address
from scaldbook.formats.database.kinds import NUMBERS, Kind, fits_json
from scaldbook.formats.database.postgres import types
from scaldbook.formats.database.postgres.server import (
    DRIVER,
    FAMILY,
    Table,
    checked_name,
    connect,
    identities,
)
from scaldbook.formats.database.postgres.source import PostgresSource
from scaldbook.formats.database.reporting import StoreError, writing
from scaldbook.formats.database.session import Session, quoted
from scaldbook.formats.database.sink import (
    Declared,
    Definition,
    Piece,
    SqlSink,
    TableWrite,
    effect_of,
    misfit,
)
from scaldbook.formats.files import digest

_PIECE = "^_scaldbook_([0-9]{1,19})_[0-9a-f]{16}$"
"""The name of a staged table holds the number of the lock that its run holds while it lives."""

_IN_ORDER = {"synchronize_seqscans": "off"}  # A piece is read from its start.

_MOST_PIECES = 200
"""A transaction locks each table that it reads, and a server has only a few thousand locks."""

_IS_BARE = """SELECT relkind = 'r' AND relacl IS NULL AND reloptions IS NULL AND reltablespace = 0
    AND relpersistence = 'p' AND NOT relrowsecurity AND pg_get_userbyid(relowner) = current_user
    AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
    AND NOT EXISTS (SELECT FROM pg_description WHERE (classoid, objoid) = (c.tableoid, c.oid))
    AND NOT EXISTS (
        SELECT FROM pg_depend WHERE (refclassid, refobjid) = (c.tableoid, c.oid)
        AND NOT (deptype = 'i' AND (objid = c.reltype OR objid = c.reltoastrelid))
    ) AND NOT EXISTS (
        SELECT FROM pg_attribute
        WHERE attrelid = c.oid AND attnum > 0 AND (attnotnull OR attacl IS NOT NULL)
    ) FROM pg_class AS c WHERE oid = to_regclass($1)"""


class PostgresSink(SqlSink):
    imports = (DRIVER,)

    def __init__(self, label: str, address: Address, table: Table, mode: str) -> None:
        self.label, self.address, self.table, self.mode = label, address, table, mode
        self.token = digest(address.token, table, mode)

    def source(self) -> Source:
        return PostgresSource(self.label, self.address, self.table, None)

    def schema(self, session: Session) -> str:
        """Where the table is, or would be made."""
        schema: str | None = self.table.schema or session.value(
            "SELECT coalesce((SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = "
            "relnamespace WHERE c.oid = to_regclass($1)), current_schema())::text",
            self.table.sql,
        )
        if schema is None:
            raise StoreError('The search path has no schema. Name one, as in "public.orders".')
        return schema

    def relation(self, session: Session) -> str:
        return Table(self.schema(session), self.table.name).sql

    def tables(self) -> frozenset[str]:
        with writing(self.label), connect(self.address) as session:
            family = session.rows(
                f"{FAMILY} SELECT nspname::text, relname::text FROM family JOIN pg_class c "
                "ON c.oid = id JOIN pg_namespace n ON n.oid = relnamespace",
                self.table.sql,
            )
            return identities(session, [(self.schema(session), self.table.name), *family])

    def effect(self) -> Effect:
        with writing(self.label), connect(self.address) as session:
            return effect_of(self.mode, self.definition(session) is not None)

    def definition(self, session: Session) -> Definition | None:
        name = self.table.sql
        relkind = session.value(
            "SELECT relkind::text FROM pg_class WHERE oid = to_regclass($1)", name
        )
        if relkind is None:
            return None
        if relkind not in "rp":
            raise StoreError("It is a view or the like, and only a table can be written.")
        columns = session.rows(
            """SELECT attname::text, format_type(atttypid, atttypmod),
                coalesce(nullif(typbasetype, 0), atttypid)::regtype::text
            FROM pg_attribute JOIN pg_type AS t ON t.oid = atttypid
            WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum""",
            name,
        )
        return {field: Declared(full, types.kind_of(base)) for field, full, base in columns}

    def is_bare(self, session: Session, table: Definition) -> bool:
        return bool(session.value(_IS_BARE, self.table.sql))

    def declared(self, kind: Kind) -> Declared:
        return Declared(types.sql_type(kind), types.kind_of(types.sql_type(kind)))

    def check_replaceable(self, session: Session) -> None:
        if other := session.value(
            "SELECT conrelid::regclass::text FROM pg_constraint "
            "WHERE confrelid = to_regclass($1) AND conrelid <> confrelid",
            self.table.sql,
        ):
            raise StoreError(f"A foreign key in {other} refers to its rows.")

    def begin(self, fields: tuple[str, ...]) -> Write:
        with writing(self.label), contextlib.ExitStack() as alive:
            session = alive.enter_context(connect(self.address))
            quoted(*map(checked_name, fields))
            exists = self.checked(session, fields) is not None
            schema, run = self.schema(session), secrets.randbits(63)
            self._check_privileges(session, schema, exists)
            session.rows("SELECT pg_advisory_lock($1::bigint)::text", run)
            for other, names in _staged(session, schema).items():
                if session.value("SELECT pg_try_advisory_lock($1::bigint)", other):
                    _drop(session, schema, names)
            return _PostgresWrite(self, fields, self.address, schema, run, alive.pop_all())

    def _check_privileges(self, session: Session, schema: str, exists: bool) -> None:
        if not session.value("SELECT has_schema_privilege($1::text, 'CREATE')", schema):
            raise StoreError(f"Staging its rows takes the CREATE privilege on `{schema}`.")
        needed = ["INSERT", "TRUNCATE"] if self.mode == "replace" else ["INSERT"]
        for right in needed if exists else ():
            if not session.value("SELECT has_table_privilege($1::text, $2)", self.table.sql, right):
                raise StoreError(f"That takes the {right} privilege on it.")


def _staged(session: Session, schema: str) -> dict[int, list[str]]:
    """The user's staged tables, by their run."""
    runs: dict[int, list[str]] = {}
    for (name,) in session.rows(
        "SELECT tablename::text FROM pg_tables "
        "WHERE schemaname = $1 AND tablename ~ $2 AND tableowner = current_user",
        schema,
        _PIECE,
    ):
        runs.setdefault(int(re.sub(_PIECE, r"\1", name)), []).append(name)
    return runs


def _drop(session: Session, schema: str, names: Sequence[str]) -> None:
    for name in names:
        session.run(f"DROP TABLE IF EXISTS {quoted(schema, name)}")


@dataclass
class _PostgresWrite(TableWrite):
    address: Address
    schema: str
    run: int
    alive: contextlib.ExitStack | None = field(repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"alive": None}

    def _stage(self, kinds: tuple[Kind, ...], batches: Iterator[pl.DataFrame]) -> str:
        with connect(self.address) as session:
            session.run("BEGIN")  # A task that dies leaves no table.
            name = self._create(session, map(_staged_type, kinds))
            for batch in batches:
                session.copy_into(self.schema, name, self._as_arrow(batch))
            session.run("COMMIT")
        return name

    def _create(self, session: Session, sql_types: Iterable[str]) -> str:
        name = f"_scaldbook_{self.run}_{secrets.token_hex(8)}"
        columns = ", ".join(f"c{at} {type}" for at, type in enumerate(sql_types))
        session.run(f"CREATE UNLOGGED TABLE {quoted(self.schema, name)} ({columns})")
        return name

    def _fewer(self, pieces: list[Piece], kinds: tuple[Kind, ...]) -> list[Piece]:
        if len(pieces) <= _MOST_PIECES:
            return pieces
        columns = list(map(self.sink.declared, kinds))
        with connect(self.address, _IN_ORDER) as session:
            name = self._create(session, (column.type for column in columns))
            for piece in pieces:
                self._copy(session, piece, columns, quoted(self.schema, name))
                _drop(session, self.schema, [piece.name])
        filled = tuple(map(any, zip(*(piece.filled for piece in pieces), strict=True)))
        return [Piece(name, kinds, sum(piece.rows for piece in pieces), filled)]

    def _as_arrow(self, batch: pl.DataFrame) -> Any:
        import pyarrow as pa

        for name, column in zip(self.fields, batch, strict=True):
            if column.dtype == pl.String and column.str.contains("\0", literal=True).any():
                raise StoreError(
                    f"`{name}` holds the character NUL, which PostgreSQL's text cannot."
                )
        table = batch.to_arrow()
        taken = {pa.null(): pa.string(), pa.time64("ns"): pa.time64("us")}
        taken |= {pa.large_list(given): pa.large_list(as_) for given, as_ in taken.items()}
        return table.cast(pa.schema((f.name, taken.get(f.type, f.type)) for f in table.schema))

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[Session]:
        with connect(self.address, _IN_ORDER) as session:
            session.run("BEGIN")
            name = self.sink.relation(session)
            session.rows("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))::text", name)
            yield session
            session.run("COMMIT")

    def _empty(self, session: Session) -> None:
        session.run(f"TRUNCATE {self.sink.relation(session)}")

    def _insert(self, session: Session, piece: Piece, columns: Sequence[Declared]) -> None:
        names = ", ".join(map(quoted, self.fields))
        self._copy(session, piece, columns, f"{self.sink.relation(session)} ({names})")

    def _copy(self, session: Session, piece: Piece, columns: Sequence[Declared], into: str) -> None:
        staged, values = quoted(self.schema, piece.name), []
        for at, (name, column) in enumerate(zip(self.fields, columns, strict=True)):
            kind = piece.kind(at)
            value, changed = _converted(f"c{at}", kind, column)
            if changed and session.value(f"SELECT true FROM {staged} WHERE {changed} LIMIT 1"):
                raise misfit(name, kind, column)
            values.append(value)
        added = session.run(f"INSERT INTO {into} SELECT {', '.join(values)} FROM {staged}")
        # A server that crashes empties its unlogged tables. A trigger may also divert rows.
        if added != piece.rows and session.value(f"SELECT count(*) FROM {staged}") != piece.rows:
            raise StoreError("The server lost staged rows, as it does when it restarts.")

    def abort(self) -> None:
        """If the server cannot be reached, the next run drops the pieces."""
        alive = self.alive or contextlib.nullcontext()
        with contextlib.suppress(StoreError), alive, connect(self.address) as session:
            _drop(session, self.schema, _staged(session, self.schema).get(self.run, ()))


def _staged_type(kind: Kind) -> str:
    return types.sql_type(kind.replace("decimal", "text").replace("json", "text"))


def _converted(staged: str, kind: Kind, column: Declared) -> tuple[str, str | None]:
    """SQL for a staged value in the column's type, and a test that it changes, if it may."""
    own, item = types.sql_type(kind), kind.removesuffix("[]")
    value, as_text = f"{staged}::{own}", "text" + kind[len(item) :]
    if kind == "null":
        return f"NULL::{column.type}", None
    if own == column.type:
        return value, None
    if column.kind == "json" and fits_json(kind):
        unfit = f"to_jsonb({value})::text ~ 'NaN|Infinity'" if item == "float" else None
        return f"to_jsonb({value})::{column.type}", unfit
    other = column.kind.removesuffix("[]")
    alike = item in (other, "null") or (item in NUMBERS and other in NUMBERS)
    if not alike or kind.endswith("[]") != column.kind.endswith("[]"):
        return value, f"{staged} IS NOT NULL"
    # A float is taken for the shortest decimal that gives it, as Python shows it.
    through = f"::{as_text}" if (item, other) == ("float", "decimal") else ""
    cast = f"{value}{through}::{column.type}"
    if (item, other) in (("int", "float"), ("decimal", "float")):
        exact = own.replace("bigint", "numeric")
        return cast, f"{value}::{exact} <> {cast}::{as_text}::{exact}"
    return cast, f"{value} <> {cast}::{own} AND {value} <> {cast}::{as_text}::{own}"

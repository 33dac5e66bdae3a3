"""Writing SQLite, which has one writer. Tasks stage Arrow files, which the commit inserts."""

import contextlib
import re
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from scaldbook.formats.base import Effect, Source, Write
from scaldbook.formats.database.kinds import Kind
from scaldbook.formats.database.reporting import StoreError, writing
from scaldbook.formats.database.session import Session, quoted
from scaldbook.formats.database.sink import (
    Declared,
    Definition,
    Piece,
    SqlSink,
    TableWrite,
    create_table,
    effect_of,
)
from scaldbook.formats.database.sqlite import types
from scaldbook.formats.database.sqlite.file import DRIVER, connect, identities
from scaldbook.formats.database.sqlite.source import SqliteSource
from scaldbook.formats.files import digest
from scaldbook.formats.staging import Stage


class SqliteSink(SqlSink):
    imports = (DRIVER,)

    def __init__(self, label: str, file: Path, table: str, mode: str) -> None:
        self.label, self.file, self.table, self.mode = label, file, table, mode
        self.token, self.local_file = digest(file, table, mode), str(file)

    def source(self) -> Source:
        return SqliteSource(self.label, self.file, self.table, None, None)

    def relation(self, session: Session) -> str:
        return quoted(self.table)

    def tables(self) -> frozenset[str]:
        return identities(self.file, [self.table])

    def effect(self) -> Effect:
        if not self.file.exists():
            return "create"
        with writing(self.label), connect(self.file) as session:
            return effect_of(self.mode, self.definition(session) is not None)

    def definition(self, session: Session) -> Definition | None:
        if session.value("SELECT type FROM pragma_table_list(?)", self.table) == "view":
            raise StoreError("It is a view, and only a table can be written.")
        columns = session.rows("SELECT name, type FROM pragma_table_info(?)", self.table)
        return {name: Declared(type, types.kind_of(type)) for name, type in columns} or None

    def is_bare(self, session: Session, table: Definition) -> bool:
        """Its SQL only lists its columns, and no other SQL has its name as a word."""
        name = re.escape(quoted(self.table)[1:-1])
        word = re.compile(rf"(?<!\w){name}(?!\w)", re.IGNORECASE)
        found = session.rows(
            "SELECT ifnull(sql, ''), tbl_name = ? COLLATE NOCASE, type = 'table' "
            "FROM sqlite_schema",
            self.table,
        )
        related = [
            sql for sql, own, is_table in found if own or (not is_table and word.search(sql))
        ]
        return list(map(_words, related)) == [_words(create_table(quoted(self.table), table))]

    def declared(self, kind: Kind) -> Declared:
        return types.declared_for(kind)

    def check_replaceable(self, session: Session) -> None:
        if other := session.value(
            "SELECT s.name FROM sqlite_schema AS s, pragma_foreign_key_list(s.name) AS k "
            'WHERE k."table" = ?1 COLLATE NOCASE AND s.name <> ?1 COLLATE NOCASE',
            self.table,
        ):
            raise StoreError(f"A foreign key in {other} refers to its rows.")

    def begin(self, fields: tuple[str, ...]) -> Write:
        with writing(self.label), _on_disk():
            if len({field.encode().lower() for field in fields}) < len(fields):
                raise StoreError("Two fields differ only in case, which SQLite ignores.")
            if self.file.exists():
                with connect(self.file) as session:
                    self.checked(session, fields)
            return _SqliteWrite(self, fields, self.file, Stage(self.file))


def _words(sql: str) -> str:
    return re.sub(r'[\s"`\[\]]', "", sql).lower()


@contextlib.contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"{error.strerror or error}.") from None


@dataclass
class _SqliteWrite(TableWrite):
    file: Path
    stage: Stage

    def _stage(self, kinds: tuple[Kind, ...], batches: Iterator[pl.DataFrame]) -> str:
        folder = self.stage.path / uuid.uuid4().hex
        with _on_disk():
            folder.mkdir()
        for number, batch in enumerate(batches):
            for field, kind, column in zip(self.fields, kinds, batch, strict=True):
                types.check_storable(field, kind, column)
            with _on_disk(), (folder / f"{number:09}").open("wb") as stream:
                batch.write_ipc(stream)
        return folder.name

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[Session]:
        with _on_disk(), connect(self.file, create=True) as session:
            session.run("BEGIN IMMEDIATE")
            yield session
            session.run("COMMIT")

    def _empty(self, session: Session) -> None:
        session.run(f"DELETE FROM {self.sink.relation(session)}")

    def _insert(self, session: Session, piece: Piece, columns: Sequence[Declared]) -> None:
        sql = (  # The table's own ON CONFLICT clause might drop rows.
            f"INSERT OR ABORT INTO {self.sink.relation(session)} "
            f"({', '.join(map(quoted, self.fields))}) VALUES ({', '.join('?' * len(columns))})"
        )
        for path in sorted((self.stage.path / piece.name).iterdir()):
            batch = pl.read_ipc(path.read_bytes())
            stored = {
                values.name: types.encoded(values, piece.kind(at), columns[at], self.fields[at])
                for at, values in enumerate(batch)
            }
            if batch.height:
                session.run_for_each(sql, pl.DataFrame(stored).to_arrow())

    def abort(self) -> None:
        self.stage.remove()

"""A store's folder. One process writes it, any number read it, and a commit is all or nothing."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import polars as pl
from filelock import FileLock, Timeout

from scaldbook.errors import ReadError, WriteError
from scaldbook.formats.feed import Marks
from scaldbook.values import classes

FORMAT = 1
FILE = "store.sqlite"
STAGED = "staged"

_LOCK = "writer.lock"
_KEPT_LOG_BYTES = 2**25
_OURS = 0x5CA1DB00  # SQLite's `application_id`.
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT) WITHOUT ROWID;
    CREATE TABLE marks (name BLOB PRIMARY KEY, mark TEXT, job TEXT) WITHOUT ROWID;
    CREATE INDEX by_mark ON marks (mark);
    CREATE TABLE frames (id INTEGER PRIMARY KEY AUTOINCREMENT, arrow BLOB);
    CREATE TABLE blocks (
        frame INTEGER PRIMARY KEY, name TEXT, run INT, first INT, bytes INT, soonest INT
    );
    CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, sink TEXT, frame INT, marks TEXT);
    CREATE TABLE classes (id TEXT PRIMARY KEY, name TEXT) WITHOUT ROWID;
    PRAGMA application_id = {_OURS};
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


class Database:
    """A reader sees one commit for as long as it is open. A writer is always in a transaction."""

    def __init__(self, folder: Path, lock: FileLock | None) -> None:
        self.folder, self._lock = folder, lock
        self._knows_classes = False
        with self._reporting():
            address = f"{(folder / FILE).as_uri()}?mode={'rwc' if lock else 'rw'}"
            self._connection = sqlite3.connect(
                address, uri=True, isolation_level=None, check_same_thread=False
            )

    @classmethod
    def to_read(cls, folder: Path) -> Self:
        if not (folder / FILE).is_file():
            raise ReadError(str(folder), "There is no store here. `sum_into` makes one.")
        with contextlib.ExitStack() as undo:
            undo.enter_context(database := cls(folder, None))
            database._begin()
            undo.pop_all()
        return database

    @classmethod
    def to_write(cls, folder: Path, durable: bool = True) -> Self:
        with contextlib.ExitStack() as undo:
            undo.callback((lock := _locked(folder)).release)
            undo.enter_context(database := cls(folder, lock))
            database.run(f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
            database.run("PRAGMA secure_delete = OFF")  # Some builds write each freed page again.
            database.run(f"PRAGMA journal_size_limit = {_KEPT_LOG_BYTES}")
            if not database.run("SELECT 1 FROM sqlite_master"):
                database.run("PRAGMA page_size = 8192")
                database.run("PRAGMA journal_mode = WAL")
                with database._reporting():
                    database._connection.executescript(_SCHEMA)
            database._begin()
            undo.pop_all()
        return database

    def _begin(self) -> None:
        self.run("BEGIN")
        [(owner, version)] = self.run("SELECT * FROM pragma_application_id, pragma_user_version")
        if owner != _OURS:
            raise self.error(f"{FILE} is not a store.")
        if version != FORMAT:
            raise self.error(f"It has format {version}, and this Scaldbook reads format {FORMAT}.")

    def commit(self) -> None:
        self.run("COMMIT")
        self.run("BEGIN")

    def rollback(self) -> None:
        with self._reporting():
            self._connection.rollback()
        self.run("BEGIN")

    def close(self) -> None:
        """What was not committed is dropped."""
        self._connection.close()
        if self._lock:
            self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def error(self, cause: str) -> ReadError | WriteError:
        if self._lock:
            return WriteError(f"Cannot write {self.folder}: {cause}")
        return ReadError(str(self.folder), cause)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self.error(f"{error}.") from error

    def run(self, statement: str, *values: object) -> list[Any]:
        with self._reporting():
            return self._connection.execute(statement, values).fetchall()

    def fact(self, name: str, default: Any = None) -> Any:
        found = self.run("SELECT json FROM facts WHERE name = ?", name)
        return json.loads(found[0][0]) if found else default

    def note(self, name: str, value: object) -> None:
        self.run("REPLACE INTO facts VALUES (?, ?)", name, json.dumps(value))

    def marks(self) -> dict[str, str]:
        found = self.run("SELECT name, mark FROM marks WHERE typeof(name) = 'blob'")
        return {_text(name): mark for name, mark in found}

    def summed(self) -> dict[str, tuple[str, str]]:
        """The marks that batch jobs left, each with its job."""
        found = self.run("SELECT * FROM marks WHERE typeof(name) = 'blob' AND job != ''")
        return {_text(name): (mark, job) for name, mark, job in found}

    def marked(self, name: str) -> Sequence[str] | None:
        """An input's mark, and the batch job that left it, or "" for a stream."""
        found = self.run("SELECT mark, job FROM marks WHERE name = ?", _bytes(name))
        return found[0] if found else None

    def marked_like(self, mark: str) -> Sequence[str] | None:
        """The same for a file that has had another name, and was read wholly or in part."""
        stamp = mark.partition("#")[0]
        query = """
            SELECT mark, job FROM marks WHERE mark >= ?1 || '#' AND mark < ?1 || '$'
            AND (mark = ?2 OR mark LIKE '% %') ORDER BY mark != ?2
        """
        found = self.run(query, stamp, mark)
        return found[0] if found else None

    def mark(self, marks: Marks, job: str = "") -> None:
        for name, mark in marks.items():
            if mark:
                self.run("REPLACE INTO marks VALUES (?, ?, ?)", _bytes(name), mark, job)
            elif self.fact("shape"):  # A store keeps it, with no name, for `marked_like`.
                self.run("UPDATE OR REPLACE marks SET name = mark WHERE name = ?", _bytes(name))
            else:
                self.run("DELETE FROM marks WHERE name = ?", _bytes(name))

    def save(self, frame: pl.DataFrame) -> tuple[int, int]:
        """Gives the frame's number, and its size."""
        arrow = frame.clone().write_ipc_stream(None, compat_level=pl.CompatLevel.oldest())
        data = arrow.getvalue()
        if any(dtype.is_nested() for dtype in frame.dtypes):
            for class_id, cls in classes.registered().items():
                if class_id.encode() in data:
                    self.run("REPLACE INTO classes VALUES (?, ?)", class_id, cls.__qualname__)
        self.run("INSERT INTO frames (arrow) VALUES (?)", data)
        [(number,)] = self.run("SELECT last_insert_rowid()")  # RETURNING needs SQLite 3.35.
        return number, len(data)

    def load(self, number: int) -> pl.DataFrame:
        if not self._knows_classes:
            self._adopt_classes()
        [(data,)] = self.run("SELECT arrow FROM frames WHERE id = ?", number)
        return pl.read_ipc_stream(data)

    def drop(self, number: int) -> None:
        self.run("DELETE FROM frames WHERE id = ?", number)

    def _adopt_classes(self) -> None:
        """A class from a script or a cell has another id in each process, but the same name."""
        for class_id, name in self.run("SELECT id, name FROM classes"):
            if not (cls := classes.named(name)):
                raise self.error(f"It holds values of your class {name}. Define that first.")
            classes.adopt(class_id, cls)
        self._knows_classes = True


def _bytes(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def _text(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def _locked(folder: Path) -> FileLock:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = {path.name for path in folder.iterdir()}
        if FILE not in names and (foreign := names - {_LOCK}):
            raise WriteError(f"{folder} holds `{min(foreign)}` and no store. Name a new folder.")
        lock = FileLock(folder / _LOCK, blocking=False, thread_local=False)
        lock.acquire()
    except Timeout:
        raise WriteError(
            f"{folder} is being written by another stream or job. Stop that one first."
        ) from None
    except OSError as error:
        raise WriteError(f"Cannot write {folder}: {error.strerror or error}.") from error
    return lock

"""Opening an SQLite file, and naming its tables."""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from scaldbook.formats.database.reporting import StoreError
from scaldbook.formats.database.session import Session, connected

DRIVER = "adbc_driver_sqlite"

Statement = tuple[str, Sequence[object]]

_BUSY_MILLISECONDS = 60_000
_TRIAL = """import pickle, sqlite3, sys, time
uri, statements, seconds = pickle.load(sys.stdin.buffer)
connection, end = sqlite3.connect(uri, uri=True), time.monotonic() + seconds
connection.set_progress_handler(lambda: time.monotonic() > end, 10_000)
connection.text_factory = bytes
try:
    for statement in statements:
        connection.execute(*statement).fetchall()
except sqlite3.Error as error:
    print(error.sqlite_errorname)
"""


@contextlib.contextmanager
def connect(path: Path, create: bool = False) -> Iterator[Session]:
    """Even a reader asks to write, or it could not roll back what a killed writer left."""
    if not create and not path.exists():
        raise StoreError(f"There is no file {path}.")
    with _sparing_log(path) as is_spared, _opened(path, "rwc" if create else "rw") as session:
        yield session
        if is_spared and create:  # As closing would have.
            session.rows("PRAGMA wal_checkpoint(PASSIVE)")


@contextlib.contextmanager
def _opened(path: Path, mode: str) -> Iterator[Session]:
    with connected(DRIVER, f"{path.as_uri()}?mode={mode}") as session:
        session.rows(f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}")
        yield session


@contextlib.contextmanager
def _sparing_log(path: Path) -> Iterator[bool]:
    """The last connection to close deletes the write-ahead log, unless it is read-only.

    The driver's SQLite cannot see the user's own `sqlite3` connections in this process, which
    would go on committing to the deleted file.
    """
    if not Path(f"{path.resolve()}-wal").exists() or not path.exists():
        yield False
        return
    with _opened(path, "ro") as last:
        last.rows("PRAGMA schema_version")  # A read takes the lock.
        yield True


def is_slow(path: Path, statements: Sequence[Statement], seconds: float) -> bool:
    """The driver cannot stop a statement, and Python's `sqlite3` can.

    It gets a process of its own, since two copies of SQLite in one would drop each other's locks.
    """
    work = pickle.dumps((f"{path.as_uri()}?mode=ro", statements, seconds))
    done = subprocess.run([sys.executable, "-ISc", _TRIAL], input=work, capture_output=True)
    return b"SQLITE_INTERRUPT" in done.stdout


def stamp(path: Path) -> str:
    """Changes with any commit. Opening the file to look would drop this process's locks on it."""
    found = []
    for name in (real := os.path.realpath(path), f"{real}-wal"):
        with contextlib.suppress(OSError):
            if (status := Path(name).stat()).st_size:
                found.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return repr(found)


def identities(path: Path, tables: Iterable[str]) -> frozenset[str]:
    """SQLite ignores the case of ASCII letters in a name."""
    return frozenset(f"sqlite {path.resolve()} {name.encode().lower()!r}" for name in tables)

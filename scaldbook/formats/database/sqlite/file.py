"""Opening an SQLite file, and naming its tables."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from scaldbook.formats.database.reporting import StoreError
from scaldbook.formats.database.session import Session, connected

DRIVER = "adbc_driver_sqlite"

_BUSY_MILLISECONDS = 60_000


@contextlib.contextmanager
def connect(path: Path, create: bool = False) -> Iterator[Session]:
    """Even a reader asks to write, or it could not roll back what a killed writer left."""
    if not create and not path.exists():
        raise StoreError(f"There is no file {path}.")
    with connected(DRIVER, f"{path.as_uri()}?mode={'rwc' if create else 'rw'}") as session:
        session.rows(f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}")
        yield session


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

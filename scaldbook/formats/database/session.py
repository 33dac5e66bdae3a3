"""One ADBC connection, whose transactions are begun and ended in SQL."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from scaldbook.formats.database.address import driver
from scaldbook.formats.database.reporting import StoreError

if TYPE_CHECKING:
    import pyarrow as pa

# The driver wraps the server's words in its own, and repeats the statement.
_BEFORE = re.compile(r"\A(?:[A-Z_]+: )?(?:\[\w+\] )?(?:.*?ERROR: +|[Ff]ailed to [\w ]+: )?")
_AFTER = re.compile(r"\n\s*(?:LINE \d|[Qq]uery(?: was)?:|CONTEXT:|\. SQLSTATE).*", re.DOTALL)

_KEPT_OPEN: Any = SimpleNamespace(close=lambda: None)
"""Stands for a cached database, which a connection would close along with itself."""


def quoted(*names: str) -> str:
    """A name, or the parts of a dotted one, as SQL that can mean nothing else."""
    if any("\0" in name for name in names):
        raise StoreError("A name cannot hold the character NUL.")
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


class Session:
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def run(self, sql: str) -> int:
        """Gives the number of rows that it changed."""
        with self._connection.cursor() as cursor:
            cursor.executemany(sql, None)
            return int(cursor.rowcount)

    def rows(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        batches = ([column.to_pylist() for column in b.columns] for b in self.stream(sql, values))
        return [row for columns in batches for row in zip(*columns, strict=True)]

    def value(self, sql: str, *values: object) -> Any:
        """The first value of the first row, if there is one."""
        return next((row[0] for row in self.rows(sql, *values)), None)

    def names(self, relation: str) -> list[str]:
        with self._connection.cursor() as cursor:
            cursor.execute(f"SELECT * FROM {relation} AS t LIMIT 0")
            return list(cursor.fetch_arrow_table().column_names)

    def stream(
        self, sql: str, values: Sequence[object] = (), options: Mapping[str, str] | None = None
    ) -> Iterator["pa.RecordBatch"]:
        with self._connection.cursor(adbc_stmt_kwargs=options) as cursor:
            try:
                yield from cursor.execute(sql, tuple(values) or None).fetch_record_batch()
            except OSError as error:  # As Arrow reports a failure part of the way.
                raise _restated(error) from None

    def run_for_each(self, sql: str, table: "pa.Table") -> None:
        with self._connection.cursor() as cursor:
            cursor.executemany(sql, table)

    def copy_into(self, schema: str, name: str, table: "pa.Table") -> None:
        with self._connection.cursor() as cursor:
            cursor.adbc_ingest(name, table, "append", db_schema_name=schema)


@contextlib.contextmanager
def connected(module: str, uri: str) -> Iterator[Session]:
    """A transaction that is still open at the end is rolled back."""
    connect = driver(module, "databases").connect
    from adbc_driver_manager import AdbcConnection, dbapi

    try:
        opened = AdbcConnection(_database(connect, uri))
        with dbapi.Connection(_KEPT_OPEN, opened, autocommit=True) as connection:
            yield Session(connection)
    except dbapi.Error as error:
        raise _restated(error) from None


@lru_cache(maxsize=32)
def _database(connect: Callable[[str], Any], uri: str) -> Any:
    """It holds no connection. To make one, PostgreSQL's driver reads the whole catalog."""
    return connect(uri)


def _restated(error: Exception) -> StoreError:
    return StoreError(" ".join(_AFTER.sub("", _BEFORE.sub("", str(error))).split()))

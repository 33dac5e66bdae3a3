"""Connecting to PostgreSQL, and naming its tables."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from scaldbook.formats.database.address import Address
from scaldbook.formats.database.reporting import StoreError
from scaldbook.formats.database.session import Session, connected, quoted

DRIVER = "adbc_driver_postgresql"

_LONGEST_NAME = 63
_CONNECT_SECONDS = 10
# Text must mean the same whatever the server's defaults are. Waiting for tasks is not idling.
_SETTINGS = {
    "client_encoding": "UTF8",
    "IntervalStyle": "iso_8601",
    "DateStyle": "ISO",
    "extra_float_digits": "3",
    "client_min_messages": "error",
    "idle_in_transaction_session_timeout": "0",
    "idle_session_timeout": "0",
}

FAMILY = """WITH RECURSIVE family (id) AS (
    SELECT to_regclass($1)::oid
    UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id
)"""
"""A table, with its partitions and its children."""


@dataclass(frozen=True)
class Table:
    schema: str | None
    name: str

    @property
    def sql(self) -> str:
        names = [self.name] if self.schema is None else [self.schema, self.name]
        return quoted(*map(checked_name, names))


def checked_name(name: str) -> str:
    if len(name.encode()) > _LONGEST_NAME:
        raise StoreError(f"PostgreSQL would cut the name `{name}` to {_LONGEST_NAME} bytes.")
    return name


@contextlib.contextmanager
def connect(address: Address, settings: Mapping[str, str] | None = None) -> Iterator[Session]:
    base, _, options = address.reveal().partition("?")
    defaults = f"connect_timeout={_CONNECT_SECONDS}&fallback_application_name=scaldbook"
    with connected(DRIVER, f"{base}?{'&'.join(filter(None, [defaults, options]))}") as session:
        configure(session, {**_SETTINGS, **(settings or {})})
        yield session


def configure(session: Session, settings: Mapping[str, str]) -> None:
    each = "SELECT set_config(key, value, false) FROM json_each_text($1::json)"
    session.rows(each, json.dumps(settings, ensure_ascii=False))


def identities(session: Session, tables: list[tuple[str, str]]) -> frozenset[str]:
    """A running server is known by when it started, since its copies share its identifier."""
    ((started, database),) = session.rows(
        "SELECT extract(epoch FROM pg_postmaster_start_time())::text, current_database()::text"
    )
    return frozenset(f"postgresql {started} {quoted(database, *table)}" for table in tables)

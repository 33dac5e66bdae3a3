"""The taps for databases."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from scaldbook.credentials import Secret, redacted
from scaldbook.dsl.tap import Tap
from scaldbook.dsl.taps import Fields, Mode
from scaldbook.errors import PlanError
from scaldbook.formats.base import Sink, Source
from scaldbook.formats.database.address import Address
from scaldbook.formats.database.postgres.server import Table
from scaldbook.formats.database.postgres.sink import PostgresSink
from scaldbook.formats.database.postgres.source import PostgresSource
from scaldbook.formats.database.query import Query
from scaldbook.formats.database.sqlite.sink import SqliteSink
from scaldbook.formats.database.sqlite.source import SqliteSource
from scaldbook.formats.mongo.sink import MongoSink
from scaldbook.formats.mongo.source import MongoSource
from scaldbook.formats.output import MODES
from scaldbook.formats.rows import field_names

_NOT_A_PATH = re.compile(r"://|^(sqlite|file|jdbc):|:.*@|\b(host|dbname|password) *=|^:memory:$")
_MONGO_URL = re.compile(r"mongodb(\+srv)?://[^/]+/[^?]")
_LONGEST_SHOWN = 60


class Database(Tap):
    """A table, or a query's result, in SQLite or PostgreSQL.

    >>> _ = Rows([(1, "tea")], ["id", "item"]).write(Database("sqlite:///shop.db", "items")).run()
    >>> Database("sqlite:///shop.db", query="SELECT upper(item) AS item FROM items").collect()
    [('TEA',)]

    url: `postgresql://user:password@host/database`; or `sqlite:///path`, or just the path.
    table: its exact name. In PostgreSQL, also "schema.table" or ("schema", "table").
    query: a SELECT, to read in place of a table.
    params: the values of its `:name` parameters, which are never read as SQL.
    key: a column by whose ranges tasks read a query or a view in parallel. A table needs none.
    mode: what a sink does if the table exists.
    """

    def __init__(
        self,
        url: str | os.PathLike[str] | Secret,
        table: str | tuple[str, str] | None = None,
        query: str | None = None,
        *,
        params: Mapping[str, object] | None = None,
        key: str | None = None,
        mode: Mode = "error",
    ) -> None:
        if (table is None) == (query is None):
            raise PlanError("Database takes either a `table` or a `query`.")
        names = table if isinstance(table, tuple) and len(table) == 2 else [table or query]
        if not all(isinstance(name, str) and name.strip() for name in names):
            raise PlanError(f"`table` is a name and `query` is SQL, not {table or query!r}.")
        if params and query is None:
            raise PlanError("`params` are for a `query`.")
        self._name, self._key, self._mode = table, key, _mode(mode)
        self._query = Query.of(query, params) if query else None
        self._store, shown = _located(_revealed(url))
        if isinstance(table, tuple) and isinstance(self._store, Path):
            raise PlanError("An SQLite table has no schema. Give just its name.")
        what = f'query="{_brief(query)}"' if query else f'"{".".join(map(str, names))}"'
        self._label = redacted(f'Database("{shown}", {what})')

    def _source(self) -> Source:
        where, table = self._store, self._name
        if isinstance(where, Address):
            what = self._query or _postgres_table(table or "")
            return PostgresSource(self._label, where, what, self._key)
        return SqliteSource(self._label, where, table and str(table), self._query, self._key)

    def _sink(self) -> Sink:
        where, table = self._store, self._name
        if table is None:
            raise PlanError("A query cannot be written. Give the sink a `table`.")
        if isinstance(where, Address):
            return PostgresSink(self._label, where, _postgres_table(table), self._mode)
        return SqliteSink(self._label, where, str(table), self._mode)

    def __repr__(self) -> str:
        return self._label


class Mongo(Tap):
    """A collection in MongoDB. The fields are its documents' keys, and a missing one is None.

    >>> Mongo("mongodb://ann:s3cret@db.example.com/shop", "orders")
    Mongo("mongodb://ann:***@db.example.com/shop", "orders")

    url: its path names the database.
    fields: the keys to read or write. By default, all of them.
    mode: what a sink does if the collection exists.
    """

    def __init__(
        self,
        url: str | Secret,
        collection: str,
        fields: Fields | None = None,
        *,
        mode: Mode = "error",
    ) -> None:
        if not _MONGO_URL.match(text := _revealed(url)):
            raise PlanError("Mongo takes a URL such as mongodb://user:password@host/database.")
        if not isinstance(collection, str) or not collection:
            raise PlanError(f"`collection` must be a name, not {collection!r}.")
        self._address, self._name, self._mode = Address.of(text), collection, _mode(mode)
        self._fields = None if fields is None else field_names(fields)
        self._label = f'Mongo("{self._address.shown}", "{collection}")'

    def _source(self) -> Source:
        return MongoSource(self._label, self._address, self._name, self._fields)

    def _sink(self) -> Sink:
        return MongoSink(self._label, self._address, self._name, self._fields, self._mode)

    def __repr__(self) -> str:
        return self._label


def _revealed(url: object) -> str:
    text = url.reveal() if isinstance(url, Secret) else url
    text = os.fspath(text) if isinstance(text, os.PathLike) else text
    if not isinstance(text, str) or not text:
        raise PlanError(f"`url` must be the text of a URL, not a {type(url).__name__} like this.")
    return text


def _located(url: str) -> tuple[Address | Path, str]:
    """The server or the file, and how to show it."""
    if url.startswith(("postgresql://", "postgres://")):
        address = Address.of(url)
        return address, address.shown
    path = url.removeprefix("sqlite:///")
    if not path or "\0" in path or _NOT_A_PATH.search(path):
        raise PlanError(
            "Database takes postgresql://user:password@host/database, "
            "or an SQLite file as sqlite:///relative.db, sqlite:////absolute.db or a path."
        )
    return Path(path).expanduser().absolute(), url


def _postgres_table(table: str | tuple[str, str]) -> Table:
    if isinstance(table, tuple):
        return Table(*table)
    schema, dot, name = table.partition(".")
    return Table(schema, name) if dot else Table(None, table)


def _brief(query: str) -> str:
    text = " ".join(redacted(query).split())
    return text if len(text) <= _LONGEST_SHOWN else text[: _LONGEST_SHOWN - 1] + "…"


def _mode(mode: str) -> str:
    if mode not in MODES:
        raise PlanError(f'`mode` must be "replace", "append" or "error", not {mode!r}.')
    return mode

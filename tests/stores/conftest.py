import os
import sqlite3
import subprocess
import uuid
from contextlib import closing
from pathlib import Path

import pymongo
import pytest

from benchmarks import servers
from scaldbook import Database


@pytest.fixture(scope="session")
def postgres_url(program):
    with servers.postgres(program("initdb"), program("postgres")) as url:
        yield url


@pytest.fixture(scope="session")
def mongo_url(program):
    with servers.mongo(program("mongod"), replica_set=True) as url:
        yield url


class Sql:
    """An empty database, with a client that is not Scaldbook's."""

    def tap(self, table=None, **arguments):
        return Database(self.url, table, **arguments)


class Sqlite(Sql):
    numbers = "(WITH RECURSIVE g(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM g LIMIT {}) SELECT * FROM g) g"  # noqa: E501

    def __init__(self, path):
        self.path, self.url = path, f"sqlite:///{path}"

    def run(self, sql):
        with closing(sqlite3.connect(self.path)) as connection:
            connection.executescript(sql)

    def lines(self, sql):
        with closing(sqlite3.connect(self.path)) as connection:
            return ["|".join(map(str, row)) for row in connection.execute(sql)]

    def tables(self):
        staged = [path.name for path in self.path.parent.glob(".scaldbook*")]
        return self.lines("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY 1") + staged


class Postgres(Sql):
    numbers = "generate_series(1, {}) AS g (n)"

    def __init__(self, url, psql):
        self.schema, self._psql = f"s{uuid.uuid4().hex}", psql
        self.url = f"{url}?options=-csearch_path%3D{self.schema}"
        self.run(f"CREATE SCHEMA {self.schema}")

    def lines(self, sql):
        command = [self._psql, "-XAtq", "-d", self.url, "-c", sql]
        environment = os.environ | {"PGCLIENTENCODING": "UTF8"}
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    run = lines

    def tables(self):
        return self.lines(
            "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1"
        )


@pytest.fixture
def sqlite(tmp_path):
    return Sqlite(tmp_path / "a shop?#%.db")


@pytest.fixture
def postgres(postgres_url, program):
    return Postgres(postgres_url, Path(program("postgres")).resolve().with_name("psql"))


@pytest.fixture(params=["sqlite", "postgres"])
def db(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def shop(mongo_url):
    """An empty MongoDB database, through the bare driver."""
    with pymongo.MongoClient(mongo_url) as client:
        for name in client.shop.list_collection_names():
            if not name.startswith("system."):
                client.shop.drop_collection(name)
        yield client.shop

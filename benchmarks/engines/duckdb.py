"""Native SQL on DuckDB, in one process."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from duckdb import DuckDBPyRelation as Relation

from benchmarks.engines import Finish

REQUESTS = {
    "time": "TIMESTAMP",
    "user": "VARCHAR",
    "method": "VARCHAR",
    "url": "VARCHAR",
    "status": "INTEGER",
    "bytes": "INTEGER",
    "millis": "INTEGER",
    "country": "VARCHAR",
}


@contextmanager
def started() -> Iterator[Finish]:
    duckdb.execute("SET preserve_insertion_order = false")
    yield Finish(lambda relation: relation.to_arrow_table())


def _csv(folder: str, columns: dict[str, str], *, header: bool) -> Relation:
    return duckdb.read_csv(f"{folder}/*", columns=columns, header=header, auto_detect=False)


def words(text: str) -> Relation:
    return (
        _csv(text, {"line": "VARCHAR"}, header=False)
        .select("unnest(string_split(lower(line), ' ')) AS word")
        .filter("word <> ''")
        .aggregate("word, count(*) AS n")
    )


def logs(requests: str) -> Relation:
    return (
        _csv(requests, REQUESTS, header=True)
        .filter("status >= 400")
        .aggregate("split_part(url, '/', 2) AS section, sum(bytes)::BIGINT AS bytes")
    )


def users(requests: str) -> Relation:
    totals = '"user", count(*) AS n, sum(bytes)::BIGINT AS bytes'
    return _csv(requests, REQUESTS, header=True).aggregate(totals)


def join(lines: str, orders: str) -> Relation:
    return (
        duckdb.read_parquet(f"{lines}/*")
        .join(duckdb.read_parquet(f"{orders}/*"), "order_id")
        .aggregate("customer, sum(price * (1 - discount)) AS revenue")
    )


def query(text: str, *tables: str) -> Relation:
    for folder in tables:
        duckdb.read_parquet(f"{folder}/*").create_view(Path(folder).name)
    return duckdb.sql(text)

"""Times reading and writing Avro, SequenceFiles and databases, beside the bare libraries.

python -m benchmarks.stores [--rows N]
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import adbc_driver_postgresql.dbapi
import adbc_driver_sqlite.dbapi
import fastavro
import numpy as np
import polars as pl
import pymongo

import scaldbook as sb
from benchmarks import servers

REPEATS = 3
SLOW_SHARE = 10  # Libraries that make a Python object of each row get this much less.


class Case(NamedTuple):
    """`tap` writes `table`. Each peer writes it too, and reads what the tap wrote."""

    name: str
    table: pl.DataFrame
    tap: Callable[[], sb.Tap]
    peer: str
    write: Callable[[], object]
    read: Callable[[], Any]


def orders(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {"id": np.arange(rows), "user": rng.integers(10**6, size=rows), "price": rng.random(rows)}
    ).with_columns(item="item " + (pl.col("user") % 5000).cast(pl.String))


def avro(table: pl.DataFrame, folder: Path) -> Iterator[Case]:
    ours, theirs = folder / "ours.avro", folder / "theirs.avro"
    yield Case(
        "Avro",
        table,
        lambda: sb.Avro(ours),
        "Polars",
        lambda: table.write_avro(theirs, "snappy", name="Row"),
        lambda: pl.read_avro(ours),
    )
    few = table.head(table.height // SLOW_SHARE)

    def write() -> None:
        with ours.open("rb") as model, theirs.open("wb") as stream:
            schema = fastavro.reader(model).writer_schema
            fastavro.writer(stream, schema, few.iter_rows(named=True), codec="snappy")

    def read() -> pl.DataFrame:
        with ours.open("rb") as stream:
            return pl.DataFrame(list(fastavro.reader(stream)))

    yield Case("Avro", few, lambda: sb.Avro(ours), "fastavro", write, read)


def sequence_files(table: pl.DataFrame, folder: Path) -> Iterator[Case]:
    """No Python library has the format, so the yardstick is the same pairs as Avro."""
    pairs, theirs = table.select(key="id", value="item"), folder / "pairs.avro"
    for codec in (None, "snappy"):
        yield Case(
            f"SequenceFile, {codec or 'uncompressed'}",
            pairs,
            lambda codec=codec: sb.SequenceFile(folder / "ours.seq", compression=codec),
            "Polars, as Avro",
            lambda codec=codec: pairs.write_avro(theirs, codec or "uncompressed", name="Row"),
            lambda: pl.read_avro(theirs),
        )


def sql(name: str, table: pl.DataFrame, url: str, dbapi: Any) -> Case:
    def write() -> None:
        with dbapi.connect(url) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("theirs", table.to_arrow(), "replace")
            connection.commit()

    def read() -> Any:
        with dbapi.connect(url) as connection, connection.cursor() as cursor:
            return pl.from_arrow(cursor.execute("SELECT * FROM ours").fetch_arrow_table())

    return Case(name, table, lambda: sb.Database(url, "ours", mode="replace"), "ADBC", write, read)


def mongo(table: pl.DataFrame, url: str) -> Case:
    def write() -> None:
        with pymongo.MongoClient(url) as client:
            client.shop.theirs.drop()
            client.shop.theirs.insert_many(table.iter_rows(named=True))

    def read() -> pl.DataFrame:
        with pymongo.MongoClient(url) as client:
            return pl.DataFrame(list(client.shop.ours.find({}, {"_id": False})))

    tap = lambda: sb.Mongo(url, "ours", table.columns, mode="replace")
    return Case("MongoDB", table, tap, "pymongo", write, read)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The least of a few runs' seconds, and the result."""
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def report(case: Case) -> None:
    rows = sb.Rows(case.table)
    writes = timed(lambda: rows.write(case.tap()).run()), timed(case.write)
    reads = timed(lambda: case.tap().to_polars()), timed(case.read)
    for _, table in reads:
        if not table.sort(table.columns[0]).equals(case.table):
            raise SystemExit(f"{case.name} did not give back what was written.")
    for verb, ((ours, _), (theirs, _)) in [("read", reads), ("write", writes)]:
        print(
            f"| {case.name} | {verb} | {case.table.height:,} | {ours:.2f} | {case.peer} "
            f"| {theirs:.2f} | {ours / theirs:.2f} |",
            flush=True,
        )


def program(name: str) -> str:
    if not (found := servers.find_program(name)):
        raise SystemExit(f"This needs the program `{name}`, which .ci/run installs.")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000)
    table = orders(parser.parse_args().rows)
    print("| Store | Work | Rows | Scaldbook, s | Peer | Peer, s | Ratio |")
    print("| --- | --- | ---: | ---: | --- | ---: | ---: |")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(servers.postgres(program("initdb"), program("postgres")))
        mongo_url = stack.enter_context(servers.mongo(program("mongod")))
        for case in [
            *avro(table, folder),
            *sequence_files(table, folder),
            sql("SQLite", table, str(folder / "shop.db"), adbc_driver_sqlite.dbapi),
            sql("PostgreSQL", table, postgres, adbc_driver_postgresql.dbapi),
            mongo(table.head(table.height // SLOW_SHARE), mongo_url),
        ]:
            report(case)


if __name__ == "__main__":
    main()

"""PySpark RDDs with the same functions as Scaldbook. A job gives its rows and their fields."""

from collections.abc import Iterator
from contextlib import contextmanager
from operator import add
from typing import Any

import pyarrow as pa
from pyspark import RDD
from pyspark.sql import SparkSession

from benchmarks.engines import CORES, Finish
from benchmarks.engines.spark import session
from benchmarks.jobs import cohort

Rows = tuple["RDD[Any]", list[str]]

USER, URL, STATUS, BYTES = 1, 3, 4, 5


@contextmanager
def started() -> Iterator[Finish]:
    with session():
        yield Finish(_collect)


def _collect(result: Rows) -> pa.Table:
    rows, fields = result
    return pa.table(list(zip(*rows.collect(), strict=True)), names=fields)


def _lines(folder: str) -> "RDD[str]":
    return SparkSession.active().sparkContext.textFile(folder)


def _requests(folder: str) -> "RDD[list[str]]":
    """No value holds a comma or a quote, so `split` is enough."""
    return _lines(folder).map(lambda line: line.split(",")).filter(lambda row: row[0] != "time")


def _parquet(folder: str, *fields: str) -> "RDD[Any]":
    return SparkSession.active().read.parquet(folder).select(*fields).rdd


def words(text: str) -> Rows:
    ones = _lines(text).flatMap(lambda line: line.lower().split()).map(lambda word: (word, 1))
    return ones.reduceByKey(add, CORES), ["word", "n"]


def logs(requests: str) -> Rows:
    sizes = (
        _requests(requests)
        .filter(lambda row: int(row[STATUS]) >= 400)
        .map(lambda row: (row[URL].split("/")[1], int(row[BYTES])))
    )
    return sizes.reduceByKey(add, CORES), ["section", "bytes"]


def users(requests: str) -> Rows:
    totals = (
        _requests(requests)
        .map(lambda row: (row[USER], (1, int(row[BYTES]))))
        .reduceByKey(lambda a, b: (a[0] + b[0], a[1] + b[1]), CORES)
        .map(lambda pair: (pair[0], *pair[1]))
    )
    return totals, ["user", "n", "bytes"]


def join(lines: str, orders: str) -> Rows:
    revenues = (
        _parquet(lines, "order_id", "price", "discount")
        .map(lambda row: (row[0], row[1] * (1 - row[2])))
        .join(_parquet(orders, "order_id", "customer").map(tuple), CORES)
        .map(lambda pair: (pair[1][1], pair[1][0]))
    )
    return revenues.reduceByKey(add, CORES), ["customer", "revenue"]


def uncompiled(requests: str) -> Rows:
    sizes = _requests(requests).map(lambda row: (cohort(row[USER]), int(row[BYTES])))
    return sizes.reduceByKey(add, CORES), ["cohort", "bytes"]

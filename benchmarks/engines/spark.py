"""Native expressions on Spark DataFrames, in local mode on every core."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession, Window
from pyspark.sql import functions as fn
from pyspark.sql.functions import col

from benchmarks.engines import CORES, Finish, parts
from benchmarks.jobs import REQUEST, SESSION_GAP, SHIPPED_SINCE, cohort

MEMORY = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
SETTINGS = {
    "spark.driver.memory": f"{MEMORY // 3 // 2**20}m",
    "spark.driver.maxResultSize": "0",
    "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
    "spark.python.worker.memory": "2g",
    "spark.sql.shuffle.partitions": str(CORES),
    "spark.sql.autoBroadcastJoinThreshold": "128m",
    "spark.sql.session.timeZone": "UTC",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
REQUESTS = """time timestamp_ntz, user string, method string, url string,
    status int, bytes int, millis int, country string"""
POSTS = """id long, author struct<name: string, followers: long>, text string,
    tags array<string>, score double, pinned boolean"""


def session() -> SparkSession:
    os.environ["PYSPARK_PYTHON"] = sys.executable
    return SparkSession.builder.master(f"local[{CORES}]").config(map=SETTINGS).getOrCreate()


@contextmanager
def started() -> Iterator[Finish]:
    with session():
        yield Finish(lambda frame: frame.toArrow(), _write)


def _write(frame: DataFrame, folder: Path) -> list[Path]:
    frame.write.parquet(str(folder))
    return parts(folder)


def _read() -> DataFrameReader:
    return SparkSession.active().read


def _requests(folder: str) -> DataFrame:
    return _read().csv(folder, schema=REQUESTS, header=True)


def _words(frame: DataFrame, field: str, *kept: str) -> DataFrame:
    word = fn.explode(fn.split(fn.lower(field), " ")).alias("word")
    return frame.select(*kept, word).where(col("word") != "")


def _sum(field: str) -> Column:
    return fn.sum(field).alias(field)


def _totals() -> tuple[Column, Column]:
    return fn.count("*").alias("n"), _sum("bytes")


def _with_revenue(lines: DataFrame) -> DataFrame:
    return lines.withColumn("revenue", col("price") * (1 - col("discount")))


def words(text: str) -> DataFrame:
    return _words(_read().text(text), "value").groupBy("word").agg(fn.count("*").alias("n"))


def logs(requests: str) -> DataFrame:
    return (
        _requests(requests)
        .where(col("status") >= 400)
        .groupBy(fn.split("url", "/")[1].alias("section"))
        .agg(_sum("bytes"))
    )


def users(requests: str) -> DataFrame:
    return _requests(requests).groupBy("user").agg(*_totals())


def join(lines: str, orders: str) -> DataFrame:
    return (
        _with_revenue(_read().parquet(lines))
        .join(_read().parquet(orders), "order_id")
        .groupBy("customer")
        .agg(_sum("revenue"))
    )


def regex(access_log: str) -> DataFrame:
    method, status, size = (fn.regexp_extract("value", REQUEST.pattern, n) for n in (1, 2, 3))
    # A filter before the aggregate would be pushed down, and match each line once more.
    return (
        _read()
        .text(access_log)
        .withColumns(
            {"method": method, "status": status.try_cast("int"), "bytes": size.try_cast("int")}
        )
        .groupBy("method", "status")
        .agg(*_totals())
        .where(col("bytes").isNotNull())
    )


def dates(requests: str) -> DataFrame:
    buckets = fn.to_date("time").alias("day"), fn.hour("time").alias("hour")
    return _requests(requests).groupBy(*buckets).agg(*_totals())


def top3(events: str) -> DataFrame:
    dearest = Window.partitionBy("product").orderBy(fn.desc("amount"), fn.desc("id"))
    return (
        _read()
        .parquet(events)
        .select("product", "id", "amount", fn.row_number().over(dearest).alias("place"))
        .where(col("place") <= 3)
        .drop("place")
    )


def sessions(events: str) -> DataFrame:
    history = Window.partitionBy("user").orderBy("time")
    so_far = history.rowsBetween(Window.unboundedPreceding, Window.currentRow)
    opens = col("time") - fn.lag("time").over(history) > fn.lit(SESSION_GAP)
    return (
        _read()
        .parquet(events)
        .select("user", "time", opens.alias("opens"))
        .withColumn("session", fn.count_if("opens").over(so_far))
        .groupBy("user", "session")
        .agg(
            fn.min("time").alias("start"),
            fn.max("time").alias("end"),
            fn.count("*").alias("clicks"),
        )
        .drop("session")
    )


def distinct(events: str) -> DataFrame:
    return _read().parquet(events).select("user", "product").distinct()


def sort(events: str) -> DataFrame:
    return _read().parquet(events).orderBy("user", "time")


def join3(lines: str, orders: str, customers: str) -> DataFrame:
    return (
        _with_revenue(_read().parquet(lines).where(col("shipped") >= SHIPPED_SINCE))
        .join(_read().parquet(orders), "order_id")
        .join(_read().parquet(customers), "customer")
        .groupBy("nation")
        .agg(_sum("revenue"))
    )


def index(documents: str) -> DataFrame:
    postings = _words(_read().parquet(documents), "text", "doc")
    return postings.groupBy("word").agg(fn.sort_array(fn.collect_set("doc")).alias("docs"))


typed = words


def json(posts: str) -> DataFrame:
    return _read().json(posts, schema=POSTS)


def uncompiled(requests: str) -> DataFrame:
    @fn.arrow_udf("long")
    def cohorts(users: pa.Array) -> pa.Array:
        return pa.array(map(cohort, users.to_pylist()), pa.int64())

    placed = _requests(requests).withColumn("cohort", cohorts("user"))
    return placed.groupBy("cohort").agg(_sum("bytes"))


def query(text: str, *tables: str) -> DataFrame:
    for folder in tables:
        _read().parquet(folder).createOrReplaceTempView(Path(folder).name)
    return SparkSession.active().sql(text)

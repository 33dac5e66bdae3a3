"""Spark Structured Streaming with native expressions, a checkpoint, and no pause between batches.

A backlog is one batch, which is Spark's fastest. Its state is in memory, which beats RocksDB here.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as fn
from pyspark.sql.streaming import DataStreamReader, DataStreamWriter

from benchmarks.engines import CORES, Finish, spark
from benchmarks.streams_feed import timings

Lazy = Callable[[], pa.Table]

SETTINGS = {
    "spark.sql.streaming.pollingDelay": "1ms",
    "spark.sql.streaming.noDataMicroBatches.enabled": "false",
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "100000",
    # With no native Hadoop library, the default manager starts several processes for each rename.
    "spark.sql.streaming.checkpointFileManagerClass": (
        "org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager"
    ),
    "spark.sql.streaming.checkpoint.fileChecksum.enabled": "false",
}


@contextmanager
def started() -> Iterator[Finish]:
    with spark.session() as session:
        for name, value in SETTINGS.items():
            session.conf.set(name, value)
        yield Finish(lambda run: run())


def _read() -> DataStreamReader:
    return SparkSession.active().readStream


def _writer(sums: DataFrame, partitions: int, take: Callable[[pa.Table], None]) -> DataStreamWriter:
    SparkSession.active().conf.set("spark.sql.shuffle.partitions", partitions)
    return (
        sums.writeStream.outputMode("update")
        .option("checkpointLocation", tempfile.mkdtemp(dir="."))
        .foreachBatch(lambda batch, _: take(batch.toArrow()))
    )


def _drained(sums: DataFrame) -> Lazy:
    def run() -> pa.Table:
        batches: list[pa.Table] = []
        _writer(sums, CORES, batches.append).trigger(availableNow=True).start().awaitTermination()
        (result,) = batches
        return result

    return run


def _counted(lines: DataFrame) -> DataFrame:
    each = lines.select(fn.explode(fn.split(fn.lower("value"), " ")).alias("word"))
    return each.where(fn.col("word") != "").groupBy("word").agg(fn.count("*").alias("n"))


def words(folder: str) -> Lazy:
    return _drained(_counted(_read().text(folder)))


def windows(folder: str) -> Lazy:
    schema = spark.REQUESTS.replace("timestamp_ntz", "timestamp")  # As a watermark needs.
    return _drained(
        _read()
        .csv(folder, schema=schema, header=True)
        .withWatermark("time", "0 seconds")
        .groupBy(
            fn.window("time", "1 hour", "30 minutes"), fn.split("url", "/")[1].alias("section")
        )
        .agg(fn.count("*").alias("n"), fn.sum("bytes").alias("bytes"))
        .selectExpr("cast(window.start as timestamp_ntz) window_start", "section", "n", "bytes")
    )


def _timed(lines: DataFrame, total: int) -> Lazy:
    """It notes when it had how many words, which is before their batch is committed."""

    def run() -> pa.Table:
        counts, seen, done = {}, [], Event()

        def note(changed: pa.Table) -> None:
            counts.update(zip(changed["word"].to_pylist(), changed["n"].to_pylist(), strict=True))
            seen.append((time.monotonic(), sum(counts.values())))
            if seen[-1][1] >= total:
                done.set()

        query = _writer(_counted(lines), 1, note).start()
        while not done.is_set():
            query.awaitTermination(1)  # Raises its error.
        query.stop()
        return timings(seen, counts)

    return run


def files(folder: str, total: str) -> Lazy:
    return _timed(_read().text(folder), int(total))


def socket(port: str, total: str) -> Lazy:
    source = _read().format("socket").options(host="127.0.0.1", port=port, numPartitions=1)
    return _timed(source.load(), int(total))

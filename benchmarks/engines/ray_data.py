"""Ray Data with the same functions as Scaldbook, a row at a time, and its own aggregators."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import ray.data
from pyarrow.csv import ConvertOptions
from ray.data import Dataset
from ray.data.aggregate import Count, Sum

from benchmarks.engines import CORES, Finish
from benchmarks.engines.ray_cluster import ray_cluster


@contextmanager
def started() -> Iterator[Finish]:
    # By default each Parquet read starts eight processes to fetch footers, which takes seconds.
    os.environ["RAY_DATA_PARQUET_FOOTER_NUM_ACTORS"] = "1"
    with ray_cluster():
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.default_hash_shuffle_parallelism = CORES
        yield Finish(_collect)


def _collect(rows: Dataset) -> pa.Table:
    return pa.concat_tables(rows.iter_batches(batch_size=None, batch_format="pyarrow"))


def _requests(folder: str, *fields: str) -> Dataset:
    return ray.data.read_csv(folder, convert_options=ConvertOptions(include_columns=fields))


def words(text: str) -> Dataset:
    return (
        ray.data.read_text(text)
        .flat_map(lambda row: [{"word": word} for word in row["text"].lower().split()])
        .groupby("word")
        .aggregate(Count(alias_name="n"))
    )


def logs(requests: str) -> Dataset:
    return (
        _requests(requests, "url", "status", "bytes")
        .filter(lambda row: row["status"] >= 400)
        .map(lambda row: {"section": row["url"].split("/")[1], "bytes": row["bytes"]})
        .groupby("section")
        .aggregate(Sum("bytes", alias_name="bytes"))
    )


def users(requests: str) -> Dataset:
    return (
        _requests(requests, "user", "bytes")
        .groupby("user")
        .aggregate(Count(alias_name="n"), Sum("bytes", alias_name="bytes"))
    )


def join(lines: str, orders: str) -> Dataset:
    customers = ray.data.read_parquet(orders).select_columns(["order_id", "customer"])
    return (
        ray.data.read_parquet(lines)
        .select_columns(["order_id", "price", "discount"])
        .map(lambda row: {**row, "revenue": row["price"] * (1 - row["discount"])})
        .join(customers, join_type="inner", num_partitions=CORES, on=("order_id",))
        .groupby("customer")
        .aggregate(Sum("revenue", alias_name="revenue"))
    )

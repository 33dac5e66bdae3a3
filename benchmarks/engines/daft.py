"""Native expressions on Daft's Ray runner."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import daft
from daft import DataFrame, DataType, Series, Window, col
from daft import functions as fn

from benchmarks.engines import Finish
from benchmarks.engines.ray_cluster import ray_cluster
from benchmarks.jobs import REQUEST, SESSION_GAP, SHIPPED_SINCE, cohort

INT, TEXT = DataType.int64(), DataType.string()
REQUESTS = {
    "time": DataType.timestamp("us"),
    "user": TEXT,
    "method": TEXT,
    "url": TEXT,
    "status": INT,
    "bytes": INT,
    "millis": INT,
    "country": TEXT,
}
POSTS = {
    "id": INT,
    "author": DataType.struct({"name": TEXT, "followers": INT}),
    "text": TEXT,
    "tags": DataType.list(TEXT),
    "score": DataType.float64(),
    "pinned": DataType.bool(),
}
REVENUE = col("price") * (1 - col("discount"))
TOTALS = col("bytes").count("all").alias("n"), col("bytes").sum()


@contextmanager
def started() -> Iterator[Finish]:
    with ray_cluster():
        daft.set_runner_ray(noop_if_initialized=True)
        # By default, splitting scans also merges them into too few tasks for the cores.
        daft.set_execution_config(
            enable_scan_task_split_and_merge=True,
            scan_tasks_min_size_bytes=8 * 2**20,
            scan_tasks_max_size_bytes=128 * 2**20,
        )
        yield Finish(DataFrame.to_arrow, _write)


def _write(frame: DataFrame, folder: Path) -> list[Path]:
    return [Path(path) for path in frame.write_parquet(folder).to_pydict()["path"]]


def _requests(folder: str) -> DataFrame:
    return daft.read_csv(f"{folder}/*", infer_schema=False, schema=REQUESTS)


def _words(frame: DataFrame, *kept: str) -> DataFrame:
    split = col("text").lower().split(" ").alias("word")
    return frame.select(*kept, split).explode("word").where(col("word") != "")


def words(text: str) -> DataFrame:
    return _words(daft.read_text(f"{text}/*")).groupby("word").agg(col("word").count().alias("n"))


def logs(requests: str) -> DataFrame:
    return (
        _requests(requests)
        .where(col("status") >= 400)
        .with_column("section", col("url").split("/").get(1))
        .groupby("section")
        .sum("bytes")
    )


def users(requests: str) -> DataFrame:
    named = fn.when(col("user") != "", col("user"))  # Daft reads a missing text as "".
    return _requests(requests).groupby("user").agg(*TOTALS).with_column("user", named)


def join(lines: str, orders: str) -> DataFrame:
    return (
        daft.read_parquet(lines)
        .with_column("revenue", REVENUE)
        .join(daft.read_parquet(orders), on="order_id")
        .groupby("customer")
        .sum("revenue")
    )


def regex(access_log: str) -> DataFrame:
    method, status, size = (fn.regexp_extract(col("text"), REQUEST.pattern, n) for n in (1, 2, 3))
    # A filter before the aggregate would be pushed down, and match each line once more.
    return (
        daft.read_text(f"{access_log}/*")
        .select(method=method, status=status.cast(INT), bytes=size.cast(INT))
        .groupby("method", "status")
        .agg(*TOTALS)
        .where(col("bytes").not_null())
    )


def dates(requests: str) -> DataFrame:
    return (
        _requests(requests)
        .with_columns({"day": col("time").date(), "hour": col("time").hour()})
        .groupby("day", "hour")
        .agg(*TOTALS)
    )


def top3(events: str) -> DataFrame:
    dearest = Window().partition_by("product").order_by("amount", "id", desc=True)
    return (
        daft.read_parquet(events)
        .select("product", "id", "amount")
        .with_column("place", fn.row_number().over(dearest))
        .where(col("place") <= 3)
        .exclude("place")
    )


def sessions(events: str) -> DataFrame:
    time, history = col("time"), Window().partition_by("user").order_by("time")
    so_far = history.rows_between(Window.unbounded_preceding, Window.current_row)
    return (
        daft.read_parquet(events)
        .select("user", "time")
        .with_column("before", time.lag(1).over(history))
        .with_column("opens", (time > col("before") + SESSION_GAP).fill_null(True).cast(INT))
        .with_column("session", col("opens").sum().over(so_far))
        .groupby("user", "session")
        .agg(time.min().alias("start"), time.max().alias("end"), time.count().alias("clicks"))
        .exclude("session")
    )


def distinct(events: str) -> DataFrame:
    return daft.read_parquet(events).select("user", "product").distinct()


def sort(events: str) -> DataFrame:
    return daft.read_parquet(events).sort(["user", "time"])


def join3(lines: str, orders: str, customers: str) -> DataFrame:
    return (
        daft.read_parquet(lines)
        .where(col("shipped") >= SHIPPED_SINCE)
        .with_column("revenue", REVENUE)
        .join(daft.read_parquet(orders), on="order_id")
        .join(daft.read_parquet(customers), on="customer")
        .groupby("nation")
        .sum("revenue")
    )


def index(documents: str) -> DataFrame:
    return (
        _words(daft.read_parquet(documents), "doc")
        .groupby("word")
        .agg(col("doc").list_agg_distinct())
        .select("word", docs=col("doc").list_sort())
    )


typed = words


def json(posts: str) -> DataFrame:
    return daft.read_json(f"{posts}/*", infer_schema=False, schema=POSTS)


def uncompiled(requests: str) -> DataFrame:
    @daft.func.batch(return_dtype=INT)
    def cohorts(users: Series) -> list[int]:
        return list(map(cohort, users.to_pylist()))

    placed = _requests(requests).with_column("cohort", cohorts(col("user")))
    return placed.groupby("cohort").sum("bytes")


def query(text: str, *tables: str) -> DataFrame:
    frames = {Path(folder).name: _with_floats(folder) for folder in tables}
    return daft.sql(text, register_globals=False, **frames)


def _with_floats(folder: str) -> DataFrame:
    """Daft refuses four of the queries on decimals, whose products it finds too wide."""
    table = daft.read_parquet(f"{folder}/*")
    decimals = (field.name for field in table.schema() if field.dtype.is_decimal128())
    return table.with_columns({name: col(name).cast(DataType.float64()) for name in decimals})

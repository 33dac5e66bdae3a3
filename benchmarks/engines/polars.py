"""Native Polars in one process. Its results are the ones that the others must equal."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import polars as pl
from polars import LazyFrame, col

from benchmarks.engines import Finish, parts
from benchmarks.jobs import REQUEST, SESSION_GAP, SHIPPED_SINCE, cohort

REQUESTS = {
    "time": pl.Datetime("us"),
    "user": pl.String,
    "method": pl.String,
    "url": pl.String,
    "status": pl.Int64,
    "bytes": pl.Int64,
    "millis": pl.Int64,
    "country": pl.String,
}
POSTS = {
    "id": pl.Int64,
    "author": pl.Struct({"name": pl.String, "followers": pl.Int64}),
    "text": pl.String,
    "tags": pl.List(pl.String),
    "score": pl.Float64,
    "pinned": pl.Boolean,
}
REVENUE = col("price") * (1 - col("discount"))


@contextmanager
def started(mode: Literal["streaming", "in-memory"]) -> Iterator[Finish]:
    def write(frame: LazyFrame, folder: Path) -> list[Path]:
        frame.sink_parquet(folder / "all.parquet", mkdir=True, engine=mode)
        return parts(folder)

    yield Finish(lambda frame: frame.collect(engine=mode).to_arrow(), write)


def _requests(folder: str) -> LazyFrame:
    return pl.scan_csv(f"{folder}/*", schema=REQUESTS)


def _words(frame: LazyFrame, field: str, *kept: str) -> LazyFrame:
    split = col(field).str.to_lowercase().str.split(" ")
    return frame.select(*kept, word=split).explode("word").filter(col("word") != "")


def words(text: str) -> LazyFrame:
    return _words(pl.scan_lines(f"{text}/*", name="line"), "line").group_by("word").len("n")


def logs(requests: str) -> LazyFrame:
    return (
        _requests(requests)
        .filter(col("status") >= 400)
        .group_by(section=col("url").str.split("/").list.get(1))
        .agg(col("bytes").sum())
    )


def users(requests: str) -> LazyFrame:
    return _requests(requests).group_by("user").agg(n=pl.len(), bytes=col("bytes").sum())


def join(lines: str, orders: str) -> LazyFrame:
    return (
        pl.scan_parquet(lines)
        .with_columns(revenue=REVENUE)
        .join(pl.scan_parquet(orders), on="order_id")
        .group_by("customer")
        .agg(col("revenue").sum())
    )


def regex(access_log: str) -> LazyFrame:
    return (
        pl.scan_lines(f"{access_log}/*", name="line")
        .select(col("line").str.extract_groups(REQUEST.pattern))
        .unnest("line")
        .select(method="1", status=col("2").cast(pl.Int64), bytes=col("3").cast(pl.Int64))
        .drop_nulls("status")
        .group_by("method", "status")
        .agg(n=pl.len(), bytes=col("bytes").sum())
    )


def dates(requests: str) -> LazyFrame:
    return (
        _requests(requests)
        .group_by(day=col("time").dt.date(), hour=col("time").dt.hour())
        .agg(n=pl.len(), bytes=col("bytes").sum())
    )


def top3(events: str) -> LazyFrame:
    return (
        pl.scan_parquet(events)
        .group_by("product")
        .agg(col("id", "amount").top_k_by(["amount", "id"], 3))
        .explode("id", "amount")
    )


def sessions(events: str) -> LazyFrame:
    opens = col("user").ne_missing(col("user").shift()) | (col("time").diff() > SESSION_GAP)
    return (
        pl.scan_parquet(events)
        .sort("user", "time")
        .group_by(session=opens.cum_sum())
        .agg(col("user").first(), start=col("time").min(), end=col("time").max(), clicks=pl.len())
        .drop("session")
    )


def distinct(events: str) -> LazyFrame:
    return pl.scan_parquet(events).select("user", "product").unique()


def sort(events: str) -> LazyFrame:
    return pl.scan_parquet(events).sort("user", "time")


def join3(lines: str, orders: str, customers: str) -> LazyFrame:
    return (
        pl.scan_parquet(lines)
        .filter(col("shipped") >= SHIPPED_SINCE)
        .with_columns(revenue=REVENUE)
        .join(pl.scan_parquet(orders), on="order_id")
        .join(pl.scan_parquet(customers), on="customer")
        .group_by("nation")
        .agg(col("revenue").sum())
    )


def index(documents: str) -> LazyFrame:
    postings = _words(pl.scan_parquet(documents), "text", "doc")
    return postings.group_by("word").agg(docs=col("doc").unique().sort())


typed = words


def json(posts: str) -> LazyFrame:
    return pl.scan_ndjson(f"{posts}/*", schema=POSTS)


def uncompiled(requests: str) -> LazyFrame:
    cohorts = col("user").map_elements(cohort, return_dtype=pl.Int64)
    return _requests(requests).group_by(cohort=cohorts).agg(col("bytes").sum())

"""Scaldbook, with plain Python functions and default settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Literal

import scaldbook as sb
from benchmarks.engines import Finish, parts
from benchmarks.jobs import REQUEST, SESSION_GAP, SHIPPED_SINCE, cohort
from scaldbook import Count, Csv, JsonLine, Parquet, Pipe, Sum, TextLine, ToList


@contextmanager
def started(on: Literal["local", "ray"]) -> Iterator[Finish]:
    def write(pipe: Pipe, folder: Path) -> list[Path]:
        pipe.write(Parquet(folder)).run(on=on)
        return parts(folder)

    try:
        yield Finish(lambda pipe: pipe.to_arrow(on=on), write)
    finally:
        if on == "ray":
            sb.shutdown()


def words(text: str) -> Pipe:
    return (
        TextLine(text)
        .flat_map(word=lambda line: line.lower().split())
        .group_by("word")
        .aggregate(n=Count())
    )


def logs(requests: str) -> Pipe:
    return (
        Csv(requests)
        .filter(lambda status: status >= 400)
        .map(section=lambda url: url.split("/")[1])
        .group_by("section")
        .sum("bytes")
    )


def users(requests: str) -> Pipe:
    return Csv(requests).group_by("user").aggregate(n=Count(), bytes=Sum("bytes"))


def join(lines: str, orders: str) -> Pipe:
    return (
        Parquet(lines)
        .map(revenue=lambda price, discount: price * (1 - discount))
        .join(Parquet(orders), on="order_id")
        .group_by("customer")
        .sum("revenue")
    )


def regex(access_log: str) -> Pipe:
    def parse(line: str) -> tuple[str, int, int] | tuple[None, None, None]:
        match = REQUEST.match(line)
        if not match:
            return None, None, None
        return match[1], int(match[2]), int(match[3])

    return (
        TextLine(access_log)
        .map("line", ["method", "status", "bytes"], parse)
        .filter(lambda status: status is not None)
        .group_by("method", "status")
        .aggregate(n=Count(), bytes=Sum("bytes"))
    )


def dates(requests: str) -> Pipe:
    return (
        Csv(requests, types={"time": datetime})
        .map(day=lambda time: time.date(), hour=lambda time: time.hour)
        .group_by("day", "hour")
        .aggregate(n=Count(), bytes=Sum("bytes"))
    )


def top3(events: str) -> Pipe:
    return (
        Parquet(events)
        .project("product", "id", "amount")
        .group_by("product")
        .sort_by("amount", "id", reverse=True)
        .take(3)
    )


def sessions(events: str) -> Pipe:
    def split(times: Iterator[datetime]) -> Iterator[tuple[datetime, datetime, int]]:
        start = last = next(times)
        clicks = 1
        for time in times:
            if time - last > SESSION_GAP:
                yield start, last, clicks
                start, clicks = time, 0
            last = time
            clicks += 1
        yield start, last, clicks

    return (
        Parquet(events)
        .group_by("user")
        .sort_by("time")
        .map_stream("time", ["start", "end", "clicks"], split)
    )


def distinct(events: str) -> Pipe:
    return Parquet(events).unique("user", "product")


def sort(events: str) -> Pipe:
    return Parquet(events).sort_by("user", "time")


def join3(lines: str, orders: str, customers: str) -> Pipe:
    return (
        Parquet(lines)
        .filter(lambda shipped: shipped >= SHIPPED_SINCE)
        .map(revenue=lambda price, discount: price * (1 - discount))
        .join(Parquet(orders), on="order_id")
        .join(Parquet(customers), on="customer")
        .group_by("nation")
        .sum("revenue")
    )


def index(documents: str) -> Pipe:
    return (
        Parquet(documents)
        .flat_map(word=lambda text: text.lower().split())
        .unique("word", "doc")
        .group_by("word")
        .sort_by("doc")
        .aggregate(docs=ToList("doc"))
    )


def typed(text: str) -> Pipe:
    return (
        TextLine(text)
        .typed("line")
        .flat_map(lambda line: line.lower().split())
        .map(lambda word: (word, 1))
        .sum_by_key()
        .to_pipe("word", "n")
    )


def json(posts: str) -> Pipe:
    return JsonLine(posts)


def uncompiled(requests: str) -> Pipe:
    return Csv(requests).map(cohort=cohort).group_by("cohort").sum("bytes")


def query(text: str, *tables: str) -> Pipe:
    return sb.sql(text, **{Path(folder).name: Parquet(folder) for folder in tables})

"""Seeded inputs. Each is a folder of four files, so that engines that split no file can spread it.

In a dirty input, 1% of the text is not ASCII and 1% of the values that no function reads are
missing.
"""

import hashlib
import inspect
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.draw import DAY, SECOND, Draw, moments
from benchmarks.jobs import Job

FILES = 4
ROW_GROUP = 125_000

METHODS = ["GET"] * 16 + ["POST"] * 2 + ["PUT", "DELETE"]
STATUSES = [200] * 30 + [301, 302, 304, 304, 400, 403, 404, 404, 500, 503]
COUNTRIES = ["US", "IN", "BR", "DE", "GB", "JP", "FR", "MX", "CA", "NG", "ES", "KR"]
BROWSERS = ["Chrome/126.0", "Safari/17.5", "Firefox/127.0", "Edge/126.0", "curl/8.8"]


def text(draw: Draw) -> pl.DataFrame:
    return draw.foreign(draw.prose(draw.scaled(4_470_000), 16)).to_frame("line")


def documents(draw: Draw) -> pl.DataFrame:
    rows = draw.scaled(100_000)
    columns = {"doc": np.arange(rows), "title": draw.prose(rows, 6), "text": draw.prose(rows, 80)}
    return pl.DataFrame(columns)


def requests(draw: Draw, count: int = 8_000_000) -> pl.DataFrame:
    rows = draw.scaled(count)
    columns = {
        "time": draw.times(30 * DAY, rows).dt.strftime("%Y-%m-%dT%H:%M:%S"),
        "user": draw.users(draw.ints(0, draw.scaled(1_000_000), rows)),
        "method": draw.choice(METHODS, rows),
        "url": draw.urls(rows),
        "status": draw.choice(STATUSES, rows),
        "bytes": draw.ints(100, 50_000, rows),
        "millis": draw.ints(1, 2_000, rows),
        "country": draw.choice(COUNTRIES, rows),
    }
    return draw.holed(pl.DataFrame(columns), read=["url", "status"])


def few_requests(draw: Draw) -> pl.DataFrame:
    return requests(draw, 2_000_000)


def access_log(draw: Draw) -> pl.DataFrame:
    """Apache's combined format. One line in 200 is cut short."""
    rows = draw.scaled(1_500_000)
    line = pl.format(
        '10.{}.{}.{} - {} [{} +0000] "{} {} HTTP/1.1" {} {} "-" "Mozilla/5.0 {}"',
        *(draw.digits(256, rows) for _ in range(3)),
        draw.users(draw.ints(0, rows, rows)),
        draw.times(30 * DAY, rows).dt.strftime("%d/%b/%Y:%H:%M:%S"),
        draw.choice(METHODS, rows),
        draw.urls(rows),
        draw.choice(STATUSES, rows),
        draw.ints(100, 50_000, rows),
        draw.choice(BROWSERS, rows),
    )
    return pl.select(line=pl.when(draw.chance(0.005, rows)).then(line.str.head(60)).otherwise(line))


def events(draw: Draw) -> pl.DataFrame:
    """Clicks in order of time, no two at once. A visit has about ten, on a few products."""
    rows, visits, products = draw.scaled(3_000_000), draw.scaled(300_000), draw.scaled(100_000)
    visit = draw.ints(0, visits, rows)
    time = draw.ints(0, 30 * DAY, visits).gather(visit) + draw.ints(0, 3_600 * SECOND, rows)
    visit, ids = visit.gather(time.arg_sort()), pl.int_range(rows, eager=True)
    columns = {
        "id": ids,
        "time": moments(time.sort() + ids),
        "user": draw.users(draw.ints(0, draw.scaled(100_000), visits)).gather(visit),
        "product": draw.ranks(products, visits).gather(visit) + draw.ints(0, 4, rows),
        "amount": draw.money(rows),
        "browser": draw.choice(BROWSERS, rows),
    }
    return pl.DataFrame(columns)


def posts(draw: Draw) -> pl.DataFrame:
    rows = draw.scaled(1_200_000)
    return pl.select(
        id=pl.int_range(rows),
        author=pl.struct(
            name=draw.users(draw.ints(0, rows, rows)), followers=draw.ranks(1_000_000, rows)
        ),
        text=draw.prose(rows, 12),
        tags=draw.prose(rows, 3).str.extract_all(r"\S+"),
        score=draw.money(rows),
        pinned=draw.chance(0.05, rows),
    )


def lines(draw: Draw) -> pl.DataFrame:
    rows = draw.scaled(6_000_000)
    columns = {
        "order_id": draw.ints(0, draw.scaled(1_500_000), rows).sort(),
        "part": draw.ints(0, 200_000, rows),
        "quantity": draw.ints(1, 51, rows),
        "price": draw.money(rows),
        "discount": draw.ints(0, 11, rows) / 100,
        "shipped": draw.dates(rows),
        "comment": draw.foreign(draw.prose(rows, 4)),
    }
    return draw.holed(pl.DataFrame(columns), read=["price", "discount"])


def orders(draw: Draw) -> pl.DataFrame:
    rows = draw.scaled(1_500_000)
    columns = {
        "order_id": np.arange(rows),
        "customer": draw.ints(0, draw.scaled(150_000), rows),
        "placed": draw.dates(rows),
        "total": draw.money(rows),
        "note": draw.foreign(draw.prose(rows, 8)),
    }
    return draw.holed(pl.DataFrame(columns))


def customers(draw: Draw) -> pl.DataFrame:
    rows = draw.scaled(150_000)
    columns = {
        "customer": np.arange(rows),
        "name": draw.prose(rows, 3),
        "nation": draw.choice(COUNTRIES, rows),
        "balance": draw.money(rows),
    }
    return pl.DataFrame(columns)


WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    "txt": lambda frame, path: frame.write_csv(path, include_header=False, quote_style="never"),
    "csv": pl.DataFrame.write_csv,
    "json": pl.DataFrame.write_ndjson,
    "parquet": lambda frame, path: frame.write_parquet(
        path, compression="snappy", row_group_size=ROW_GROUP
    ),
}
INPUTS: dict[str, tuple[Callable[[Draw], pl.DataFrame], str]] = {
    "text": (text, "txt"),
    "access_log": (access_log, "txt"),
    "requests": (requests, "csv"),
    "few_requests": (few_requests, "csv"),
    "posts": (posts, "json"),
    "documents": (documents, "parquet"),
    "events": (events, "parquet"),
    "lines": (lines, "parquet"),
    "orders": (orders, "parquet"),
    "customers": (customers, "parquet"),
}


def prepare(job: Job, root: Path, scale: float) -> list[str]:
    """The job's input folders, generated unless the same generators have made them before."""
    source = b"".join(Path(file).read_bytes() for file in (__file__, inspect.getfile(Draw)))
    edition = hashlib.sha256(source).hexdigest()[:8]
    home = root / f"scale-{scale:g}-{edition}" / ("dirty" if job.dirty else "clean")
    for name in job.inputs:
        if not (home / name).exists():
            generate, extension = INPUTS[name]
            _write(generate(Draw(name, scale, job.dirty)), home / name, extension)
    return [str(home / name) for name in job.inputs]


def _write(frame: pl.DataFrame, folder: Path, extension: str) -> None:
    unfinished = folder.with_suffix(".unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    for number, part in enumerate(frame.iter_slices(-(-frame.height // FILES))):
        WRITERS[extension](part, unfinished / f"part-{number}.{extension}")
    unfinished.rename(folder)

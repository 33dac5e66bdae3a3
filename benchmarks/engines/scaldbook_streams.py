"""Streams into a store, in this process. Each function gives what runs one, and times no more."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from threading import Event

import pyarrow as pa

import scaldbook as sb
from benchmarks.engines import Finish
from benchmarks.streams_feed import timings

Lazy = Callable[[], pa.Table]


@contextmanager
def started() -> Iterator[Finish]:
    yield Finish(lambda run: run())


def _drained(sums: sb.Pipe) -> Lazy:
    def run() -> pa.Table:
        store = sb.Store(tempfile.mkdtemp(dir="."))
        with sums.sum_into(store).start() as stream:
            stream.drain()
        return store.to_arrow()

    return run


def _counted(lines: sb.Pipe) -> sb.Pipe:
    return lines.flat_map(word=lambda line: line.lower().split()).group_by("word").size("n")


def words(folder: str) -> Lazy:
    return _drained(_counted(sb.Watch(sb.TextLine(folder))))


def windows(folder: str) -> Lazy:
    return _drained(
        sb.Watch(sb.Csv(folder))
        .map(section=lambda url: url.split("/")[1])
        .window("time", timedelta(hours=1), slide=timedelta(minutes=30))
        .group_by("window_start", "section")
        .aggregate(n=sb.Count(), bytes=sb.Sum("bytes"))
    )


def _timed(lines: sb.Pipe, total: int) -> Lazy:
    """After each commit it reads the store, and notes when it had how many words."""

    def run() -> pa.Table:
        store, seen, done = sb.Store(tempfile.mkdtemp(dir=".")), [], Event()

        def note(_: object) -> None:
            counts = dict(streams[0].collect()) if streams else {}
            seen.append((time.monotonic(), sum(counts.values())))
            if seen[-1][1] >= total:
                done.set()

        streams: list[sb.StreamHandle] = []
        with _counted(lines).sum_into(store).start(on_batch=note) as stream:
            streams.append(stream)
            while stream.status == "running" and not done.wait(1):
                pass
        return timings(seen, dict(store.collect()))

    return run


def files(folder: str, total: str) -> Lazy:
    return _timed(sb.Watch(sb.TextLine(folder)), int(total))


def socket(port: str, total: str) -> Lazy:
    return _timed(sb.Socket("127.0.0.1", int(port)), int(total))

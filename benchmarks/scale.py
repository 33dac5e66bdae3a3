"""Inputs larger than memory, hot keys, ten times the input, and 2,000 partitions.

    python -m benchmarks.scale [memory] [skew] [tenfold] [partitions] [--size 1] [--on local ray]

Each job runs in a process of its own, with a cluster of its own, and its result is checked.
Memory is sampled, as the proportional set size (PSS) of all their processes.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import polars as pl
import psutil

import scaldbook as sb
from benchmarks import inputs
from benchmarks.engines import scaldbook as core
from benchmarks.jobs import CORE
from scaldbook.dsl.running import writing
from scaldbook.engine.blocks import size_of
from scaldbook.runners.backend import Finished, Task
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.ray.cluster import Cluster
from scaldbook.runners.scheduler import execute

DATA = Path(__file__).parent / "data"
MB = 10**6
ALLOWED = {"local": 500 * MB, "ray": 2000 * MB}  # Ray's own processes take half of its share.
OBJECT_STORE = 250 * MB
FILE_ROWS, TEXT_BYTES = 250_000, 240
SAMPLES_A_SECOND = 8
PRIME = 2_654_435_761

Table = Iterator[list[object]]


class Measured(NamedTuple):
    result: Any
    peak: int  # Of all processes together.
    worker: int  # Of the largest Ray worker, without the object store.


def measured(
    on: str, function: Callable[..., Any], *arguments: object, **variables: str
) -> Measured:
    with (
        tempfile.TemporaryDirectory(dir=DATA) as home,
        patch.dict(os.environ, variables, SCALDBOOK_HOME=home),
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        future = pool.submit(_then_shut_down, function, on, *arguments)
        peak = worker = 0
        while not future.done():
            cluster = Cluster.current()
            processes = {*psutil.Process().children(), *(cluster.processes() if cluster else ())}
            for _ in range(SAMPLES_A_SECOND):
                total, largest = _sample(processes)
                peak, worker = max(peak, total), max(worker, largest)
                wait([future], 1 / SAMPLES_A_SECOND)
        return Measured(future.result(), peak, worker)


def _sample(processes: set[psutil.Process]) -> tuple[int, int]:
    total = worker = 0
    for process in processes:
        with suppress(psutil.Error):
            memory = process.memory_full_info()
            total += memory.pss
            if "".join(process.cmdline()).startswith("ray::"):
                worker = max(worker, memory.rss - memory.shared)
    return total, worker


def _then_shut_down(function: Callable[..., Any], *arguments: object) -> Any:
    try:
        return function(*arguments)
    finally:
        sb.shutdown()


def timed(function: Callable[..., Any], *arguments: object, repeats: int = 3) -> tuple[float, Any]:
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = function(*arguments)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), result


def expect(found: object, expected: object) -> None:
    if found != expected:
        raise SystemExit(f"The result is {found!r:.200}, not {expected!r:.200}.")


def warm(on: str) -> None:
    with sb.configure(partition_bytes=10_000):
        sb.Rows(range(10_000), "n").unique().to_arrow(on=on)


def memory(folder: Path, size: float, places: list[str]) -> Table:
    yield ["job", "on", "input / allowed", "peak / allowed", "input / peak", "seconds"]
    for on in places:
        files, total = [], 0
        while total < 5 * ALLOWED[on] * size or len(files) % 2:
            ids = np.arange(len(files) * FILE_ROWS, (len(files) + 1) * FILE_ROWS)
            frame = pl.DataFrame({"id": ids, "key": ids * PRIME % 2**32})
            frame = frame.with_columns(text=pl.col("key").cast(pl.String).str.zfill(TEXT_BYTES))
            files.append(folder / f"{len(files):04}.parquet")
            frame.write_parquet(files[-1], row_group_size=25_000, compression="lz4")
            total += size_of(frame)
        store = {"SCALDBOOK_OBJECT_STORE_BYTES": str(OBJECT_STORE)}
        for job in (large_group, large_join, large_sort):
            seconds, peak, _ = measured(on, _within_memory, job, files, **store)
            ratios = total / ALLOWED[on], peak / ALLOWED[on], total / peak
            yield [job.__name__.removeprefix("large_"), on, *ratios, seconds]


def _within_memory(on: str, job: Callable[[str, list[Path]], None], files: list[Path]) -> float:
    sb.configure(memory_bytes=ALLOWED["local"])
    return timed(job, on, files, repeats=1)[0]


def large_group(on: str, files: list[Path]) -> None:
    groups = sb.Parquet(files).group_by("key").aggregate(text=sb.First("text"), n=sb.Count())
    right = groups.filter(lambda key, text, n: n == 1 and int(text[-10:]) == key)
    expect(right.group_all().size().collect(on=on), [(len(files) * FILE_ROWS,)])


def large_join(on: str, files: list[Path]) -> None:
    """Each side is half of the input."""
    half, rows = len(files) // 2, len(files) // 2 * FILE_ROWS
    right = sb.Parquet(files[half:]).map(id=lambda id: id - rows).rename(key2="key", text2="text")
    both = sb.Parquet(files[:half]).join(right, "id")
    gap = rows * PRIME
    right = both.filter(lambda text, text2: (int(text[-10:]) + gap) % 2**32 == int(text2[-10:]))
    expect(right.group_all().size().collect(on=on), [(rows,)])


def large_sort(on: str, files: list[Path]) -> None:
    with tempfile.TemporaryDirectory(dir=DATA) as folder:
        sb.Parquet(files).sort_by("key").write(sb.Parquet(Path(folder, "out"))).run(on=on)
        rows, last = 0, -1
        for part in sorted(Path(folder, "out").glob("*.parquet")):
            keys = pl.read_parquet(part, columns=["key"])["key"]
            expect(keys.is_sorted() and keys[0] > last, True)
            rows, last = rows + len(keys), keys[-1]
    expect(rows, len(files) * FILE_ROWS)


def skew(folder: Path, size: float, places: list[str]) -> Table:
    yield ["job", "on", "hot key / even keys", "None / even keys"]
    rows = int(6_000_000 * size)
    draw = np.random.default_rng(0)
    # Spread out, so that no join can look its keys up by position.
    even, heads = pl.Series(draw.integers(0, rows, rows) * 11), pl.Series(draw.random(rows) < 0.5)
    shapes = {"even": even, "hot": even.set(heads, 77), "none": even.set(heads, None)}
    for name, keys in (shapes | {"other": pl.Series(draw.permutation(rows) * 11)}).items():
        frame = pl.DataFrame({"key": keys, "m" if name == "other" else "n": np.arange(rows)})
        frame.write_parquet(folder / f"{name}.parquet", row_group_size=100_000)
    for on in places:
        for job, (even, hot, none) in measured(on, _skewed, folder, int(16 * MB * size)).result:
            yield [job, on, hot / even, none / even]


def _skewed(on: str, folder: Path, partition_bytes: int) -> list[tuple[str, list[float]]]:
    warm(on)
    sb.configure(partition_bytes=partition_bytes)
    other, others = sb.Parquet(folder / "other.parquet"), pl.read_parquet(folder / "other.parquet")
    jobs = {
        "aggregate": (lambda p: p.group_by("key").sum("n"), lambda f: f.unique("key")),
        "top 3": (
            lambda p: p.group_by("key").sort_by("n", reverse=True).take(3),
            lambda f: f.group_by("key").head(3),
        ),
        "sort": (lambda p: p.sort_by("key"), lambda f: f),
    }
    for how in ("inner", "left", "right", "outer", "semi", "anti"):
        theirs = how.replace("outer", "full")
        jobs[f"{how} join"] = (
            lambda p, how=how: p.join(other, "key", how),
            lambda f, how=theirs: f.join(others, "key", how),
        )
    table = []
    for job, (ours, reference) in jobs.items():
        table.append((job, row := []))
        for path in (folder / f"{shape}.parquet" for shape in ("even", "hot", "none")):
            seconds, report = timed(ours(sb.Parquet(path)).write(sb.Null()).run, on)
            expect(report.written[0].rows, reference(pl.read_parquet(path)).height)
            row.append(seconds)
    return table


def tenfold(folder: Path, size: float, places: list[str]) -> Table:
    """The input is ten copies of the core job's. A join's copies have order ids of their own."""
    yield ["job", "on", "time at 10x / 1x", "worker's memory at 10x / 1x"]
    for job in CORE:
        once = inputs.prepare(job, DATA, size)
        copies = [_ten_copies(Path(source), folder) for source in once]
        for on in places:
            small = measured(on, _core_job, job.function, once, 5)
            large = measured(on, _core_job, job.function, copies, 3)
            (seconds, rows, total), (longer, more_rows, larger) = small.result, large.result
            expect((more_rows, round(larger / total, 6)), (rows, 10))
            yield [
                job.name,
                on,
                longer / seconds,
                large.worker / small.worker if on == "ray" else "",
            ]


def _ten_copies(source: Path, folder: Path) -> str:
    if not (copies := folder / source.name).exists():
        copies.mkdir()
        for file in source.iterdir():
            for copy in range(10):
                target = copies / f"{copy}-{file.name}"
                if file.suffix != ".parquet":
                    target.hardlink_to(file)
                    continue
                orders = pl.scan_parquet(source.with_name("orders")).select(pl.len()).collect()
                shifted = pl.col("order_id") + copy * orders.item()
                frame = pl.read_parquet(file).with_columns(shifted)
                inputs.WRITERS["parquet"](frame, target)
    return str(copies)


def _core_job(on: str, name: str, folders: list[str], repeats: int) -> tuple[float, int, float]:
    warm(on)
    seconds, table = timed(lambda: getattr(core, name)(*folders).to_arrow(on=on), repeats=repeats)
    return seconds, len(table), pl.from_arrow(table)[:, -1].sum()


def partitions(folder: Path, size: float, places: list[str]) -> Table:
    yield ["job", "on", "partitions", "frames / partition", "time at 10x / 1x"]
    for on in places:
        for job in ("aggregate", "sort"):
            few, many = measured(on, _many_partitions, job, int(2000 * size)).result
            yield [job, on, many[1], many[2] / many[1] if on == "local" else "", many[0] / few[0]]


class Counting(LocalBackend):
    """On Ray, the same run makes an object of each of these frames."""

    frames = 0

    def run(self, tasks: Sequence[Task]) -> Generator[Finished]:
        for finished in super().run(tasks):
            self.frames += len(finished.outputs)
            yield finished


def _many_partitions(on: str, job: str, most: int) -> list[tuple[float, int, int]]:
    """The seconds, the tasks of the first wave and the frames of all, at a tenth and in full."""
    warm(on)
    found, rows = [], 2000
    for count in (most // 10, most):
        with tempfile.TemporaryDirectory(dir=DATA) as folder:
            keys = np.random.default_rng(0).permutation(count * rows)
            path = Path(folder, "keys.parquet")
            frame = pl.DataFrame({"key": keys})
            frame.write_parquet(path, row_group_size=rows)
            pipe = sb.Parquet(path)
            sb.configure(partition_bytes=pipe.node.source.size() // count + 1)
            pipe = pipe.unique() if job == "aggregate" else pipe.sort_by("key")
            pipe, backend = pipe.write(sb.Null()), Counting()
            run = partial(execute, writing([pipe.node]), backend)
            seconds, report = timed(run if on == "local" else partial(pipe.run, on), repeats=1)
        expect(report.written[0].rows, len(keys))
        stages = report.progress.stages
        tasks = sum(stage.total for stage in stages if stage.label.startswith("Parquet"))
        found.append((seconds, tasks, backend.frames))
    return found


PARTS = {part.__name__: part for part in (memory, skew, tenfold, partitions)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default, all")
    parser.add_argument("--size", type=float, default=1, help="a factor for every input")
    parser.add_argument("--on", nargs="+", choices=["local", "ray"], default=["local", "ray"])
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"There is no part {min(unknown)!r}.")
    DATA.mkdir(exist_ok=True)
    for name in options.parts or PARTS:
        with tempfile.TemporaryDirectory(dir=DATA) as folder:
            for number, row in enumerate(PARTS[name](Path(folder), options.size, options.on)):
                cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
                print("|", " | ".join(cells), "|", flush=True)
                if number == 0:
                    print("|" + " --- |" * len(row))
        print()


if __name__ == "__main__":
    main()

"""Times the sketches beside the exact aggregators, and measures their peak memory.

python -m benchmarks.sketches [--rows N]
"""

import argparse
import multiprocessing
import statistics
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import psutil

import scaldbook as sb

REPEATS = 3
GROUP_ROWS = 10
GROUPED_SHARE = 5  # A sketch gains nothing on small groups, and a fifth of the rows shows it.


class Case(NamedTuple):
    title: str
    keys: list[str]
    field: str
    exact: str
    approximate: str
    tolerance: float


CASES = [
    Case("distinct ints, one group", [], "id", "CountDistinct", "ApproxDistinct", 0.03),
    Case("distinct text, one group", [], "text", "CountDistinct", "ApproxDistinct", 0.03),
    Case("distinct ints, groups of 10", ["key"], "id", "CountDistinct", "ApproxDistinct", 0),
    Case("median, one group", [], "price", "Quantile", "ApproxQuantile", 0.02),
    Case("median, groups of 10", ["key"], "price", "Quantile", "ApproxQuantile", 1e-9),
]


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    total: float


def write_input(folder: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    ids = rng.permutation(rows)
    table = pl.DataFrame({"id": ids, "key": ids // GROUP_ROWS, "price": rng.random(rows)})
    table = table.with_columns(text=pl.format("user-{}@example.org", "id"))
    table.write_parquet(folder / "all.parquet", row_group_size=2**17)
    grouped = table.filter(pl.col("id") < rows // GROUPED_SHARE)
    grouped.write_parquet(folder / "grouped.parquet", row_group_size=2**17)
    table.head(1000).write_parquet(folder / "few.parquet")


def measure(folder: Path, case: Case, name: str) -> Measured:
    """In a process of its own. The memory is what the first run adds to that of a tiny one."""

    def run(file: str) -> float:
        rows = sb.Parquet(folder / file)
        groups = rows.group_by(*case.keys) if case.keys else rows.group_all()
        aggregator = getattr(sb, name)(case.field, *[0.5] * name.endswith("Quantile"))
        return groups.aggregate(out=aggregator).to_polars(on="local")["out"].sum()

    run("few.parquet")
    full = "grouped.parquet" if case.keys else "all.parquet"
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.002):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        total = run(full)
    finally:
        done.set()
        watcher.join()
    seconds = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        run(full)
        seconds.append(time.perf_counter() - started)
    return Measured(statistics.median(seconds), (max(sizes) - sizes[0]) / 1e6, total)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows = parser.parse_args().rows
    spawn = multiprocessing.get_context("spawn")
    print(f"{rows:,} rows of Parquet, all different, in this process.", end=" ")
    print(f"Groups of {GROUP_ROWS} take {rows // GROUPED_SHARE:,} of them.\n")
    header = "job", "exact", "sketch", "speed-up", "error", "exact MB", "sketch MB", "share"
    print("|", " | ".join(header), "| `Count` MB |\n| --- |" + " ---: |" * len(header))
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        pool.submit(write_input, Path(scratch), rows).result()
        for case in CASES:
            exact, sketch, floor = (
                pool.submit(measure, Path(scratch), case, name).result()
                for name in (case.exact, case.approximate, "Count")
            )
            error = abs(sketch.total / exact.total - 1)
            if error > case.tolerance:
                raise SystemExit(f"{case.title}: {sketch.total} is too far from {exact.total}.")
            print(
                f"| {case.title} | {exact.seconds:.2f} s | {sketch.seconds:.2f} s "
                f"| {exact.seconds / sketch.seconds:.1f}x | {error:.2%} "
                f"| {exact.megabytes:.0f} | {sketch.megabytes:.0f} "
                f"| {sketch.megabytes / max(exact.megabytes, 1):.0%} | {floor.megabytes:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

"""Times loops beside Spark, a query on a cache beside the CSV, and a round beside an empty task.

    python -m benchmarks.iteration [--scale S] [--only loops|cache|round]

NumPy, SciPy or Polars checks each result.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.cluster.vq import kmeans2

import scaldbook as sb
from benchmarks.check import check
from benchmarks.engines import CORES, LOCAL, RAY, SPARK, Engine
from benchmarks.engines.scaldbook_iteration import countdown
from benchmarks.inputs import prepare
from benchmarks.jobs import Job
from benchmarks.loops import CLUSTERS, ROUNDS
from benchmarks.process import HERE, Process
from benchmarks.tables import table
from scaldbook.runners.ray.cluster import Cluster

OURS = [replace(engine, module="scaldbook_iteration") for engine in (LOCAL, RAY)]
PEER = replace(SPARK, module="spark_iteration")
REPEATS, LIMIT = 3, 300

_EMPTY_TASKS = """
import ray, statistics, sys, time
ray.init(sys.argv[1], logging_level="ERROR")
empty, seconds = ray.remote(lambda: None), []
for _ in range(1000):
    started = time.perf_counter()
    ray.get(empty.remote())
    seconds.append(time.perf_counter() - started)
print(statistics.median(seconds))
"""


class Case(NamedTuple):
    name: str
    job: Job
    folders: list[str]
    expected: pl.DataFrame


def page_rank(edges: int, home: Path) -> Case:
    """Ten links a page on average. Some pages are far more popular than others."""
    rng, size = np.random.default_rng(0), edges // 10
    sources = rng.integers(size, size=edges)
    targets = rng.permutation(size)[(size * rng.random(edges) ** 3).astype(int)]
    shares = 1 / np.bincount(sources, minlength=size)[sources]
    moves, ranks = sparse.csr_array((shares, (targets, sources)), (size, size)), np.ones(size)
    for _ in range(ROUNDS):
        ranks = 0.15 + 0.85 * (moves @ ranks)
    pages = np.union1d(sources, targets)
    return Case(
        f"PageRank, {edges:,} edges",
        Job("page_rank", (), key=("page",)),
        saved(pl.DataFrame({"source": sources, "target": targets}), home / "links"),
        pl.DataFrame({"page": pages, "rank": ranks[pages]}),
    )


def k_means(count: int, home: Path) -> Case:
    rng = np.random.default_rng(0)
    points = rng.normal(rng.choice(rng.uniform(0, 30, (CLUSTERS, 2)), count))
    centres, _ = kmeans2(points, points[:CLUSTERS], ROUNDS, minit="matrix", missing="raise")
    return Case(
        f"k-means, {count:,} points, k = {CLUSTERS}",
        Job("k_means", (), key=("x",)),
        saved(pl.DataFrame(points, ["x", "y"]), home / "points"),
        pl.DataFrame(centres, ["x", "y"]),
    )


def saved(rows: pl.DataFrame, folder: Path) -> list[str]:
    """In a file for each core."""
    folder.mkdir()
    for number, part in enumerate(rows.iter_slices(-(-rows.height // CORES))):
        part.write_parquet(folder / f"part-{number}.parquet")
    return [str(folder)]


def seconds(engine: Engine, cases: Sequence[Case]) -> Iterator[float]:
    """For each case, the median of a few runs after a warm-up."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        closing(Process(engine, Path(home))) as process,
    ):
        process.start(LIMIT)
        for _, job, folders, expected in cases:
            _, *runs = [process.run(job, folders, LIMIT) for _ in range(1 + REPEATS)]
            check(job, pl.read_parquet(runs[-1][1]), expected)
            yield statistics.median(taken for taken, _ in runs)


def loops(scale: float, home: Path) -> str:
    cases = [page_rank(int(5e6 * scale), home), k_means(int(2e6 * scale), home)]
    timings = [list(seconds(engine, cases)) for engine in (*OURS, PEER)]
    rows = [
        [case.name, *(f"{x:.2f}" for x in (local, ray, spark, spark / local, spark / ray))]
        for case, local, ray, spark in zip(cases, *timings, strict=True)
    ]
    titles = [f"{engine.title}, s" for engine in (*OURS, PEER)]
    head = [f"{ROUNDS} rounds", *titles, "Spark / in process", "Spark / on Ray"]
    return table(head, rows, figures=True)


def cache(scale: float, home: Path) -> str:
    job = Job("from_csv", ("requests",), key=("section", "hour"))
    folders = prepare(job, HERE / "data", scale)
    keys = {
        "section": pl.col("url").str.split("/").list.get(1),
        "hour": pl.col("time").str.slice(11, 2).cast(pl.Int64),
    }
    failed = pl.scan_csv(f"{folders[0]}/*.csv").filter(pl.col("status") >= 500)
    expected = failed.group_by(**keys).agg(pl.sum("bytes"), n=pl.len()).collect()
    cases = [
        Case("", replace(job, function=f), folders, expected) for f in ("from_csv", "from_cache")
    ]
    rows = []
    for engine in OURS:
        plain, cached = seconds(engine, cases)
        rows.append([engine.title, f"{plain:.3f}", f"{cached:.3f}", f"{plain / cached:.1f}"])
    head = ["Errors by section and hour", "from the CSV, s", "from the cache, s", "CSV / cache"]
    return table(head, rows, figures=True)


def one_round(scale: float, home: Path) -> str:
    """A round's cost is what each one adds to a loop of a single round."""

    def timed(rounds: int) -> float:
        started = time.perf_counter()
        if countdown(rounds).collect(on="ray") != [("a", 0)]:
            raise SystemExit("The countdown is wrong.")
        return time.perf_counter() - started

    os.environ["SCALDBOOK_HOME"], more = str(home / "home"), max(5, int(100 * scale))
    try:
        timed(more)
        each = statistics.median((timed(1 + more) - timed(1)) / more for _ in range(REPEATS))
        cluster = Cluster.current()
        with (home / "log").open("w+b") as log:
            command = [sys.executable, "-c", _EMPTY_TASKS, cluster.address]
            if cluster.spawn(command, log).wait():
                raise subprocess.CalledProcessError(1, "The empty tasks")
        empty = float((home / "log").read_text().split()[-1])
    finally:
        sb.shutdown()
    name = "A join, an aggregate and a test of convergence"
    row = [name, f"{1000 * each:.1f}", f"{1000 * empty:.2f}", f"{each / empty:.0f}"]
    return table(
        ["One row on Ray", "a round, ms", "an empty task, ms", "ratio"], [row], figures=True
    )


def main() -> None:
    parts = {"loops": loops, "cache": cache, "round": one_round}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--scale", type=float, default=1.0, help="a factor for each input's size")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        with tempfile.TemporaryDirectory() as home:
            print(parts[name](options.scale, Path(home)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()

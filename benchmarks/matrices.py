"""Times sparse products, from Parquet to Parquet, beside Spark. SciPy checks each result.

python -m benchmarks.matrices [--cells N]
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from benchmarks.engines import CORES, LOCAL, RAY, SPARK, Engine
from benchmarks.jobs import Job
from benchmarks.process import Process

PRODUCT = Job("product", ("left", "right"), key=("row", "col"), writes=True)
ENGINES = (
    replace(LOCAL, module="scaldbook_matrices"),
    replace(RAY, module="scaldbook_matrices"),
    replace(SPARK, module="spark_matrices"),
)
REPEATS, LIMIT = 3, 300


class Case(NamedTuple):
    name: str
    folders: list[str]
    expected: sparse.csr_array


def cases(cells: int, home: Path) -> Iterator[Case]:
    rng = np.random.default_rng(0)

    def random(rows: int, cols: int, count: int) -> sparse.coo_array:
        return sparse.random_array((rows, cols), density=min(1, count / (rows * cols)), rng=rng)

    nodes = cells // 5
    graph, ratings = random(nodes, nodes, cells), random(cells // 10, 1000, cells)
    for name, left, right in [
        ("Two steps in a graph", graph, graph),
        ("Items rated together", ratings.T, ratings),
        ("Times a small matrix", ratings, random(1000, 10, 5000)),
    ]:
        folders = [saved(left, home / f"{name} left"), saved(right, home / f"{name} right")]
        yield Case(name, folders, left.tocsr() @ right.tocsr())


def saved(array: sparse.coo_array, folder: Path) -> str:
    """In a file for each core."""
    rows, cols = (places.astype(np.int64) for places in array.coords)
    table = pl.DataFrame({"row": rows, "col": cols, "value": array.data})
    folder.mkdir()
    for number, part in enumerate(table.iter_slices(-(-table.height // CORES))):
        part.write_parquet(folder / f"part-{number}.parquet")
    return str(folder)


def seconds(engine: Engine, work: list[Case]) -> Iterator[float]:
    """For each case, the median of a few runs after a warm-up."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        closing(Process(engine, Path(home))) as process,
    ):
        process.start(LIMIT)
        for name, folders, expected in work:
            _, *runs = [process.run(PRODUCT, folders, LIMIT) for _ in range(1 + REPEATS)]
            table = pl.read_parquet(runs[-1][1])
            got = sparse.csr_array((table["value"], (table["row"], table["col"])), expected.shape)
            if table.height != expected.nnz or not abs(got - expected).max() < 1e-9:
                raise SystemExit(f"{engine.title} does not agree with SciPy on: {name}")
            yield statistics.median(taken for taken, _ in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=1_000_000, help="in each large matrix")
    with tempfile.TemporaryDirectory() as home:
        work = list(cases(parser.parse_args().cells, Path(home)))
        timings = [list(seconds(engine, work)) for engine in ENGINES]
    titles = " | ".join(f"{engine.title}, s" for engine in ENGINES)
    print(f"| Product | Result's cells | {titles} | Spark / in process | Spark / on Ray |")
    print("| --- |" + " ---: |" * 6)
    for case, local, ray, spark in zip(work, *timings, strict=True):
        figures = (local, ray, spark, spark / local, spark / ray)
        print(f"| {case.name} | {case.expected.nnz:,} |", *(f"{x:.2f} |" for x in figures))


if __name__ == "__main__":
    main()

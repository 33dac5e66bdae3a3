"""Every interface beside Polars, on data of shapes that the other benchmarks lack.

    python -m benchmarks.shapes [--rows 10000000] [--only gzip] [--ways script sql] [--cpu]

Each job is built, run and written to Parquet, and its result is checked. A figure is its time over
that of the faster of Polars' two engines. For `cli`, both are timed as new processes.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache, partial
from io import StringIO
from pathlib import Path

import numpy as np
import polars as pl
from IPython.core.interactiveshell import InteractiveShell

import scaldbook as sb
from benchmarks import shape_jobs
from benchmarks.check import check
from benchmarks.formats import seconds
from benchmarks.jobs import Job
from benchmarks.shape_jobs import SHAPES, Shape

DATA = Path(__file__).parent / "data"
LARGE = 10**6  # From here on, a shape has just its share of the rows.


def built(job: Callable | None, on: str, shape: Shape, folder: Path, output: Path) -> None:
    job(shape.tap(folder)).write(sb.Parquet(output)).run(on=on)


@cache
def shell() -> InteractiveShell:
    started = InteractiveShell.instance()
    started.history_manager.enabled = False
    started.run_line_magic("load_ext", "scaldbook")
    return started


def in_a_cell(shape: Shape, folder: Path, output: Path) -> None:
    """With its preview, tables and plan. New file times keep the preview's cache out of it."""
    os.utime(next(folder.iterdir()))
    shell().push({"shape": shape, "folder": folder, "output": output})
    with redirect_stdout(StringIO()):
        text = "%%scald --local\nshape.pipe(shape.tap(folder)).write(Parquet(output))"
        shell().run_cell(text).raise_error()


def by_command(shape: Shape, folder: Path, output: Path) -> None:
    command = [sys.executable, "-m", "scaldbook", "run", shape_jobs.__file__, "--local"]
    arguments = ["--shape", shape.name, "--input", folder, "--output", output]
    subprocess.run([*command, *arguments], check=True, capture_output=True)


def ways(shape: Shape) -> dict[str, Callable[[Shape, Path, Path], None] | None]:
    return {
        "script": partial(built, shape.pipe, "local"),
        "cell": in_a_cell,
        "cli": by_command,
        "typed": shape.typed and partial(built, shape.typed, "local"),
        "sql": partial(built, lambda rows: sb.sql(shape.sql, t=rows), "local"),
        "matrix": shape.matrix and partial(built, shape.matrix, "local"),
        "ray": partial(built, shape.pipe, "ray"),
    }


def prepared(shape: Shape, rows: int, root: Path) -> Path:
    folder = root / f"shape-{re.sub(r'[^a-z0-9]+', '-', shape.name.lower())}-{rows}"
    if not folder.exists():
        making = Path(tempfile.mkdtemp(dir=root))
        count = int(rows * shape.share) if rows >= LARGE else rows
        shape.make(np.random.default_rng(0), count, making)
        making.rename(folder)
    return folder


def measure(shape: Shape, folder: Path, chosen: list[str], time_of: Callable) -> list[str]:
    def sink(engine: str) -> None:
        shape.polars(folder).sink_parquet(theirs, compression="snappy", engine=engine)

    with tempfile.TemporaryDirectory() as scratch:
        theirs = Path(scratch, "theirs.parquet")
        limit = min(time_of(partial(sink, engine)) for engine in ("in-memory", "streaming"))
        reference, cells = pl.read_parquet(theirs), [shape.name, f"{limit:.3f}"]
        for name in chosen:
            if not (way := ways(shape)[name]):
                cells.append("")
                continue
            ours = time_of(partial(way, shape, folder, output := Path(scratch, name)))
            job = Job(shape.name, (), key=tuple(reference.columns[:1]))
            check(job, pl.read_parquet(output / "*.parquet"), reference)
            start = partial(subprocess.check_call, [sys.executable, "-c", "import polars"])
            cells.append(f"{ours / (limit + (time_of(start) if name == 'cli' else 0)):.2f}")
    return cells


def main() -> None:
    names = list(ways(SHAPES[0]))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--only", default="", help="part of a shape's name")
    parser.add_argument("--ways", nargs="+", choices=names, default=names)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="this process's time, if others run")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    time_of = partial(seconds, clock, repeats=options.repeats)
    DATA.mkdir(exist_ok=True)
    print(f"| {options.rows:,} rows | Polars, seconds | {' | '.join(options.ways)} |")
    print("| --- |" + " ---: |" * (1 + len(options.ways)))
    try:
        for shape in (shape for shape in SHAPES if options.only in shape.name):
            cells = measure(shape, prepared(shape, options.rows, DATA), options.ways, time_of)
            print(f"| {' | '.join(cells)} |", flush=True)
    finally:
        if "ray" in options.ways:
            sb.shutdown()


if __name__ == "__main__":
    main()

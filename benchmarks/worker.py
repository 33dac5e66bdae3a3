"""An engine's process. It times the jobs that it is sent, until the harness hangs up."""

import gc
import sys
import time
from importlib.metadata import version
from multiprocessing.connection import Connection
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.engines import Engine, Finish
from benchmarks.jobs import Job


def timed(
    engine: Engine, finish: Finish, job: Job, folders: list[str], output: Path
) -> tuple[float, list[Path]]:
    """The seconds from building the job to its finish, and Parquet files of its result."""
    gc.collect()
    start = time.perf_counter()
    lazy = engine.build(job, folders)
    if job.writes:
        assert finish.write
        files = finish.write(lazy, output)
        return time.perf_counter() - start, files
    table = finish.collect(lazy)
    seconds = time.perf_counter() - start
    output.mkdir()
    pq.write_table(table, file := output / "collected.parquet")
    return seconds, [file]


def serve(harness: Connection) -> None:
    engine: Engine = harness.recv()
    with engine.load().started(**engine.options) as finish:
        harness.send({package: version(package) for package in engine.packages})
        while request := harness.recv():
            harness.send(timed(engine, finish, *request))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))

"""Streams beside Spark Structured Streaming: throughput on a backlog, and latency on a live feed.

python -m benchmarks.streams [--scale 1] [--seconds 18]
python -m benchmarks.streams --memory [--seconds 600]
"""

import argparse
import socket
import statistics
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from benchmarks import inputs, streams_feed, streams_memory
from benchmarks.check import MismatchError, check
from benchmarks.draw import Draw
from benchmarks.engines import Engine
from benchmarks.jobs import Job
from benchmarks.process import Process

ENGINES = (
    Engine("local", "Scaldbook", "scaldbook_streams", ("scaldbook",)),
    Engine("spark", "Spark", "spark_streams", ("pyspark",), isolated=True),
)
WORDS = Job("words", (), key=("word",))
WINDOWS = Job("windows", (), key=("window_start", "section"))
REPEATS, FILES, PATIENCE = 3, 64, 300
PIECE_SECONDS, PIECE_LINES, LINE_WORDS, VOCABULARY = 0.02, 100, 4, 1000
WARM_SHARE = 1 / 3  # The feed runs this much longer at first, unmeasured.


def backlog(rows: pl.DataFrame, folder: Path, write: Callable[[pl.DataFrame, Path], None]) -> int:
    folder.mkdir()
    for number, part in enumerate(rows.iter_slices(-(-rows.height // FILES))):
        write(part, folder / f"{number:03}")
    return rows.height


def throughput(processes: list[Process], job: Job, folder: Path, rows: int) -> list[float]:
    """Rows a second, from starting the stream to having its result. The engines take turns."""
    seconds: list[list[float]] = [[] for _ in processes]
    for _ in range(1 + REPEATS):
        results = []
        for process, its in zip(processes, seconds, strict=True):
            took, files = process.run(job, [str(folder)], PATIENCE)
            its.append(took)
            results.append(pl.read_parquet(files))
        check(job, *results)
    return [rows / statistics.median(its[1:]) for its in seconds]


def latency(process: Process, feed: str, seconds: float, scratch: Path) -> tuple[float, float]:
    """In milliseconds, the median over three stretches of the 50th and 99th percentiles."""
    count, random = round(seconds * (1 + WARM_SHARE) / PIECE_SECONDS), np.random.default_rng(0)
    drawn = random.integers(VOCABULARY, size=(count, PIECE_LINES, LINE_WORDS)).tolist()
    texts = ["".join(" ".join(f"W{n}" for n in line) + "\n" for line in each) for each in drawn]
    folder = Path(tempfile.mkdtemp(dir=scratch))
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(PATIENCE)
        place = folder if feed == "files" else listener.getsockname()[1]
        given = [str(place), str(count * PIECE_LINES * LINE_WORDS)]
        running = pool.submit(process.run, Job(feed, (), ()), given, PATIENCE)
        files = nullcontext(streams_feed.into_files(folder))
        with files if feed == "files" else streams_feed.into_socket(listener) as send:
            sent = streams_feed.paced([text.encode() for text in texts], PIECE_SECONDS, send)
            timed = pq.read_table(running.result()[1][0])
    if streams_feed.counts_in(timed) != Counter("".join(texts).lower().split()):
        raise MismatchError(f"The counts from the {feed} are not those of what was sent.")
    delays = streams_feed.delays(timed, sent, PIECE_LINES * LINE_WORDS)
    stretches = np.array_split(1000 * delays[-round(seconds / PIECE_SECONDS) :], REPEATS)
    middle, tail = np.median([np.percentile(each, [50, 99]) for each in stretches], axis=0)
    return middle, tail


def compare(scale: float, seconds: float, scratch: Path) -> None:
    text = inputs.text(Draw("text", scale / 2, False))
    requests = inputs.requests(Draw("requests", scale / 2, False)).sort("time")
    backlogs = {
        "word count": (WORDS, backlog(text, scratch / "words", inputs.WRITERS["txt"])),
        "sliding windows": (WINDOWS, backlog(requests, scratch / "windows", inputs.WRITERS["csv"])),
    }
    del text, requests
    with ExitStack() as stack:
        processes = []
        for engine in ENGINES:
            (home := scratch / engine.name).mkdir()
            processes.append(stack.enter_context(closing(Process(engine, home))))
            processes[-1].start(PATIENCE)
        print("| measure | Scaldbook | Spark | ratio | target |\n| --- |" + " ---: |" * 4)
        for title, (job, rows) in backlogs.items():
            ours, theirs = throughput(processes, job, scratch / job.name, rows)
            row(f"{title} of {rows:,} rows in files", ours, theirs, "rows/s", "3 or more")
        for feed in "files", "socket":
            ours, theirs = (latency(process, feed, seconds, scratch) for process in processes)
            rate = f"{PIECE_LINES / PIECE_SECONDS:,.0f} lines/s"
            row(f"median latency, {feed}, {rate}", ours[0], theirs[0], "ms", "")
            row(f"p99 latency, {feed}, {rate}", ours[1], theirs[1], "ms", "0.33 or less")


def row(title: str, ours: float, theirs: float, unit: str, target: str) -> None:
    cells = title, f"{ours:,.0f} {unit}", f"{theirs:,.0f} {unit}", f"{ours / theirs:.2f}", target
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the backlogs")
    parser.add_argument("--seconds", type=float, help="for which a live feed is measured")
    parser.add_argument("--memory", action="store_true", help="watch one long stream's memory")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if options.memory:
            streams_memory.measure(options.seconds or 600, Path(scratch))
        else:
            compare(options.scale, options.seconds or 18, Path(scratch))


if __name__ == "__main__":
    main()

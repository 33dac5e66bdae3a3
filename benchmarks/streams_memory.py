"""Whether a stream's memory stays flat while files come and go, and windows open and close."""

import multiprocessing
import statistics
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np
import psutil

import scaldbook as sb
from benchmarks.streams_feed import into_files, paced

PIECE_SECONDS, PIECE_ROWS, TAGS, KEPT_FILES = 0.05, 250, 5000, 1000
STRETCHES, MOST_GROWTH = 10, 0.05


def posts(count: int) -> Iterator[bytes]:
    """Each piece is one second of event time."""
    random = np.random.default_rng(0)
    for second in range(count):
        tags = random.zipf(1.2, PIECE_ROWS) % TAGS
        yield "".join(f"{second} #t{tag}\n" for tag in tags.tolist()).encode()


def send(count: int, folder: Path) -> None:
    paced(posts(count), PIECE_SECONDS, into_files(folder, KEPT_FILES))


def measure(seconds: float, scratch: Path) -> None:
    """It exits with an error if the last tenth of the run holds more than the third did."""
    (folder := scratch / "posts").mkdir()
    tags = sb.Watch(sb.TextLine(folder)).map_to(
        second=lambda line: int(line.split()[0]), tag=lambda line: line.split()[1]
    )
    totals = tags.group_by("tag").size("n").sum_into(sb.Store(scratch / "totals"))
    windows = tags.window("second", timedelta(minutes=2), slide=timedelta(minutes=1))
    counts = windows.group_by("window_end", "tag").size("n").write(sb.Tsv(scratch / "counts.tsv"))
    count, process, samples = round(seconds / PIECE_SECONDS), psutil.Process(), []
    sender = multiprocessing.get_context("spawn").Process(target=send, args=(count, folder))
    with sb.start(totals, counts) as stream:
        sender.start()
        try:
            while sender.is_alive() and stream.status == "running":
                time.sleep(min(1, seconds / 100))
                progress = stream.progress
                samples.append(
                    (process.memory_info().rss / 1e6, progress.rows, progress.state_rows)
                )
        finally:
            sender.terminate()
        stream.drain().stop(close_windows=True)
    sent = count * PIECE_ROWS
    taps = sb.Store(scratch / "totals"), sb.Tsv(scratch / "counts.tsv")
    found = [tap.group_all().sum("n").collect()[0][0] for tap in taps]
    if found != [sent, 2 * sent]:
        raise SystemExit(f"{sent:,} rows were sent, but the sinks have {found}.")
    print("| seconds | rows so far | rows of state | resident MB |\n|" + " ---: |" * 4)
    sizes = []
    for number, stretch in enumerate(np.array_split(np.array(samples), STRETCHES), 1):
        sizes.append(statistics.median(stretch[:, 0]))
        rows, state = stretch[-1, 1], stretch[:, 2].max()
        print(
            f"| {seconds * number / STRETCHES:.0f} | {rows:,.0f} | {state:,.0f} | {sizes[-1]:.0f} |"
        )
    growth = sizes[-1] / sizes[2] - 1
    print(f"\nFrom the third tenth to the last, memory changed by {growth:+.1%}.")
    if growth > MOST_GROWTH:
        raise SystemExit(f"That is not flat: the limit is {MOST_GROWTH:.0%}.")
    print(f"That is flat: the limit is {MOST_GROWTH:.0%}.")

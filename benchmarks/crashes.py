"""Kills a stream at seeded random points, restarts it, and compares its sinks with a batch run.

python -m benchmarks.crashes [--kills 50] [--seed 0]

A point is a count of the calls and returns in the code that keeps state and writes files, so kills
fall inside commits, deliveries and recoveries as well as between them.
"""

import argparse
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Callable
from datetime import timedelta
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

import scaldbook as sb

_WATCHED = re.compile(
    r"scaldbook/(formats/(store/.*|staging|file_sink|text_sink)"
    r"|runners/streams/(stream|states|sums|deliveries|.*outlets))\.py"
)
_ROWS_IN_A_FILE, _DISORDER = 300, 20


def pipes(lines: sb.Pipe, out: Path) -> list[sb.Pipe]:
    parsed = lines.map_to("line", ["time", "user", "n"], lambda line: tuple(json.loads(line)))
    events = parsed.trap(sb.JsonLine(out / "bad.jsonl"))
    span, late = timedelta(seconds=30), timedelta(seconds=_DISORDER)
    sliding = events.window("time", 2 * span, span, lateness=late).group_by("window_end", "user")
    sessions = events.window("time", gap=span, lateness=late).group_by("user", "window_start")
    sums = events.group_by("user").aggregate(n=sb.Sum("n"), about=sb.ApproxDistinct("n"))
    return [
        sliding.sum("n").write(sb.Parquet(out / "sliding")),
        sessions.size().write(sb.Tsv(out / "sessions.tsv")),
        events.unique_by("n").write(sb.Csv(out / "firsts")),
        events.group_all().size().sum_into(sb.Store(out / "total")),
        sums.sum_into(sb.Store(out / "sums")),
    ]


def results(out: Path) -> dict[str, Counter[Any]]:
    taps = {"bad.jsonl": sb.JsonLine, "sliding": sb.Parquet, "sessions.tsv": sb.Tsv}
    taps |= {"firsts": sb.Csv, "total": sb.Store, "sums": sb.Store}  # type: ignore[dict-item]
    return {name: Counter(tap(out / name).collect()) for name, tap in taps.items()}


def live(folder: Path, point: int, is_last: bool) -> None:
    """Prints where it dies or, if it never comes to the point, how many points it passed."""
    passed, is_watched = 0, cache(_WATCHED.search)

    def count(frame: FrameType, *_: object) -> None:
        nonlocal passed
        if is_watched(frame.f_code.co_filename):
            passed += 1
            if passed == point:
                print(Path(frame.f_code.co_filename).stem, flush=True)
                os.kill(os.getpid(), signal.SIGKILL)

    sb.configure(partition_bytes=2048)
    streaming = pipes(sb.Watch(sb.TextLine(folder / "in")), folder / "stream")
    threading.setprofile(count)
    sys.setprofile(count)
    sb.start(*streaming).drain().stop(close_windows=is_last)
    print(passed)


def soak(folder: Path, kills: int, seed: int, log: Callable[[str], object] = str) -> list[str]:
    """Gives the modules in which the process died, or raises if a sink is wrong."""
    draw, files, places = random.Random(seed), 0, list[str]()
    (folder / "in").mkdir()

    def life(point: int, is_last: bool = False) -> tuple[bool, str]:
        nonlocal files
        times = range(files * _ROWS_IN_A_FILE, (files := files + 1) * _ROWS_IN_A_FILE)
        rows = [
            [t - draw.randrange(_DISORDER), draw.randrange(40), draw.randrange(9999)] for t in times
        ]
        lines = ("broken" if draw.random() < 0.01 else json.dumps(row) for row in rows)
        (folder / "in" / f"{files:05}.txt").write_text("\n".join(lines) + "\n")
        code = f"from benchmarks.crashes import *; live(Path({str(folder)!r}), {point}, {is_last})"
        root = Path(__file__).parents[1]
        done = subprocess.run(
            [sys.executable, "-c", code], cwd=root, capture_output=True, text=True, check=False
        )
        if done.returncode not in (0, -signal.SIGKILL):
            raise AssertionError(f"The stream failed by itself:\n{done.stderr}")
        return done.returncode != 0, done.stdout.strip()

    points = int(life(0)[1])
    while len(places) < kills:
        was_killed, said = life(draw.randint(1, points))
        if was_killed:
            places.append(said)
            log(f"Kill {len(places)}, in {said}")
    life(0, is_last=True)
    sb.run(*pipes(sb.TextLine(folder / "in"), folder / "batch"))
    streamed, expected = results(folder / "stream"), results(folder / "batch")
    for name, rows in expected.items():
        if not rows or streamed[name] != rows:
            lost, extra = rows - streamed[name], streamed[name] - rows
            raise AssertionError(f"{name} lacks {lost.total()} rows, and has {extra.total()} more.")
    return places


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        places = Counter(soak(Path(folder), options.kills, options.seed, print))
    print(f"Every sink equals the batch run's after {places.total()} kills: {dict(places)}")


if __name__ == "__main__":
    main()

"""Seeded jobs on a cluster of three nodes, while workers and whole nodes are killed.

    python -m benchmarks.soak [--runs 50] [--first 0]

Each result is compared with plain Python's. The exit code is 1 if any differs.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import polars as pl

import scaldbook as sb
from benchmarks.nodes import Nodes, nodes
from scaldbook.dsl.running import writing
from scaldbook.runners.outcome import Progress

ROWS, KEYS, PARTITION_BYTES = 24_000, 6_000, 80_000
FAULTS = list(product(["node", "workers"], ["shuffle", "write", "map"]))

Rows = list[tuple[int, ...]]


def grouped(pipe: sb.Pipe, rows: Rows) -> tuple[sb.Pipe, Rows]:
    """Each key's count, and its last id, which is right only if rows kept their order."""
    counts, last = Counter(key for _, key in rows), {key: id for id, key in rows}
    groups = pipe.group_by("key").aggregate(n=sb.Count(), last=sb.Last("id"))
    return groups.sort_by("key"), [(key, counts[key], last[key]) for key in sorted(counts)]


def joined(pipe: sb.Pipe, rows: Rows) -> tuple[sb.Pipe, Rows]:
    other = pipe.map_to(key=lambda id: id, tag=lambda key: key)
    tags = dict(rows)
    return pipe.join(other, "key", "left").sort_by("id"), [(i, k, tags[k]) for i, k in rows]


def ordered(pipe: sb.Pipe, rows: Rows) -> tuple[sb.Pipe, Rows]:
    """Ties must keep their order, through a group and then a sort."""
    ids = defaultdict(list)
    for id, key in rows:
        ids[key].append(id)
    rest = [(id, key) for key in sorted(ids) for id in ids[key][1:]]
    return pipe.group_by("key").drop(1).sort_by("key"), rest


def drawn(pipe: sb.Pipe, rows: Rows) -> tuple[sb.Pipe, Rows]:
    """A task that runs again sends its rows elsewhere, and yet each must come out once."""
    lots = pipe.map(lot=lambda id: random.SystemRandom().randrange(1000)).group_by("lot")
    return lots.take(ROWS).project("id", "key").sort_by("id"), rows


JOBS: list[Callable[[sb.Pipe, Rows], tuple[sb.Pipe, Rows]]] = [
    drawn, grouped, joined, ordered, grouped,
]  # fmt: skip


@dataclass
class Trial:
    job: str
    fault: str
    phase: str
    killed: int = 0
    restarts: int = 0
    exact: bool = False


def trial(cluster: Nodes, seed: int) -> Trial:
    pick, job = random.Random(seed), JOBS[seed % len(JOBS)]
    result = Trial(job.__name__, *FAULTS[seed % len(FAULTS)])
    hot = pick.choice([0, 0.5])
    rows = [(id, 0 if pick.random() < hot else pick.randrange(KEYS)) for id in range(ROWS)]
    share, victim = pick.random(), pick.randrange(2)

    def strike(progress: Progress) -> None:
        """Once, while some tasks of the phase are done and others are not."""
        stage = progress.stages[-1]
        reads = stage.label.startswith("Parquet")
        phase = "map" if reads else "write" if stage.label.endswith("write") else "shuffle"
        due = max(1, int(share * stage.total)) if stage.total > 1 else 0
        if phase == result.phase and stage.done >= due and not result.killed:
            if result.fault == "node":
                cluster.kill_node(victim)
                result.killed = 1
            else:
                result.killed = cluster.kill_workers(0) + cluster.kill_workers(1)

    while len(cluster.workers) < 2:
        cluster.add()
    with tempfile.TemporaryDirectory() as name, sb.configure(partition_bytes=PARTITION_BYTES):
        source, sink = Path(name, "in.parquet"), Path(name, "out")
        frame = pl.DataFrame(rows, ["id", "key"], orient="row")
        frame.write_parquet(source, row_group_size=1000)
        pipe, expected = job(sb.Parquet(source), rows)
        outcome = cluster.run(writing([pipe.write(sb.Parquet(sink)).node]), strike)
        found = pl.read_parquet(sorted(sink.glob("*.parquet"))).rows()
    result.restarts = len(outcome.progress.notes)
    result.exact = found == expected and outcome.written[0].rows == len(expected)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options, passed = parser.parse_args(), 0
    print("| seed | job | killed | during | restarts | seconds | result |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    table = sys.stdout
    with redirect_stdout(sys.stderr), nodes() as cluster:  # Ray prints what it makes of each fault.
        for seed in range(options.first, options.first + options.runs):
            started = time.perf_counter()
            t = trial(cluster, seed)
            passed += t.exact and t.killed > 0
            verdict = "WRONG" if not t.exact else "exact" if t.killed else "NOTHING WAS KILLED"
            seconds = f"{time.perf_counter() - started:.1f}"
            cells = seed, t.job, t.fault, t.phase, t.restarts, seconds, verdict
            print("|", " | ".join(map(str, cells)), "|", file=table, flush=True)
    print(f"\n{passed} of {options.runs} runs met a fault and gave the exact result.")
    return int(passed < options.runs)


if __name__ == "__main__":
    sys.exit(main())

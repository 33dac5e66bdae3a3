"""TPC-H's 22 queries as SQL on Parquet files, each checked against DuckDB's answer.

    python -m benchmarks.tpch [--scale 1] [--engines local ray ...] [--queries 1 6] [--update]

A query's time runs from its text to its rows, and includes finding the tables' files.
"""

import statistics
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from benchmarks import tpch_inputs
from benchmarks.check import MismatchError
from benchmarks.engines import DAFT, DUCKDB, LOCAL, RAY, SPARK, Engine
from benchmarks.harness import WRONG, Harness, machine
from benchmarks.jobs import QUERIES, Job, Query
from benchmarks.process import HERE, PEERS_PYTHON
from benchmarks.results import Results
from benchmarks.tables import cell, set_up, table

DATA = HERE / "data"
ENGINES = {
    engine.name: replace(engine, jobs=QUERIES)
    for engine in (LOCAL, RAY, DUCKDB, replace(SPARK, title="Spark SQL"), DAFT)
}
TARGETS = ("ray", "spark", 2.0), ("ray", "daft", 1.0), ("local", "duckdb", 0.5)
"""Ours, a peer, and the least that the peer's time over ours may be in geometric mean."""


class TpchHarness(Harness):
    def inputs(self, job: Job) -> list[str]:
        assert isinstance(job, Query)
        home = tpch_inputs.tables(self.data, self.results.scale)
        text = tpch_inputs.texts()[job.number]
        return [text, *(str(folder) for folder in tpch_inputs.tables_in(text, home))]

    def reference(self, job: Job) -> pl.DataFrame:
        assert isinstance(job, Query)
        return tpch_inputs.answer(job.number, tpch_inputs.tables(self.data, self.results.scale))

    def check(self, job: Job, result: pl.DataFrame, reference: pl.DataFrame) -> None:
        """By place, since engines name an expression each in its own way."""
        try:
            assert_frame_equal(_plain(result), _plain(reference), rel_tol=1e-9, abs_tol=1e-4)
        except AssertionError as error:
            raise MismatchError(str(error)) from None


def _plain(frame: pl.DataFrame) -> pl.DataFrame:
    """Numbers as floats. Engines round a quotient of decimals to four places or more."""
    columns = (c.cast(pl.Float64) if c.dtype.is_numeric() else c for c in frame)
    return pl.DataFrame({str(place): column for place, column in enumerate(columns)})


def summary(results: Results) -> str:
    engines = [engine for name, engine in ENGINES.items() if name in results.timings]
    rows = [[query.name, *(cell(results.timing(e, query)) for e in engines)] for query in QUERIES]
    header = ["query", *(engine.title for engine in engines)]
    seconds = table(header, [row for row in rows if any(row[1:])], figures=True)
    targets = table(
        ["ours", "peer", "queries", "peer's time / ours", "target", ""],
        [_target(results, ENGINES[ours], ENGINES[peer], least) for ours, peer, least in TARGETS],
    )
    failures = (
        f"- {job} failed on {ENGINES[name].title}: {_cause(timing.error):.200}"
        for name, timings in results.timings.items()
        for job, timing in timings.items()
        if timing.error
    )
    return "\n\n".join(filter(None, [seconds, "\n".join(failures), targets, set_up(results)]))


def _cause(error: str) -> str:
    """The harness says first that a result is wrong. A traceback ends with its cause."""
    return error.strip().splitlines()[0 if error.startswith(WRONG) else -1]


def _target(results: Results, ours: Engine, peer: Engine, least: float) -> list[str]:
    """Over the queries that both answered. A peer that was stopped counts at the time limit."""
    pairs = ((results.timing(peer, query), results.timing(ours, query)) for query in QUERIES)
    ratios = [a.seconds / b.seconds for a, b in pairs if a and b and a.seconds and b.seconds]
    row = [ours.title, peer.title, str(len(ratios))]
    if not ratios:
        return [*row, "", f"{least:g}x", "not measured"]
    mean = statistics.geometric_mean(ratios)
    return [*row, f"{mean:.2f}x", f"{least:g}x", "met" if mean >= least else "missed"]


def run(args: Namespace) -> None:
    engines = [ENGINES[name] for name in args.engines]
    if any(engine.isolated for engine in engines) and not PEERS_PYTHON.exists():
        sys.exit("The peers are not installed. Run `python -m benchmarks setup` first.")
    results = Results(args.scale, machine())
    if args.update and args.results.exists():
        results, fresh = Results.load(args.results), results
        if (results.scale, results.machine) != (fresh.scale, fresh.machine):
            sys.exit(f"{args.results} is from another scale or machine.")
    harness = TpchHarness(DATA, results, args.repeats, args.limit)
    for engine in engines:
        harness.measure(engine, [query for query in QUERIES if query.number in args.queries])
        results.save(args.results)
    print(f"\n{summary(results)}\n\nSaved in {args.results}")
    if ours := [each for each in results.failures() if not ENGINES[each.split()[-1]].is_peer]:
        sys.exit(f"FAILED: {', '.join(ours)}")


def parser() -> ArgumentParser:
    main = ArgumentParser("python -m benchmarks.tpch", description=__doc__.splitlines()[0])
    numbers = [query.number for query in QUERIES]
    main.add_argument("--scale", type=float, default=1, help="TPC-H's scale factor")
    main.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    main.add_argument(
        "--queries", nargs="+", type=int, choices=numbers, default=numbers, metavar="N"
    )
    main.add_argument("--repeats", type=int, default=3, help="timed runs after the warm-up")
    main.add_argument("--limit", type=float, default=30, help="seconds for one run of a peer")
    main.add_argument("--update", action="store_true", help="keep the other saved figures")
    main.add_argument("--results", type=Path, default=DATA / "tpch.json", help="the JSON file")
    return main


if __name__ == "__main__":
    run(parser().parse_args())

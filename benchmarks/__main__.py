"""Time Scaldbook beside other engines."""

import subprocess
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from benchmarks.engines import ENGINES
from benchmarks.harness import Harness, machine
from benchmarks.jobs import CORE, DIRTY, JOBS, WIDE
from benchmarks.process import HERE, PEERS, PEERS_PYTHON
from benchmarks.report import report
from benchmarks.results import Results
from benchmarks.tables import summary

DATA = HERE / "data"
LAST_RUN = DATA / "results.json"
PAGE = HERE.parent / "docs/benchmarks.md"
SELECTIONS = {"core": CORE, "dirty": DIRTY, "wide": WIDE} | {job.name: (job,) for job in JOBS}


def set_up(args: Namespace) -> None:
    command = [args.uv, "sync", "--locked", "--project", PEERS, "--python", sys.executable]
    try:
        sys.exit(subprocess.run(command, check=False).returncode)
    except FileNotFoundError:
        sys.exit(f"Cannot find `{args.uv}`. Install uv, or give its path with --uv.")


def run(args: Namespace) -> None:
    engines = [engine for engine in ENGINES if engine.name in args.engines]
    jobs = [job for job in JOBS if any(job in SELECTIONS[name] for name in args.jobs)]
    if args.repeats < 3 or args.scale <= 0 or args.limit <= 0:
        sys.exit("--repeats must be at least 3, and --scale and --limit above 0.")
    if any(engine.isolated for engine in engines) and not PEERS_PYTHON.exists():
        sys.exit("The peers are not installed. Run `python -m benchmarks setup` first.")

    results = Results(args.scale, machine())
    if args.update:
        results, fresh = _saved(args.results), results
        if (results.scale, results.machine) != (fresh.scale, fresh.machine):
            sys.exit(f"{args.results} is from another scale or machine.")
    harness = Harness(DATA, results, args.repeats, args.limit)
    for engine in engines:
        results.startup.pop(engine.name, None)
        harness.measure(engine, jobs)
        results.save(args.results)
    print(f"\n{summary(results)}\n\nSaved in {args.results}")
    _exit_if_failed(results)


def publish(args: Namespace) -> None:
    results = _saved(args.results)
    _exit_if_failed(results)
    report(results, PAGE)


def _saved(path: Path) -> Results:
    if not path.exists():
        sys.exit(f"There are no results in {path}. Run `python -m benchmarks run` first.")
    return Results.load(path)


def _exit_if_failed(results: Results) -> None:
    if failures := results.failures():
        sys.exit(f"FAILED: {', '.join(failures)}")


def parser() -> ArgumentParser:
    main = ArgumentParser("python -m benchmarks", description=__doc__)
    commands = main.add_subparsers(required=True)

    setup = commands.add_parser("setup", help="install the peers, in an environment of their own")
    setup.set_defaults(command=set_up)
    setup.add_argument("--uv", default="uv", help="the uv program")

    timing = commands.add_parser("run", help="time jobs and check their results")
    timing.set_defaults(command=run)
    for option, names in ("--engines", [e.name for e in ENGINES]), ("--jobs", list(SELECTIONS)):
        timing.add_argument(
            option, nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names)
        )
    timing.add_argument("--scale", type=float, default=1, help="multiplies the inputs' rows")
    timing.add_argument("--repeats", type=int, default=3, help="timed runs after the warm-up")
    timing.add_argument("--limit", type=float, default=100, help="seconds for one run of a peer")
    timing.add_argument("--update", action="store_true", help="keep the other saved figures")

    docs = commands.add_parser("report", help="put saved figures and their chart into the docs")
    docs.set_defaults(command=publish)

    for command in timing, docs:
        command.add_argument("--results", type=Path, default=LAST_RUN, help="the JSON file")
    return main


if __name__ == "__main__":
    arguments = parser().parse_args()
    arguments.command(arguments)

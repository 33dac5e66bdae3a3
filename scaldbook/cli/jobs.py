"""`scaldbook jobs`."""

import sys
from argparse import Namespace

from scaldbook.cli.follow import follow, print_report
from scaldbook.display.error import ErrorReport
from scaldbook.display.progress import ProgressReport
from scaldbook.display.table import Table
from scaldbook.display.text import aligned, cut, duration, printable
from scaldbook.dsl.handle import JobHandle, attach, jobs
from scaldbook.engine.spread import as_table
from scaldbook.values.export import plain_frame

_LONGEST_LABEL = 100
_TIMED_OUT = 124  # As timeout(1) exits.


def main(options: Namespace) -> None:
    if options.action == "list":
        _list(jobs())
        return
    job = attach(options.id)
    match options.action:
        case "status":
            _status(job)
        case "logs":
            print(job.logs(), end="")
        case "plan":
            print(job.plan())
        case "result":
            _result(job, None if options.json else options.rows)
        case "wait":
            _wait(job, options.timeout)
        case "cancel":
            _cancel(job)


def _list(listed: list[JobHandle]) -> None:
    rows = [("id", "status", "submitted", "time", "job"), *map(_summary, listed)]
    print("\n".join(aligned(rows, [False] * 5)) if listed else "There are no jobs.")


def _summary(job: JobHandle) -> tuple[str, ...]:
    state: str = job.status
    if state == "running":
        state += f" {job.progress.fraction:.0%}"
    submitted = f"{job.submitted.astimezone():%Y-%m-%d %H:%M}"
    return (
        job.id,
        state,
        submitted,
        duration(job.seconds),
        cut(printable(job.label), _LONGEST_LABEL),
    )


def _status(job: JobHandle) -> None:
    """The first line is the bare status, for scripts."""
    print(status := job.status)
    print(f"{printable(job.label)}, {duration(job.seconds)}")
    if status == "succeeded":
        print_report(job.outcome)
    elif job.progress.stages:
        print(ProgressReport(job.progress, running=status == "running"))
    if error := job.error:
        print(ErrorReport(error))


def _result(job: JobHandle, rows: int | None) -> None:
    follow(job)
    if rows:
        print(Table(as_table(job.page(0, rows)), job.result.rows, rows))
    else:
        for batch in job.batches():
            print(plain_frame(as_table(batch)).write_ndjson(), end="")


def _wait(job: JobHandle, timeout: float | None) -> None:
    try:
        print_report(follow(job, timeout))
    except TimeoutError as error:
        print(f"scaldbook: {error}", file=sys.stderr)
        sys.exit(_TIMED_OUT)


def _cancel(job: JobHandle) -> None:
    job.cancel()
    if (status := job.status) != "cancelled":
        sys.exit(f"scaldbook: Job {job.id} was not cancelled. Its status is {status}.")
    print(f"Job {job.id} is cancelled.")

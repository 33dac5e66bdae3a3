"""The list that `%scald_jobs` shows."""

import time
from collections.abc import Sequence

from IPython.core.error import UsageError

from scaldbook.display.markup import Markup, View, section, tag
from scaldbook.display.table import html_table
from scaldbook.display.text import aligned, counted, cut, duration, printable
from scaldbook.dsl.handle import JobHandle
from scaldbook.errors import ClusterError

_MOST_LISTED = 20
_LONGEST_LABEL = 80
_HEADERS = ("job", "status", "submitted", "time", "what")
_HUES = {"succeeded": "#1a9850", "running": "#2b7de9", "pending": "#2b7de9", "failed": "#e5484d"}


class JobList(View):
    """The latest jobs, newest first."""

    def __init__(self, jobs: Sequence[JobHandle]) -> None:
        self._rows = [_row(job) for job in reversed(jobs[-_MOST_LISTED:])]
        self.unfinished = [
            job
            for job, row in zip(reversed(jobs), self._rows, strict=False)
            if row[1].startswith(("running", "pending"))
        ]
        latest = f"the latest {_MOST_LISTED} of " if len(jobs) > _MOST_LISTED else ""
        self._beside = (
            f"{latest}{counted(len(jobs), 'job')}, as of {time.strftime('%H:%M:%S')}. "
            "%scald_jobs ID shows one."
            if jobs
            else "none yet. Run on Ray, %%scald --submit and pipe.submit() start one."
        )

    def markup(self) -> Markup:
        head = tag("tr", *(tag("th", name) for name in _HEADERS))
        table = html_table([head], list(map(_markup, self._rows))) if self._rows else None
        return section("Jobs", table, beside=self._beside)

    def lines(self) -> list[str]:
        table = aligned([_HEADERS, *self._rows], [False] * len(_HEADERS)) if self._rows else []
        return [f"Jobs: {self._beside}", *table]


def chosen(jobs: Sequence[JobHandle], name: str) -> JobHandle:
    """The job whose id is, or ends with, the name. `last` names the newest."""
    found = jobs[-1:] if name == "last" else [job for job in jobs if job.id.endswith(name)]
    if len(found) != 1:
        problem = f"{len(found)} jobs have ids that end with" if found else "There is no job"
        raise UsageError(f"{problem} `{name}`. %scald_jobs lists the jobs.")
    return found[0]


def _row(job: JobHandle) -> tuple[str, ...]:
    try:
        status, took = str(job.status), duration(job.seconds)
        status += f" {job.progress.fraction:.0%}" if status == "running" else ""
    except ClusterError:  # Its cluster refuses the token, as attaching it will say.
        status, took = "unknown", ""
    submitted = f"{job.submitted.astimezone():%Y-%m-%d %H:%M}"
    return job.id, status, submitted, took, cut(printable(job.label), _LONGEST_LABEL)


def _markup(row: Sequence[str]) -> Markup:
    job, status, *rest = row
    hue = _HUES.get(status.partition(" ")[0], "#888")
    pill = tag("span", status, css="sb-pill", style=f"--hue: {hue}")
    return tag("tr", *(tag("td", cell) for cell in (job, pill, *rest)))

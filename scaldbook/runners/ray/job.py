"""A detached job, as the user's process sees it."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import polars as pl

from scaldbook.credentials import redacted
from scaldbook.engine.spread import as_table
from scaldbook.errors import ClusterError, PlanError, ScaldbookError
from scaldbook.runners import skeleton, witnesses
from scaldbook.runners.outcome import Debugged, Outcome, Progress, Written
from scaldbook.runners.ray import files
from scaldbook.runners.ray.record import Followed, Status
from scaldbook.runners.ray.result import Result
from scaldbook.runners.run import Run
from scaldbook.values import dtypes, export

if TYPE_CHECKING:
    import pandas as pd

_CANCEL_SECONDS = 30


class Job:
    """It reads the job's record, so it works from any process or thread."""

    def __init__(self, record: Followed) -> None:
        self.record, self.id, about = record, record.id, record.about()
        self.label: str = about["label"]
        self.submitted = datetime.fromtimestamp(about["submitted"]).astimezone()
        self.address: str | None = about.get("address")
        """The cluster that it went to, or None for the private one."""
        self._has_told_previews = False

    @property
    def status(self) -> Status:
        """`"pending"`, `"running"`, `"succeeded"`, `"failed"` or `"cancelled"`.

        >>> job.status  # doctest: +SKIP
        'running'
        """
        status = self.record.status()
        if status in ("failed", "cancelled") and self.record.has_ended():
            _ = self._cleared_up
        return status

    @property
    def waiting_for_cluster(self) -> bool:
        """Whether it is pending because the private cluster is starting.

        >>> Rows([1], "n").submit().waiting_for_cluster  # doctest: +SKIP
        True
        """
        return self.record.is_waiting_for_cluster()

    @property
    def seconds(self) -> float:
        """The time from its submission until now, or until it ended.

        >>> round(job.wait().seconds)  # doctest: +SKIP
        4
        """
        ended: float = (self.record.read("end.json") or {}).get("ended", time.time())
        return ended - self.submitted.timestamp()

    @property
    def progress(self) -> Progress:
        """The stages so far, with their tasks and rows.

        >>> job.progress.fraction  # doctest: +SKIP
        0.4
        """
        return self.record.progress()

    @property
    def counters(self) -> dict[str, float]:
        """What its finished tasks have added to each counter.

        >>> job.counters  # doctest: +SKIP
        {'bad dates': 12}
        """
        return dict(self.progress.counters)

    @property
    def outcome(self) -> Outcome:
        """Its `progress`, `written` and `debugged` together.

        >>> job.wait().outcome.progress.fraction  # doctest: +SKIP
        1.0
        """
        outcome = self.record.outcome()
        tables: list[Written | Debugged] = [*outcome.written, *outcome.debugged]
        self._adopt_classes(table.head for table in tables)
        return outcome

    @property
    def written(self) -> tuple[Written, ...]:
        """Its sinks, then its traps. With no sink, the first is its result, whose path is None.

        >>> [sink.rows for sink in job.wait().written]  # doctest: +SKIP
        [2575]
        """
        return self.outcome.written

    @property
    def result(self) -> Written:
        """Wait for the job, and give the entry of `written` whose rows `to_pandas` reads.

        >>> job.result.rows  # doctest: +SKIP
        2575
        """
        until_succeeded(self)
        if not (written := self.written):
            raise ClusterError(f"Job {self.id} ended so long ago that its cluster has no details.")
        return written[int(self.record.about()["result"])]

    @property
    def debugged(self) -> tuple[Debugged, ...]:
        """The first rows that passed each `debug`, once the job has succeeded.

        >>> job.wait().debugged[0].head  # doctest: +SKIP
        """
        return self.outcome.debugged

    @property
    def skeleton(self) -> tuple[skeleton.SkeletonStep, ...]:
        """The steps as they were submitted. It needs none of the user's modules.

        >>> [step.verb for step in job.skeleton]  # doctest: +SKIP
        ['TextLine', 'flat_map', 'write']
        """
        return skeleton.from_json(self.record.read("skeleton.json"))

    @property
    def error(self) -> ScaldbookError | None:
        """Why the job failed, or None if it has not.

        >>> job.error.row  # doctest: +SKIP
        {'n': 0}
        """
        if self.status != "failed" or not (error := self.record.error()):
            return None
        if not self._has_told_previews:
            self._has_told_previews = True
            witnesses.remember(error, on_disk=True)
        return error

    @property
    def dashboard_url(self) -> str | None:
        """Its page in Ray's dashboard, or None while the private cluster is not up.

        >>> job.dashboard_url  # doctest: +SKIP
        'http://127.0.0.1:8265/#/jobs/20270102-050000-1f2e3d'
        """
        dashboard = self.record.dashboard()
        return dashboard and f"{dashboard}/#/jobs/{self.id}"

    @property
    def dashboard_token_file(self) -> Path | None:
        """The file whose text the private cluster's dashboard asks for.

        >>> print(job.dashboard_token_file.read_text())  # doctest: +SKIP
        """
        return self.record.token_file()

    def wait(self, timeout: float | None = None) -> Self:
        """Return once the job has succeeded, or raise its error. Ctrl-C leaves the job running.

        >>> job.wait(timeout=60).status  # doctest: +SKIP
        'succeeded'
        """
        until_succeeded(self, timeout)
        self.progress.warn_of_notes()
        return self

    def cancel(self, wait: bool = True) -> None:
        """Stop the job and leave its sinks as they were. One that is committing still succeeds.

        >>> job.cancel()  # doctest: +SKIP
        """
        # A job on a cluster that does not answer has no recorded end, and may be running.
        if not (self._has_ended() and self.record.has_ended()):
            self.record.ask_to_cancel()
            files.wait_until(self._has_ended, _CANCEL_SECONDS if wait else 0)

    def delete(self) -> None:
        """Remove the record of a job that has ended, with its log and any rows that it kept.

        >>> job.wait().delete()  # doctest: +SKIP
        """
        if not self._has_ended():
            raise ClusterError(f"Job {self.id} is still {self.status}. Cancel it first.")
        self.record.delete()

    def logs(self, tail: int | None = None) -> str:
        """What the driver and the finished tasks have printed, or its last `tail` bytes.

        >>> print(job.logs(tail=2000))  # doctest: +SKIP
        """
        return redacted(self.record.printed(tail).decode(errors="replace"))

    def to_pandas(self) -> "pd.DataFrame":
        """Wait for the job, and give its result, or what its last sink now holds.

        >>> Rows([1, 2], "n").submit().to_pandas()["n"].tolist()  # doctest: +SKIP
        [1, 2]
        """
        self.wait()
        return export.to_pandas(self._table(Result(self.record).whole()))

    def page(self, start: int, count: int) -> pl.DataFrame:
        """Wait for the job, and read just these of the rows that `to_pandas` would give.

        >>> job.page(1000, 50).height  # doctest: +SKIP
        50
        """
        if start < 0 or count < 0:
            raise PlanError(f"A page's start and count are at least 0, not {start} and {count}.")
        return self._table(self._pages.read(start, count))

    def batches(self) -> Iterator[pl.DataFrame]:
        """Wait for the job, and read the rows that `to_pandas` would give, a batch at a time.

        >>> sum(batch.height for batch in job.batches())  # doctest: +SKIP
        2575
        """
        until_succeeded(self)
        return map(self._table, Result(self.record).batches())

    def __repr__(self) -> str:
        try:
            state = self._state()
        except ClusterError as error:
            state = f"unknown ({_first_line(error)})"
        where = f" at {self.address}" if self.address else ""
        return f"<Job {self.id}{where} {state}: {self.label}>"

    def _state(self) -> str:
        status = self.status
        if status == "running":
            return f"running {self.progress.fraction:.0%}"
        if self.waiting_for_cluster:
            return "pending, waiting for the cluster to start"
        return f"failed ({_first_line(error)})" if (error := self.record.error()) else status

    def _has_ended(self) -> bool:
        return self.status not in ("pending", "running")

    def _table(self, frame: pl.DataFrame) -> pl.DataFrame:
        self._adopt_classes([frame])
        return as_table(frame)

    def _adopt_classes(self, frames: Iterable[pl.DataFrame]) -> None:
        """A column may name a class from another process's cell. Loading the plan brings it."""
        if not all(dtypes.is_plain(dtype) for frame in frames for dtype in frame.dtypes):
            _ = self._run

    @cached_property
    def _pages(self) -> Result:
        """It learns where the rows are, so a later page does not read the earlier ones again."""
        until_succeeded(self)
        return Result(self.record)

    @cached_property
    def _cleared_up(self) -> None:
        self.record.remove_staged()

    @cached_property
    def _run(self) -> Run | None:
        with contextlib.suppress(ImportError):  # The result may need none of the user's modules.
            run: Run = self.record.load("run")
            return run
        return None


def until_succeeded(job: Job, timeout: float | None = None) -> None:
    """`Job.wait`, without its warnings."""
    deadline = None if timeout is None else time.monotonic() + timeout
    while (status := job.status) != "succeeded":
        if status == "cancelled":
            raise ClusterError(f"Job {job.id} was cancelled.")
        if error := job.error:
            raise error
        if deadline is not None and time.monotonic() >= deadline:
            raise TimeoutError(f"Job {job.id} is still {status} after {timeout} seconds.")
        time.sleep(files.POLL_SECONDS)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]

"""Detached jobs, as the user's process sees them."""

import contextlib
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Self

import polars as pl

from scaldbook.engine.spread import as_table
from scaldbook.errors import ClusterError, ScaldbookError
from scaldbook.runners.outcome import Progress, Written
from scaldbook.runners.ray import attached, files
from scaldbook.runners.ray.cluster import Cluster, remove_crashed
from scaldbook.runners.ray.record import Record, Status
from scaldbook.runners.ray.result import read_back
from scaldbook.runners.run import Run
from scaldbook.values import dtypes, export

if TYPE_CHECKING:
    import pandas as pd

_CANCEL_SECONDS = 30
_SHUTDOWN_SECONDS = 60


class JobHandle:
    """A submitted job. It only reads the job's folder, so it works from any process or thread."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self.id = record.id
        self.label: str = record.about()["label"]

    @property
    def status(self) -> Status:
        """`"pending"`, `"running"`, `"succeeded"`, `"failed"` or `"cancelled"`."""
        return self._record.status()

    @property
    def waiting_for_cluster(self) -> bool:
        return self.status == "pending" and self._record.cluster.address is None

    @property
    def progress(self) -> Progress:
        return self._record.progress()

    @property
    def written(self) -> tuple[Written, ...]:
        """The sinks that it committed. A job with no sink has one entry, whose path is None."""
        written = self._record.written()
        self._adopt_classes(sink.head for sink in written)
        return written

    @property
    def error(self) -> ScaldbookError | None:
        """Why the job failed, or None if it has not."""
        return self._record.error()

    def wait(self, timeout: float | None = None) -> Self:
        """Return once the job has succeeded, or raise its error. Ctrl-C leaves the job running."""
        if not files.wait_until(self._has_ended, timeout):
            raise TimeoutError(f"Job {self.id} is still {self.status} after {timeout} seconds.")
        if self.status == "cancelled":
            raise ClusterError(f"Job {self.id} was cancelled.")
        if error := self.error:
            raise error
        self.progress.warn_of_notes()
        return self

    def cancel(self) -> None:
        """Stop the job and leave its sinks as they were. One that is committing still succeeds."""
        if not self._has_ended():
            self._record.ask_to_cancel()
            files.wait_until(self._has_ended, _CANCEL_SECONDS)

    def logs(self) -> str:
        """What the driver and the finished tasks have printed."""
        return self._record.log.read_text(errors="replace")

    def to_pandas(self) -> "pd.DataFrame":
        """Wait for the job, and give its result, or what its last sink now holds."""
        self.wait()
        frame = read_back(self._record.sink())
        self._adopt_classes([frame])
        return export.to_pandas(as_table(frame))

    def __repr__(self) -> str:
        state: str = self.status
        if state == "running":
            state += f" {self.progress.fraction:.0%}"
        elif self.waiting_for_cluster:
            state += ", waiting for the cluster to start"
        elif error := self.error:
            first_line, _, _ = str(error).partition("\n")
            state += f" ({first_line})"
        return f"<Job {self.id} {state}: {self.label}>"

    def _has_ended(self) -> bool:
        return self.status not in ("pending", "running")

    def _adopt_classes(self, frames: Iterable[pl.DataFrame]) -> None:
        """A column may name a class from another process's cell. Loading the plan brings it."""
        if not all(dtypes.is_plain(dtype) for frame in frames for dtype in frame.dtypes):
            _ = self._run

    @cached_property
    def _run(self) -> Run | None:
        with contextlib.suppress(ImportError):  # The result may need none of the user's modules.
            return self._record.run()
        return None


def submit(run: Run) -> JobHandle:
    """Start the run as a Ray job that outlives this process, and return at once."""
    return JobHandle(Record.create(run))


def jobs() -> list[JobHandle]:
    """This user's jobs, oldest first."""
    return [JobHandle(record) for record in Record.all()]


def attach(id: str) -> JobHandle:
    """The job with this id, whichever process submitted it."""
    return JobHandle(Record.find(id))


def shutdown() -> None:
    """Cancel the private cluster's jobs, stop it, and wait until nothing of it is left."""
    attached.release_idle()
    if cluster := Cluster.current():
        for job in map(Record, cluster.jobs()):
            with contextlib.suppress(FileNotFoundError):
                job.ask_to_cancel()
        cluster.retire()
        if not files.wait_until(lambda: not cluster.is_alive(), _SHUTDOWN_SECONDS):
            cluster.remove()
    remove_crashed(files.home("clusters"))

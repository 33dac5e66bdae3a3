"""Starts a cell's full run and follows it. Any thread may call it."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from scaldbook.dsl.handle import JobHandle
from scaldbook.errors import ClusterError
from scaldbook.notebook.job import CellJob
from scaldbook.notebook.standing import Standing
from scaldbook.runners.outcome import Outcome, Progress

_POLL_SECONDS = 0.25


class Launch:
    """Runs have numbers, so that a request which is made or heard twice acts once."""

    def __init__(self, job: CellJob | None = None, is_awaited: bool = False) -> None:
        """`is_awaited` holds for the first run."""
        self.job, self.standing = job, Standing(is_awaited=is_awaited)
        self._listeners: list[Callable[[Standing], None]] = []
        self._changed = threading.Condition()
        self._unwanted, self._began, self._is_followed = 0, 0.0, True

    def listen(self, listener: Callable[[Standing], None]) -> None:
        """It is called now, and at each change."""
        with self._changed:
            self._listeners.append(listener)
            listener(self.standing)

    def submit(self, number: int) -> None:
        """Starts that run on Ray, if it is the next one, and returns at once."""
        if self.job and self._begin(number, "Submitting"):
            threading.Thread(target=self._follow, args=(self.job.submit,), daemon=True).start()

    def attach(self, job: JobHandle) -> None:
        """Follows a job that was started elsewhere. It returns with the first news of it."""
        self._begin(1, "Attaching")
        if self._look_at(job):
            threading.Thread(target=self._follow, args=(lambda: job,), daemon=True).start()

    def run_here(self) -> None:
        assert self.job
        self._begin(self.standing.number + 1, "Starting", is_local=True)
        try:
            self._succeed(self.job.run_here(self._advance_here))
        except KeyboardInterrupt as error:
            self._set(state="cancelled", status="Interrupted", error=error)
        except BaseException as error:
            self._set(state="failed", status="Failed", error=error)

    def let_go(self) -> None:
        """Nothing shows it any longer. A cell's own run is still followed to its end."""
        self._is_followed = self.job is not None

    def cancel(self, number: int) -> None:
        self._unwanted = max(self._unwanted, number)

    def wait(self) -> Outcome:
        """The latest run's outcome, or its error. An interrupt leaves the run going."""
        with self._changed:
            try:
                self._changed.wait_for(lambda: not self.standing.is_busy)
            except KeyboardInterrupt:
                self._set(is_awaited=False)
                raise
            ended = self.standing
        if ended.outcome:
            return ended.outcome
        raise ended.error or ClusterError(f"Job {ended.job and ended.job.id} was cancelled.")

    def _begin(self, number: int, status: str, is_local: bool = False) -> bool:
        with self._changed:
            if self.standing.is_busy or number != self.standing.number + 1:
                return False
            is_awaited = self.standing.is_awaited and number == 1
            self.standing = Standing(number, is_local=is_local, is_stream=self.standing.is_stream)
            self._began = time.monotonic()
            self._set(state="waiting", status=status, is_awaited=is_awaited)
        return True

    def _follow(self, start: Callable[[], JobHandle]) -> None:
        try:
            job = start()
            while self._is_followed and self._look_at(job):
                time.sleep(_POLL_SECONDS)
        except Exception as error:  # The job's folder is gone, say. The panel must not spin on.
            self._set(state="failed", status="Failed", error=error)

    def _look_at(self, job: JobHandle) -> bool:
        """Whether it is still going."""
        status = job.status
        known = {"job": job, "progress": job.progress, "seconds": job.seconds}
        if status == "failed" and not job.record.has_ended() and not self.standing.is_awaited:
            # The job may well be going on, and a click must not start it a second time.
            self._set(status="Cannot reach the cluster. Still trying", error=job.error, **known)
            return True
        if status == "succeeded":
            self._succeed(job.outcome, **known)
        elif status == "failed":
            self._set(state="failed", status="Failed", error=job.error, **known)
        elif status == "cancelled":
            self._set(state="cancelled", status="Cancelled. Nothing was written.", **known)
        elif self._unwanted == self.standing.number:
            job.cancel(wait=False)
            self._set(status="Cancelling", **known)
        elif status == "running":
            self._set(state="running", status=_running(job.progress), **known)
        else:
            awaited = "the cluster to start" if job.waiting_for_cluster else "Ray to start the job"
            self._set(status=f"Waiting for {awaited}", **known)
        return status in ("pending", "running")

    def _advance_here(self, progress: Progress) -> None:
        """A run in this process reports every task."""
        quiet = time.monotonic() - self._began - self.standing.seconds
        if quiet >= _POLL_SECONDS or _running(progress) != self.standing.status:
            self._set(state="running", status=_running(progress), progress=progress)

    def _succeed(self, outcome: Outcome, **known: Any) -> None:
        known["progress"] = outcome.progress
        self._set(state="succeeded", status="Done", outcome=outcome, **known)

    def _set(self, **changes: Any) -> None:
        with self._changed:
            unless_given: dict[str, Any] = {
                "seconds": time.monotonic() - self._began,
                "error": None,
            }
            self.standing = replace(self.standing, **unless_given | changes)
            self._changed.notify_all()
            for listener in self._listeners:
                listener(self.standing)


def _running(progress: Progress) -> str:
    return f"Running {progress.stages[-1].label}" if progress.stages else "Running"

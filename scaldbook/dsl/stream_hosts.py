"""The handles of a stream on a thread, and of one on Ray."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import polars as pl

from scaldbook.dsl.handle import JobHandle
from scaldbook.dsl.stream_handle import StreamHandle
from scaldbook.errors import PlanError
from scaldbook.formats.store.database import Database
from scaldbook.runners import ray
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.ray.files import wait_until
from scaldbook.runners.streams.job import StreamRun
from scaldbook.runners.streams.progress import StreamProgress
from scaldbook.runners.streams.serving import Background, OnBatch
from scaldbook.runners.streams.stream import Stream


class LocalStream(StreamHandle):
    def __init__(self, run: StreamRun, on_batch: OnBatch | None) -> None:
        super().__init__(run)
        self._clear_up_later()  # At exit it then comes after the stream has stopped.
        self._background = Background(run, on_batch)

    @property
    def error(self) -> BaseException | None:
        return self._background.error

    @property
    def progress(self) -> StreamProgress:
        return self._background.stream.progress

    def stop(self, close_windows: bool = False) -> None:
        self._background.stop(close_windows)

    @contextmanager
    def _last_commit(self) -> Iterator[tuple[Database, Sequence[pl.DataFrame]]]:
        stream = self._background.stream
        with ExitStack() as stack:
            with stream.committing:
                both = stack.enter_context(Database.to_read(self.checkpoint)), stream.recent
            yield both

    def _has_ended(self) -> bool:
        return self._background.has_ended

    def _drain(self, timeout: float | None) -> bool:
        return self._background.drain(timeout)

    def _wait(self, timeout: float | None) -> bool:
        return self._background.wait(timeout)


class RayStream(StreamHandle):
    """`job` is its job on Ray, which any process can `attach` to and cancel."""

    def __init__(self, run: StreamRun, job: ray.Job) -> None:
        super().__init__(run)
        self.job = JobHandle(job.record)

    @property
    def error(self) -> BaseException | None:
        return self.job.error

    @property
    def progress(self) -> StreamProgress:
        return self.job.progress.stream or StreamProgress()

    def stop(self, close_windows: bool = False) -> None:
        self.job.cancel()
        self._clear_up_later()
        if close_windows and self.status == "stopped":
            with Stream(self._run, LocalBackend(), reads=False) as stream:
                stream.finish(close_windows)

    @contextmanager
    def _last_commit(self) -> Iterator[tuple[Database, Sequence[pl.DataFrame]]]:
        if not self.is_cumulative:
            raise PlanError("The latest rows of a stream on Ray are in its sinks. Read those.")
        wait_until(lambda: self.progress.batches or self._has_ended())
        with Database.to_read(self.checkpoint) as database:
            yield database, ()

    def _has_ended(self) -> bool:
        return self.job.status not in ("pending", "running")

    def _drain(self, timeout: float | None) -> bool:
        """One round may be under way and one unreported, so the third began after this call."""
        wanted = self.progress.drains + 3
        return wait_until(lambda: self.progress.drains >= wanted or self._has_ended(), timeout)

    def _wait(self, timeout: float | None) -> bool:
        return wait_until(self._has_ended, timeout)

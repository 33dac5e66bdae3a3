"""Running streams, as users hold them."""

import shutil
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import polars as pl

from scaldbook.dsl.handle import JobHandle
from scaldbook.engine.spread import as_table, is_typed
from scaldbook.errors import PlanError
from scaldbook.formats.frames import filled
from scaldbook.formats.store.database import Database
from scaldbook.runners import ray
from scaldbook.runners.ray.files import wait_until
from scaldbook.runners.streams import views
from scaldbook.runners.streams.batches import RECENT_ROWS
from scaldbook.runners.streams.cutting import Cut
from scaldbook.runners.streams.job import StreamRun
from scaldbook.runners.streams.modes import Flow
from scaldbook.runners.streams.progress import StreamProgress
from scaldbook.runners.streams.serving import Background, OnBatch, close_stopped
from scaldbook.values import export
from scaldbook.values.codec import to_rows, to_values
from scaldbook.values.merge import concat_frames

if TYPE_CHECKING:
    import pandas as pd

Status = Literal["running", "stopped", "failed"]


class StreamHandle(ABC):
    """A stream that `start` began. Any thread may use it, and a `with` block stops it.

    >>> with Socket("localhost", 9999).group_all().size().start() as stream:  # doctest: +SKIP
    ...     stream.drain().collect()
    [(42,)]
    """

    def __init__(self, run: StreamRun) -> None:
        self._run, self.label, self.checkpoint = run, run.label, run.checkpoint

    @property
    def status(self) -> Status:
        """`"running"`, `"stopped"` or `"failed"`.

        >>> stream.status  # doctest: +SKIP
        'running'
        """
        return "running" if not self._has_ended() else "failed" if self.error else "stopped"

    @property
    @abstractmethod
    def error(self) -> BaseException | None:
        """Why the stream failed, or None if it has not.

        >>> stream.error.row  # doctest: +SKIP
        {'line': 'not a number'}
        """

    @property
    @abstractmethod
    def progress(self) -> StreamProgress:
        """Its `rows`, `rate`, `lag`, `late` rows, `watermark` and `counters`, at the last commit.

        >>> stream.progress.late  # doctest: +SKIP
        0
        """

    def drain(self, timeout: float | None = None) -> Self:
        """Wait until all that the feeds have now is committed and in the sinks, or raise its error.

        >>> stream.drain(timeout=60).progress.rows  # doctest: +SKIP
        1200
        """
        return self._after(self._drain(timeout), f"has not caught up after {timeout} seconds")

    def wait(self, timeout: float | None = None) -> Self:
        """Wait until something else stops the stream, or raise its error.

        >>> counts.start().wait()  # doctest: +SKIP
        """
        return self._after(self._wait(timeout), f"is still running after {timeout} seconds")

    @abstractmethod
    def stop(self, close_windows: bool = False) -> None:
        """Finish the batch in hand, and stop. Open windows stay open for the next `start`.

        `close_windows` writes them as they are, so that any more of their rows will be late.

        >>> stream.drain().stop(close_windows=True)  # doctest: +SKIP
        """

    @property
    def is_cumulative(self) -> bool:
        """Whether `result` is a whole table, and not the latest rows.

        >>> counts.start().is_cumulative  # doctest: +SKIP
        True
        """
        return self._cut.shown_flow is Flow.TABLE

    def result(self, limit: int | None = None) -> pl.DataFrame:
        """The last pipe's rows so far: all of a running aggregate or a store, or else the latest.

        Windows that are still open come last, as they are now.

        >>> stream.result(limit=10)  # doctest: +SKIP
        """
        frame = self._frame()
        if limit is not None:
            frame = frame.head(limit) if self.is_cumulative else frame.tail(limit)
        return as_table(frame)

    def collect(self) -> list[Any]:
        """The `result` as tuples or, for a typed pipe, as values.

        >>> stream.drain().collect()  # doctest: +SKIP
        [('the', 1643), ('and', 872)]
        """
        frame = self._frame()
        return to_values(frame.to_series()) if is_typed(tuple(frame.columns)) else to_rows(frame)

    def to_pandas(self) -> "pd.DataFrame":
        """The `result`, with nullable types.

        >>> stream.to_pandas().head()  # doctest: +SKIP
        """
        return export.to_pandas(self.result())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.stop()
        if not kind:
            self.wait()

    def __repr__(self) -> str:
        progress = self.progress
        late = f", {progress.late:,} late" if progress.late else ""
        return f"<Stream {self.status}, {progress.rows:,} rows{late}: {self.label}>"

    def _after(self, is_done: bool, otherwise: str) -> Self:
        if error := self.error:
            raise error
        if not is_done:
            raise TimeoutError(
                f"The stream {self.label} {otherwise}. {self.progress.trouble}".strip()
            )
        return self

    def _clear_up_later(self) -> None:
        """A temporary checkpoint lasts as long as its result can be asked for."""
        if not self._run.is_lasting:
            weakref.finalize(self, shutil.rmtree, self.checkpoint, ignore_errors=True)

    def _frame(self) -> pl.DataFrame:
        cut = self._cut
        with self._last_commit() as (database, recent):
            if cut.shown_flow is Flow.TABLE:
                return views.shown(cut, self._run, database)
            latest = concat_frames(recent or [filled({}, cut.shown.fields, 0)]).tail(RECENT_ROWS)
            if not any(state.window for state in cut.named_states().values()):
                return latest
            return concat_frames([latest, views.shown(cut, self._run, database)])

    @cached_property
    def _cut(self) -> Cut:
        return Cut(self._run.roots)

    @abstractmethod
    def _last_commit(self) -> Any:
        """A context with the checkpoint, and the latest rows that the same commit left."""

    @abstractmethod
    def _has_ended(self) -> bool: ...

    @abstractmethod
    def _drain(self, timeout: float | None) -> bool: ...

    @abstractmethod
    def _wait(self, timeout: float | None) -> bool: ...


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
            close_stopped(self._run)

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

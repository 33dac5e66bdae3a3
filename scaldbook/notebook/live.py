"""A cell's stream: started and stopped as a run is, and looked at twice a second."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from scaldbook.display.live import LiveChart, Scene, in_words
from scaldbook.display.plot import Plot
from scaldbook.display.table import Table
from scaldbook.display.text import counted
from scaldbook.dsl.running import Where
from scaldbook.dsl.stream_handle import RayStream, StreamHandle
from scaldbook.errors import ScaldbookError
from scaldbook.notebook.job import CellJob
from scaldbook.notebook.launch import Launch
from scaldbook.notebook.standing import Standing

_LOOK_SECONDS, _NEWS_SECONDS = 0.5, 5
_SHARE = 0.2  # Of the time, at most, goes to drawing.
_ROWS = 12


class LiveLaunch(Launch):
    """With a `plot`, it draws that of the stream's result, in place of a table."""

    def __init__(self, job: CellJob | None, on: Where | None, plot: Plot | None = None) -> None:
        super().__init__(job, is_awaited=bool(on))
        self.standing = Standing(is_awaited=bool(on), is_stream=True)
        self._handle: StreamHandle | None = None
        self._starting = threading.Lock()
        self._on, self._plot = on, plot
        self._is_closed, self._woken = False, threading.Event()

    def submit(self, number: int) -> None:
        if (job := self.job) and not self._is_closed and self._begin(number, "Starting"):
            self._serve(job.start)

    def adopt(self, handle: StreamHandle) -> None:
        """Follows a stream that the cell's own code has started."""
        self._handle = handle
        self._begin(1, "Streaming")
        self._serve(lambda: handle)

    def started(self) -> StreamHandle | None:
        """Its latest stream. It waits for one that is just starting."""
        with self._starting:
            return self._handle

    def cancel(self, number: int) -> None:
        super().cancel(number)
        self._woken.set()

    def stop(self) -> None:
        """Returns once no stream of its own is running."""
        with self._changed:
            self.cancel(self.standing.number)
            self._changed.wait_for(lambda: not self.standing.is_busy)

    def close(self) -> None:
        """A click that is still on its way starts nothing."""
        with self._changed:
            self._is_closed = True
            self.stop()

    def follow(self) -> None:
        """Waits for the stream to be stopped, or raises its error."""
        with self._changed:
            try:
                self._changed.wait_for(lambda: not self.standing.is_busy)
            except KeyboardInterrupt:
                if self._on == "ray":
                    self._set(is_awaited=False)
                    raise
                self.stop()
        if self.standing.error:
            raise self.standing.error

    def _serve(self, start: Callable[[], StreamHandle]) -> None:
        threading.Thread(target=self._watch, args=(start,), daemon=True).start()

    def _watch(self, start: Callable[[], StreamHandle]) -> None:
        handle = None
        try:
            with self._starting:
                self._handle = handle = start()
            self._look_until_it_ends(handle)
            status, error = ("Failed" if handle.error else "Stopped"), handle.error
            scene = replace(self._scene(handle), has_stopped=True)
            self._set(
                state="failed" if error else "cancelled", status=status, error=error, scene=scene
            )
        except Exception as error:
            if handle:  # With no button left to stop it, it must not run on.
                with suppress(ScaldbookError):
                    handle.stop()
            self._set(state="failed", status="Failed", error=error)

    def _look_until_it_ends(self, handle: StreamHandle) -> None:
        """The figures are always fresh. The result is drawn after a commit, if there is time."""
        job = handle.job if isinstance(handle, RayStream) else None
        scene, news, news_due, drawing_due, drawn = Scene(handle.progress), "", 0.0, 0.0, 0
        while handle.status == "running":
            self._woken.clear()
            if self._unwanted >= self.standing.number:
                self._set(status="Stopping")
                handle.stop()
                return
            began, scene = time.monotonic(), replace(scene, progress=handle.progress)
            if self._is_followed and scene.progress.batches > drawn and began >= drawing_due:
                scene, drawn = self._scene(handle), scene.progress.batches
                drawing_due = began + (time.monotonic() - began) / _SHARE
            if began >= news_due:
                news, news_due = in_words(scene.progress), began + _NEWS_SECONDS
            status = "Streaming" if scene.progress.batches else "Waiting for Ray to start the job"
            self._set(state="running", status=status, scene=scene, news=news, job=job)
            self._woken.wait(_LOOK_SECONDS)

    def _scene(self, handle: StreamHandle) -> Scene:
        if not (progress := handle.progress).rows:
            return Scene(progress)
        try:
            frame, is_whole = handle.result(), handle.is_cumulative
            plot = self._plot.of_rows(frame) if self._plot else None
        except ScaldbookError as error:  # The stream may be none the worse for it.
            return Scene(progress, notes=[str(error).partition("\n")[0]])
        frame = frame if is_whole or plot else frame.tail(_ROWS)
        rows = counted(frame.height, "row")
        beside = f"{rows} so far" if is_whole else f"the latest {rows}"
        if plot:
            return Scene(progress, plot.title, f"from {beside}", LiveChart(plot.chart), plot.notes)
        return Scene(progress, "Result", beside, Table(frame.head(_ROWS), frame.height, _ROWS))

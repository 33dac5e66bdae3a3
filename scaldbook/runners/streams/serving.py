"""Driving a stream: on a thread of this process, or as a job's driver."""

import atexit
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

from scaldbook.errors import described
from scaldbook.runners.backend import Backend
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.outcome import Progress
from scaldbook.runners.streams.job import StreamRun
from scaldbook.runners.streams.progress import StreamProgress
from scaldbook.runners.streams.stream import Stream, log
from scaldbook.runners.streams.threads import LastingThreads

_REPORT_SECONDS, _DRAIN_SECONDS = 0.1, 0.5

OnBatch = Callable[[StreamProgress], object]


class Background:
    """It has opened the checkpoint and the feeds, or raised, by the time that it is made."""

    def __init__(self, run: StreamRun, on_batch: OnBatch | None) -> None:
        threads = LastingThreads()
        self.stream, self._on_batch = Stream(run, threads), on_batch
        self.stream.callback(threads.pool.shutdown)
        self.error: BaseException | None = None
        self.has_ended = False
        self._changed = threading.Condition()
        self._asked = self._drained = 0
        self._closes_windows: bool | None = None  # None until it is asked to stop.
        self._thread = threading.Thread(target=self._serve, name="scaldbook-stream", daemon=True)
        atexit.register(self.stop)
        self._thread.start()

    def drain(self, timeout: float | None) -> bool:
        with self._changed:
            self._asked = turn = self._asked + 1
            return self._changed.wait_for(lambda: self._drained >= turn or self.has_ended, timeout)

    def wait(self, timeout: float | None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self.has_ended, timeout)

    def stop(self, close_windows: bool = False) -> None:
        had_ended = self.has_ended
        self._closes_windows = self._closes_windows or close_windows
        if threading.current_thread() is not self._thread:
            self.wait(None)
        if close_windows and had_ended and not self.error:
            closing = close_stopped(self.stream.run)
            self.stream.progress = closing.progress
            self.stream.recent += closing.recent

    def _serve(self) -> None:
        try:
            with self.stream as stream:
                try:
                    self._loop(stream)
                    stream.finish(bool(self._closes_windows))
                except BaseException:
                    stream.salvage()
                    raise
        except BaseException as error:
            self.error = error
            log.error("The stream %s failed. %s", self.stream.run.label, described(error))
        finally:
            atexit.unregister(self.stop)
            with self._changed:
                self.has_ended = True
                self._changed.notify_all()

    def _loop(self, stream: Stream) -> None:
        turn, is_reached, told = 0, None, -1
        while self._closes_windows is None:
            if self._on_batch and told != (told := stream.progress.batches):
                self._on_batch(stream.progress)
            if not is_reached and self._asked > turn:
                turn, is_reached = self._asked, stream.ends()
            if not is_reached or not is_reached():
                stream.step()
                continue
            stream.flush()
            with self._changed:
                self._drained, is_reached = turn, None
                self._changed.notify_all()


def close_stopped(run: StreamRun) -> Stream:
    """Writes the open windows of a stream that has stopped."""
    with Stream(run, LocalBackend(), reads=False) as stream:
        stream.finish(close_windows=True)
    return stream


def serve(
    run: StreamRun, backend: Backend, report: Callable[[Progress], None], check: Callable[[], None]
) -> NoReturn:
    """Until `check` raises. Nobody can ask it to drain, so it counts each time that it has."""
    with Stream(run, backend) as stream:
        drains, is_reached, next_report, next_drain = 0, stream.ends(), 0.0, 0.0
        try:
            while True:
                check()
                stream.step()
                if time.monotonic() >= next_report:
                    if time.monotonic() >= next_drain and is_reached():
                        stream.flush()
                        drains, is_reached = drains + 1, stream.ends()
                        next_drain = time.monotonic() + _DRAIN_SECONDS
                    report(Progress(stream=replace(stream.progress, drains=drains)))
                    next_report = time.monotonic() + _REPORT_SECONDS
        except BaseException:
            stream.salvage()
            report(Progress(stream=replace(stream.progress, drains=drains)))
            raise

"""What all drivers have in common."""

import contextlib
import logging
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import ray
from ray.experimental import internal_kv

from scaldbook.credentials import redacted
from scaldbook.errors import ScaldbookError
from scaldbook.formats.base import Write
from scaldbook.plan.barriers import Cache
from scaldbook.plan.graph import walk
from scaldbook.runners import streams
from scaldbook.runners.keeping.caches import Caches
from scaldbook.runners.outcome import Outcome, Progress
from scaldbook.runners.ray import backend, files, worker
from scaldbook.runners.ray.caller import Caller
from scaldbook.runners.ray.cluster import Cluster
from scaldbook.runners.ray.record import STAGING, Record
from scaldbook.runners.ray.result import ResultSink
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import execute
from scaldbook.runners.streams.job import StreamRun

_NO_CACHE = (
    "This run was a Ray job of its own, so its cache() read no kept rows and keeps nothing for the "
    "next run. To share rows between jobs, use snapshot(path)."
)


class Cancelled(BaseException):
    """Nobody wants the run any more."""


class Driver:
    """This process's use of a cluster, for one run after another.

    `is_cancelled` is polled, so it must be cheap. `cluster` is None for one that is not ours.
    """

    def __init__(self, cluster: Cluster | None, is_cancelled: Callable[[], bool]) -> None:
        self._cluster, self._is_cancelled = cluster, is_cancelled

    def connect(self) -> None:
        address = None  # On a remote cluster, Ray Jobs has set RAY_ADDRESS.
        while self._cluster and not (address := self._cluster.address):
            self.check()
            time.sleep(files.POLL_SECONDS)
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)

    def take(self, key: bytes) -> bytes | None:
        """Remove what was left for this driver in the memory of Ray's head."""
        value: bytes | None = internal_kv._internal_kv_get(key)
        internal_kv._internal_kv_del(key)
        return value

    def run(
        self,
        caller: Caller,
        run: Run,
        on_progress: Callable[[Progress], None] | None,
        on_printed: Callable[[worker.Printed], None],
        on_staging: Callable[[Sequence[Write]], None],
        caches: Caches | None = None,
    ) -> Outcome:
        """It removes what the run staged before it raises."""
        with contextlib.closing(backend.RayBackend(caller, self.check, on_printed)) as tasks:
            if isinstance(run, StreamRun):
                streams.serve(run, tasks, on_progress or (lambda _: None), self.check)
            outcome = execute(run, tasks, on_progress, on_staging, caches=caches)
        if caches or not any(isinstance(x, Cache) and x.lease.is_wanted for x in walk(run.roots)):
            return outcome
        notes = (*outcome.progress.notes, _NO_CACHE)
        return replace(outcome, progress=replace(outcome.progress, notes=notes))

    def check(self) -> None:
        # Stopping here, and not on a signal, means that no commit is ever cut short.
        if self._is_cancelled():
            raise Cancelled
        if self._cluster and not self._cluster.is_serving():
            raise self._cluster.stopped_error()


def load(caller: Caller, pickled: bytes) -> Run:
    caller.enter()  # The plan may refer to the caller's modules.
    run: Run = pickle.loads(pickled)
    return run


@contextlib.contextmanager
def explaining() -> Iterator[None]:
    """Lets only `Cancelled` or a `ScaldbookError` out."""
    try:
        yield
    except (Cancelled, ScaldbookError):
        raise
    except BaseException as error:
        raise worker.unexpected("The driver", error) from error


def drive(job: Record, work: Callable[[], Outcome]) -> int:
    """Do a job's work, which may be any number of runs, and record its end. Gives an exit code."""
    try:
        with explaining():
            try:
                outcome = work()
            finally:
                (job.folder / STAGING).unlink(missing_ok=True)
    except Cancelled:
        job.end("cancelled")
    except ScaldbookError as error:
        lines = [f"{type(error).__name__}: {error}", *getattr(error, "__notes__", [])]
        print(redacted("\n".join(lines)))
        job.end("failed", error)
        return 1
    else:
        job.report(outcome.progress)
        job.end("succeeded", outcome=outcome)
    return 0


def keeping_result(run: Run, job: Record, *, relayed: bool, collected: bool = False) -> Run:
    room = run.room if collected else None
    return run if run.sinks else run.into(ResultSink(job, relayed=relayed, room=room))


def log(printed: worker.Printed) -> None:
    """What a job's driver prints is its log."""
    print(redacted("".join(printed)), end="")

"""The program that owns a private cluster: it starts Ray, hands it jobs, and clears up after it.

The cluster's log stays empty unless something is wrong. The runs that fail with it quote it.
"""

import os
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

from scaldbook.errors import ClusterError
from scaldbook.runners.ray import environment, files
from scaldbook.runners.ray.cluster import Cluster, log_tail, remove_crashed
from scaldbook.runners.ray.head import Head
from scaldbook.runners.ray.private import PrivateJob
from scaldbook.runners.ray.record import Status

_TICK_SECONDS = 0.05
_ASK_RAY_SECONDS = 2
_WIND_DOWN_SECONDS = 15
_JOBS_AT_ONCE = max(4, os.cpu_count() or 1)  # Each has a driver and workers of its own.


class Inbox:
    """The callers of the jobs that have yet to start, by the job's id."""

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.callers: dict[str, str] = {}
        threading.Thread(target=self._read, args=(descriptor,), daemon=True).start()

    def _read(self, descriptor: int) -> None:
        with os.fdopen(descriptor) as lines:
            self.callers.update(line.strip().partition(" ")[::2] for line in lines)


class Dispatcher:
    """Takes each job from the cluster's queue to Ray, and drops it once it has ended."""

    def __init__(self, cluster: Cluster, head: Head, inbox: Inbox) -> None:
        self._cluster, self._head, self._callers = cluster, head, inbox.callers
        self._asked: dict[str, float] = {}  # When Ray was last asked about each started job.

    def tick(self) -> None:
        for job in map(PrivateJob, self._cluster.jobs()):
            status = _status(job)
            if status == "pending":
                self._advance(job)
            elif status != "running":
                self._callers.pop(job.id, None)
                self._asked.pop(job.id, None)
                self._head.forget(job)
                job.remove_staged()
                self._cluster.remove_job(job.folder)

    def _advance(self, job: PrivateJob) -> None:
        try:
            if job.id not in self._asked:
                if len(self._asked) < _JOBS_AT_ONCE and job.id in self._callers:
                    self._asked[job.id] = time.monotonic()
                    self._head.start(job, bytes.fromhex(self._callers.pop(job.id)))
            elif time.monotonic() - self._asked[job.id] > _ASK_RAY_SECONDS:
                self._asked[job.id] = time.monotonic()
                if reason := self._head.why_ended(job):
                    raise RuntimeError(f"{reason}\n{log_tail(job.log)}".strip())
        except (OSError, RuntimeError) as error:
            job.end("failed", ClusterError(f"Ray could not start the job: {error}"))


def _status(job: PrivateJob) -> Status:
    try:
        return job.status()
    except (ClusterError, OSError):  # Its folder was deleted, which must not stop other jobs.
        return "cancelled"


def serve(cluster: Cluster, inbox: Inbox) -> None:
    """Return when the cluster has been retired."""
    remove_crashed(cluster.folder.parent)
    head = Head(cluster)
    dispatcher = Dispatcher(cluster, head, inbox)
    busy_at = time.monotonic()
    while cluster.is_serving():
        if dead := head.dead_processes():
            raise ClusterError(f"These processes of Ray's died: {', '.join(dead)}.")
        dispatcher.tick()
        if not cluster.is_idle():
            busy_at = time.monotonic()
        elif time.monotonic() - busy_at > environment.idle_seconds():
            cluster.retire(only_if_idle=True)
        time.sleep(_TICK_SECONDS)


def wind_down(cluster: Cluster) -> None:
    """Let drivers see that the cluster is retired and remove what they staged, then end it."""
    cluster.retire()
    jobs = list(map(PrivateJob, cluster.jobs()))

    def drivers_have_left() -> bool:
        ended = [_status(job) not in ("pending", "running") for job in jobs]
        return all(ended) and not cluster.has_attached()

    files.wait_until(drivers_have_left, _WIND_DOWN_SECONDS)
    for job in filter(PrivateJob.has_ended, jobs):
        job.remove_staged()
    cluster.remove()


def main(folder: str, alive_descriptor: str, inbox_descriptor: str) -> None:
    os.set_inheritable(int(alive_descriptor), False)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    cluster = Cluster(Path(folder))
    with files.open_private(cluster.folder / "ray.out") as chatter:
        os.dup2(chatter.fileno(), sys.stdout.fileno())
        os.dup2(chatter.fileno(), sys.stderr.fileno())
    try:
        serve(cluster, Inbox(int(inbox_descriptor)))
    except ClusterError as error:
        files.write(cluster.log, str(error).encode())
    except Exception:
        files.write(cluster.log, traceback.format_exc().encode())
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        wind_down(cluster)
    os._exit(0)  # Ray's exit handlers would wait for the processes that are gone.


if __name__ == "__main__":
    main(*sys.argv[1:])

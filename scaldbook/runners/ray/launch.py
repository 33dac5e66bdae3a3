"""Sending a run to the cluster in use, and finding jobs again."""

import contextlib
import json
import re
import shutil
import sys
import time
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from scaldbook.errors import ClusterError
from scaldbook.runners.outcome import Outcome
from scaldbook.runners.ray import attached, environment, files
from scaldbook.runners.ray.cluster import Cluster, remove_crashed
from scaldbook.runners.ray.job import Job, until_succeeded
from scaldbook.runners.ray.private import PrivateJob
from scaldbook.runners.ray.record import Followed, Record
from scaldbook.runners.ray.remote import connection, shipment
from scaldbook.runners.ray.remote.mirror import PRINTED, RemoteJob
from scaldbook.runners.ray.result import Result
from scaldbook.runners.run import Run

_SHUTDOWN_SECONDS = 60


def submit(run: Run) -> Job:
    """Start the run as a Ray job that outlives this process."""
    _prune()
    remote = connection.current()
    return Job(shipment.submit(run, remote) if remote else PrivateJob.submit(run))


def run_attached(run: Run) -> Outcome:
    """Run and wait. Ctrl-C stops the tasks and leaves the old output."""
    if not (remote := connection.current()):
        return attached.run(run)
    job = _watched(run, remote)
    try:
        outcome = job.outcome
        if run.sinks:
            return outcome
        return replace(
            outcome, collected=(Result(job.record).whole(),), written=outcome.written[1:]
        )
    finally:
        job.record.delete()


def stream(run: Run) -> tuple[Iterator[pl.DataFrame], Outcome]:
    """A run that collects one root on the existing cluster, which keeps frames until asked."""
    remote = connection.current()
    assert remote
    job = _watched(replace(run, room=sys.maxsize), remote)
    frames, outcome = Result(job.record).batches(), job.outcome
    weakref.finalize(frames, job.record.delete)
    return frames, replace(outcome, written=outcome.written[1:])


def _watched(run: Run, remote: connection.Connection) -> Job:
    """A job that has succeeded, whose record the caller deletes."""
    job = Job(shipment.submit(run, remote, watched=True))
    try:
        try:
            until_succeeded(job)
        except KeyboardInterrupt:
            job.cancel()
            raise
        finally:
            _relay_printed(job.record)
    except BaseException:
        if job.record.has_ended():  # One that we lost touch with can be found again.
            job.record.delete()
        raise
    return job


def _relay_printed(record: Record) -> None:
    with contextlib.suppress(FileNotFoundError), (record.folder / PRINTED).open("rb") as lines:
        for out, err in map(json.loads, lines):
            print(out, end="")
            print(err, end="", file=sys.stderr)


def jobs() -> list[Job]:
    """The jobs whose records this version can read, oldest first."""
    found = []
    for folder in files.home("jobs").glob("*"):
        with contextlib.suppress(ClusterError):
            found.append(Job(_followed(folder)))
    return sorted(found, key=lambda job: job.submitted)


def attach(id: str) -> Job:
    if not isinstance(id, str) or not re.fullmatch(r"[\w-]+", id):
        raise ClusterError(f"{id!r} is not a job's id. `jobs()` lists the jobs.")
    return Job(_followed(files.home("jobs") / id))


def _followed(folder: Path) -> Followed:
    return RemoteJob(folder) if "address" in Record(folder).about() else PrivateJob(folder)


def _prune() -> None:
    """Delete what nothing has touched for a long time, unless a job may still need it."""
    seconds, now = environment.keep_days() * 24 * 3600, time.time()
    for path in _older(("jobs/*-*-*", "released/*/*-*-*", "clusters/*-*.log"), now - seconds):
        if not _may_be_running(path):
            _delete(path)
    queued = files.home("clusters").glob("*/jobs/*")
    first = min((_touched(link) for link in queued), default=now)
    for path in _older(["files/" + "[0-9a-f]" * 32], first - seconds):
        _delete(path)


def _older(patterns: Iterable[str], moment: float) -> list[Path]:
    found = (path for pattern in patterns for path in files.home("").glob(pattern))
    return [path for path in found if _touched(path) < moment]


def _touched(path: Path) -> float:
    try:
        return path.lstat().st_mtime
    except OSError:
        return time.time()


def _delete(path: Path) -> None:
    with contextlib.suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _may_be_running(folder: Path) -> bool:
    """It asks no remote cluster, where only a stream runs for so long."""
    try:
        if isinstance(job := _followed(folder), PrivateJob):
            return job.status() in ("pending", "running")
        return bool(job.about().get("endless")) and not job.has_ended()
    except (ClusterError, OSError):
        return False


def shutdown() -> None:
    """Cancel the private cluster's jobs, stop it, and wait until nothing of it is left.

    >>> shutdown()  # doctest: +SKIP
    """
    attached.release_idle()
    if cluster := Cluster.current():
        for job in map(PrivateJob, cluster.jobs()):
            with contextlib.suppress(FileNotFoundError):
                job.ask_to_cancel()
        cluster.retire()
        if not files.wait_until(lambda: not cluster.is_alive(), _SHUTDOWN_SECONDS):
            cluster.remove()
    remove_crashed(files.home("clusters"))

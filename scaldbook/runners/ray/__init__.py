"""Runs on Ray, which is never imported or started in the user's own process.

    the user's process   launch, attached, job     ask for a run, and read what came of it
    the supervisor       supervisor, head          owns the private cluster and hands it jobs
    a driver             attached_driver or job_driver, then driver and backend
    a worker             worker

They meet in two kinds of folder, a `cluster.Cluster` and a `record.Record`. `remote` takes a job
to a cluster that somebody else started, and copies its record back.
"""

from typing import TYPE_CHECKING

from scaldbook.lazy import on_first_use

if TYPE_CHECKING:
    from scaldbook.runners.ray.attached import release
    from scaldbook.runners.ray.cached import cached_file
    from scaldbook.runners.ray.job import Job
    from scaldbook.runners.ray.launch import attach, jobs, run_attached, shutdown, stream, submit
    from scaldbook.runners.ray.remote.connection import (
        connect,
        destination,
        disconnect,
        is_connected,
    )
else:
    __getattr__ = on_first_use(__name__, __file__)

__all__ = [
    "Job",
    "attach",
    "cached_file",
    "connect",
    "destination",
    "disconnect",
    "is_connected",
    "jobs",
    "release",
    "run_attached",
    "shutdown",
    "stream",
    "submit",
]

"""Runs on Ray, which is never imported or started in the user's own process.

    the user's process   attached, handle     ask for a run, and read what came of it
    the supervisor       supervisor, head     owns the private cluster and hands it jobs
    a driver             attached_driver or job_driver, then driver and backend
    a worker             worker

They meet in two kinds of folder, a `cluster.Cluster` and a `record.Record`.
"""

from scaldbook.runners.ray.attached import run_attached
from scaldbook.runners.ray.handle import JobHandle, attach, jobs, shutdown, submit

__all__ = ["JobHandle", "attach", "jobs", "run_attached", "shutdown", "submit"]

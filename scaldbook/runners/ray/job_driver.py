"""The driver of a job on the private cluster, which `early` has connected to Ray."""

import pickle
import sys
from functools import partial
from pathlib import Path

from scaldbook.errors import StepError
from scaldbook.runners import witnesses
from scaldbook.runners.outcome import Outcome, Progress
from scaldbook.runners.ray.driver import Cancelled, Driver, drive, keeping_result, load, log
from scaldbook.runners.ray.private import PrivateJob


def work(job: PrivateJob) -> Outcome:
    driver = Driver(job.cluster, job.is_cancelled)
    if not (left := driver.take(job.caller_key)):
        raise Cancelled  # The supervisor takes it back from a job that has ended.
    caller = pickle.loads(left)
    run = load(caller, (job.folder / "run.pickle").read_bytes())
    run = keeping_result(run, job, relayed=False)
    try:
        return driver.run(caller, run, job.report, log, job.note_staging)
    except StepError as error:
        witnesses.remember(error, on_disk=True)  # Nobody may ever ask the job for it.
        raise


def main(folder: str) -> None:
    job = PrivateJob(Path(folder))
    with job.driving():
        if not job.is_cancelled():
            job.report(Progress())
            sys.exit(drive(job, partial(work, job)))

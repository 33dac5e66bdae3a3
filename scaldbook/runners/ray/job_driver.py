"""The program that Ray Jobs runs for a submitted job. What it prints is the job's log."""

import sys
from pathlib import Path

from scaldbook.errors import ScaldbookError
from scaldbook.runners.outcome import Progress
from scaldbook.runners.ray.driver import Cancelled, Driver
from scaldbook.runners.ray.record import Record
from scaldbook.runners.ray.worker import Printed


def main(folder: str) -> None:
    job = Record(Path(folder))
    with job.driving():
        if job.is_cancelled():
            return
        job.report(Progress())
        driver = Driver(job.cluster, job.is_cancelled, stays=False)
        try:
            outcome = driver.run(job.caller(), job.run, job.report, _log)
        except Cancelled:
            job.end("cancelled")
        except ScaldbookError as error:
            print(f"{type(error).__name__}: {error}", *getattr(error, "__notes__", []), sep="\n")
            job.end("failed", error)
            sys.exit(1)
        else:
            job.report(outcome.progress)
            job.end("succeeded", written=outcome.written)


def _log(printed: Printed) -> None:
    print(*printed, sep="", end="")


if __name__ == "__main__":
    main(*sys.argv[1:])

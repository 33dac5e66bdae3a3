"""All that is known of one submitted job, as a folder that any process of its owner can read.

jobs/ID/job.json       the format, label, time and cluster; written last when submitting
       /run.pickle     the plan
       /sink.pickle    the sink that the result is read back from
       /caller.pickle  the submitter's environment; deleted when the job ends
       /driver         locked by the driver
       /progress.json  there once the driver has started
       /cancel         there once someone has asked for that
       /end.json       how it ended, with error.pickle or head-N.arrow; never rewritten
       /log, result/
"""

import contextlib
import pickle
import re
import secrets
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal, Self

import polars as pl

from scaldbook.errors import ClusterError, ScaldbookError
from scaldbook.formats.base import Sink
from scaldbook.runners.outcome import Progress, Written
from scaldbook.runners.ray import files, frames, pickling
from scaldbook.runners.ray.caller import Caller
from scaldbook.runners.ray.cluster import Cluster, log_tail
from scaldbook.runners.ray.result import ResultSink
from scaldbook.runners.run import Run

Status = Literal["pending", "running", "succeeded", "failed", "cancelled"]


@dataclass(frozen=True)
class Record:
    folder: Path

    @classmethod
    def create(cls, run: Run) -> Self:
        """Save the run as it is now, and put it in the private cluster's queue."""
        job_id = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
        job = cls(files.make_private(files.home("jobs")) / job_id)
        label = run.label
        if not run.sinks:
            run = run.into(ResultSink(job.folder / "result"))
        parts = {"run": run, "sink": run.sinks[-1], "caller": Caller.current()}
        dumps = {name: pickling.dumps(part) for name, part in parts.items()}
        job.folder.mkdir(mode=0o700)
        for name, data in dumps.items():
            files.write(job.folder / f"{name}.pickle", data)
        files.write(job.log, b"")
        with Cluster.joined() as cluster:
            about = {"label": label, "submitted": time.time(), "cluster": str(cluster.folder)}
            files.write_json(job.folder / "job.json", {"format": files.FORMAT} | about)
            cluster.add_job(job.folder)
        return job

    @classmethod
    def find(cls, job_id: str) -> Self:
        job = cls(files.home("jobs") / job_id)
        if not re.fullmatch(r"[\w-]+", job_id):
            raise ClusterError(f"{job_id!r} is not a job's id. `jobs()` lists the jobs.")
        job.about()
        return job

    @classmethod
    def all(cls) -> list[Self]:
        """The records that this version can read, oldest first."""
        submitted = {}
        for job in map(cls, files.home("jobs").glob("*")):
            with contextlib.suppress(ClusterError):
                submitted[job] = job.about()["submitted"]
        return sorted(submitted, key=submitted.__getitem__)

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def log(self) -> Path:
        return self.folder / "log"

    @property
    def cluster(self) -> Cluster:
        return Cluster(Path(self.about()["cluster"]))

    def about(self) -> dict[str, Any]:
        about: dict[str, Any] | None = self._read("job.json")
        if about is None:
            raise ClusterError(f"There is no job {self.id!r} in {self.folder.parent}.")
        if about.get("format") != files.FORMAT:
            raise ClusterError(
                f"Job {self.id} is recorded in format {about.get('format')}, "
                f"and this version of Scaldbook reads format {files.FORMAT}."
            )
        return about

    def run(self) -> Run:
        run: Run = self._load("run")
        return run

    def sink(self) -> Sink:
        sink: Sink = self._load("sink")
        return sink

    def caller(self) -> Caller:
        caller: Caller = self._load("caller")
        return caller

    def driving(self) -> BinaryIO:
        """A file that marks this process as the job's driver while it is open."""
        return files.lock(self.folder / "driver")

    def has_driver(self) -> bool:
        return files.is_locked(self.folder / "driver")

    def ask_to_cancel(self) -> None:
        files.write(self.folder / "cancel", b"")

    def is_cancelled(self) -> bool:
        """Whether its driver should stop. Deleting the folder cancels the job too."""
        return (self.folder / "cancel").exists() or self.has_ended() or not self.folder.exists()

    def has_ended(self) -> bool:
        return (self.folder / "end.json").exists()

    def status(self) -> Status:
        """The status now. A job that nothing is left to end is ended here."""
        if not self.has_ended():
            cluster = self.cluster
            # A driver takes its lock before it looks for `cancel` or reports progress, and ends
            # the job before it lets go. So the lock must be tested after those two.
            cancelled, started = self.is_cancelled(), (self.folder / "progress.json").exists()
            if self.has_driver():
                return "running" if started else "pending"
            if cancelled:
                self.end("cancelled")
            elif not cluster.is_serving():
                self.end("failed", cluster.stopped_error())
            elif started:
                reason = f"The job's driver died. Memory may have run out.\n{log_tail(self.log)}"
                self.end("failed", ClusterError(reason.strip()))
            else:
                return "pending"
        status: Status = self._read("end.json")["status"]
        return status

    def report(self, progress: Progress) -> None:
        files.write_json(self.folder / "progress.json", asdict(progress))

    def progress(self) -> Progress:
        saved = self._read("progress.json")
        return Progress() if saved is None else Progress.from_dict(saved)

    def end(
        self, status: Status, error: ScaldbookError | None = None, written: Sequence[Written] = ()
    ) -> None:
        """Record how the job ended, unless that is already known."""
        with files.lock(self.folder / "ending"):
            if self.has_ended():
                return
            if error:
                files.write(self.folder / "error.pickle", pickling.dumps(error))
            for index, sink in enumerate(written):
                files.write(self.folder / f"head-{index}.arrow", frames.to_ipc(sink.head))
            sinks = [{"label": w.label, "path": w.path, "rows": w.rows} for w in written]
            (self.folder / "caller.pickle").unlink(missing_ok=True)
            files.write_json(self.folder / "end.json", {"status": status, "written": sinks})

    def error(self) -> ScaldbookError | None:
        error: ScaldbookError | None = self._load("error") if self.status() == "failed" else None
        return error

    def written(self) -> tuple[Written, ...]:
        sinks = self._read("end.json")["written"] if self.has_ended() else []
        return tuple(
            Written(**sink, head=pl.read_ipc_stream((self.folder / f"head-{n}.arrow").read_bytes()))
            for n, sink in enumerate(sinks)
        )

    def _read(self, name: str) -> Any:
        try:
            return files.read_json(self.folder / name)
        except ValueError as error:
            raise ClusterError(f"{self.folder / name} is damaged: {error}") from None

    def _load(self, name: str) -> Any:
        return pickle.loads((self.folder / f"{name}.pickle").read_bytes())

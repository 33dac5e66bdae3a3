"""All that is known of one submitted job, as a folder that any process of its owner can read.

jobs/ID/job.json        the format, label, time and cluster; written last when submitting
       /run.pickle      the plan, which holds the names of its secrets and not their values
       /skeleton.json     the plan's shape, for a process that cannot load it
       /sink.pickle     the sink that the result is read back from, if there is one
       /progress.json   there once the driver has started
       /staging.pickle  the output that the driver has begun, and would remove if it failed
       /end.json        how it ended, with error.pickle or head-N.arrow; never rewritten
       /log, result/
"""

import contextlib
import pickle
import secrets
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, Self

import polars as pl

from scaldbook import credentials
from scaldbook.errors import ClusterError, Place, ScaldbookError
from scaldbook.formats.base import Write
from scaldbook.runners import skeleton
from scaldbook.runners.outcome import Debugged, Outcome, Progress, Written
from scaldbook.runners.ray import files, pickling
from scaldbook.runners.run import Run
from scaldbook.values.frames import to_ipc

Status = Literal["pending", "running", "succeeded", "failed", "cancelled"]

STAGING = "staging.pickle"


class Record:
    def __init__(self, folder: Path) -> None:
        self.folder, self.id, self.log = folder, folder.name, folder / "log"

    @classmethod
    @contextlib.contextmanager
    def creating(cls, run: Run, pickled: bytes) -> Iterator[Self]:
        """A new record of the run. It is listed once the block calls `announce`."""
        job_id = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
        job = cls(files.make_private(files.home("jobs")) / job_id)
        job.folder.mkdir(mode=0o700)
        try:
            files.write(job.folder / "run.pickle", pickled)
            files.write_json(job.folder / "skeleton.json", skeleton.to_json(run.roots))
            if run.sinks:
                files.write(job.folder / "sink.pickle", pickling.dumps(run.sinks[-1]))
            files.write(job.log, b"")
            yield job
        except BaseException:
            job.delete()
            raise

    def announce(self, run: Run, **where: object) -> None:
        about = {
            "format": files.FORMAT,
            "label": run.label,
            "submitted": time.time(),
            "result": max(0, len(run.sinks) - 1),  # Its place among what the job writes.
        }
        files.write_json(self.folder / "job.json", about | where)

    def delete(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def about(self) -> dict[str, Any]:
        about = self.read("job.json")
        if not isinstance(about, dict):
            raise ClusterError(f"There is no job {self.id!r} in {self.folder.parent}.")
        if about.get("format") != files.FORMAT:
            raise ClusterError(
                f"Job {self.id} is recorded in format {about.get('format')}, "
                f"and this version of Scaldbook reads format {files.FORMAT}."
            )
        return about

    def report(self, progress: Progress) -> None:
        files.write_json(self.folder / "progress.json", asdict(progress))

    def progress(self) -> Progress:
        saved = self.read("progress.json")
        return Progress() if saved is None else Progress.from_dict(saved)

    def note_staging(self, writes: Sequence[Write]) -> None:
        files.write(self.folder / STAGING, pickling.dumps(list(writes)))

    def remove_staged(self) -> None:
        """Clear up after a driver that died. What this process cannot do is left for another."""
        with contextlib.suppress(FileNotFoundError):
            if abort_all((self.folder / STAGING).read_bytes()):
                (self.folder / STAGING).unlink()

    def has_ended(self) -> bool:
        return (self.folder / "end.json").exists()

    def end(
        self, status: Status, error: ScaldbookError | None = None, outcome: Outcome | None = None
    ) -> None:
        """Record how the job ended, unless that is already known."""
        written, debugged = (outcome.written, outcome.debugged) if outcome else ((), ())
        tables: list[Written | Debugged] = [*written, *debugged]
        parts = {f"head-{n}.arrow": to_ipc(table.head) for n, table in enumerate(tables)}
        if error:
            parts["error.pickle"] = _without_secrets(error)
        facts = [vars(table) | {"head": name} for table, name in zip(tables, parts, strict=False)]
        ending = {
            "status": status,
            "ended": time.time(),
            "files": list(parts),
            "written": facts[: len(written)],
            "debugged": facts[len(written) :],
        }
        with files.lock(self.folder / "ending"):
            if not self.has_ended():
                for name, data in parts.items():
                    files.write(self.folder / name, data)
                files.write_json(self.folder / "end.json", ending)

    def outcome(self) -> Outcome:
        """What the job has to show so far."""
        ending = self.read("end.json") or {"written": [], "debugged": []}

        def loaded(facts: dict[str, Any]) -> dict[str, Any]:
            frozen = {k: tuple(v) if isinstance(v, list) else v for k, v in facts.items()}
            return frozen | {"head": pl.read_ipc_stream(self.file(facts["head"]).read_bytes())}

        return Outcome(
            collected=(),
            written=tuple(Written(**loaded(facts)) for facts in ending["written"]),
            progress=self.progress(),
            debugged=tuple(Debugged(**loaded(facts)) for facts in ending["debugged"]),
        )

    def file(self, name: str) -> Path:
        """A file that the driver left."""
        return self.folder / name

    def read(self, name: str) -> Any:
        try:
            return files.read_json(self.folder / name)
        except ValueError as error:
            raise ClusterError(f"{self.folder / name} is damaged: {error}") from None

    def load(self, name: str) -> Any:
        return pickle.loads((self.folder / f"{name}.pickle").read_bytes())


class Followed(Record, ABC):
    """A record on the user's machine, with the way to the cluster that has its job."""

    @abstractmethod
    def status(self) -> Status:
        """The status now."""

    @abstractmethod
    def ask_to_cancel(self) -> None: ...

    @abstractmethod
    def dashboard(self) -> str | None:
        """The address of the cluster's dashboard, while there is one."""

    def token_file(self) -> Path | None:
        return None

    def is_waiting_for_cluster(self) -> bool:
        return False

    def error(self) -> ScaldbookError | None:
        error: ScaldbookError | None = self.load("error") if self.status() == "failed" else None
        return error

    def printed(self, tail: int | None) -> bytes:
        with self.log.open("rb") as log:
            log.seek(0 if tail is None else max(0, self.log.stat().st_size - tail))
            return log.read()


def abort_all(pickled_writes: bytes) -> bool:
    """False means that some are left: this process lacks a module or a password, say."""
    try:
        for write in pickle.loads(pickled_writes):
            write.abort()
    except Exception:
        return False
    return True


def _without_secrets(error: ScaldbookError) -> bytes:
    """The error's pickle. A user's exception or a row may quote a password."""
    pickled = pickling.dumps(error)
    if not credentials.is_exposed_in(pickled):
        return pickled
    copy: ScaldbookError = pickle.loads(pickled)
    for name, value in {**vars(copy), "args": copy.args, "__cause__": copy.__cause__}.items():
        setattr(copy, name, _masked(value))
    return pickling.dumps(copy)


def _masked(value: Any) -> Any:
    if isinstance(value, Place) or not credentials.is_exposed_in(pickling.dumps(value)):
        return value  # A place's text is masked already.
    if isinstance(value, dict):
        return {_masked(key): _masked(each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_masked, value))
    if isinstance(value, BaseException):
        return RuntimeError(credentials.redacted(repr(value)))
    return credentials.redacted(value) if isinstance(value, str) else None

"""A job on a remote cluster, whose record here is a copy of the one that its driver keeps.

Ray Jobs has no channel for results. The driver's record is among the logs of its node, which the
dashboard serves. Nothing is recorded here as ended until Ray says so: an address that does not
answer, or that leads to another cluster for now, may do better later.
"""

import contextlib
import hashlib
import io
import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scaldbook.credentials import redacted
from scaldbook.errors import ClusterError, ScaldbookError
from scaldbook.runners.outcome import Outcome, Progress
from scaldbook.runners.ray import files, result
from scaldbook.runners.ray.cluster import log_tail
from scaldbook.runners.ray.record import STAGING, Followed, Status
from scaldbook.runners.ray.remote import connection, start
from scaldbook.runners.ray.remote.endpoint import Endpoint, MissingError, UnreachableError

RECORDS = "scaldbook"
"""The folder of records, within Ray's folder of logs."""

PRINTED = "printed.jsonl"

_POLL_SECONDS = 0.2
_PATIENCE_SECONDS = 10  # With a cluster that has just stopped answering.
_REST_SECONDS = 1  # A list of jobs asks a silent cluster just once.
_EAGER_BYTES = 64 * 2**20


def envelope_name(job_id: str) -> str:
    """The package that takes a job's plan and secrets to its driver."""
    return f"scaldbook-job-{job_id}.zip"


class RemoteJob(Followed):
    _asked_at = -float("inf")
    _live: Status = "pending"
    _lost: ClusterError | None = None

    @property
    def endpoint(self) -> Endpoint:
        about = self.about()
        return connection.endpoint_at(about["address"], may_look=about["ambient_token"])

    def dashboard(self) -> str:
        return self.endpoint.address

    def status(self) -> Status:
        if not self.has_ended() and time.monotonic() - self._asked_at > _POLL_SECONDS:
            self._lost = self._follow()
            self._asked_at = time.monotonic()
        if ending := self.read("end.json"):
            status: Status = ending["status"]
            return status
        return "failed" if self._lost else self._live

    def error(self) -> ScaldbookError | None:
        return super().error() if self.has_ended() else self._lost

    def progress(self) -> Progress:
        """A pipe's plan shows its last job's, come what may."""
        with contextlib.suppress(ClusterError):
            self.status()
        return super().progress()

    def outcome(self) -> Outcome:
        self.status()
        return super().outcome()

    def printed(self, tail: int | None) -> bytes:
        if self.status() in ("pending", "running"):
            with contextlib.suppress(UnreachableError):
                self._copy_log()
        return super().printed(tail)

    def ask_to_cancel(self) -> None:
        self.endpoint.stop(self.id)

    def file(self, name: str) -> Path:
        if not (self.folder / name).exists():
            try:
                self._copy(self.endpoint.job(self.id)["driver_node_id"], name)
            except (MissingError, UnreachableError) as error:
                raise ClusterError(f"Job {self.id} left its rows on the cluster. {error}") from None
        return self.folder / name

    def take_back_envelope(self) -> None:
        """Empty it, if no driver has come for it."""
        if self.endpoint.has_package(envelope_name(self.id)):
            self.endpoint.put_package(envelope_name(self.id), b"")

    def remove_markers(self) -> None:
        for marker in self.about()["markers"]:
            with contextlib.suppress(OSError):
                Path(marker).unlink()

    def delete(self) -> None:
        with contextlib.suppress(ClusterError):
            self.remove_markers()
            if self.has_ended():
                self._release()
        super().delete()

    def _follow(self) -> ClusterError | None:
        """Bring the copy up to date, or say why the job is lost."""
        endpoint = self.endpoint
        if endpoint.answered_at + _PATIENCE_SECONDS < endpoint.failed_at > _ago(_REST_SECONDS):
            return self._silence(f"The Ray cluster at {endpoint.address} cannot be reached.")
        # A cluster that nobody has asked for a while still gets several tries.
        heard_at = max(endpoint.answered_at, _ago(0.8 * _PATIENCE_SECONDS))
        while True:
            try:
                self._update(endpoint.job(self.id))
            except MissingError:
                return ClusterError(
                    f"The Ray cluster at {endpoint.address} does not know job {self.id}. "
                    "It has been restarted, or never got the job, or is another cluster."
                )
            except UnreachableError as error:
                if heard_at < _ago(_PATIENCE_SECONDS):
                    return self._silence(str(error))
                time.sleep(_POLL_SECONDS)
            else:
                return None

    def _silence(self, reason: str) -> ClusterError:
        return ClusterError(f'{reason}\nIf it is still up, attach("{self.id}") when it answers.')

    def _update(self, job: Mapping[str, Any]) -> None:
        node = job.get("driver_node_id")
        if job.get("error_type") == "JOB_SUPERVISOR_ACTOR_DIED":
            node = None  # It may have gone, and cannot be asked.
        if job["status"] in ("PENDING", "RUNNING"):
            # There is progress once the checks have passed.
            self._live = (
                "running" if node and self._copy_if_there(node, "progress.json") else "pending"
            )
            return
        with files.lock(self.folder / "copying"):
            if not self.has_ended():
                self._finish(job, node)

    def _finish(self, job: Mapping[str, Any], node: str | None) -> None:
        self.remove_markers()
        self.take_back_envelope()
        self._copy_log()
        if node and (ending := self._ending(node)):
            for name in ending["files"]:
                self._copy(node, name)
            for name in ("progress.json", *[PRINTED] * self.about()["watched"]):
                self._copy_if_there(node, name)
            is_whole = ending["status"] != "succeeded" or self._copy_result(node)
            ended = self.about()["submitted"] + (job["end_time"] - job["start_time"]) / 1000
            files.write_json(self.folder / "end.json", ending | {"ended": ended})
            if is_whole:
                self._release()
            return
        if node:
            self._copy_if_there(node, STAGING)
        if job["status"] == "FAILED":
            self.end("failed", self._death(job))
        else:  # One that succeeded did so long ago, and its record has been pruned.
            self.end("cancelled" if job["status"] == "STOPPED" else "succeeded")
        self._release()

    def _ending(self, node: str) -> dict[str, Any] | None:
        data = io.BytesIO()
        try:
            self.endpoint.download(node, f"{RECORDS}/{self.id}/end.json", data)
        except MissingError:
            return None
        return dict(json.loads(data.getvalue()))

    def _death(self, job: Mapping[str, Any]) -> ClusterError:
        _, refused, problems = self.log.read_text().partition(start.REFUSAL)
        if refused:
            return ClusterError(refused + problems.rstrip())
        said = job.get("message") or log_tail(self.log)
        return ClusterError(redacted(f"The job's driver died, or never started. Ray says: {said}"))

    def _copy_result(self, node: str) -> bool:
        """A small result is copied at once, as the cluster may be gone when it is wanted."""
        if (self.folder / "sink.pickle").exists():
            return True
        self._copy(node, result.INDEX)
        pieces = [result.Piece(*each) for each in self.read(result.INDEX)]
        if sum(piece.size for piece in pieces) > _EAGER_BYTES:
            return False
        for piece in pieces:
            self._copy(node, piece.name)
        return True

    def _release(self) -> None:
        """Let the next job on the cluster delete the driver's record."""
        files.write(files.make_private(released(self.about()["address"])) / self.id, b"")

    def _copy_log(self) -> None:
        with contextlib.suppress(ClusterError):  # Its node may have gone.
            files.write(self.log, redacted(self.endpoint.logs(self.id)).encode(errors="replace"))

    def _copy_if_there(self, node: str, name: str) -> bool:
        with contextlib.suppress(MissingError):
            self._copy(node, name)
        return (self.folder / name).exists()

    def _copy(self, node: str, name: str) -> None:
        files.make_private((self.folder / name).parent)
        with files.writing(self.folder / name) as file:
            self.endpoint.download(node, f"{RECORDS}/{self.id}/{name}", file)


def released(address: str) -> Path:
    """A folder that names the jobs whose records on that cluster are no longer needed."""
    return files.home("released") / hashlib.sha256(address.encode()).hexdigest()[:16]


def _ago(seconds: float) -> float:
    return time.monotonic() - seconds

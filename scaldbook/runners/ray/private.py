"""A job on the private cluster. Its driver writes the very record that the user reads.

jobs/ID/driver   locked by the driver
       /cancel   there once someone has asked for that
"""

import pickle
from pathlib import Path
from typing import BinaryIO, Self

from scaldbook.errors import ClusterError
from scaldbook.runners.ray import files, pickling
from scaldbook.runners.ray.caller import Caller
from scaldbook.runners.ray.cluster import Cluster, log_tail
from scaldbook.runners.ray.record import Followed, Status
from scaldbook.runners.run import Run


class PrivateJob(Followed):
    @classmethod
    def submit(cls, run: Run) -> Self:
        """Save the run as it is now, and put it in the private cluster's queue."""
        pickled = pickling.dumps(run)
        with cls.creating(run, pickled) as job, Cluster.joined() as cluster:
            job.announce(run, cluster=str(cluster.folder))
            cluster.add_job(job.folder, pickle.dumps(Caller.current(pickled)))
        return job

    @property
    def cluster(self) -> Cluster:
        return Cluster(Path(self.about()["cluster"]))

    @property
    def caller_key(self) -> bytes:
        """Where its caller waits for its driver, in the memory of Ray's head."""
        return f"scaldbook-caller-{self.id}".encode()

    def dashboard(self) -> str | None:
        return self.cluster.jobs_url if self.cluster.is_serving() else None

    def token_file(self) -> Path | None:
        return self.cluster.token_file if self.cluster.is_serving() else None

    def is_waiting_for_cluster(self) -> bool:
        return self.status() == "pending" and self.cluster.address is None

    def driving(self) -> BinaryIO:
        """A file that marks this process as the job's driver while it is open."""
        return files.lock(self.folder / "driver")

    def ask_to_cancel(self) -> None:
        files.write(self.folder / "cancel", b"")

    def is_cancelled(self) -> bool:
        """Whether its driver should stop. Deleting the folder cancels the job too."""
        return (self.folder / "cancel").exists() or self.has_ended() or not self.folder.exists()

    def status(self) -> Status:
        """A job that nothing is left to end is ended here."""
        if not self.has_ended():
            cluster = self.cluster
            # A driver takes its lock before it looks for `cancel` or reports progress, and ends
            # the job before it lets go. So the lock must be tested after those two.
            cancelled, started = self.is_cancelled(), (self.folder / "progress.json").exists()
            if files.is_locked(self.folder / "driver"):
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
        status: Status = self.read("end.json")["status"]
        return status

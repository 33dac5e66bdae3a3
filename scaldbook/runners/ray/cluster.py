"""One life of the private cluster, as a folder that kernels, drivers and its supervisor share.

    clusters/gate              locked by whoever starts, joins or retires a cluster
    clusters/KEY.json          names the cluster that takes new work from this Python installation
    clusters/KEY-ID.log        why it failed; deleted if it did not
    clusters/KEY-ID/alive      locked by the supervisor
                   /attached   locked, shared, by each attached driver
                   /jobs/ID    a link to each job that has not ended
                   /inbox      a pipe that takes each job's caller to the supervisor's memory
                   /head.json  the head's address, once it is up

Locks end with their process, so a crash never leaves a cluster that seems alive.
"""

import contextlib
import hashlib
import importlib.util
import os
import secrets
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

import psutil

from scaldbook.errors import ClusterError
from scaldbook.runners.ray import environment, files


@dataclass(frozen=True)
class Cluster:
    folder: Path

    @classmethod
    def current(cls) -> Self | None:
        """The cluster that takes this Python installation's work, if one is alive."""
        clusters = files.home("clusters")
        name = files.read_json(clusters / f"{_installation_key()}.json")
        return cluster if name and (cluster := cls(clusters / name)).is_alive() else None

    @classmethod
    @contextlib.contextmanager
    def joined(cls) -> Iterator[Self]:
        """The current cluster, which may be just starting. It cannot retire inside the block."""
        clusters = files.make_private(files.home("clusters"))
        with gate(clusters):
            yield cls.current() or cls._start(clusters)

    @classmethod
    def _start(cls, clusters: Path) -> Self:
        # A bad setting is an error here, where the user sees it.
        environment.idle_seconds(), environment.object_store_bytes(), environment.cpus()
        cluster = cls(
            files.make_private(clusters / f"{_installation_key()}-{secrets.token_hex(4)}")
        )
        files.make_private(cluster.queue)
        os.mkfifo(cluster.folder / "inbox", 0o600)
        environment.prepare(cluster.folder)
        # The supervisor inherits the lock, so the cluster is alive from this moment.
        with (
            files.lock(cluster.folder / "alive") as alive,
            files.open_private(cluster.log) as log,
            (cluster.folder / "inbox").open("r+b", buffering=0) as inbox,
        ):
            files.write_json(cluster._pointer, cluster.folder.name)
            inherited = (alive.fileno(), inbox.fileno())
            supervisor = environment.command("supervisor", cluster.folder, *inherited)
            # The shell exits at once, so the supervisor is no child of the user's process.
            cluster.spawn(["/bin/sh", "-c", '"$@" &', "sh", *supervisor], log, *inherited).wait()
        return cluster

    def spawn(self, command: list[str], log: BinaryIO, *inherit: int) -> subprocess.Popen[bytes]:
        """Start a process of this cluster, out of reach of the terminal's Ctrl-C."""
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=environment.variables(self.folder, os.environ),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=inherit,
            start_new_session=True,
        )

    @property
    def queue(self) -> Path:
        return self.folder / "jobs"

    @property
    def log(self) -> Path:
        return self.folder.with_suffix(".log")

    @property
    def _pointer(self) -> Path:
        return self.folder.with_name(self.folder.name.split("-")[0] + ".json")

    @property
    def address(self) -> str | None:
        """Where drivers connect, or None while the head is starting."""
        address: str | None = (files.read_json(self.folder / "head.json") or {}).get("address")
        return address

    @property
    def jobs_url(self) -> str | None:
        url: str | None = (files.read_json(self.folder / "head.json") or {}).get("jobs_url")
        return url

    @property
    def token_file(self) -> Path:
        return self.folder / "token"

    def announce(self, address: str, jobs_url: str) -> None:
        files.write_json(self.folder / "head.json", {"address": address, "jobs_url": jobs_url})

    def jobs(self) -> list[Path]:
        """The folders of the jobs that have not ended, oldest first."""
        return sorted(link.resolve() for link in self.queue.glob("*"))

    def add_job(self, folder: Path, caller: bytes) -> None:
        """The first line break ends what a submitter that was killed left half written."""
        with contextlib.suppress(OSError):  # The supervisor has died, which the job will report.
            descriptor = os.open(self.folder / "inbox", os.O_WRONLY | os.O_NONBLOCK)
            os.set_blocking(descriptor, True)
            with os.fdopen(descriptor, "wb") as inbox:
                inbox.write(f"\n{folder.name} {caller.hex()}\n".encode())
        (self.queue / folder.name).symlink_to(folder)

    def remove_job(self, folder: Path) -> None:
        (self.queue / folder.name).unlink(missing_ok=True)

    def attachment(self) -> BinaryIO:
        """A file that keeps the cluster from being idle while it is open."""
        return files.lock(self.folder / "attached", shared=True)

    def is_alive(self) -> bool:
        return files.is_locked(self.folder / "alive")

    def is_serving(self) -> bool:
        """Whether it is alive and has not been retired."""
        return files.read_json(self._pointer) == self.folder.name and self.is_alive()

    def has_attached(self) -> bool:
        return files.is_locked(self.folder / "attached", shared=True)

    def is_idle(self) -> bool:
        return not self.jobs() and not self.has_attached()

    def retire(self, *, only_if_idle: bool = False) -> None:
        """Send new work to another cluster. This one's drivers and supervisor then stop."""
        with contextlib.suppress(FileNotFoundError), gate(self.folder.parent):
            current = files.read_json(self._pointer) == self.folder.name
            if current and (not only_if_idle or self.is_idle()):
                self._pointer.unlink()

    def stopped_error(self) -> ClusterError:
        """What to tell a run that the cluster left unfinished."""
        reason = log_tail(self.log) or "It was shut down or killed."
        return ClusterError(f"The private Ray cluster stopped before the run ended.\n{reason}")

    def link_temporary(self, folder: Path) -> None:
        """Note a folder elsewhere that `remove` must delete."""
        (self.folder / "temporary").symlink_to(folder)

    def processes(self) -> list[psutil.Process]:
        """The processes that were started for this cluster, even if their parents are gone."""
        token = str(self.token_file)
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get(environment.TOKEN_PATH) == token
        ]

    def remove(self) -> None:
        """Kill its processes, other than this one, and delete its files."""

        def kill_all() -> bool:
            found = [process for process in self.processes() if process.pid != os.getpid()]
            for process in found:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            return not found

        files.wait_until(kill_all, timeout=10)
        self.retire()
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree((self.folder / "temporary").readlink(), ignore_errors=True)
        if not log_tail(self.log):
            self.log.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)


def gate(clusters: Path) -> BinaryIO:
    return files.lock(clusters / "gate")


def remove_crashed(clusters: Path) -> None:
    """Clear away after supervisors that were killed."""
    with contextlib.suppress(FileNotFoundError):
        with gate(clusters):
            found = [Cluster(folder) for folder in clusters.iterdir() if folder.is_dir()]
            crashed = [cluster for cluster in found if not cluster.is_alive()]
        for cluster in crashed:
            cluster.remove()


def log_tail(log: Path) -> str:
    try:
        return "\n".join(log.read_text(errors="replace").strip().splitlines()[-20:])
    except FileNotFoundError:
        return ""


def _installation_key() -> str:
    """Equal for two processes only if each can run on a cluster that the other started."""
    ray = importlib.util.find_spec("ray")
    if ray is None or ray.origin is None:
        raise ClusterError("Ray is not installed. Run: pip install 'ray[default]'")
    installed = Path(ray.origin).stat().st_mtime_ns
    machine = socket.gethostname()  # A home folder may be shared over the network.
    parts = (files.FORMAT, machine, sys.prefix, sys.version, environment.PACKAGE_ROOT, installed)
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]

"""The private cluster's one Ray node, and its Jobs service."""

import contextlib
import math
import shlex
import tempfile
from pathlib import Path
from typing import Any

# `ray.init` fixes one port, and `ray start` opens a Ray Client port. Both are wrappers of these.
from ray._private.node import Node
from ray._private.parameter import RayParams
from ray._private.utils import get_num_cpus, write_ray_address
from ray.exceptions import RayError
from ray.job_submission import JobSubmissionClient

from scaldbook.runners.ray import environment
from scaldbook.runners.ray.cluster import Cluster
from scaldbook.runners.ray.private import PrivateJob

_ANY_PORT = 0
_ANSWER_SECONDS = 20
_MOST_IO_WORKERS = 4  # Ray's default, whatever the machine.
# A Unix socket's path has at most 103 bytes, of which Ray takes about 70 and our folders 23.
_LONGEST_TEMPORARY_ROOT = 8


class Head:
    """Ray's processes, which die with this one."""

    def __init__(self, cluster: Cluster) -> None:
        private = _temporary_folder()
        cluster.link_temporary(private)
        temporary = str(private / "ray")  # Ray opens the folder that it is given to every user.
        cpus = environment.cpus() or get_num_cpus()
        options: dict[str, Any] = {
            "temp_dir": temporary,
            "object_spilling_directory": str(cluster.folder / "spill"),  # /tmp is often in memory.
            "object_store_memory": environment.object_store_bytes(),
            "num_cpus": cpus,
            "num_gpus": 0,
            "resources": {"TPU": 0},  # Ray would ask a metadata address about one that it found.
            "include_dashboard": True,  # It serves Ray Jobs.
            "dashboard_port": _ANY_PORT,
            "dashboard_agent_listen_port": _ANY_PORT,
            "no_monitor": True,
            "include_log_monitor": False,
            "enable_object_reconstruction": True,
            # Each is a pair of processes, to spill and to restore, of about 70 MB together.
            "_system_config": {"max_io_workers": min(_MOST_IO_WORKERS, math.ceil(cpus / 2))},
        }
        self._node: Any = Node(
            RayParams(**options), head=True, shutdown_at_exit=False, ray_init_cluster=True
        )
        # Ray Jobs reads this when the machine has several clusters.
        write_ray_address(self._node.gcs_address, temporary)
        jobs_url = f"http://{self._node.webui_url}"
        cluster.announce(self._node.gcs_address, jobs_url)
        self._jobs = JobSubmissionClient(jobs_url)

    def dead_processes(self) -> list[str]:
        return [name for name, _ in self._node.dead_processes()]

    def start(self, job: PrivateJob, caller: bytes) -> None:
        try:
            memory = self._node.get_gcs_client()
            memory.internal_kv_put(job.caller_key, caller, True, None, _ANSWER_SECONDS)
        except RayError as error:
            raise RuntimeError(error) from error
        driver = shlex.join(environment.command("early", self._node.gcs_address, job.folder))
        entrypoint = f"exec {driver} >>{shlex.quote(str(job.log))} 2>&1"
        self._jobs.submit_job(entrypoint=entrypoint, submission_id=job.id)

    def forget(self, job: PrivateJob) -> None:
        """Drop the caller of a job whose driver never took it."""
        with contextlib.suppress(RayError):  # A head that has died has forgotten it.
            memory = self._node.get_gcs_client()
            memory.internal_kv_del(job.caller_key, False, None, _ANSWER_SECONDS)

    def why_ended(self, job: PrivateJob) -> str | None:
        """What Ray says of a job that it has finished with."""
        info = self._jobs.get_job_info(job.id)
        return (info.message or str(info.status)) if info.status.is_terminal() else None


def _temporary_folder() -> Path:
    root = tempfile.gettempdir()
    fits = len(root.encode()) <= _LONGEST_TEMPORARY_ROOT
    return Path(tempfile.mkdtemp(prefix="scaldbook-", dir=root if fits else "/tmp"))

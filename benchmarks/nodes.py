"""A real Ray cluster of several nodes on this machine, whose nodes and workers can be killed."""

import logging
import os
import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from scaldbook.runners.outcome import Outcome, Progress
from scaldbook.runners.ray import environment
from scaldbook.runners.ray.caller import Caller
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import execute

_SETTINGS = {
    "max_direct_call_object_size": 1000,  # Smaller objects live in the driver, and are never lost.
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 200,
    "health_check_failure_threshold": 3,
    "object_timeout_milliseconds": 100,
}


class Nodes:
    """A head with this process as its driver and no CPU, and `workers`, which have one each."""

    def __init__(self, cluster: Any) -> None:
        self._cluster, self.workers = cluster, list[Any]()

    def add(self) -> None:
        self.workers.append(self._cluster.add_node(num_cpus=1, resources={"TPU": 0}))

    def kill_workers(self, place: int) -> int:
        """Kills the node's worker processes, and says how many there were."""
        (raylet,) = self.workers[place].all_processes["raylet"]
        killed = 0
        for child in psutil.Process(raylet.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                title = " ".join(child.cmdline())
                if title.startswith("ray::") and "Agent" not in title:
                    child.kill()
                    killed += 1
        return killed

    def kill_node(self, place: int) -> None:
        """With no warning, as when a machine loses power. Its objects go with it."""
        node = self.workers.pop(place)
        raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
        for process in [raylet, *raylet.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGKILL)
        node.kill_all_processes(check_alive=False, allow_graceful=False, wait=True)
        self._cluster.worker_nodes.remove(node)

    def run(self, run: Run, on_progress: Callable[[Progress], None] = lambda _: None) -> Outcome:
        from scaldbook.runners.ray.backend import RayBackend

        backend = RayBackend(Caller.current(), lambda: None, lambda _: None)
        return execute(run, backend, on_progress)


@contextmanager
def nodes(workers: int = 2, **settings: object) -> Iterator[Nodes]:
    """It changes this process's environment, and must come before Ray is imported."""
    with tempfile.TemporaryDirectory(prefix="nodes-", dir="/tmp") as folder, ExitStack() as stack:
        environment.prepare(Path(folder))
        os.environ.pop("RAY_ADDRESS", None)
        os.environ |= environment.variables(Path(folder), os.environ) | {"RAY_TMPDIR": folder}
        import ray
        from ray.cluster_utils import Cluster

        # As in Ray without its extras. The full agent is most of the cost of starting a node.
        lacking = "ray._private.utils.get_dashboard_dependency_error"
        stack.enter_context(patch(lacking, return_value=ImportError()))
        head = {"num_cpus": 0, "resources": {"TPU": 0}, "include_dashboard": False}
        head |= {"include_log_monitor": False, "no_monitor": True}
        cluster = Cluster(True, head_node_args=head | {"_system_config": _SETTINGS | settings})
        stack.callback(cluster.shutdown)
        stack.enter_context(
            ray.init(cluster.address, log_to_driver=False, logging_level=logging.CRITICAL)
        )
        started = Nodes(cluster)
        for _ in range(workers):
            started.add()
        yield started

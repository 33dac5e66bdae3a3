"""What a cluster has to offer, which changes as nodes come and go."""

import threading
import time
from collections.abc import Callable
from typing import Any

import ray

from scaldbook.errors import ClusterError
from scaldbook.runners.ray import environment

_FRESH_SECONDS = 1.0
_STORE_SHARES = 1.5  # A task's inputs and outputs are in the store, and are much of its memory.
_UNKNOWN_BYTES = 2**32

_nodes: Callable[[], list[Any]] = ray.nodes


class Capacity:
    def __init__(self) -> None:
        self._nodes = _nodes()
        self._dead_at_first = self._dead()
        self._idle_cpus = 1.0
        self._looked_at = self._served_at = time.monotonic()
        self._looking = threading.Thread()

    def refresh(self) -> None:
        """Asks on a thread, since Ray takes a minute to give up on a head that died."""
        if time.monotonic() > self._looked_at + _FRESH_SECONDS and not self._looking.is_alive():
            self._looked_at = time.monotonic()
            self._looking = threading.Thread(target=self._look, daemon=True)
            self._looking.start()

    def _look(self) -> None:
        self._nodes, self._idle_cpus = _nodes(), ray.available_resources().get("CPU", 0)

    @property
    def cpus(self) -> int:
        return int(sum(node["CPU"] for node in self._workers()))

    @property
    def can_lose_objects(self) -> bool:
        """The only node is the driver's, whose objects last as long as the run."""
        return len(self._nodes) > 1 or not self.cpus

    @property
    def task_bytes(self) -> int:
        shares = (
            min(node.get("memory", 0), _STORE_SHARES * node["object_store_memory"]) / node["CPU"]
            for node in self._workers()
        )
        return int(min(shares, default=0)) or _UNKNOWN_BYTES

    @property
    def node_bytes(self) -> int:
        sizes = (node.get("memory", 0) + node["object_store_memory"] for node in self._workers())
        return int(min(sizes, default=_UNKNOWN_BYTES))

    def served(self) -> None:
        """A task has just finished, or the run has just asked for one."""
        self._served_at = time.monotonic()

    def check(self, started: bool) -> None:
        """Raises if the run has waited too long for a CPU. Some task of its may have `started`."""
        lost = self._dead() - self._dead_at_first
        # After a loss, it may be our own lost tasks that have the CPUs.
        if self.cpus and (started or lost or self._idle_cpus >= 1):
            self.served()
        elif time.monotonic() - self._served_at > (seconds := environment.wait_seconds()):
            cause = f"other work has held all {self.cpus} of the cluster's"
            if not self.cpus:
                cause = "the cluster has no node with one"
                cause += f" left, after {lost} died" if lost else ""
            raise ClusterError(
                f"The run waited {seconds:g} s for a CPU, and {cause}. Add nodes or, to wait "
                "longer for them, set SCALDBOOK_WAIT_SECONDS."
            )

    def _workers(self) -> list[dict[str, float]]:
        alive = (node["Resources"] for node in self._nodes if node["Alive"])
        return [resources for resources in alive if resources.get("CPU", 0) >= 1]

    def _dead(self) -> int:
        return sum(not node["Alive"] for node in self._nodes)

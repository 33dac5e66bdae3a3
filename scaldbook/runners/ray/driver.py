"""What the driver of a job and an attached driver have in common."""

import logging
from collections.abc import Callable

import ray

from scaldbook.errors import ScaldbookError
from scaldbook.runners.outcome import Outcome, Progress
from scaldbook.runners.ray import backend, files, worker
from scaldbook.runners.ray.caller import Caller
from scaldbook.runners.ray.cluster import Cluster
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import execute


class Cancelled(BaseException):
    """Nobody wants the run any more."""


class Driver:
    """This process's connection to a cluster. `is_cancelled` is polled, so it must be cheap.

    One that `stays` for more runs starts all its workers, whether the first needs them or not.
    """

    def __init__(self, cluster: Cluster, is_cancelled: Callable[[], bool], *, stays: bool) -> None:
        self._cluster, self._is_cancelled, self._stays = cluster, is_cancelled, stays
        self._slots = 0

    def run(
        self,
        caller: Caller,
        load: Callable[[], Run],
        on_progress: Callable[[Progress], None],
        on_printed: Callable[[worker.Printed], None],
    ) -> Outcome:
        """Raises only `Cancelled` or a `ScaldbookError`, after removing what the run staged."""
        try:
            if not self._slots:
                self._connect()
            caller.enter()  # The plan may refer to the caller's modules.
            tasks = backend.RayBackend(self._slots, caller, self._check, on_printed)
            return execute(load(), tasks, on_progress)
        except (Cancelled, ScaldbookError):
            raise
        except BaseException as error:
            raise worker.unexpected("The driver", error) from error

    def _connect(self) -> None:
        def address() -> str | None:
            self._check()
            return self._cluster.address

        files.wait_until(address)
        ray.init(address(), log_to_driver=False, logging_level=logging.ERROR)
        self._slots = backend.count_slots()
        if self._stays:
            backend.warm_up(self._slots)

    def _check(self) -> None:
        # Stopping here, and not on a signal, means that no commit is ever cut short.
        if self._is_cancelled():
            raise Cancelled
        if not self._cluster.is_serving():
            raise self._cluster.stopped_error()

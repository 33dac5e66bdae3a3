"""The scheduler's tasks as plain Ray Core tasks, in a process that is a Ray driver."""

import pickle
import uuid
from collections.abc import Callable, Generator, Sequence
from itertools import islice
from typing import Any

import polars as pl
import ray
from ray.exceptions import RayError, RayTaskError, WorkerCrashedError

from scaldbook.errors import ClusterError
from scaldbook.runners.backend import Finished, Ref, Task
from scaldbook.runners.ray import frames, pickling, worker
from scaldbook.runners.ray.caller import Caller

_RETRIES = 3
_INLINE_BYTES = 32 * 2**10  # Less is quicker to send with each task than to fetch from the store.
_CHECK_SECONDS = 0.1
_GRACE_SECONDS = 0.25
_KILL_SECONDS = 10

# Ray retries only a task whose worker died, never one that raised.
_run_task: Any = ray.remote(max_retries=_RETRIES)(worker.run_task)
_warm_up: Any = ray.remote(worker.warm_up)


def count_slots() -> int:
    return max(1, int(ray.cluster_resources().get("CPU", 0)))


def warm_up(slots: int) -> None:
    """Have Ray start its workers now. Nothing waits for them."""
    for _ in range(slots):
        _warm_up.remote()


class RayBackend:
    """One run's tasks. `check` is called while they run, and raises to stop them."""

    def __init__(
        self,
        slots: int,
        caller: Caller,
        check: Callable[[], None],
        on_printed: Callable[[worker.Printed], None],
    ) -> None:
        self.slots = slots
        self._caller = pickle.dumps(caller)
        self._check, self._on_printed = check, on_printed
        self._objects: Sequence[object] = ()  # Held so that no other object takes one's `id`.
        self._indexes: dict[int, int] = {}
        self._shared: Ref = None

    def share(self, objects: Sequence[object]) -> None:
        self._objects = tuple(objects)
        self._indexes = {id(each): index for index, each in enumerate(self._objects)}
        buffers: list[pickle.PickleBuffer] = []
        data = pickling.dumps(self._objects, buffers=buffers)
        parts = [pickle.PickleBuffer(self._caller), pickle.PickleBuffer(data), *buffers]
        shared = worker.Shared(uuid.uuid4().hex, parts)
        size = sum(memoryview(part).nbytes for part in parts)
        self._shared = shared if size < _INLINE_BYTES else ray.put(shared)

    def run(self, tasks: Sequence[Task]) -> Generator[Finished, None, None]:
        if self._shared is None:
            self.share(())
        waiting = enumerate(tasks)
        running: dict[Ref, tuple[int, list[Ref]]] = {}  # By the reference to each one's report.
        try:
            while True:
                self._check()
                # One task waits behind each that runs, so no worker waits for the driver.
                for index, task in islice(waiting, 2 * self.slots - len(running)):
                    *outputs, report = self._submit(task)
                    running[report] = (index, outputs)
                if not running:
                    return
                for report in ray.wait(list(running), timeout=_CHECK_SECONDS)[0]:
                    index, outputs = running.pop(report)
                    yield Finished(index, outputs, self._read(report, tasks[index].name))
        finally:
            _stop(list(running))

    def fetch(self, refs: Sequence[Ref]) -> list[pl.DataFrame]:
        return [frames.unpack(packed) for packed in self._get(list(refs), "fetching the result")]

    def _submit(self, task: Task) -> list[Ref]:
        work = pickling.dumps(task.work, self._indexes)
        named = _run_task.options(name=task.name, num_returns=task.outputs + 1)
        refs = named.remote(self._shared, work, *task.inputs)
        return refs if task.outputs else [refs]

    def _read(self, report: Ref, name: str) -> Any:
        [(data, printed)] = self._get([report], name)
        self._relay(printed)
        return pickle.loads(data)

    def _get(self, refs: list[Ref], name: str) -> list[Any]:
        try:
            return ray.get(refs)
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
        if isinstance(cause, worker.TaskError):
            data, printed = cause.args
            self._relay(printed)
            raise pickle.loads(data)
        self._check()
        if isinstance(cause, WorkerCrashedError):
            raise ClusterError(
                f"A worker died each of the {_RETRIES + 1} times that it ran `{name}`. "
                "A function may crash its process, or need more memory than there is."
            )
        raise ClusterError(f"Ray could not finish `{name}`: {cause}")

    def _relay(self, printed: worker.Printed) -> None:
        if any(printed):
            self._on_printed(printed)


def _stop(reports: list[Ref]) -> None:
    """Return when none of these tasks is running. Short ones finish, and so keep their workers."""
    if left := _unfinished(reports, _GRACE_SECONDS):
        for report in reversed(left):  # Those that wait go first, or they would start.
            ray.cancel(report, force=True)
        _unfinished(left, _KILL_SECONDS)


def _unfinished(reports: list[Ref], timeout: float) -> list[Ref]:
    return ray.wait(reports, num_returns=len(reports), timeout=timeout)[1] if reports else []

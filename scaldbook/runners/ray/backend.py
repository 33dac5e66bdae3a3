"""The scheduler's tasks as plain Ray Core tasks, in a process that is a Ray driver."""

import pickle
import uuid
from collections.abc import Callable, Generator, Sequence
from concurrent import futures
from itertools import islice
from typing import Any, NamedTuple

import polars as pl
import ray
from ray import exceptions

from scaldbook.errors import ClusterError, LimitError
from scaldbook.runners.backend import Finished, LostRowsError, Ref, Task
from scaldbook.runners.ray import pickling, worker
from scaldbook.runners.ray.caller import Caller
from scaldbook.runners.ray.capacity import Capacity
from scaldbook.runners.ray.seals import opened

_RETRIES = 3
_INLINE_BYTES = 32 * 2**10  # Less is quicker to send with each task than to fetch from the store.
_CHECK_SECONDS = 0.1
_GRACE_SECONDS = 0.25
_KILL_SECONDS = 10

# Ray runs a task again only if its worker died or its frames were lost, never if it raised.
_run_task: Any = ray.remote(max_retries=_RETRIES)(worker.run_task)
_warm_up: Any = ray.remote(worker.warm_up)


def count_slots() -> int:
    return max(1, int(ray.cluster_resources().get("CPU", 0)))


def warm_up(slots: int) -> None:
    """Have Ray start its workers now. Nothing waits for them."""
    for _ in range(slots):
        _warm_up.remote()


class _Running(NamedTuple):
    place: int
    stream: ray.ObjectRefGenerator
    tries: int


class RayBackend:
    """One run's tasks. `check` is called while they run, and raises to stop them.

    A reference is an object's and the seal that it must have.
    """

    def __init__(
        self,
        caller: Caller,
        check: Callable[[], None],
        on_printed: Callable[[worker.Printed], None],
    ) -> None:
        self._capacity = Capacity()
        self._caller = pickle.dumps(caller)
        self._check, self._on_printed = check, on_printed
        self._objects: Sequence[object] = ()  # Held so that no other object takes one's `id`.
        self._indexes: dict[int, int] = {}
        self._shared: Ref = None

    @property
    def slots(self) -> int:
        return max(1, self._capacity.cpus)

    @property
    def task_bytes(self) -> int:
        return self._capacity.task_bytes

    @property
    def node_bytes(self) -> int:
        return self._capacity.node_bytes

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
        running: dict[Ref, _Running] = {}  # By the reference that is ready when each has ended.

        def start(place: int, task: Task, tries: int) -> None:
            stream = self._submit(task)
            running[stream.completed()] = _Running(place, stream, tries)

        self._capacity.served()
        try:
            while True:
                self._poll()
                # One task waits behind each that runs, so no worker waits for the driver.
                for place, task in islice(waiting, max(0, 2 * self.slots - len(running))):
                    start(place, task, 0)
                if not running:
                    return
                if not (ready := _ready(list(running))):
                    self._capacity.check(any(each.stream.next_ready() for each in running.values()))
                for completed in ready:
                    place, stream, tries = running.pop(completed)
                    self._capacity.served()
                    if finished := self._finished(place, stream, tasks[place].name):
                        yield finished
                    elif tries < _RETRIES:
                        start(place, tasks[place], tries + 1)
                    else:
                        raise _explained(exceptions.WorkerCrashedError(), tasks[place].name)
        finally:
            _stop(list(running))

    def fetch(self, refs: Sequence[Ref]) -> list[pl.DataFrame]:
        values = self._get([ref for ref, _ in refs], "fetching the result")
        return [opened(value, seal) for value, (_, seal) in zip(values, refs, strict=True)]

    def discard(self) -> None:
        """Ray frees an object when nothing refers to it."""

    def close(self) -> None:
        """A cache goes on fetching through it, and must not keep the plan's other caches alive."""
        self._objects, self._indexes = (), {}

    def _poll(self) -> None:
        self._check()
        self._capacity.refresh()

    def _submit(self, task: Task) -> Any:
        work = pickling.dumps(task.work, self._indexes)
        refs, seals = [ref for ref, _ in task.inputs], [seal for _, seal in task.inputs]
        by_content = self._capacity.can_lose_objects
        return _run_task.options(name=task.name).remote(
            self._shared, work, by_content, seals, *refs
        )

    def _finished(self, place: int, stream: ray.ObjectRefGenerator, name: str) -> Finished | None:
        """None if a worker died part of the way, and may have left frames among the retry's."""
        refs = list(stream)  # If Ray gave the task up, getting the last raises why.
        outputs = refs[1:-1]
        ended, attempt = self._get([refs[-1], refs[0]], name)
        if not isinstance(ended, worker.Ended) or (outputs and attempt != ended.attempt):
            return None
        self._relay(ended.printed)
        if ended.seals is None:
            raise pickle.loads(ended.pickled)
        sealed = list(zip(outputs, ended.seals, strict=True))
        return Finished(place, sealed, pickle.loads(ended.pickled))

    def _get(self, refs: list[Ref], name: str) -> list[Any]:
        try:
            try:
                return ray.get(refs, timeout=_CHECK_SECONDS)
            except exceptions.GetTimeoutError:
                pending = [ref.future() for ref in refs]
            while futures.wait(pending, _CHECK_SECONDS, futures.FIRST_EXCEPTION).not_done:
                if failed := next((f for f in pending if f.done() and f.exception()), None):
                    failed.result()
                self._poll()
                self._capacity.check(started=True)
            return [future.result() for future in pending]
        except exceptions.RayError as error:
            cause: BaseException = error
        while isinstance(cause, exceptions.RayTaskError):
            cause = cause.cause
        self._check()
        raise _explained(cause, name)

    def _relay(self, printed: worker.Printed) -> None:
        if any(printed):
            self._on_printed(printed)


def _explained(cause: BaseException, name: str) -> Exception:
    match cause:
        case exceptions.WorkerCrashedError():
            return ClusterError(
                f"A worker died each of the {_RETRIES + 1} times that it ran `{name}`. "
                "A function may crash its process, or need more memory than there is."
            )
        case exceptions.OutOfMemoryError() | exceptions.ObjectStoreFullError():
            return LimitError(
                f"A node ran out of memory in `{name}`. A function or one group may need more "
                "than the node has. If not, lower `partition_bytes`."
            )
        case exceptions.OutOfDiskError():
            return LimitError(
                f"The run does not fit in memory, and the disk that Ray spills to filled up in "
                f"`{name}`. Make room on the nodes, or give them larger disks."
            )
        case exceptions.StreamingGeneratorReplayInconsistentError():
            return LostRowsError("a task that ran again gave other rows than it first had")
        case (
            exceptions.ObjectLostError()
            | exceptions.NodeDiedError()
            | exceptions.LocalRayletDiedError()
        ):
            return LostRowsError(f"Ray could not make them again for `{name}`")
    return ClusterError(f"Ray could not finish `{name}`: {cause}")


def _ready(refs: list[Ref]) -> list[Ref]:
    """All that are ready, after a short wait for the first. A wait costs time for each ref."""
    first, rest = ray.wait(refs, timeout=_CHECK_SECONDS)
    return first + ray.wait(rest, num_returns=len(rest), timeout=0)[0] if first and rest else first


def _stop(reports: list[Ref]) -> None:
    """Return when none of these tasks is running. Short ones finish, and so keep their workers."""
    if left := _unfinished(reports, _GRACE_SECONDS):
        for report in reversed(left):  # Those that wait go first, or they would start.
            ray.cancel(report, force=True)
        _unfinished(left, _KILL_SECONDS)


def _unfinished(reports: list[Ref], timeout: float) -> list[Ref]:
    return ray.wait(reports, num_returns=len(reports), timeout=timeout)[1] if reports else []

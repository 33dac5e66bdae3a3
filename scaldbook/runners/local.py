"""Tasks on this process's threads. Polars works outside the GIL, so they use every core."""

import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from typing import Any

import polars as pl

from scaldbook.engine.context import stop_signal
from scaldbook.engine.task import returning
from scaldbook.runners import memory
from scaldbook.runners.backend import Finished, Ref, Task
from scaldbook.runners.spill import Shelf

_LIBRARY_BYTES = 200 * 10**6
_STORED_SHARE = 0.25
_WORKING_SHARE = 0.5  # The rest is for what the allocator keeps.
_LEAST_TASK_BYTES = 128 * 2**20


class LocalBackend:
    """A reference is the frame itself, or its place on disk."""

    def __init__(self, slots: int | None = None) -> None:
        self.node_bytes = memory.allowed()
        spare = max(self.node_bytes // 2, self.node_bytes - _LIBRARY_BYTES)
        working = int(_WORKING_SHARE * spare)
        affordable = max(1, working // _LEAST_TASK_BYTES)
        self.slots = slots or min(pl.thread_pool_size(), affordable)
        # A thread often waits for Polars' own pool, so twice as many keep the cores busy.
        self._threads = 1 if self.slots == 1 else min(2 * self.slots, affordable)
        self.task_bytes = working // self._threads
        self._shelf = Shelf(int(_STORED_SHARE * spare))

    def share(self, objects: Sequence[object]) -> None:
        """Threads see them already."""

    def run(self, tasks: Sequence[Task]) -> Generator[Finished]:
        if len(tasks) == 1 or self._threads == 1:
            yield from map(self._finished, range(len(tasks)), tasks)
            return
        stop = threading.Event()
        with ThreadPoolExecutor(self._threads, "scaldbook", stop_signal.set, (stop,)) as pool:
            try:
                futures = [pool.submit(self._finished, *numbered) for numbered in enumerate(tasks)]
                for future in as_completed(futures):
                    yield future.result()
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)

    def fetch(self, refs: Sequence[Ref]) -> list[pl.DataFrame]:
        return list(map(self._shelf.get, refs))

    def discard(self) -> None:
        self._shelf.discard()

    def _finished(self, index: int, task: Task) -> Finished:
        reports: list[Any] = []
        with closing(returning(task.work(self.fetch(task.inputs)), reports)) as frames:
            return Finished(index, list(map(self._shelf.put, frames)), *reports)

"""Tasks on this process's threads. Polars works outside the GIL, so they use every core."""

import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

import polars as pl

from scaldbook.engine.task import stop_signal
from scaldbook.runners.backend import Finished, Ref, Task


class LocalBackend:
    """A reference is the frame itself."""

    def __init__(self, slots: int | None = None) -> None:
        self.slots = slots or pl.thread_pool_size()

    def share(self, objects: Sequence[object]) -> None:
        """Threads see them already."""

    def run(self, tasks: Sequence[Task]) -> Generator[Finished]:
        if len(tasks) == 1 or self.slots == 1:
            yield from map(_finished, range(len(tasks)), tasks)
            return
        stop = threading.Event()
        # A thread often waits for Polars' own pool, so twice as many keep the cores busy.
        with ThreadPoolExecutor(2 * self.slots, "scaldbook", stop_signal.set, (stop,)) as pool:
            try:
                futures = [pool.submit(_finished, *numbered) for numbered in enumerate(tasks)]
                for future in as_completed(futures):
                    yield future.result()
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)

    def fetch(self, refs: Sequence[Ref]) -> list[pl.DataFrame]:
        return list(refs)


def _finished(index: int, task: Task) -> Finished:
    # Some of Polars' methods lock their frame, so threads that share rows each get a handle.
    return Finished(index, *task.work([frame.clone() for frame in task.inputs]))

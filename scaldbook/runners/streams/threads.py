"""A local stream's workers."""

from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from scaldbook.runners.backend import Finished, Task
from scaldbook.runners.local import LocalBackend


class LastingThreads(LocalBackend):
    """They last from batch to batch, and so does what `per_worker` has made on each."""

    def __init__(self) -> None:
        super().__init__()
        self.pool = ThreadPoolExecutor(self._threads, "scaldbook")

    def run(self, tasks: Sequence[Task]) -> Generator[Finished]:
        futures = [self.pool.submit(self._finished, *numbered) for numbered in enumerate(tasks)]
        wait(futures)  # A batch is short, so none is cut off when another fails.
        return (future.result() for future in futures)

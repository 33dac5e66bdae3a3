"""What the scheduler asks of a place that runs tasks."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import polars as pl

Ref = Any
"""A backend's handle on one frame, which lasts as long as the handle does."""


@dataclass(frozen=True)
class Task:
    """`work` takes the frames that `inputs` refer to. It yields frames, and returns a report.

    Each frame is stored, and may be spilled, before the next is made.
    """

    name: str
    work: Callable[[list[pl.DataFrame]], Generator[pl.DataFrame, None, Any]]
    inputs: Sequence[Ref]


@dataclass(frozen=True)
class Finished:
    index: int
    outputs: list[Ref]
    report: Any


class LostRowsError(Exception):
    """Frames were lost, and could not be made again as they were. The run must start over."""


class Backend(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks run at once. It may change during a run."""

    @property
    def task_bytes(self) -> int:
        """The memory that each task may use."""

    @property
    def node_bytes(self) -> int:
        """The memory that one task could use if it were alone."""

    def share(self, objects: Sequence[object]) -> None:
        """Name the objects that the next tasks refer to, so that they can travel just once.

        They hold the user's functions. Each refers only to those before it. A process loads them
        all before it runs a task, since they also bring the classes that columns name.
        """

    def run(self, tasks: Sequence[Task]) -> Generator[Finished]:
        """Yield tasks as they finish, or raise what one raised.

        After an error, or when the generator is closed, none of the tasks is still running.
        """

    def fetch(self, refs: Sequence[Ref]) -> list[pl.DataFrame]:
        """Bring frames into this process."""

    def discard(self) -> None:
        """The run has failed, and needs none of its frames."""

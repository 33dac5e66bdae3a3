"""What the scheduler asks of a place that runs tasks."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import polars as pl

Ref = Any
"""A backend's handle on one frame."""


@dataclass(frozen=True)
class Task:
    """`work` takes the frames that `inputs` refer to. It gives `outputs` frames and a report."""

    name: str
    work: Callable[[list[pl.DataFrame]], tuple[list[pl.DataFrame], Any]]
    inputs: Sequence[Ref]
    outputs: int


@dataclass(frozen=True)
class Finished:
    index: int
    outputs: list[Ref]
    report: Any


class Backend(Protocol):
    slots: int
    """How many tasks run at once."""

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

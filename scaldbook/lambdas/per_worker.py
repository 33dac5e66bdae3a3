"""Objects that cannot be sent to workers, and so are made there."""

import threading
import uuid
from collections.abc import Callable
from typing import Generic, TypeVar

from scaldbook.lambdas.function import capture

T = TypeVar("T")

_made = threading.local()


class PerWorker(Generic[T]):
    """Call it to get this worker's object."""

    def __init__(self, factory: Callable[[], T]) -> None:
        self._factory = capture(factory)
        self._id = uuid.uuid4().hex  # Every copy of this handle finds the same object.

    def __call__(self) -> T:
        made: dict[str, T] = vars(_made)
        if self._id not in made:
            made[self._id] = self._factory.call()
        return made[self._id]

    def __repr__(self) -> str:
        return f"per_worker({self._factory.text})"


def per_worker(factory: Callable[[], T]) -> PerWorker[T]:
    """A handle on an object that each worker, or each thread of a local run, makes on first use.

    >>> import sqlite3
    >>> db = per_worker(lambda: sqlite3.connect(":memory:"))
    >>> Rows([7], "n").map(hex=lambda n: db().execute("select hex(?)", [n]).fetchone()[0]).collect()
    [(7, '37')]
    """
    return PerWorker(factory)

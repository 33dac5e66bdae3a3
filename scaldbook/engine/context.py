"""What the operations of one task share."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import polars as pl

from scaldbook.errors import Place, ScaldbookError
from scaldbook.lambdas.function import Function
from scaldbook.plan.origin import Origin, Position
from scaldbook.values.merge import concat_frames

Batches = Iterator[pl.DataFrame]
"""A partition. It has at least one batch, and its batches may differ in their types."""

Operation = Callable[[Batches, "Context"], Batches]


@dataclass
class Tally:
    """What a task saw. Tallies add up."""

    calls: Counter[tuple[str, Place, bool]] = field(default_factory=Counter)
    """Rows by a step's label and place, and by whether they were compiled."""

    key_families: defaultdict[tuple[str, int, tuple[int, ...]], set[str]] = field(
        default_factory=lambda: defaultdict(set)
    )
    """The sorts of value by a join's token, the side, and the places of a key and its part."""

    rows: Counter[int] = field(default_factory=Counter)
    """The rows that a node gave, by its number."""

    read: Counter[tuple[int, int]] = field(default_factory=Counter)
    """The rows that a source gave, by its number and by which of its readers took them."""

    counters: defaultdict[str, float] = field(default_factory=lambda: defaultdict(int))

    trapped: Counter[tuple[int, str]] = field(default_factory=Counter)
    """The rows that went to a trap, by their node's number and their exception's type."""

    examples: dict[tuple[int, str], ScaldbookError] = field(default_factory=dict)
    """An error for each key of `trapped`."""

    times: dict[int, set[int]] = field(default_factory=dict)
    """In a stream, event times that each `window` saw, by its number: the ends of each stretch."""

    late: int = 0

    def saw_times(self, number: int, moments: Iterable[int]) -> None:
        self.times.setdefault(number, set()).update(moments)

    def count(self, origin: Origin, compiled: int, python: int) -> None:
        self.calls[origin.label, origin.place, True] += compiled
        self.calls[origin.label, origin.place, False] += python

    def add(self, other: "Tally") -> None:
        self.calls.update(other.calls)
        self.rows.update(other.rows)
        self.read.update(other.read)
        self.trapped.update(other.trapped)
        self.examples = other.examples | self.examples
        self.late += other.late
        for number, moments in other.times.items():
            self.saw_times(number, moments)
        for name, total in other.counters.items():
            self.counters[name] += total
        for key, families in other.key_families.items():
            self.key_families[key] |= families


@dataclass
class Context:
    compile: bool
    sides: Sequence[pl.DataFrame] = ()
    """The other inputs of the task's joins."""

    block_bytes: int = 2**62
    """The most rows that an operation may gather at once."""

    tally: Tally = field(default_factory=Tally)

    rejects: list[pl.DataFrame] | None = None
    """The trapped rows, with their nodes' numbers, if the run writes them."""

    peeked: dict[int, pl.DataFrame] = field(default_factory=dict)
    """The first rows at each `debug`, by its number."""

    position: Position | None = None

    watermarks: Mapping[int, int] | None = None
    """In a stream, the time up to which each `window` has closed, by its number."""

    refused: set[str] = field(default_factory=set)
    """The tokens of the functions that did not compile, so that no later batch tries again."""

    name: str = ""
    """Sets the task's random draws apart from those of the others. A run's first task has none."""

    _copies: dict[Function, Function] = field(default_factory=dict)
    _generators: Iterator[int] = field(default_factory=count)

    def callable(self, function: Function) -> Callable[..., Any]:
        """The task's own copy, so that what a function stores reaches no other task or run."""
        if function not in self._copies:
            streams = (f"{self.name}/{n}" if n else self.name for n in self._generators)
            self._copies[function] = function.renewed(streams)
        return self._copies[function].call


task_context: ContextVar[Context] = ContextVar("task_context")

stop_signal: ContextVar[threading.Event | None] = ContextVar("stop_signal", default=None)
"""A runner whose threads cannot be interrupted sets this to end their tasks."""


class Stopped(BaseException):
    """No trap takes it, and no error is made of it."""


def check_stop() -> None:
    if (signal := stop_signal.get()) and signal.is_set():
        raise Stopped


def whole(batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return concat_frames(list(batches))


def is_small(frame: pl.DataFrame) -> bool:
    """Whether to spend a little on a repeatable order where none is promised, as previews want."""
    return frame.height <= 100_000

"""What a run reports while it works and when it ends."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import polars as pl

from scaldbook.errors import Place
from scaldbook.runners.streams.progress import StreamProgress


@dataclass(frozen=True)
class StageProgress:
    """One wave of tasks. `rows` counts what its finished tasks gave, and `bytes` what they took."""

    label: str
    done: int
    total: int
    rows: int
    seconds: float
    bytes: int = 0
    tokens: tuple[str, ...] = ()
    """The nodes, as the user wrote them, that it computes."""


@dataclass(frozen=True)
class StepCount:
    """How many rows a step's functions took as columns, and as Python. Each function's add up."""

    step: str
    compiled_rows: int
    python_rows: int


@dataclass(frozen=True)
class Trapped:
    """How many rows one trap has caught, and the most common of their errors."""

    label: str
    rows: int
    commonest: str


@dataclass(frozen=True)
class Progress:
    """The stages that have started. It holds only numbers and text, so it saves as JSON."""

    stages: tuple[StageProgress, ...] = ()
    steps: tuple[StepCount, ...] = ()
    fraction: float = 0.0
    notes: tuple[str, ...] = ()
    rows: Mapping[str, int] = field(default_factory=dict)
    """The rows that each node has given so far, by the token that it has as the user wrote it."""

    counters: Mapping[str, float] = field(default_factory=dict)
    trapped: tuple[Trapped, ...] = ()
    stream: StreamProgress | None = None

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """Undoes `dataclasses.asdict` and a trip through JSON."""
        return cls(
            tuple(StageProgress(**s | {"tokens": tuple(s["tokens"])}) for s in saved["stages"]),
            tuple(StepCount(**step) for step in saved["steps"]),
            saved["fraction"],
            tuple(saved["notes"]),
            saved["rows"],
            saved["counters"],
            tuple(Trapped(**trap) for trap in saved["trapped"]),
            stream=saved.get("stream") and StreamProgress.from_dict(saved["stream"]),
        )

    def warn_of_notes(self) -> None:
        """For a caller that may never look at a report."""
        for note in self.notes:
            _warn(note)

    def warn_of_trapped_rows(self) -> None:
        """For a run that writes nothing."""
        for trap in self.trapped:
            if trap.rows:
                _warn(
                    f"A trap took {trap.rows:,} of the rows, most often for {trap.commonest}. "
                    f"Only run() and submit() write them to {trap.label}."
                )


def _warn(message: str) -> None:
    place = Place.of_caller()
    warnings.warn_explicit(message, UserWarning, place.file or "cell", place.line)


@dataclass(frozen=True)
class Written:
    """A committed sink, with its first few rows."""

    label: str
    path: str | None
    rows: int
    head: pl.DataFrame = field(repr=False)


@dataclass(frozen=True)
class Debugged:
    """The first rows that passed a `debug`, without the `omitted` fields that nothing needed."""

    label: str
    rows: int
    omitted: tuple[str, ...]
    head: pl.DataFrame = field(repr=False)


@dataclass(frozen=True)
class Outcome:
    collected: tuple[pl.DataFrame, ...]
    written: tuple[Written, ...]
    progress: Progress
    debugged: tuple[Debugged, ...] = ()

"""What a run reports while it works and when it ends."""

import warnings
from dataclasses import dataclass, field

import polars as pl

from scaldbook.errors import Place


@dataclass(frozen=True)
class StageProgress:
    """One wave of tasks. `rows` counts what its finished tasks gave."""

    label: str
    done: int
    total: int
    rows: int
    seconds: float


@dataclass(frozen=True)
class StepCount:
    """How many rows one of the user's functions took as columns, and how many as Python."""

    step: str
    compiled_rows: int
    python_rows: int


@dataclass(frozen=True)
class Progress:
    """The stages that have started. It holds only numbers and text, so it saves as JSON."""

    stages: tuple[StageProgress, ...] = ()
    steps: tuple[StepCount, ...] = ()
    fraction: float = 0.0
    notes: tuple[str, ...] = ()

    def warn_of_notes(self) -> None:
        """For a caller that may never look at a report."""
        for note in self.notes:
            place = Place.of_caller()
            warnings.warn_explicit(note, UserWarning, place.file or "cell", place.line)


@dataclass(frozen=True)
class Written:
    """A committed sink, with its first few rows."""

    label: str
    path: str | None
    rows: int
    head: pl.DataFrame = field(repr=False)


@dataclass(frozen=True)
class Outcome:
    collected: tuple[pl.DataFrame, ...]
    written: tuple[Written, ...]
    progress: Progress

"""A plan as users hold it."""

from dataclasses import dataclass

from scaldbook.runners.outcome import Progress
from scaldbook.runners.outline import PlanStep


@dataclass(frozen=True)
class Plan:
    steps: tuple[PlanStep, ...]
    last_run: Progress | None = None

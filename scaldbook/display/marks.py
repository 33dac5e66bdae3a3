"""How far a full run has come with each step."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from scaldbook.display.text import rounded
from scaldbook.runners.outcome import Progress
from scaldbook.runners.sketch import SketchStep

RunState = Literal["waiting", "running", "succeeded", "failed", "cancelled"]

_MOST_SPELLED_OUT = 10**10


class Mark(NamedTuple):
    state: Literal["idle", "running", "stopped", "done"] = "idle"
    share: float = 0
    rows: str = ""
    """The true count, where the run has one."""


def marks_of(steps: Sequence[SketchStep], progress: Progress, state: RunState) -> list[Mark]:
    latest = {token: stage for stage in progress.stages for token in stage.tokens}

    def mark(token: str) -> Mark:
        stage, rows = latest.get(token), progress.rows.get(token)
        if stage is None and rows is None:  # Not begun, or not part of this run.
            return Mark()
        if stage is None or stage.done == stage.total or state == "succeeded":
            return Mark("done", 1, _count(rows, "in full"))
        share = round(stage.done / stage.total, 3)
        return Mark("running" if state == "running" else "stopped", share, _count(rows, "so far"))

    return [mark(step.token) for step in steps]


def _count(rows: int | None, words: str) -> str:
    if rows is None:
        return ""
    return f"{rows:,} {words}" if rows < _MOST_SPELLED_OUT else f"{rounded(rows)} {words}"

"""How far a full run has come with each step."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from scaldbook.display.text import rounded
from scaldbook.runners.outcome import Progress
from scaldbook.runners.skeleton import SkeletonStep

RunState = Literal["waiting", "running", "succeeded", "failed", "cancelled"]
_StepState = Literal["idle", "running", "stopped", "done"]

_MOST_SPELLED_OUT = 10**10


class Mark(NamedTuple):
    state: _StepState = "idle"
    share: float = 0
    rows: str = ""
    """The true count, where the run has one."""


def marks_of(steps: Sequence[SkeletonStep], progress: Progress, state: RunState) -> list[Mark]:
    latest = {token: stage for stage in progress.stages for token in stage.tokens}
    marks: list[Mark] = []
    for step in steps:
        stage, rows = latest.get(step.token), progress.rows.get(step.token)
        if stage is None and rows is None:  # Not begun, or not part of this run.
            marks.append(Mark())
            continue
        if state == "succeeded":
            share = 1.0
        elif stage:
            share = stage.done / stage.total if stage.total else 1
        else:  # The planner left it no work of its own, so it keeps pace with what it reads.
            share = min((marks[source].share for source in step.inputs), default=1)
        if share == 1:
            marks.append(Mark("done", 1, _count(rows, "in full")))
        else:
            going: _StepState = "running" if state == "running" else "stopped"
            marks.append(Mark(going, share, _count(rows, "so far")))
    return marks


def _count(rows: int | None, words: str) -> str:
    if rows is None:
        return ""
    return f"{rows:,} {words}" if rows < _MOST_SPELLED_OUT else f"{rounded(rows)} {words}"

"""What every form of a plan says about a step."""

from typing import Literal, NamedTuple

from scaldbook.display.text import counted, printable
from scaldbook.runners.outline import PlanStep


class Remark(NamedTuple):
    word: Literal["compiled", "Python", "failed"]
    why: str = ""

    def __str__(self) -> str:
        return f"{self.word}: {self.why}" if self.why else self.word


def remark(step: PlanStep) -> Remark | None:
    """A step after a failure has none: with no rows, the types of its input are unknown."""
    if step.error:
        return Remark("failed", printable(str(step.error).partition("\n")[0]))
    if step.compiled is None or step.rows is None:
        return None
    return Remark("compiled") if step.compiled else Remark("Python", printable(step.reason or ""))


def row_count(step: PlanStep) -> str:
    if step.rows is None:
        return ""
    return counted(step.rows, "row") if step.kind == "exact" else f"{step.rows:,} in sample"


def exchange(step: PlanStep) -> str:
    """How rows move between tasks to reach the step, if they do."""
    if not step.shuffles:
        return ""
    return "gather" if step.verb == "limit" else "shuffle"

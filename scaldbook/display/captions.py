"""What every form of a plan says about a step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from scaldbook.display.text import counted, printable, rounded
from scaldbook.runners.outline import PlanStep
from scaldbook.runners.skeleton import SkeletonStep

_MOST_INPUTS_COUNTED = 2


class Remark(NamedTuple):
    word: Literal["compiled", "Python", "failed"]
    why: str = ""

    def __str__(self) -> str:
        return f"{self.word}: {self.why}" if self.why else self.word


@dataclass(frozen=True)
class Caption:
    """A step that was never sampled has only the first two."""

    label: str
    exchange: str
    """How rows move between tasks to reach the step, if they do."""

    remark: Remark | None = None
    rows: str = ""
    """In and out, on the sample."""

    estimate: str = ""
    warnings: tuple[str, ...] = ()
    unreached: bool = False


def captions_of(steps: Sequence[SkeletonStep]) -> list[Caption]:
    return [_caption(step, [steps[source] for source in step.inputs]) for step in steps]


def _caption(step: SkeletonStep, inputs: Sequence[SkeletonStep]) -> Caption:
    label = printable(step.label)
    exchange = "" if not step.shuffles else "gather" if step.verb == "limit" else "shuffle"
    if not isinstance(step, PlanStep):
        return Caption(label, exchange)
    guessed = step.kind != "exact" and step.estimate is not None and not step.sample.kept
    return Caption(
        label,
        exchange,
        _remark(step),
        _rows(step, [source.rows or 0 for source in inputs if isinstance(source, PlanStep)]),
        f"≈ {_roughly(step.estimate or 0)} in full" if guessed else "",
        tuple(_beside(step, warning) for warning in step.warnings),
        unreached=step.rows is None and not step.error,
    )


def _remark(step: PlanStep) -> Remark | None:
    """A step after a failure has none: with no rows, the types of its input are unknown."""
    if step.error:
        return Remark("failed", printable(str(step.error).partition("\n")[0]))
    if step.compiled is None or step.rows is None:
        return None
    return Remark("compiled") if step.compiled else Remark("Python", printable(step.reason or ""))


def _rows(step: PlanStep, rows_in: list[int]) -> str:
    if step.rows is None:
        return ""
    if step.sample.kept:
        return f"holds {step.sample.kept}"
    out = counted(step.rows, "row") if step.kind == "exact" else f"{step.rows:,} in sample"
    if rows_in in ([], [step.rows]):
        return out
    shown = rows_in if len(rows_in) <= _MOST_INPUTS_COUNTED else [sum(rows_in)]
    return f"{' & '.join(f'{rows:,}' for rows in shown)} → {out}"


def _beside(step: PlanStep, warning: str) -> str:
    """The warning, for a place that has just named the step."""
    rest = warning.removeprefix(f"`{step.label}` ")
    return printable(warning if rest == warning else f"It {rest}")


def _roughly(estimate: int) -> str:
    """Two digits, since more would claim too much."""
    return rounded(float(f"{estimate:.2g}"))

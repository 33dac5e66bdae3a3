"""A plan as the user wrote it: one step for each verb, with what the sample showed of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from scaldbook.errors import Place, ScaldbookError
from scaldbook.lambdas.compiler import Goal, NotCompilable, evaluate
from scaldbook.lambdas.forms import ColumnForm
from scaldbook.lambdas.function import Function
from scaldbook.plan import actions, nodes, steps
from scaldbook.plan.nodes import Node
from scaldbook.runners.kinds import Kind
from scaldbook.runners.preview import Sampled, sample_plan
from scaldbook.runners.skeleton import SkeletonStep, skeleton
from scaldbook.settings import current
from scaldbook.values.frames import columns_of, compacted

_ROWS = 5


@dataclass(frozen=True)
class PlanStep(SkeletonStep):
    """`compiled` is None for a step with no function. `reason` says why one runs as Python."""

    place: Place
    compiled: bool | None
    reason: str | None
    rows: int | None  # On the sample; None if that failed at or before this step.
    kind: Kind
    error: ScaldbookError | None  # Only on the step that raised it.
    sample: Sampled = field(repr=False)  # With just its first rows, as a notebook keeps its plans.
    estimate: int | None = None  # Its rows in a full run, where the sample allows a guess.
    warnings: tuple[str, ...] = ()


def outline(
    roots: Sequence[Node], sampled: Mapping[Node, Sampled] | None = None
) -> tuple[PlanStep, ...]:
    """It previews the plan, unless that is `sampled` already."""
    sampled = sampled or sample_plan(roots)
    return tuple(_described(step, its_nodes, sampled) for step, its_nodes in skeleton(roots))


def _described(
    step: SkeletonStep, own: Sequence[Node], sampled: Mapping[Node, Sampled]
) -> PlanStep:
    origin, last = own[-1].origin, sampled[own[-1]]
    sources = (source for node in own for source in node.inputs if source.origin is not origin)
    reasons = [reason for node in own for reason in _reasons(node, sampled)]
    return PlanStep(
        **vars(step),
        place=origin.place,
        compiled=not any(reasons) if reasons else None,
        reason=next(filter(None, reasons), None),
        rows=None if last.error else last.rows,
        kind=last.kind,
        error=None if any(sampled[source].error for source in sources) else last.error,
        sample=replace(last, frame=compacted(last.frame.head(_ROWS)), searched=last.rows),
        estimate=last.estimate,
        warnings=tuple(warning for node in own for warning in sampled[node].warnings),
    )


def _reasons(node: Node, sampled: Mapping[Node, Sampled]) -> Iterator[str | None]:
    """For each of the user's functions in the node, why it runs as Python, or None."""

    def why(call: steps.Call, goal: Goal) -> Iterator[str | None]:
        if not call.ours:
            yield from _refusals(
                call, columns_of(sampled[node.input].frame.clear(), call.inputs), goal
            )

    match node:
        case nodes.PerRow(steps=(steps.Map(calls=calls),)):
            for call in calls:
                yield from why(call, Goal.VALUE)
        case nodes.PerRow(steps=(steps.FlatMap(call=call),)):
            yield from why(call, Goal.ITEMS)
        case (
            nodes.PerRow(steps=(steps.Filter(call=call),))
            | nodes.Groups(action=actions.While(call=call))
        ):
            yield from why(call, Goal.TRUTH)
        case nodes.PerRow(steps=(steps.MapBatches(),)):
            yield "The function takes whole pandas data frames."
        case nodes.Groups(action=actions.Scan() | actions.MapStream()):
            yield "The function goes through each group in order."
        case nodes.Aggregate(calls_users=True) | nodes.Groups(calls_users=True):
            yield "The function merges values one at a time."


def _refusals(call: steps.Call, arguments: Sequence[pl.Series], goal: Goal) -> list[str | None]:
    """A column form runs as Python only where its helpers do."""
    reasons: list[str | None] = [None]

    def tried(function: Function, columns: Sequence[pl.Series], goal: Goal) -> pl.Series:
        if not current().compile:
            reasons.append("Compiling is turned off by configure(compile=False).")
            return pl.Series()
        try:
            return evaluate(function, columns, 0, goal).column
        except NotCompilable as refusal:
            reasons.append(refusal.reason)
            return pl.Series()

    if isinstance(form := call.function.call, ColumnForm):
        form.evaluate(
            arguments, 0, lambda at, columns, _: (tried(call.helpers[at], columns, Goal.VALUE), {})
        )
    else:
        tried(call.function, arguments, goal)
    return reasons

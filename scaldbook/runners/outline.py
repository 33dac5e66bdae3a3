"""A plan as the user wrote it: one step for each verb, with what the sample showed of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from scaldbook.errors import Place, ScaldbookError
from scaldbook.lambdas.compiler import Goal, NotCompilable, evaluate
from scaldbook.plan import actions, nodes, steps
from scaldbook.plan.fields import Fields, visible
from scaldbook.plan.nodes import Node
from scaldbook.plan.origin import Origin
from scaldbook.planner.stages import exchanges_rows, stage_numbers
from scaldbook.runners.kinds import Kind
from scaldbook.runners.preview import Sampled, sample_plan
from scaldbook.settings import current
from scaldbook.values.frames import columns_of


@dataclass(frozen=True)
class PlanStep:
    """`compiled` is None for a step with no function. `reason` says why one runs as Python."""

    verb: str
    label: str
    place: Place
    inputs: tuple[int, ...]  # The positions of the steps that it reads.
    fields: Fields
    compiled: bool | None
    reason: str | None
    stage: int
    shuffles: bool
    rows: int | None  # On the sample; None if that failed at or before this step.
    kind: Kind
    error: ScaldbookError | None  # Only on the step that raised it.
    token: str  # Its key in `Progress.rows` and `StageProgress.tokens`.
    added: Fields  # The fields that it makes or replaces.
    sample: Sampled = field(repr=False)
    estimate: int | None = None  # Its rows in a full run, where the sample allows a guess.
    warnings: tuple[str, ...] = ()


def outline(roots: Sequence[Node]) -> tuple[PlanStep, ...]:
    sampled, stages = sample_plan(roots), stage_numbers(roots)
    made: dict[Origin, list[Node]] = {}
    for node in sampled:
        made[node.origin] = [*made.pop(node.origin, []), node]  # In the order of their last nodes.
    positions = {origin: position for position, origin in enumerate(made)}
    result = []
    for origin, its_nodes in made.items():
        last = its_nodes[-1]
        sources = [s for node in its_nodes for s in node.inputs if s.origin is not origin]
        reasons = [reason for node in its_nodes for reason in _reasons(node, sampled)]
        error = sampled[last].error
        result.append(
            PlanStep(
                verb=origin.verb,
                label=origin.label,
                place=origin.place,
                inputs=tuple(positions[source.origin] for source in sources),
                fields=visible(last.fields),
                compiled=not any(reasons) if reasons else None,
                reason=next(filter(None, reasons), None),
                stage=stages[last],
                shuffles=any(map(exchanges_rows, its_nodes)),
                rows=None if error else sampled[last].frame.height,
                kind=sampled[last].kind,
                error=None if any(sampled[source].error for source in sources) else error,
                token=last.token,
                added=visible(
                    name for name in last.fields if not any(name in s.fields for s in sources)
                ),
                sample=sampled[last],
            )
        )
    return tuple(result)


def _reasons(node: Node, sampled: Mapping[Node, Sampled]) -> Iterator[str | None]:
    """For each of the user's functions in the node, why it runs as Python, or None."""

    def why(call: steps.Call, goal: Goal) -> Iterator[str | None]:
        if call.ours:
            return
        if not current().compile:
            yield "Compiling is turned off by configure(compile=False)."
            return
        try:
            evaluate(
                call.function, columns_of(sampled[node.input].frame.clear(), call.inputs), 0, goal
            )
        except NotCompilable as refusal:
            yield refusal.reason
        else:
            yield None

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
        case nodes.Aggregate(measures=measures) if any(
            monoid.start.python_only for measure in measures for monoid in measure.combiner.monoids
        ):
            yield "The function merges values one at a time."

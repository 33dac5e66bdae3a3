"""The shape of a plan as the user wrote it. It reads no row, so a job can keep it as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from scaldbook.errors import ClusterError
from scaldbook.plan import nodes, steps
from scaldbook.plan.barriers import Loop
from scaldbook.plan.fields import Fields, shown_names, visible
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Node
from scaldbook.plan.origin import Origin
from scaldbook.planner.stages import exchanges_rows, stage_numbers

_VERSION = 1


@dataclass(frozen=True)
class SkeletonStep:
    """One call of a verb."""

    verb: str
    label: str
    inputs: tuple[int, ...]  # The positions of the steps that it reads.
    fields: Fields
    added: Fields  # The fields that it makes or replaces. A source has none.
    stage: int
    shuffles: bool
    token: str  # Its key in `Progress.rows` and `StageProgress.tokens`.


def skeleton(roots: Sequence[Node]) -> list[tuple[SkeletonStep, list[Node]]]:
    """Each step, after its inputs, with the nodes that its verb made."""
    made: dict[Origin, list[Node]] = {}
    for node in walk(roots):
        made[node.origin] = [*made.pop(node.origin, []), node]  # In the order of their last nodes.
    positions, stages = {origin: n for n, origin in enumerate(made)}, stage_numbers(roots)

    def step(origin: Origin, own: Sequence[Node]) -> SkeletonStep:
        sources = [s for node in own for s in node.inputs if s.origin is not origin]
        if isinstance(last := own[-1], Loop):  # It takes the next state, and tests it.
            tested = (source for source in sources if source is not last.state)
            sources = list(dict.fromkeys([last.inputs[1], *tested]))
        return SkeletonStep(
            verb=origin.verb,
            label=origin.label,
            inputs=tuple(positions[source.origin] for source in sources),
            fields=visible(own[-1].fields),
            added=_added(own, sources),
            stage=stages[own[-1]],
            shuffles=any(map(exchanges_rows, own)),
            token=own[-1].token,
        )

    return [(step(origin, own), own) for origin, own in made.items()]


def newest_fields(node: Node) -> Fields:
    """What the node's step added or, for a `debug` or a sink, the step before it."""
    while isinstance(node, nodes.Debug | nodes.Write):
        node = node.input
    own, sources, pending = [], [], [node]
    while pending:
        own.append(pending.pop())
        pending += [s for s in own[-1].inputs if s.origin is node.origin and s not in own]
        sources += [s for s in own[-1].inputs if s.origin is not node.origin]
    return _added(own[::-1], sources)


def _added(own: Sequence[Node], sources: Sequence[Node]) -> Fields:
    """A join adds the fields of its right side."""
    if not sources:
        return ()
    computed, before = {name for node in own for name in _computed(node)}, set(sources[0].fields)
    names = shown_names(own[-1].fields)
    return tuple(shown for name, shown in names.items() if name in computed or name not in before)


def _computed(node: Node) -> Iterator[str]:
    match node:
        case nodes.PerRow(steps=(steps.Map(calls=calls),)):
            yield from (name for call in calls for name in call.outputs)
        case nodes.PerRow(steps=(steps.FlatMap(call=call),)):
            yield from call.outputs
        case nodes.Groups():
            yield from node.made
        case nodes.Aggregate(measures=measures):
            yield from (measure.name for measure in measures)


def to_json(roots: Sequence[Node]) -> dict[str, Any]:
    return {"version": _VERSION, "steps": [vars(step) for step, _ in skeleton(roots)]}


def from_json(saved: Mapping[str, Any]) -> tuple[SkeletonStep, ...]:
    if saved["version"] != _VERSION:
        raise ClusterError("Another version of Scaldbook saved this job's plan.")
    names = [field.name for field in fields(SkeletonStep)]
    rows = ([step[name] for name in names] for step in saved["steps"])
    return tuple(SkeletonStep(*map(_frozen, row)) for row in rows)


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value

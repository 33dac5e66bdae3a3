"""Law: a field that nothing reads need not be read, computed or carried.

A trap reads every field of a row that it may take, and a counter shows whether its function ran.
"""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import replace
from itertools import accumulate

from scaldbook.plan.actions import Annotate, MapStream
from scaldbook.plan.barriers import Barrier
from scaldbook.plan.fields import Fields
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Aggregate, Groups, Join, Node, PerRow, Read, Sample, Sort, Write
from scaldbook.plan.products import Products
from scaldbook.plan.sifting import Sift
from scaldbook.plan.steps import (
    Filter,
    FlatMap,
    Map,
    MapBatches,
    Peek,
    Select,
    Sieve,
    Step,
    Unpivot,
    calls_of,
)
from scaldbook.plan.tokens import functions_in


def prune_fields(roots: Sequence[Node]) -> list[Node]:
    """Each node comes to give just the fields that are wanted of it, in their old order."""
    nodes = walk(roots)
    wanted: dict[Node, set[str]] = defaultdict(set, {root: set(root.fields) for root in roots})
    needs: dict[Node, list[Set[str]]] = {}
    for node in reversed(nodes):
        wanted[node] |= _must_give(node)
        needs[node] = _needs(node, wanted[node])
        for source, names in zip(node.inputs, needs[node], strict=True):
            wanted[source] |= names
    pruned: dict[Node, Node] = {}
    for node in nodes:
        inputs = [
            _narrowed(pruned[source], _among(source.fields, names))
            for source, names in zip(node.inputs, needs[node], strict=True)
        ]
        if isinstance(node, Sift):  # Its keys are held already, and to narrow them takes a wave.
            inputs[1] = pruned[node.inputs[1]]
        rebuilt = _rebuilt(node, inputs, wanted[node])
        kept = _among(node.fields, wanted[node])
        pruned[node] = rebuilt if isinstance(node, Write) else _narrowed(rebuilt, kept)
    return [pruned[root] for root in roots]


def _must_give(node: Node) -> set[str]:
    match node:
        case Barrier():
            return set(node.fields)
        case Read() if node.origin.trapped:
            return set(node.fields)
        case Aggregate() | Groups(action=Annotate()) if _traps_groups(node):
            return set(node.fields)
        case Aggregate(measures=parts) | Groups(action=Annotate(parts)):
            return {p.name for p in parts if any(each.counts for each in functions_in(p))}
    return set()


def _traps_groups(node: Node) -> bool:
    return node.origin.trapped and isinstance(node, Aggregate | Groups) and node.calls_users


def _among(fields: Fields, names: Set[str]) -> Fields:
    return tuple(field for field in fields if field in names)


def _narrowed(node: Node, fields: Fields) -> Node:
    if node.fields == fields:
        return node
    return PerRow(node.origin, (node,), (Select.only(node.origin, fields),))


def _needs(node: Node, wanted: Set[str]) -> list[Set[str]]:
    """The fields that the node needs of each input in order to give the wanted ones."""
    match node:
        case Barrier() | Products():
            return [set(source.fields) for source in node.inputs]
        case PerRow():
            return [_pruned_steps(node, wanted)[0]]
        case _ if _traps_groups(node):
            return [set(node.input.fields)]
        case Aggregate():
            inputs = {m.input for m in node.measures if m.name in wanted and m.input is not None}
            return [{*node.keys, *node.order.fields, *inputs}]
        case Groups(action=MapStream()):
            return [set(node.reads)]
        case Groups():
            kept = _only_wanted(node, wanted)
            return [wanted - set(kept.made) | set(kept.reads)]
        case Sample(by_value=True):
            return [set(node.fields)]
        case Sort():
            return [wanted | set(node.order.fields)]
        case Join(inputs=(left, right)):
            added = set() if node.how in ("semi", "anti") else wanted & set(right.fields)
            return [wanted & set(left.fields) | set(node.left_on), added | set(node.right_on)]
    return [wanted] * len(node.inputs)


def _rebuilt(node: Node, inputs: Sequence[Node], wanted: Set[str]) -> Node:
    match node:
        case Read():
            return replace(node, request=replace(node.request, fields=_among(node.fields, wanted)))
        case Aggregate():
            measures = tuple(measure for measure in node.measures if measure.name in wanted)
            return replace(node, inputs=tuple(inputs), measures=measures)
        case Groups():
            return _only_wanted(node, wanted).over(*inputs)
        case PerRow():
            steps: list[Step] = []
            fields = inputs[0].fields
            for step, live in _pruned_steps(node, wanted)[1]:
                steps.append(step)
                fields = step.after(fields)
                if len(fields) > len(live):
                    fields = _among(fields, live)
                    steps.append(Select.only(step.origin, fields))
            return PerRow(node.origin, tuple(inputs), tuple(steps)) if steps else inputs[0]
    return node.over(*inputs)


def _only_wanted(node: Groups, wanted: Set[str]) -> Groups:
    """The node stays though no window function is wanted, since it orders its rows."""
    if not isinstance(node.action, Annotate):
        return node
    outputs = tuple(each for each in node.action.outputs if each.name in wanted)
    return replace(node, action=replace(node.action, outputs=outputs))


def _pruned_steps(node: PerRow, wanted: Set[str]) -> tuple[Set[str], list[tuple[Step, Set[str]]]]:
    """What the steps need, and those that still matter, each with the fields live after it."""
    kept = []
    inputs = accumulate(node.steps[:-1], lambda f, step: step.after(f), initial=node.input.fields)
    for step, fields in reversed(list(zip(node.steps, inputs, strict=False))):
        needed: Set[str] = set(fields)
        if not (step.origin.trapped and calls_of(step)):
            step, needed = _pruned_step(step, wanted)
        if not isinstance(step, Map) or step.calls:
            kept.append((step, wanted))
        wanted = needed
    return wanted, kept[::-1]


def _pruned_step(step: Step, wanted: Set[str]) -> tuple[Step, Set[str]]:
    match step:
        case Map():
            calls = tuple(
                c for c in step.calls if not wanted.isdisjoint(c.outputs) or c.function.counts
            )
            made = {name for call in calls for name in call.outputs}
            read = {name for call in calls for name in call.inputs}
            return replace(step, calls=calls), wanted - made | read
        case FlatMap(call=call) | Filter(call=call):
            return step, wanted - set(call.outputs) | set(call.inputs)
        case Sieve(conditions=conditions):
            return step, wanted | {condition.field for condition in conditions}
        case Select():
            source_of = dict(zip(step.names, step.sources, strict=True))
            names = _among(step.names, wanted)
            sources = tuple(source_of[name] for name in names)
            return Select(step.origin, names, sources), set(sources)
        case Unpivot():
            return step, wanted - {step.name, step.value} | set(step.sources)
        case MapBatches(call=call):
            return step, set(call.inputs)
        case Peek():
            return step, wanted

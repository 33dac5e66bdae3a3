"""What a run does about guesses: a source's types and fields come from a sample of it."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

from scaldbook.errors import PlanError, ReadError
from scaldbook.formats.base import Request, RereadError
from scaldbook.plan.fields import Fields, visible
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Aggregate, Groups, Limit, Node, PerRow, Read, Sort
from scaldbook.plan.steps import MapBatches, Select, Step, calls_of

CHECKED_BYTES = 2**28
"""Under a `limit`, an input up to this size is still read to its end, for its types."""

_NAME_THEIR_FIELDS = ("project", "map_to", "flat_map_to", "aggregate")
_KEEP_THE_OTHERS = ("discard", "rename")


def reread(roots: Sequence[Node], error: RereadError) -> list[Node]:
    """The plan on the wider source. A new field goes where it would have gone from the start."""
    rebuilt: dict[Node, Node] = {}
    for node in walk(roots):
        if isinstance(node, Read) and node.source.token == error.token:
            added = set(error.source.fields) - set(node.source.fields)
            fields = tuple(f for f in error.source.fields if f in added or f in node.fields)
            request = replace(node.request, fields=fields)
            rebuilt[node] = replace(node, source=error.source, request=request)
            continue
        try:
            rebuilt[node] = _over(node, [rebuilt[source] for source in node.inputs])
        except PlanError:
            cause = (
                f"{error.note} `{node.origin.label}` was built for the fields that were known, so "
                f"it cannot take the new one. Name them all: {error.source.fields}."
            )
            raise ReadError(error.source.label, cause) from None
    return [rebuilt[root] for root in roots]


def _over(node: Node, inputs: Sequence[Node]) -> Node:
    """Raises `PlanError` where a verb may have meant "all the fields" by those that it lists."""
    if len(inputs) != 1 or inputs[0].fields == node.input.fields:
        return node.over(*inputs)
    old, new = node.input.fields, inputs[0].fields
    if isinstance(node, PerRow):
        steps = []
        for step in node.steps:
            steps.append(wider := _with_others(step, old, new))
            if wider is step and old != new:
                _check_named(step.origin.verb, _listed(step), old)
            old, new = step.after(old), wider.after(new)
        return replace(node, inputs=tuple(inputs), steps=tuple(steps))
    if isinstance(node, Aggregate) and not node.measures:
        _check_named(node.origin.verb, node.reads, old)
    return node.over(*inputs)


def _listed(step: Step) -> Fields:
    """The fields that a verb, and not the user, may have listed for the step."""
    if isinstance(step, Select):
        return step.sources
    ours = (call for call in calls_of(step) if call.ours or isinstance(step, MapBatches))
    return tuple(name for call in ours for name in call.inputs)


def _with_others(step: Step, old: Fields, new: Fields) -> Step:
    if not isinstance(step, Select) or step.origin.verb not in _KEEP_THE_OTHERS:
        return step
    names = dict(zip(step.sources, step.names, strict=True))
    sources = tuple(field for field in new if field in names or field not in old)
    return Select(step.origin, tuple(names.get(field, field) for field in sources), sources)


def _check_named(verb: str, listed: Fields, known: Fields) -> None:
    if verb not in _NAME_THEIR_FIELDS and set(listed) >= set(visible(known)):
        raise PlanError("A new field would be lost.")


def check_guesses(roots: Sequence[Node]) -> None:
    """Reads what a `limit` may leave unread, so as to raise any `RereadError` in it."""
    for read in _cut_short(roots):
        if (size := read.source.size()) <= CHECKED_BYTES:
            fields = read.source.guessed(read.fields)
            for split in read.source.splits(Request(fields), size + 1) if fields else ():
                deque(split.read_past_errors(lambda *_: None), maxlen=0)


def notes_on_reading(roots: Sequence[Node]) -> list[str]:
    """For a plan that has run."""
    reads = (node for node in walk(roots) if isinstance(node, Read))
    notes = [note for read in reads for note in read.source.notes(read.fields)]
    for read in _cut_short(roots):
        if (fields := read.source.guessed(read.fields)) and read.source.size() > CHECKED_BYTES:
            notes.append(
                f"`limit` may have left some of {read.source.label} unread, so the types of "
                f"{', '.join(fields)} come from a sample. Name them in `types` to be sure."
            )
    return list(dict.fromkeys(notes))


def _cut_short(roots: Sequence[Node]) -> Iterator[Read]:
    """The reads whose rows can stream into a limit."""
    streaming: set[Node] = set()
    for node in reversed(walk(roots)):
        if isinstance(node, Read) and node in streaming:
            yield node
        waits_for_all = isinstance(node, Aggregate | Groups | Sort)
        if isinstance(node, Limit) or (node in streaming and not waits_for_all):
            streaming.update(node.inputs)

"""Putting the rows on which full runs failed through a plan that is being previewed."""

import reprlib
from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field

import polars as pl

from scaldbook.engine.batch import Batch
from scaldbook.engine.blocks import size_of
from scaldbook.errors import ScaldbookError, StepError, described
from scaldbook.plan.fields import shown_names
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Aggregate, Debug, Groups, Node, PerRow, Union, Write
from scaldbook.plan.steps import Select, Unpivot, calls_of
from scaldbook.plan.traps import covering
from scaldbook.runners import witnesses
from scaldbook.runners.dataflow import Dataflow
from scaldbook.runners.lanes import Lane
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.stages import Stages
from scaldbook.runners.tracing import Role, Witness, versions_of
from scaldbook.values import dtypes
from scaldbook.values.frames import frame_of, pick


@dataclass
class Replayed:
    """The nodes that fail on such a row, and what to say of the others."""

    errors: dict[Node, StepError] = field(default_factory=dict)
    notes: defaultdict[Node, list[str]] = field(default_factory=lambda: defaultdict(list))


def replay(roots: Sequence[Node]) -> Replayed:
    """It costs next to nothing when no run of these sources has failed."""
    nodes, replayed = walk(roots), Replayed()
    for start, witness in witnesses.recall(nodes):
        _follow(start, witness, nodes, covering(roots).keys(), replayed)
    return replayed


def _follow(
    start: Node, witness: Witness, nodes: Sequence[Node], trapped: Set[Node], replayed: Replayed
) -> None:
    frames = {start: witness.frame}  # Each has just the fields whose values are known.
    subject = "row" if witness.frame.height == 1 else "group"
    said = f"The {subject} on which a full run failed ({witness.error:.80})"
    for node in nodes:
        given = next((frames[source] for source in node.inputs if source in frames), None)
        if given is None:
            continue
        note = None
        try:
            frame = _through(node, given, witness)
        except StepError as error:
            if node in trapped:
                note = "now goes to the trap."
            elif not _is_current(start, witness):
                cause = described(error.__cause__ or error)
                note = f"would fail here ({cause:.80}), but the input has changed since."
            else:
                error.show(
                    {name: value for name, value in error.row.items() if _is_known(name, given)}
                )
                error.add_note(f"This {subject} is not in the sample. A full run came to it.")
                replayed.errors.setdefault(node, error)
        else:
            if frame is not None and isinstance(node, PerRow | Union | Debug | Write):
                frames[node] = frame
            if frame is not None and Role.of(node) == witness.role:
                note = _outcome(node, given, frame, witness.role)
        if note and not witnesses.is_settled(witness):
            replayed.notes[node].append(f"{said} {note}")


def _through(node: Node, given: pl.DataFrame, witness: Witness) -> pl.DataFrame | None:
    """What the node makes of the rows, or None if that cannot be known."""
    known = set(given.columns)
    match node:
        case Union() | Debug() | Write():
            return given
        case PerRow(steps=(Select(names=names, sources=sources),)):
            pairs = zip(names, sources, strict=True)
            return frame_of({new: given[old] for new, old in pairs if old in known}, given.height)
        case PerRow(steps=(Unpivot() as step,)):
            needs, gives = set(step.sources), {step.name, step.value}
        case PerRow(steps=(step,)):
            needs = {name for call in calls_of(step) for name in call.inputs}
            gives = {name for call in calls_of(step) for name in call.outputs}
        case Aggregate() | Groups() if Role.of(node) == witness.role:
            needs, gives = set(node.reads), set(node.fields).difference(node.input.fields)
        case _:
            return None
    if not needs <= known:
        return None
    blank = dtypes.nulls(given.height)
    frame = frame_of(
        {f: given[f] if f in known else blank for f in node.input.fields}, given.height
    )
    flow = Dataflow(Stages(LocalBackend(slots=1), compile=False), partition_bytes=2**62)
    result = flow.collect(flow.lanes(node, [[Lane(size_of(frame), refs=(frame,))]]))
    return pick(result, (name for name in node.fields if name in known | gives))


def _is_known(shown: str, frame: pl.DataFrame) -> bool:
    return shown in shown_names(frame.columns).values()


def _is_current(start: Node, witness: Witness) -> bool:
    try:
        return versions_of(start) == witness.versions
    except ScaldbookError:
        return False


def _outcome(node: Node, given: pl.DataFrame, frame: pl.DataFrame, role: Role) -> str:
    step = f"`{node.origin.verb}`"
    if not frame.height:
        return (
            f"now passes: {step} gives no row for it." if given.height else "is now filtered out."
        )
    row = Batch.of(frame).row(0)
    names = shown_names(name for name in role.outputs if name in row)
    values = ", ".join(f"{name}={reprlib.repr(row[field])}" for field, name in names.items())
    return f"now passes: {step} gives {values}." if values else "now passes."

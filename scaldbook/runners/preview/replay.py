"""Putting a row on which a full run failed through a plan that is being previewed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from scaldbook.engine.batch import Batch
from scaldbook.engine.blocks import size_of
from scaldbook.errors import ScaldbookError, StepError, brief, described
from scaldbook.plan.barriers import Keep
from scaldbook.plan.fields import shown_names
from scaldbook.plan.nodes import Aggregate, Debug, Groups, Node, PerRow, Read, Union, Write
from scaldbook.plan.steps import Select, Unpivot, calls_of
from scaldbook.plan.tokens import digest
from scaldbook.runners.preview.cache import Shelf
from scaldbook.runners.preview.pacing import Output, Pacer, takes_batches
from scaldbook.runners.preview.routes import carried
from scaldbook.runners.preview.sources import Sources
from scaldbook.runners.witnesses import Witness, inputs_of, limits_after
from scaldbook.values import dtypes
from scaldbook.values.frames import frame_of, pick
from scaldbook.values.merge import concat_frames

_TYPES_BYTES = 2**12

_OUTPUTS: Shelf[Output] = Shelf()


class Replay:
    """One witness's way through the nodes, which it must be shown in order."""

    def __init__(
        self, start: Node, witness: Witness, nodes: Sequence[Node], pacer: Pacer, sources: Sources
    ) -> None:
        self._start, self._witness, self._pacer, self._sources = start, witness, pacer, sources
        self._failed, self._limits = witness.steps(start, nodes), limits_after(nodes)
        self._frames: dict[Node, pl.DataFrame] = {}  # With just the fields whose values are known.
        self._is_current = False
        self._subject = "row" if witness.frame.height == 1 else "group"
        with suppress(ScaldbookError):  # The source's own node will raise it.
            self._is_current = inputs_of(start, sources.version) == witness.inputs
            if self._is_current:
                sources.learn(witness.rereads)
            self._frames[start] = self._as_now_read(witness.frame)

    def notes_at(self, node: Node, stamp: str, trapped: bool) -> list[str]:
        """What to say of the rows at this node. Raises the node's error, if that is sure."""
        given = [self._frames[source] for source in node.inputs if source in self._frames]
        output = self._through(node, _together(given), stamp) if given else None
        fate = output and self._fate(node, _together(given), output, trapped)
        if not fate or self._witness.is_settled:
            return []
        return [
            f"The {self._subject} on which a full run failed ({self._witness.error:.80}) {fate}"
        ]

    def _as_now_read(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Without the fields whose types have widened since, or past where the run stopped."""
        if not isinstance(self._start, Read):
            return frame
        then, (now, _) = self._start.source, self._sources.widest(self._start.source)
        while found := self._witness.rereads.get(then.token):
            then = found[0]
        if then.token == now.token:
            return frame
        types = now.sample_past_errors(_TYPES_BYTES, lambda *_: None).frame.schema
        same = (c for c in frame if c.dtype == types.get(c.name) or c.null_count() == len(c))
        return pick(frame, (column.name for column in same))

    def _fate(self, node: Node, given: pl.DataFrame, output: Output, trapped: bool) -> str | None:
        if output.late or output.full:
            return f"takes more {'time' if output.late else 'room'} than this preview has."
        if not (error := output.error):
            if not isinstance(node, Aggregate | Groups):
                self._frames[node] = output.frame
            return self._outcome(node, given, output.frame) if node in self._failed else None
        if takes_batches(node) or self._limits[node] < self._witness.limit:
            return None  # A run would give it a larger batch, or may stop before the row.
        if trapped:
            return "now goes to the trap."
        if not self._is_current:
            cause = described(error.__cause__ or error)
            return f"would fail here ({cause:.80}), but the input may have changed since."
        if isinstance(error, StepError):
            known = shown_names(given.columns).values()
            error.show({name: value for name, value in error.row.items() if name in known})
        error.add_note(f"This {self._subject} comes from a full run, which failed on it.")
        raise error

    def _through(self, node: Node, given: pl.DataFrame, stamp: str) -> Output | None:
        """What the node makes of the rows, or None if that cannot be known."""
        known, height = set(given.columns), given.height
        match node:
            case Union() | Debug() | Write() | Keep():
                return Output(given, height)
            case PerRow(steps=(Select(names=names, sources=sources),)):
                pairs = zip(names, sources, strict=True)
                columns = {new: given[old] for new, old in pairs if old in known}
                return Output(frame_of(columns, height), height)
            case PerRow(steps=(Unpivot() as step,)):
                needs, gives = set(step.sources), {step.name, step.value}
            case PerRow(steps=(step,)):
                needs = {name for call in calls_of(step) for name in call.inputs}
                gives = {name for call in calls_of(step) for name in call.outputs}
            case Aggregate() | Groups() if node in self._failed and self._has_whole_group(node):
                needs, gives = set(node.reads), set(node.fields).difference(node.input.fields)
            case _:
                return None
        if not needs <= known:
            return None
        key = digest(self._witness.name, stamp, self._pacer.budget.seconds)
        if not (output := _OUTPUTS.get(key)):
            columns = {
                f: given[f] if f in known else dtypes.nulls(height) for f in node.input.fields
            }
            output = self._pacer.run(node, [frame_of(columns, height)], None)
            if not output.error:
                _OUTPUTS.put(key, output, size_of(output.frame))
        kept = (name for name in node.fields if name in known | gives)
        return replace(output, frame=pick(output.frame, kept))

    def _has_whole_group(self, node: Aggregate | Groups) -> bool:
        """A new step that changes the keys, or adds rows, makes other groups."""
        at, keys = node.input, list(node.keys)
        while at is not self._start:
            if not isinstance(at, PerRow | Debug | Write) or carried(at, keys) != keys:
                return False
            at = at.input
        return True

    def _outcome(self, node: Node, given: pl.DataFrame, frame: pl.DataFrame) -> str:
        step = f"`{node.origin.verb}`"
        if not given.height:
            return "is now filtered out."
        if not frame.height:
            return f"now passes: {step} gives no row for it."
        row = Batch.of(frame).row(0)
        names = shown_names(name for name in self._witness.role.outputs if name in row)
        values = ", ".join(f"{name}={brief(row[field])}" for field, name in names.items())
        return f"now passes: {step} gives {values}." if values else "now passes."


def _together(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """A union's rows, with the fields that are known in all of them."""
    frames = [frame for frame in frames if frame.height] or frames
    known = [name for name in frames[0].columns if all(name in frame for frame in frames)]
    return concat_frames([pick(frame, known) for frame in frames])

"""Finding which rows of a chunk come through to a node, by following their numbers.

The plan that does it is pruned like a full run's, so it reads and computes only what decides that.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

import polars as pl

from scaldbook.errors import ScaldbookError
from scaldbook.formats.base import Request
from scaldbook.plan.fields import Fields, hidden
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Aggregate, Join, Node, PerRow, Read, Union
from scaldbook.plan.steps import MapBatches, Select
from scaldbook.planner import optimize, rules
from scaldbook.planner.pruning import prune_fields
from scaldbook.planner.rewrite import everywhere
from scaldbook.runners.preview.matching import paired
from scaldbook.runners.preview.pacing import takes_batches
from scaldbook.runners.preview.part import Part, no_rows
from scaldbook.runners.preview.routes import driving_side
from scaldbook.runners.preview.session import Session
from scaldbook.values.frames import compacted, frame_of, pick
from scaldbook.values.merge import concat_frames

Spine = Mapping[Node, tuple[Node, ...]]

OtherSide = Callable[[Join, int, Part], Part]
"""Takes a join, one of its sides and some rows of that. Gives the other side's matches."""

ROW = hidden("row number")
_BATCH_ROWS = 2**13
_PHASES = (everywhere(rules.filter_in_reader), prune_fields)


class Wanted(Protocol):
    """Values that rows must have in their `fields`. `id` stands for the values."""

    @property
    def fields(self) -> Fields: ...

    @property
    def id(self) -> str: ...

    def candidates(self, frame: pl.DataFrame) -> pl.Series:
        """True for each row that has them, and perhaps for others."""


@dataclass(frozen=True)
class Sifted:
    """The rows of a chunk that lead to `found` rows of the node. If not `whole`, more may."""

    frame: pl.DataFrame
    found: int
    counts: Mapping[str, int]  # The rows that passed each node, by its stamp.
    whole: bool = True
    late: bool = False
    failed: bool = False  # Then it is all of the chunk, on which the plan will fail again.
    trapped: Counter[tuple[str, str]] = field(default_factory=Counter)  # By stamp and by error.

    def head(self, rows: int) -> "Sifted":
        if self.frame.height <= rows:
            return self
        return replace(self, frame=compacted(self.frame.head(rows)), whole=False)


@dataclass(frozen=True, eq=False, repr=False)
class _Given(Node):
    names: Fields

    def _checked_fields(self) -> Fields:
        return self.names


class Trace:
    """Follows the rows of one `leaf` of a spine to its root, and there to the `keys`, if any."""

    def __init__(
        self, session: Session, spine: Spine, leaf: Node, keys: Wanted | None, other_side: OtherSide
    ) -> None:
        self._session, self._keys, self._other_side = session, keys, other_side
        self._written, self._leaf = list(spine), leaf
        copies: dict[Node, Node] = {}
        for number, (node, feeders) in enumerate(spine.items()):
            if node is leaf or not copies.keys().isdisjoint(feeders):
                copies[node] = self._numbered(node, number, copies)
        last = copies[self._written[-1]]
        wanted = Select.only(last.origin, (ROW, *dict.fromkeys(keys.fields if keys else ())))
        self._plan = walk(optimize([PerRow(last.origin, (last,), (wanted,))], _PHASES))
        self.grain = _BATCH_ROWS if any(map(takes_batches, copies)) else 1
        """How many rows share a number. A function of batches hides where each of them goes."""

    @property
    def request(self) -> Request:
        """All that it needs of a leaf that is a source."""
        (read,) = (node for node in self._plan if isinstance(node, Read))
        return replace(read.request, fields=tuple(f for f in read.fields if f != ROW))

    def _numbered(self, node: Node, number: int, copies: Mapping[Node, Node]) -> Node:
        """A copy that carries `ROW`. Its origin has the node's place in the spine."""
        origin, fields = replace(node.origin, number=number), (*node.fields, ROW)
        if node is self._leaf and isinstance(node, Read):
            return replace(node, origin=origin, request=Request(fields))
        if node is self._leaf:
            return _Given(origin, (), fields)
        if isinstance(node, Join):
            sides: list[Node] = [_Given(node.origin, (), side.fields) for side in node.inputs]
            driver = driving_side(node, self._session.own)
            sides[driver] = copies[node.inputs[driver]]
            return node.made_by(origin, *sides)
        inputs = tuple(copies[source] for source in node.inputs if source in copies)
        match node:
            case Union():
                return node.made_by(origin, *inputs)
            case Aggregate():
                return PerRow(origin, inputs, (Select.only(origin, fields),))
            case PerRow(steps=(Select() as step,)):
                return PerRow(origin, inputs, (Select(origin, fields, (*step.sources, ROW)),))
            case PerRow(steps=(MapBatches(call=call),)):
                call = replace(call, inputs=(*call.inputs, ROW), outputs=fields)
                return PerRow(origin, inputs, (MapBatches(origin, call),))
            case PerRow():
                return node.made_by(origin, *inputs)
        return inputs[0]

    def sift(self, chunk: pl.DataFrame) -> Sifted:
        numbers = pl.int_range(chunk.height, dtype=pl.UInt32, eager=True) // self.grain
        given = frame_of(chunk.to_dict() | {ROW: numbers}, chunk.height)
        parts: dict[Node, Part] = {}
        counts: dict[str, int] = {}
        trapped = Counter[tuple[str, str]]()
        try:
            for node in self._plan:
                parts[node] = part = self._part(node, given, [parts[s] for s in node.inputs])
                if part.error:
                    raise part.error
                if node.origin.number >= 0:
                    stamp = self._session.stamps[self._written[node.origin.number]]
                    counts[stamp] = part.height
                    if part.trapped:
                        trapped[stamp, part.trapped.cause] += part.trapped.rows
            found = (
                part.frame.filter(self._keys.candidates(part.frame)) if self._keys else part.frame
            )
        except ScaldbookError:
            return Sifted(chunk, 0, counts, whole=False, failed=True)
        kept = chunk.filter(numbers.is_in(found[ROW].cast(pl.UInt32).implode()))
        kept = compacted(kept) if 2 * kept.height < chunk.height else kept
        whole = part.kind == "exact"
        return Sifted(kept, found.height, counts, whole, part.out_of_time, trapped=trapped)

    def _part(self, node: Node, given: pl.DataFrame, inputs: list[Part]) -> Part:
        if not inputs:  # The leaf, or the stand-in for a side that a join looks up.
            frame = pick(given, node.fields) if ROW in node.fields else no_rows(node.fields)
            return Part(frame, "exact")
        written = self._written[node.origin.number]
        if isinstance(node, Join) and isinstance(written, Join):
            driver = driving_side(written, self._session.own)
            other = self._other_side(written, driver, inputs[driver])
            inputs[1 - driver] = other.but(frame=pick(other.frame, node.inputs[1 - driver].fields))
            return paired(self._session, node, inputs)
        if takes_batches(node):
            return self._in_batches(written, inputs[0], node.fields)
        return self._session.step(node, inputs)

    def _in_batches(self, written: Node, given: Part, fields: Fields) -> Part:
        frames = [no_rows((*written.fields, ROW))]
        for (number,), batch in given.frame.partition_by(ROW, as_dict=True).items():
            rows = pick(batch, (name for name in batch.columns if name != ROW))
            given = self._session.step(written, [given.but(frame=rows)])
            numbers = pl.repeat(number, given.height, dtype=pl.UInt32, eager=True)
            frames.append(frame_of(given.frame.to_dict() | {ROW: numbers}, given.height))
            if given.error or given.out_of_time:
                break
        return given.but(frame=pick(concat_frames(frames), fields))

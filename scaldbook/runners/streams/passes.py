"""One set of rows for the slots, through every piece of a stream's plan that they reach."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from uuid import uuid4

import polars as pl

from scaldbook.engine.context import Batches, Context, Tally
from scaldbook.engine.traps import rejects_of
from scaldbook.errors import StepError
from scaldbook.formats.base import Request, Sample, Source, Split
from scaldbook.formats.frames import filled
from scaldbook.formats.rows import RowsSource
from scaldbook.plan.fields import Fields
from scaldbook.plan.graph import consumers
from scaldbook.plan.nodes import Join, Node, PerRow, Read, Trap, Union
from scaldbook.plan.time_windows import Window
from scaldbook.planner import UNSIZED_PHASES, optimize
from scaldbook.runners.backend import Backend
from scaldbook.runners.dataflow import Dataflow
from scaldbook.runners.held import picked
from scaldbook.runners.lanes import Lane, Lanes
from scaldbook.runners.stages import Stages
from scaldbook.runners.streams.cutting import Cut, Piece
from scaldbook.runners.streams.sides import Side
from scaldbook.runners.streams.unions import KeptTypes
from scaldbook.runners.tracing import trace
from scaldbook.runners.walker import Route, Walker
from scaldbook.settings import Settings
from scaldbook.values.frames import pick


class Splits(Source):
    """What a feed gave."""

    label = token = "chunk"
    fields = ()

    def __init__(self, splits: Sequence[Split]) -> None:
        self._splits = list(splits)

    def size(self) -> int:
        return sum(split.size for split in self._splits)

    def splits(self, request: Request, target_bytes: int) -> list[Split]:
        return self._splits

    def padded(self, fields: Fields) -> "Splits":
        """With None for the fields that the feed was not asked for."""
        return Splits([_Padded(split, split.size, fields) for split in self._splits])

    def sample(self, budget_bytes: int) -> Sample:
        raise NotImplementedError("Nothing previews a chunk.")


@dataclass
class _Padded(Split):
    split: Split
    size: int
    fields: Fields

    def read(self) -> Iterator[pl.DataFrame]:
        frames = self.split.read_past_errors(lambda *_: None)
        return (filled(frame.to_dict(), self.fields, frame.height) for frame in frames)


@dataclass(frozen=True)
class _Stop:
    """A node that ends a piece, or that several share, with the way to it from earlier stops."""

    node: Node
    route: Route
    after: Sequence[Node]
    slots: frozenset[str]
    is_shared: bool


class Plan:
    """The pieces, optimised together, so that what they share is computed once."""

    def __init__(self, cut: Cut) -> None:
        self.cut = cut
        self.roots = optimize([piece.root for piece in cut.pieces], UNSIZED_PHASES)
        readers = consumers(self.roots)
        self.nodes = list(readers)
        self.stops: dict[Node, _Stop] = {}
        self._asked = defaultdict[str, dict[str, None]](dict)
        ways: dict[Node, list[Node]] = {}
        slots: dict[Node, frozenset[str]] = {}
        for node, its_readers in readers.items():
            slots[node] = frozenset().union(*(slots[source] for source in node.inputs))
            if isinstance(node, Read):
                self._asked[node.source.token] |= dict.fromkeys(node.fields)
                slots[node] = frozenset({node.source.token}) - cut.sides.keys()
            way = ways[node] = [*(x for source in node.inputs for x in ways.pop(source, ())), node]
            if len(its_readers) > 1 or None in its_readers:
                after = [x for each in ways.pop(node) for x in each.inputs if x in self.stops]
                route = Route(way, [node])
                self.stops[node] = _Stop(node, route, after, slots[node], len(its_readers) > 1)

    def reads(self, slot: str) -> bool:
        return slot in self._asked

    def asked(self, slots: Sequence[str], fields: Fields) -> Fields:
        """Those of the fields that anything reads from these slots."""
        return tuple(f for f in fields if any(f in self._asked.get(slot, ()) for slot in slots))


class Pass(Dataflow):
    """A slot that is not in `sources` has no rows. With `is_first`, no piece is skipped."""

    def __init__(
        self,
        plan: Plan,
        backend: Backend,
        settings: Settings,
        sources: Mapping[str, Source],
        watermarks: Mapping[int, int],
        types: KeptTypes,
        is_first: bool,
    ) -> None:
        plan.cut.ledger.readers.clear()
        stages = Stages(backend, settings.compile, ledger=plan.cut.ledger, name=uuid4().hex)
        super().__init__(stages, settings.partition_bytes)
        self._plan, self._sources, self._is_first = plan, dict(sources), is_first
        self._watermarks, self._types, self._held = dict(watermarks), types, dict[Node, Lanes]()

    @property
    def tally(self) -> Tally:
        return self.stages.tally

    def fill(self, slot: str, frame: pl.DataFrame | None) -> None:
        if frame is not None and frame.height:
            self._sources[slot] = RowsSource(frame, "state")

    def results(self) -> Iterator[tuple[Piece, pl.DataFrame | None]]:
        """Each piece's rows, if it has any. The caller fills its slot before taking the next."""
        for piece, root in zip(self._plan.cut.pieces, self._plan.roots, strict=True):
            if not self._is_reached(root):
                yield piece, None
                continue
            try:
                lanes, shrink = self._lanes_of(root), piece.shrink
                frame = self.collect([lane.then(shrink) for lane in lanes] if shrink else lanes)
            except StepError as error:
                self._trace(error)
                raise
            yield piece, frame if frame.height else None

    def _trace(self, error: StepError) -> None:
        """Adds to the error's row what else was read of it. A feed cannot be asked for more."""
        clues, readers = error.clues, self.stages.ledger.readers
        if not (clues and clues.position):
            return
        read, known = readers[clues.position.reader], error.row
        if isinstance(chunk := self._sources.get(read.source.token), Splits):
            readers[clues.position.reader] = replace(read, source=chunk.padded(read.source.fields))
            trace(error, self)
            error.show({n: x for n, x in error.row.items() if x is not None or n in known})
            error.clues = None

    def rejects(self, trap: Trap) -> pl.DataFrame:
        its_own = partial(rejects_of, self.stages.ledger.covers[trap])
        return self.collect([lane.then(its_own) for lane in self.hold(self.stages.rejects)])

    def _is_reached(self, node: Node) -> bool:
        slots = self._plan.stops[node].slots
        return self._is_first or not slots or not slots.isdisjoint(self._sources)

    def _lanes_of(self, node: Node) -> Lanes:
        if node in self._held:
            return self._held[node]
        if not self._is_reached(node):
            return [Lane(0, splits=tuple(_nothing(node.fields).splits(Request(node.fields), 1)))]
        stop = self._plan.stops[node]
        walker = Walker(self, stop.route, {each: self._lanes_of(each) for each in stop.after})
        while walker.to_come:
            walker.advance()
        if not stop.is_shared:
            return walker.take(node)
        return self._held.setdefault(node, self.hold(walker.take(node)))

    def lanes(self, node: Node, inputs: Sequence[Lanes]) -> Lanes:
        if isinstance(node, Read) and isinstance(node.source, Splits):  # For `trace`.
            return super().lanes(node, ())
        if isinstance(node, Read):
            return self._reading(node, self._sources.get(node.source.token))
        if isinstance(node, Union) and node.meeting:
            with self._types.meeting(self._plan.nodes.index(node), node.meeting) as meeting:
                return super().lanes(replace(node, meeting=meeting), inputs)
        if isinstance(node, Join) and node.left_on:
            inputs = self._near(node, list(inputs))
        if isinstance(node, PerRow) and any(isinstance(step, Window) for step in node.steps):
            telling = partial(_with_watermarks, self._watermarks)
            inputs = [[lane.then(telling) for lane in inputs[0]]]
        return super().lanes(node, inputs)

    def _reading(self, node: Read, source: Source | None) -> Lanes:
        lanes = super().lanes(replace(node, source=source or _nothing(node.fields)), ())
        return [lane.then(partial(picked, node.fields)) for lane in lanes]

    def _near(self, node: Join, inputs: list[Lanes]) -> list[Lanes]:
        """A join's inputs, without the rows of a large batch pipe that cannot match."""
        keys = node.left_on, node.right_on
        for place, read in enumerate(node.inputs):
            if isinstance(read, Read) and read.source.token in self._plan.cut.sides:
                side = self._sources[read.source.token]
                if isinstance(side, Side) and side.is_large:
                    inputs[1 - place] = rows = self.computed(inputs[1 - place])
                    sought = pick(self.collect(rows), keys[1 - place])
                    inputs[place] = self._reading(read, side.near(keys[place], sought))
        return inputs


def _nothing(fields: Fields) -> Source:
    return RowsSource(filled({}, fields, 0), "nothing")


def _with_watermarks(watermarks: Mapping[int, int], batches: Batches, context: Context) -> Batches:
    context.watermarks = watermarks
    return batches

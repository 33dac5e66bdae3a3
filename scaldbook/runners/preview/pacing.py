"""Running one node on some rows, in this thread, on as many of them as time and memory allow."""

import importlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple, Self

import polars as pl

from scaldbook.engine.blocks import size_of
from scaldbook.engine.context import Batches, Context, Operation, Tally
from scaldbook.errors import ScaldbookError
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Aggregate, Groups, Node, PerRow
from scaldbook.plan.steps import MapBatches, calls_of
from scaldbook.runners.dataflow import Dataflow
from scaldbook.runners.lanes import Lane
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.preview import budget
from scaldbook.runners.preview.budget import Budget
from scaldbook.runners.preview.guards import Guard, OutOfTime
from scaldbook.runners.preview.part import no_rows
from scaldbook.runners.stages import Stages
from scaldbook.values.merge import concat_frames

_GROWTH = 32
_LONGEST_SLICE = 2**17


@dataclass(frozen=True)
class Output:
    """What a node made of the first `taken` rows of its input."""

    frame: pl.DataFrame
    taken: int
    full: bool = False  # Whether it left rows out for want of room.
    late: bool = False  # Or for want of time.
    truncated: bool = False  # Whether some of those are of the rows that it took.
    tally: Tally = field(default_factory=Tally)
    error: ScaldbookError | None = None


def takes_batches(node: Node) -> bool:
    return isinstance(node, PerRow) and any(isinstance(step, MapBatches) for step in node.steps)


def goes_row_by_row(node: Node) -> bool:
    return isinstance(node, PerRow) and not takes_batches(node)


def _generators(node: Node) -> int:
    calls = chain.from_iterable(map(calls_of, node.steps)) if isinstance(node, PerRow) else ()
    return sum(each.generators for call in calls for each in (call.function, *call.helpers))


def _name_for_draws(node: Node, taken: int) -> str:
    """A step must repeat neither an earlier step's draws nor, if it goes on, its own."""
    earlier = sum(map(_generators, walk(node.inputs))) if _generators(node) else 0
    return f"{earlier}@{taken}" if earlier or taken else ""


class _Room(NamedTuple):
    """How much a step may give."""

    rows: int
    size: int

    @classmethod
    def after(cls, given: pl.DataFrame) -> Self:
        most = budget.MOST_BYTES
        return cls(max(budget.MOST_ROWS, given.height + 1), most + min(size_of(given), most))

    def used(self, rows: int, size: int) -> float:
        return max(rows / self.rows, size / self.size)

    def capped(self, output: Output, guard: Guard | None = None) -> Output:
        if guard and (guard.full or guard.late):
            output = replace(output, full=guard.full, late=guard.late, truncated=True)
        frame = output.frame
        used = self.used(frame.height, size_of(frame))
        if used <= 2 or frame.height == 1:
            return output
        head = frame.head(math.ceil(frame.height / used))
        return replace(output, frame=head, full=True, truncated=True)


@dataclass
class Pacer:
    budget: Budget
    compile: bool
    _strides: dict[str, int] = field(default_factory=dict)
    """By a node's token, how many rows it is known to take quickly."""

    def run(self, node: Node, frames: Sequence[pl.DataFrame], begun: Output | None) -> Output:
        """A node that `goes_row_by_row` continues from what it has `begun`."""
        if takes_batches(node):
            importlib.import_module("pandas")  # Or that would pass for the function's pace.
            return self._on_prefixes(node, *frames)
        if isinstance(node, Aggregate | Groups) and node.calls_users:
            return self._on_prefixes(node, *frames)
        if isinstance(node, PerRow) and any(map(calls_of, node.steps)):
            return self._in_slices(node, frames[0], begun or Output(no_rows(node.fields), 0))
        output = self._at_once(node, frames)
        return _Room.after(max(frames, key=len)).capped(output)

    def _at_once(
        self,
        node: Node,
        frames: Sequence[pl.DataFrame],
        around: Sequence[Operation] = (),
        name: str = "",
    ) -> Output:
        """One operation of `around` comes before the node's, and the other after."""
        stages = Stages(LocalBackend(slots=1), self.compile, name=name)
        flow = Dataflow(stages, partition_bytes=2**62)
        lanes = [Lane(size_of(frame), refs=(frame,)) for frame in frames]
        inputs = [[lane.then(around[0]) if around else lane] for lane in lanes]
        try:
            outputs = flow.lanes(node, inputs)
            frame = flow.collect([lane.then(around[1]) if around else lane for lane in outputs])
        except ScaldbookError as error:
            return Output(no_rows(node.fields), frames[0].height, error=error)
        return Output(frame, frames[0].height, tally=flow.stages.tally)

    def _in_slices(self, node: Node, frame: pl.DataFrame, begun: Output) -> Output:
        guard = Guard(self.budget.for_step())
        room, stride = _Room.after(frame), self._strides.get(node.token, 1)
        slices = _Slices(guard, room, self.budget.rows, stride, begun)
        name = _name_for_draws(node, begun.taken)
        output = self._at_once(guard.around(node), [frame], (slices.feed, slices.drain), name)
        self._strides[node.token] = slices.stride
        output.tally.add(begun.tally)
        made = concat_frames([each for each in slices.made if each.height] or slices.made[-1:])
        output = replace(output, frame=made, taken=slices.taken, full=slices.full, late=slices.late)
        return room.capped(output, guard)

    def _on_prefixes(self, node: Node, frame: pl.DataFrame) -> Output:
        """Tries longer and longer ones, allowing for a cost that grows with the square."""
        guard = Guard(self.budget.for_step())
        guarded, rows = guard.around(node), self._strides.get(node.token, 1)
        best, fixed = Output(no_rows(node.fields), 0), math.inf
        while True:
            started, guard.items = budget.now(), 0
            try:
                best = self._at_once(guarded, [frame.head(rows)], name=node.token)
            except OutOfTime:
                return replace(best, late=True)
            best = _Room.after(frame).capped(best, guard)
            if rows >= frame.height or best.full or best.late:
                return best
            took, guard.patient = max(budget.now() - started, 1e-6), False
            fixed, self._strides[node.token] = min(fixed, took), rows
            spare = max(0, guard.until - budget.now() - fixed) / max(took - fixed, took / 8)
            longer = int(rows * min(_GROWTH, math.sqrt(spare)))
            if longer < min(2 * rows, frame.height):
                return replace(best, late=True)
            rows = longer


class _Slices:
    """Feeds a step slices that its pace says there is time and room for, and keeps what it gives.

    A step that cannot finish, and has rows to show, leaves half of its time to those after it.
    """

    def __init__(self, guard: Guard, room: _Room, wanted: int, stride: int, begun: Output) -> None:
        self.made, self.taken, self.stride = [begun.frame], begun.taken, stride
        self.full = self.late = False
        self._pending: list[pl.DataFrame] = []  # Of a slice that may yet be given up.
        self._guard, self._room, self._wanted = guard, room, wanted
        self._rows, self._bytes = begun.frame.height, size_of(begun.frame)

    def feed(self, batches: Batches, context: Context) -> Batches:
        (frame,), guard, compile = batches, self._guard, context.compile
        halfway = (budget.now() + guard.until) / 2
        while True:
            piece, started = frame.slice(self.taken, self.stride), budget.now()
            guard.patient = guard.patient and piece.height <= 1
            # Only Python can be stopped in the middle of a row's items, so it takes the first row.
            context.compile = compile and not (guard.patient and guard.makes_rows and piece.height)
            yield piece
            self.taken, moment = self.taken + piece.height, budget.now()
            self.made += self._pending
            self._pending.clear()
            if self.taken >= frame.height or guard.full or guard.late:
                return
            in_time = piece.height * (guard.until - moment) / max(moment - started, 1e-6)
            if guard.patient and moment < guard.until:  # The first call may have loaded a model.
                in_time = max(1, in_time)
            used = self._room.used(self._rows, self._bytes)
            gives_way = moment > halfway and self._rows >= self._wanted
            self.full = used >= 1
            self.late = not self.full and in_time < (frame.height - self.taken if gives_way else 1)
            if self.full or self.late:
                return
            in_room = self.taken / max(used, 1e-9) - self.taken + 1
            stride = min(self.stride * _GROWTH, in_time / 4, in_room, _LONGEST_SLICE)
            self.stride, guard.patient = max(1, int(stride)), False

    def drain(self, batches: Batches, _: Context) -> Batches:
        try:
            for batch in batches:
                if self._room.used(self._rows, self._bytes) >= 2:  # In the middle of a slice.
                    self._guard.full = True
                    self.made += self._pending
                    break
                self._pending.append(batch)
                self._rows += batch.height
                self._bytes += size_of(batch)
        except OutOfTime:
            self.late = True
        yield self.made[-1].clear()

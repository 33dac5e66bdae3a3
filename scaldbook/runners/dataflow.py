"""Turning nodes into lanes. A node that exchanges rows runs the lanes before it first.

Sizes are measured at each exchange, and decide how many tasks follow and how a join is done.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate

import polars as pl

from scaldbook.engine import aggregate, endings, groups, key_types, rows, sample, sort
from scaldbook.engine.context import Operation
from scaldbook.formats.base import listed_size
from scaldbook.plan import nodes
from scaldbook.plan.nodes import Node
from scaldbook.plan.products import Products
from scaldbook.runners.backend import Finished
from scaldbook.runners.grouping import by_key
from scaldbook.runners.held import Held, picked
from scaldbook.runners.joining import Joining
from scaldbook.runners.lanes import Lane, Lanes, held, in_runs
from scaldbook.runners.meeting import met
from scaldbook.runners.memory import check_room
from scaldbook.runners.products import Multiplying
from scaldbook.runners.sorting import by_range
from scaldbook.runners.stages import Stages
from scaldbook.runners.waves import Waves, pieces_of
from scaldbook.values.merge import concat_frames

_MOST_OPERATIONS = 32  # Operations nest as generators, and Python's stack is short.


class Dataflow(Waves):
    """`room` is the size of the largest result that it may collect."""

    def __init__(self, stages: Stages, partition_bytes: int, room: int = 2**63) -> None:
        super().__init__(stages, partition_bytes)
        self._room = room
        self._split_bytes: dict[str, int] = {}  # So that a source splits alike if the slots change.

    def lanes(self, node: Node, inputs: Sequence[Lanes]) -> Lanes:
        """The node's partitions, given those of its inputs."""
        inputs = [
            self.hold(lanes) if any(len(x.operations) > _MOST_OPERATIONS for x in lanes) else lanes
            for lanes in inputs
        ]
        match node:
            case nodes.Read():
                return self._read(node)
            case nodes.PerRow():
                verbs = [step.origin.verb for step in node.steps]
                return [lane.then(partial(rows.run_steps, node), *verbs) for lane in inputs[0]]
            case nodes.Union():
                if node.meeting:
                    inputs = met(self, node, node.meeting, inputs)
                aligned = partial(picked, node.fields)
                return [lane.then(aligned) for lanes in inputs for lane in lanes]
            case nodes.Aggregate():
                lanes, shrink = inputs[0], None
                if node.combinable:
                    lanes = _then(lanes, node, partial(aggregate.combine, node))
                    shrink = partial(aggregate.merge, node)
                lanes = by_key(self, node, lanes, shrink)
                return _then(lanes, node, partial(aggregate.finish, node))
            case nodes.Groups():
                lanes, shrink = inputs[0], None
                if (first := groups.rows_wanted(node)) is not None:
                    shrink = partial(groups.take_early, node, first)
                    if len(lanes) > 1 or not lanes[0].is_held:
                        lanes = _then(lanes, node, shrink)
                lanes = by_key(self, node, lanes, shrink)
                return _then(lanes, node, partial(groups.run_action, node))
            case nodes.Join():
                self.checks.append(partial(self._check_keys, node))
                return Joining(self, node).lanes({"left": inputs[0], "right": inputs[1]})
            case Products():
                return Multiplying(self, node).lanes(inputs)
            case nodes.Sort():
                return self._sort(node, inputs[0])
            case nodes.Limit():
                return self._first(node.n, inputs[0])
            case nodes.Sample(by_value=True):
                return [
                    lane.then(partial(sample.by_value, node, place), node.origin.verb)
                    for place, lane in enumerate(inputs[0])
                ]
            case nodes.Sample():
                return self._sample(node, inputs[0])
            case _:
                return inputs[0]

    def collect(self, lanes: Lanes) -> pl.DataFrame:
        """Stops at the first task whose rows take the result past the room."""
        size = 0

        def add(finished: Finished) -> None:
            nonlocal size
            size += sum(finished.report.sizes)
            check_room(size, self._room)

        whole = held(self.computed(lanes, add))
        check_room(whole.size, self._room)
        return concat_frames(self.stages.backend.fetch(whole.refs))

    def frames(self, lanes: Lanes) -> Iterator[pl.DataFrame]:
        """Computes the lanes now. Each of their frames comes here only when it is asked for."""
        refs, fetch = held(self.computed(lanes)).refs, self.stages.backend.fetch
        return (fetch([ref])[0] for ref in refs)

    def peek(self, lanes: Lanes) -> tuple[pl.DataFrame, Lanes]:
        """The first row, and the lanes with those that it took to find it computed."""
        done: Lanes = []
        taken, found = 0, None
        with self.as_one_wave():
            while not found and taken < len(lanes):
                wave = lanes[taken : taken + max(taken, self.stages.backend.slots)]
                pieces = self.computed(wave)
                found = next((piece for piece in pieces if piece.size), None)
                done, taken = done + pieces, taken + len(wave)
        first = (found or done[0]).then(partial(sort.head, 1), "peek")
        return self.collect([first]), done + lanes[taken:]

    def _check_keys(self, node: nodes.Join) -> None:
        stages = self.stages
        key_types.check_key_types(node, stages.tally)
        notes = (f"`{node.origin.label}` {x}" for x in key_types.stray_keys(node, stages.tally))
        stages.notes = tuple(dict.fromkeys((*stages.notes, *notes)))

    def _first(self, n: int, lanes: Lanes) -> Lanes:
        """The first `n` rows. Lanes run in growing waves until they have given enough."""
        if len(lanes) == 1:
            return [lanes[0].then(partial(key_types.head, n), "limit")]
        kept: Lanes = []
        taken, found, tally = 0, 0, self.stages.tally
        with self.as_one_wave():
            while taken < len(lanes) and (not taken or found < n or key_types.any_clash(tally)):
                width = max(taken, self.stages.backend.slots) if taken else 1
                head = partial(key_types.head, max(0, n - found))
                wave = [lane.then(head, "limit") for lane in lanes[taken : taken + width]]
                for finished in self.run(wave, [endings.keep] * len(wave)):
                    heights = finished.report.heights
                    for piece, height in zip(pieces_of(finished), heights, strict=True):
                        if not kept or found < n:
                            kept.append(piece.then(partial(sort.head, n - found)))
                        found += height
                taken += width
        return kept

    def _read(self, node: nodes.Read) -> Lanes:
        if isinstance(node.source, Held):
            return node.source.lanes(self, node.fields, node.origin.verb)
        size = listed_size(node.source)
        target = max(1, -(-size // self.task_count(size)))
        target = self._split_bytes.setdefault(node.source.token, target)
        splits = node.source.splits(node.request, target)
        sizes = [split.size for split in splits]
        self.stages.bytes_to_read += sum(sizes)
        return [
            Lane(sum(split.size for split in run), splits=tuple(run), verbs=(node.origin.verb,))
            for run in in_runs(splits, sizes, self.task_count(sum(sizes)))
        ]

    def _sort(self, node: nodes.Sort, lanes: Lanes) -> Lanes:
        """A small limit keeps the best rows of each lane. Otherwise lanes get ranges of keys."""
        operation = partial(sort.sort, node)
        if node.limit is not None and node.limit <= sort.TOP_ROWS:
            lanes = _then(lanes, node, operation)
            if len(lanes) == 1:
                return lanes
            if self.fits(lanes := self.computed(lanes)):
                return _then([held(lanes)], node, operation)
        lanes = _then(by_range(self, node, lanes), node, operation)
        return lanes if node.limit is None else self._first(node.limit, lanes)

    def _sample(self, node: nodes.Sample, lanes: Lanes) -> Lanes:
        """Counts the rows before each lane in a pass of its own, which holds none of them."""
        earlier = lanes[:-1]
        ends = [endings.discard] * len(earlier)
        counted = self.stages.rehearse(earlier, ends, self.most_bytes, "count")
        starts = accumulate((finished.report.rows for finished in counted), initial=0)
        return [
            lane.then(partial(sample.by_position, node, start), node.origin.verb)
            for lane, start in zip(lanes, starts, strict=True)
        ]


def _then(lanes: Lanes, node: Node, operation: Operation) -> Lanes:
    return [lane.then(operation, node.origin.verb) for lane in lanes]

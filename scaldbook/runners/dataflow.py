"""Turning nodes into lanes. A node that exchanges rows runs the lanes before it first.

Sizes are measured at each exchange, and decide how many tasks follow and how a join is done.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

import polars as pl

from scaldbook.engine import aggregate, endings, groups, join, rows, sample, sort
from scaldbook.engine.context import Batches, Context, Operation
from scaldbook.engine.endings import Ending
from scaldbook.plan import nodes
from scaldbook.plan.actions import Take
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Node, Side
from scaldbook.runners.backend import Finished
from scaldbook.runners.lanes import Lane, T, held, in_runs, task_count, total_size
from scaldbook.runners.stages import Stages
from scaldbook.values.frames import pick
from scaldbook.values.merge import concat_frames

Lanes = list[Lane]

_MOST_OPERATIONS = 32  # Operations nest as generators, and Python's stack is short.
_SAMPLES_FOR_A_RANGE = 200
_TABLE_BYTES = 16 * 2**20
_OTHER: dict[Side, Side] = {"left": "right", "right": "left"}


class Dataflow:
    def __init__(self, stages: Stages, partition_bytes: int) -> None:
        self.stages, self.partition_bytes = stages, partition_bytes
        self._joins: list[nodes.Join] = []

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
                aligned = partial(_aligned, node.fields)
                return [lane.then(aligned) for lanes in inputs for lane in lanes]
            case nodes.Aggregate():
                lanes = (
                    _then(inputs[0], node, partial(aggregate.combine, node))
                    if node.combinable
                    else inputs[0]
                )
                return _then(self._by_key(lanes, node.keys), node, partial(aggregate.finish, node))
            case nodes.Groups():
                action, lanes = partial(groups.run_action, node), inputs[0]
                if isinstance(node.action, Take) and len(lanes) > 1:
                    lanes = _then(lanes, node, action)
                return _then(self._by_key(lanes, node.keys), node, action)
            case nodes.Join():
                self._joins.append(node)
                return self._join(node, {"left": inputs[0], "right": inputs[1]})
            case nodes.Sort():
                return self._sort(node, inputs[0])
            case nodes.Limit():
                return self._first(node.n, inputs[0])
            case nodes.Sample(by_value=True):
                return _then(inputs[0], node, partial(sample.by_value, node))
            case nodes.Sample():
                return self._sample(node, inputs[0])
            case _:
                return inputs[0]

    def run(
        self, lanes: Lanes, ends: Sequence[Ending], outputs: int, verb: str = ""
    ) -> list[Finished]:
        results = self.stages.run(lanes, ends, outputs, verb)
        for node in self._joins:
            join.check_key_types(node, self.stages.tally)
        return results

    def hold(self, lanes: Lanes) -> Lanes:
        """Compute the lanes, and join small neighbours."""
        computed = self._computed(lanes)
        return [held(run) for run in self._in_runs(computed, [lane.size for lane in computed])]

    def collect(self, lanes: Lanes) -> pl.DataFrame:
        return concat_frames(self.stages.backend.fetch(held(self._computed(lanes)).refs))

    def peek(self, lanes: Lanes) -> tuple[pl.DataFrame, Lanes]:
        """The first row, and the lanes with those that it took to find it computed."""
        done: Lanes = []
        while not done or (not total_size(done) and len(done) < len(lanes)):
            done += self._computed(lanes[len(done) : len(done) + self.stages.backend.slots])
        found = next((lane for lane in done if lane.size), done[0])
        return self.collect([found.then(partial(sort.head, 1), "peek")]), done + lanes[len(done) :]

    def _first(self, n: int, lanes: Lanes) -> Lanes:
        """The first `n` rows. Lanes run in growing waves until they have given enough."""
        lanes = [lane.then(partial(sort.head, n), "limit") for lane in lanes]
        if len(lanes) == 1:
            return lanes
        kept: Lanes = []
        found = 0
        while not kept or (found < n and len(kept) < len(lanes)):
            width = max(len(kept), self.stages.backend.slots) if kept else 1
            wave = lanes[len(kept) : len(kept) + width]
            for finished in self.run(wave, [endings.keep] * len(wave), 1):
                (lane,) = _outputs(finished)
                kept.append(lane.then(partial(sort.head, max(0, n - found))))
                found += finished.report.rows
        return kept

    def _computed(self, lanes: Lanes) -> Lanes:
        if all(lane.is_held for lane in lanes):
            return lanes
        return [_outputs(done)[0] for done in self.run(lanes, [endings.keep] * len(lanes), 1)]

    def _task_count(self, size: int) -> int:
        return task_count(size, self.partition_bytes, self.stages.backend.slots)

    def _table_count(self, size: int) -> int:
        """More than `_task_count`, since a small hash table stays in the processor's cache."""
        return task_count(size, min(self.partition_bytes, _TABLE_BYTES), self.stages.backend.slots)

    def _bucket_count(self, lanes: Lanes) -> int:
        return min(2 * len(lanes), self._table_count(total_size(lanes)))

    def _in_runs(self, items: Sequence[T], sizes: Sequence[int]) -> list[list[T]]:
        return in_runs(items, sizes, self._task_count(sum(sizes)))

    def _read(self, node: nodes.Read) -> Lanes:
        size = node.source.size()
        splits = node.source.splits(node.request, max(1, -(-size // self._task_count(size))))
        sizes = [split.size for split in splits]
        self.stages.bytes_to_read += sum(sizes)
        return [
            Lane(sum(split.size for split in run), splits=tuple(run), verbs=(node.origin.verb,))
            for run in self._in_runs(splits, sizes)
        ]

    def _scatter(self, lanes: Lanes, ending: Ending, count: int) -> Lanes:
        """Each bucket, with its rows in the order of the lanes that they came from."""
        pieces = map(_outputs, self.run(lanes, [ending] * len(lanes), count, "shuffle"))
        return [held(bucket) for bucket in zip(*pieces, strict=True)]

    def _by_hash(self, lanes: Lanes, keys: Fields, count: int) -> Lanes:
        return self._scatter(lanes, partial(endings.scatter_by_hash, keys, count), count)

    def _by_key(self, lanes: Lanes, keys: Fields) -> Lanes:
        """Lanes that each have all the rows of their keys."""
        if len(lanes) == 1:
            return lanes
        buckets = self._by_hash(lanes, keys, self._bucket_count(lanes) if keys else 1)
        count = self._table_count(total_size(buckets))
        return [held(run) for run in in_runs(buckets, [lane.size for lane in buckets], count)]

    def _join(self, node: nodes.Join, sides: dict[Side, Lanes]) -> Lanes:
        """Measures the side that looks smaller, and copies it to every task if it is small."""
        choices = node.broadcastable
        first = node.smaller or min(choices or _OTHER, key=lambda side: total_size(sides[side]))
        second = _OTHER[first]
        keys: dict[Side, Fields] = {"left": node.left_on, "right": node.right_on}
        alone = all(len(lanes) == 1 for lanes in sides.values())
        count = max(map(self._bucket_count, sides.values()))

        def joined(lane: Lane, side: Side, other: Lane) -> Lane:
            operation = partial(join.join, node, side, len(lane.sides))
            return replace(lane, sides=(*lane.sides, other.refs)).then(operation, node.origin.verb)

        def fits(lanes: Lanes) -> bool:
            return total_size(lanes) <= self.partition_bytes // 2

        if first in choices or alone:
            sides[first] = self.hold(sides[first])
            if node.tiny or node.how == "cross" or alone or fits(sides[first]):
                return [joined(lane, first, held(sides[first])) for lane in sides[second]]
        seconds = self._by_hash(sides[second], keys[second], count)
        if second in choices and fits(seconds):
            return [joined(lane, second, held(seconds)) for lane in sides[first]]
        pairs = list(zip(self._by_hash(sides[first], keys[first], count), seconds, strict=True))
        return [
            joined(held([b for _, b in run]), first, held([a for a, _ in run]))
            for run in self._in_runs(pairs, list(map(total_size, pairs)))
        ]

    def _sort(self, node: nodes.Sort, lanes: Lanes) -> Lanes:
        """A limit keeps the best rows of each lane. Otherwise lanes get ranges of sampled keys."""
        operation = partial(sort.sort, node)
        if len(lanes) > 1 and node.limit is not None:
            lanes = [held(self._computed(_then(lanes, node, operation)))]
        elif len(lanes) > 1:
            ending: Ending = partial(endings.keep_for_sort, node, _SAMPLES_FOR_A_RANGE)
            results = self.run(lanes, [ending] * len(lanes), 1)
            lanes = [_outputs(finished)[0] for finished in results]
            size = total_size(lanes)
            if (count := self._task_count(size)) == 1:
                lanes = [held(lanes)]
            else:
                samples = [finished.report.result for finished in results]
                bounds = sort.range_bounds(node, samples, min(count, 2 * len(lanes)))
                ending = partial(endings.scatter_by_range, node, bounds)
                lanes = self._scatter(lanes, ending, bounds.height + 1)
        return _then(lanes, node, operation)

    def _sample(self, node: nodes.Sample, lanes: Lanes) -> Lanes:
        """Counts the rows before each lane in a pass of its own, which holds none of them."""
        earlier = lanes[:-1]
        counted = self.stages.rehearse(earlier, [endings.discard] * len(earlier), 0, "count")
        starts = accumulate((finished.report.rows for finished in counted), initial=0)
        return [
            lane.then(partial(sample.by_position, node, start), node.origin.verb)
            for lane, start in zip(lanes, starts, strict=True)
        ]


def _then(lanes: Lanes, node: Node, operation: Operation) -> Lanes:
    return [lane.then(operation, node.origin.verb) for lane in lanes]


def _outputs(finished: Finished) -> Lanes:
    pairs = zip(finished.outputs, finished.report.sizes, strict=True)
    return [Lane(size, refs=(ref,)) for ref, size in pairs]


def _aligned(fields: Fields, batches: Batches, context: Context) -> Batches:
    return (pick(batch, fields) for batch in batches)

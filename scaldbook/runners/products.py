"""Multiplying matrices, in the order and the way that their measured sizes call for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from scaldbook.algebra.numeric import COUNT_ROWS
from scaldbook.algebra.sketches.distinct import approx_distinct
from scaldbook.engine.context import Batches, Context
from scaldbook.engine.key_types import check_key_types
from scaldbook.engine.products import multiply
from scaldbook.engine.task import counted
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Aggregate, Join, Measure, Node
from scaldbook.plan.products import COL, ROW, VALUE, Brackets, Factor, Products, copied
from scaldbook.runners.brackets import Size, cheapest
from scaldbook.runners.grouping import hashed
from scaldbook.runners.lanes import Lanes, held, total_size
from scaldbook.values import dtypes
from scaldbook.values.hashing import row_hashes

if TYPE_CHECKING:
    from scaldbook.runners.dataflow import Dataflow


@dataclass
class Multiplying:
    flow: "Dataflow"
    node: Products

    def lanes(self, inputs: Sequence[Lanes]) -> Lanes:
        factors, order = list(map(self.flow.hold, inputs)), self.node.written
        if len(factors) > 2:
            order = cheapest(list(map(self._size, factors)), order)

        def lanes_of(part: Brackets) -> Lanes:
            if isinstance(part, int):
                return factors[part]
            return self._product(part, *(self.flow.hold(lanes_of(side)) for side in part))

        return [lane.then(partial(counted, self.node.origin.number)) for lane in lanes_of(order)]

    def _size(self, cells: Lanes) -> Size:
        flow, origin = self.flow, self.node.pattern.origin
        sides = (Measure(side, side, approx_distinct(0.05)) for side in (ROW, COL))
        measures = *sides, Measure(VALUE, None, COUNT_ROWS)
        counts = Aggregate(origin, (Factor(origin, (), 0),), (), measures)
        found = flow.collect(flow.lanes(counts, [[lane.then(_hashed, "count") for lane in cells]]))
        return Size(*(max(1, count) for count in found.row(0)))

    def _product(self, parts: tuple[Brackets, Brackets], left: Lanes, right: Lanes) -> Lanes:
        """With a side that every task can have, the other goes out by whole rows or columns."""
        flow, pattern = self.flow, self.node.pattern
        slots = [each for each in walk([pattern]) if isinstance(each, Factor)]
        factors = [Factor(pattern.origin, (), (self.node.token, part)) for part in parts]
        steps = walk([copied(pattern, pattern.origin, dict(zip(slots, factors, strict=True)))])
        sides = {ROW: left, COL: right}
        outer, inner = (ROW, COL) if total_size(right) <= total_size(left) else (COL, ROW)
        lanes: Lanes = []
        if total_size(sides[inner]) <= flow.partition_bytes and self._are_plain(left, right):
            [join] = (step for step in steps if isinstance(step, Join))
            flow.checks.append(partial(check_key_types, join, flow.stages.tally))
            size, small = total_size(sides[outer]), flow.condensed(sides[inner])
            count = flow.fan_out(flow.task_count(size), len(sides[outer]), size)
            [buckets] = flow.scatter([hashed(sides[outer], (outer,), count, 0)])
            operation, verb = partial(multiply, join, outer), join.origin.verb
            lanes = [held(its).beside(small, operation, verb) for its in buckets if flow.fits(its)]
            if len(lanes) == len(buckets):
                return lanes
            sides[outer] = flow.runs([*chain(*(its for its in buckets if not flow.fits(its)))])
        done: dict[Node, Lanes] = dict(zip(factors, sides.values(), strict=True))
        for step in steps:
            if step.inputs:
                done[step] = flow.lanes(step, [done.pop(source) for source in step.inputs])
        return lanes + done[steps[-1]]

    def _are_plain(self, left: Lanes, right: Lanes) -> bool:
        """Whether NumPy gives what Python would: each has floats or ints, and none overflows."""
        bounds = []
        for cells in left, right:
            found = self.flow.collect([lane.then(_summary, "count") for lane in cells])
            if (kinds := set(found["kind"])) not in ({"Float64"}, {"Int64"}):
                return False
            bounds.append(found["squares"].sum() if kinds == {"Int64"} else 0)
        return math.sqrt(math.prod(bounds)) < 2**62  # No cell is larger, by Cauchy and Schwarz.


def _hashed(batches: Batches, context: Context) -> Batches:
    """A label may be of a type that no sketch takes."""
    for batch in batches:
        yield pl.DataFrame({side: row_hashes([batch[side]]).view(np.int64) for side in (ROW, COL)})


def _summary(batches: Batches, context: Context) -> Batches:
    """For each batch that has cells, their type and, of ints, the sum of their squares."""
    columns = (dtypes.widened(batch[VALUE]) for batch in batches if batch.height)
    rows = [
        (str(values.dtype), (values.cast(pl.Float64) ** 2).sum() if values.dtype == pl.Int64 else 0)
        for values in columns
    ]
    yield pl.DataFrame(rows, {"kind": pl.String, "squares": pl.Float64}, orient="row")

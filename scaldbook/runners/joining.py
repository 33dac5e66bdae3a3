"""Bringing the two sides of a join together, in lanes that fit in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from scaldbook.engine import hash_join, join, key_filter
from scaldbook.engine.hash_join import OTHER, keys_of
from scaldbook.plan.nodes import How, Join, Side
from scaldbook.plan.sifting import Sift
from scaldbook.runners.grouping import hashed, shrunk
from scaldbook.runners.lanes import Lane, Lanes, held, total_size
from scaldbook.runners.waves import Scatter, Waves, pieces_of

Pair = dict[Side, Lanes]
"""Rows of both sides that match no rows outside it."""

_SKEWED = 1.5  # Times a task's fair share.
_WORTH_SHARING_AN_INDEX = 8 * 2**20


@dataclass
class Joining:
    waves: Waves
    node: Join

    def lanes(self, sides: Pair) -> Lanes:
        """Measures the side that looks smaller, and copies it to every task if it is small."""
        waves, node, choices = self.waves, self.node, self.node.broadcastable
        if isinstance(node, Sift):
            return self._sifted(sides)
        first = node.smaller or min(choices or OTHER, key=lambda side: total_size(sides[side]))
        alone = all(len(lanes) == 1 for lanes in sides.values())
        if first in choices or alone:
            sides[first] = waves.computed(sides[first], keep=join.keep_in_chunks)
        if first in choices and (lanes := self._copied(sides, first)):
            return lanes
        if alone or node.how == "cross":
            sides = {side: waves.computed(lanes) for side, lanes in sides.items()}
            if node.how == "cross":
                return self._broadcast(sides, _smaller(sides))
            if waves.fits(_both(sides)):
                return [self._joined(held(sides[OTHER[first]]), first, held(sides[first]))]
        return self._shuffled(sides, first)

    def _copied(self, sides: Pair, side: Side) -> Lanes:
        """Each lane of the other side beside all of this computed one. None if it is too large."""
        waves, pieces, others = self.waves, sides[side], sides[OTHER[side]]
        size, backend = total_size(pieces), waves.stages.backend
        hinted = (self.node.tiny or self.node.how == "cross") and size <= backend.task_bytes // 2
        if hinted or self._is_small(pieces):
            return self._broadcast(sides, side)
        # Even if each slot were a node of its own, copies would be less than a shuffle.
        worthwhile = waves.fits(pieces) and size * backend.slots <= total_size(others)
        return self._indexed(others, side, pieces) if worthwhile else []

    def _shuffled(self, sides: Pair, first: Side) -> Lanes:
        """The second side goes first: if it turns out small, the other need not move."""
        waves, second = self.waves, OTHER[first]
        if all(lane.is_held for lane in sides[first]):
            sides[first] = waves.runs(sides[first])
        size, tasks = total_size(_both(sides)), len(_both(sides))
        count = waves.fan_out(waves.table_count(max(map(total_size, sides.values()))), tasks, size)
        [seconds] = waves.scatter([self._hashed(sides[second], second, count, 0)])
        if second in self.node.broadcastable and self._is_small(pieces := list(chain(*seconds))):
            return self._broadcast(sides | {second: pieces}, second)
        [firsts] = waves.scatter([self._hashed(sides[first], first, count, 0)])
        pairs = [{first: a, second: b} for a, b in zip(firsts, seconds, strict=True)]
        return self._paired(pairs, first)

    def _is_small(self, pieces: Lanes) -> bool:
        return total_size(pieces) <= self.waves.partition_bytes // 2

    def _sifted(self, sides: Pair) -> Lanes:
        keys, sift = self.waves.computed(sides["right"]), partial(key_filter.sift, self.node)
        if not self._is_small(keys):
            return sides["left"]
        side = self.waves.condensed(keys)
        return [lane.beside(side, sift) for lane in self._with_room(sides["left"])]

    def _broadcast(self, sides: Pair, side: Side) -> Lanes:
        lanes, pieces = sides[OTHER[side]], sides[side]
        shares = len(lanes) > 1 and total_size(pieces) > _WORTH_SHARING_AN_INDEX
        if shares and (indexed := self._indexed(lanes, side, pieces)):
            return indexed
        other = self.waves.condensed(pieces)
        return [self._joined(lane, side, other) for lane in self._with_room(lanes)]

    def _indexed(self, lanes: Lanes, side: Side, pieces: Lanes) -> Lanes:
        """One task indexes the pieces for all the lanes. None are given if it cannot."""
        waves, node = self.waves, self.node
        if not join.can_index(node):
            return []
        other = waves.condensed(pieces)
        [finished] = waves.run([other], [partial(join.keep_index, node, side)], "index")
        if (before := finished.report.result) is None:
            return []
        [index] = pieces_of(finished)
        operation = partial(join.join_by_index, node, side, before)
        joined = (x.beside(other, operation, node.origin.verb) for x in self._with_room(lanes))
        return [
            replace(x, sides=(*x.sides, index.refs), side_bytes=x.side_bytes + index.size)
            for x in joined
        ]

    def _with_room(self, lanes: Lanes) -> Lanes:
        """The lanes, computed if the sides of earlier joins leave no room for one more."""
        crowded = any(lane.side_bytes > self.waves.most_bytes for lane in lanes)
        return self.waves.hold(lanes) if crowded else lanes

    def _joined(self, lane: Lane, side: Side, other: Lane, how: How | None = None) -> Lane:
        operation = partial(join.join, self.node, how or self.node.how, side)
        return lane.beside(other, operation, self.node.origin.verb)

    def _hashed(self, lanes: Lanes, side: Side, count: int, depth: int) -> Scatter:
        return hashed(lanes, keys_of(self.node, side), count, depth, deals_none=True)

    def _paired(self, pairs: list[Pair], first: Side) -> Lanes:
        """A pair that is too large is split again or, if one side is small, spread."""
        waves = self.waves
        size = sum(total_size(_both(pair)) for pair in pairs)
        share = max(1, size // waves.task_count(size))
        even: list[Pair] = []
        lopsided: list[Pair] = []
        pending, depth = [(pair, False) for pair in pairs], 0
        while pending:
            large, depth = list[Pair](), depth + 1
            for pair, stalled in pending:
                small, fits = _smaller(pair), waves.fits(_both(pair))
                can_spread = small == "right" or not self._keeps_left_only
                if fits and total_size(_both(pair)) <= _SKEWED * share:
                    even.append(pair)
                elif can_spread and (stalled or self._is_small(pair[small])):
                    lopsided.append(pair)
                else:
                    (even if fits or stalled else large).append(pair)
            pending = self._split(large, depth) if large else []
        lanes = self._spread(lopsided, share)
        pieces = list(map(_both, even))
        for run in waves.packed(even, pieces, waves.table_count(sum(map(total_size, pieces)))):
            sides = {side: held([x for pair in run for x in pair[side]]) for side in OTHER}
            lanes.append(self._joined(sides[OTHER[first]], first, sides[first]))
        return lanes

    @property
    def _keeps_left_only(self) -> bool:
        return self.node.how in ("semi", "anti")

    def _split(self, pairs: Sequence[Pair], depth: int) -> list[tuple[Pair, bool]]:
        """Smaller pairs, each with whether splitting it again is of no use."""
        waves, scatters = self.waves, []
        shrink = (
            partial(hash_join.distinct_keys, self.node, "right") if self._keeps_left_only else None
        )
        for pair, count in zip(pairs, waves.resplit_counts(list(map(_both, pairs))), strict=True):
            scatters.append(self._hashed(waves.runs(pair["left"]), "left", count, depth))
            scatters.append(
                self._hashed(shrunk(waves, pair["right"], shrink), "right", count, depth)
            )
        scattered = waves.scatter(scatters)
        return [
            ({"left": left, "right": right}, waves.stalled(left + right, _both(parent)))
            for parent, lefts, rights in zip(pairs, scattered[::2], scattered[1::2], strict=True)
            for left, right in zip(lefts, rights, strict=True)
        ]

    def _spread(self, pairs: Sequence[Pair], share: int) -> Lanes:
        """Each run of a pair's larger side meets all of its smaller one.

        No run can tell that a row of the smaller side matches nothing. If the join keeps such
        rows, one more lane finds them, from the keys that the runs did match.
        """
        waves, node, lanes = self.waves, self.node, []
        probes: list[tuple[Side, Lane, Lanes]] = []
        for pair in pairs:
            side = _smaller(pair)
            small, large = waves.condensed(pair[side]), pair[OTHER[side]]
            runs = waves.runs(large, -(-total_size(large) // share))
            if side in node.broadcastable or len(runs) == 1:
                lanes += [self._joined(run, side, small) for run in runs]
                continue
            how: How = OTHER[side] if node.how == "outer" else "inner"
            lanes += [self._joined(run, side, small, how) for run in runs]
            matching = partial(hash_join.matched_keys, node, OTHER[side])
            probes.append((side, small, [run.beside(small, matching) for run in runs]))
        matched = waves.each_computed([runs for _, _, runs in probes])
        for (side, small, _), pieces in zip(probes, matched, strict=True):
            keys = waves.condensed(pieces, partial(hash_join.distinct_keys, node, OTHER[side]))
            lanes.append(
                small.beside(keys, partial(hash_join.unmatched, node, side), node.origin.verb)
            )
        return lanes


def _both(pair: Pair) -> Lanes:
    return pair["left"] + pair["right"]


def _smaller(pair: Pair) -> Side:
    return "right" if total_size(pair["right"]) <= total_size(pair["left"]) else "left"

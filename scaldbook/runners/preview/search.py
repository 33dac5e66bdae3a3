"""Looking beyond the sample for the source rows that lead to rows of a node.

The plan then runs as written on just those rows, so each step's rows come from the step before.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeGuard

from scaldbook.engine.blocks import size_of
from scaldbook.errors import ScaldbookError
from scaldbook.formats.feed import Feed
from scaldbook.plan.nodes import Aggregate, Join, Node, Read
from scaldbook.plan.tokens import digest
from scaldbook.runners.kinds import Kind, weakest
from scaldbook.runners.preview import budget
from scaldbook.runners.preview.matching import paired
from scaldbook.runners.preview.part import Part, new_id
from scaldbook.runners.preview.routes import driving_side, spine
from scaldbook.runners.preview.scan import Chunk, Scan
from scaldbook.runners.preview.session import Session
from scaldbook.runners.preview.trace import OtherSide, Trace, Wanted
from scaldbook.values.merge import concat_frames


@dataclass(frozen=True)
class Goal:
    """A search stops at `rows`, unless it has time for the rest and that is `thorough` or less."""

    rows: int
    thorough: float = -1  # In bytes.
    keys: Wanted | None = None  # That the rows must have.
    in_order: bool = False  # Whether they must be the node's first.


@dataclass
class _Leaf:
    """Where rows come from: a source to scan, or else all that the node's own part has."""

    node: Node
    trace: Trace
    scan: Scan | None
    sizes: list[int]
    kept: dict[int, list[Chunk]] = field(default_factory=dict)  # By stretch.
    error: ScaldbookError | None = None

    @property
    def chunks(self) -> list[Chunk]:
        return [chunk for stretch in sorted(self.kept) for chunk in self.kept[stretch]]

    @property
    def is_finished(self) -> bool:
        ends = sum(chunk.is_last for chunk in self.chunks)
        return ends == len(self.sizes) and all(chunk.sifted.whole for chunk in self.chunks)


class Search:
    def __init__(self, session: Session, root: Node, goal: Goal, other_side: OtherSide) -> None:
        self._session, self._root, self._goal, self._other_side = session, root, goal, other_side
        self._spine = spine(root, session.own, goal.in_order)
        self._counts, self._trapped = Counter[str](), Counter[tuple[str, str]]()
        self._late = self._full = False
        self._reserve = 0.0  # The seconds for its joins to look up again the rows that it finds.

    @property
    def keeps_order(self) -> bool:
        """Whether the root's rows come in the order of the leaves' rows."""
        feeders = [feeder for fed_by in self._spine.values() for feeder in fed_by]
        leaves = (node for node, fed_by in self._spine.items() if not fed_by)
        return len(set(feeders)) == len(feeders) and all(map(self._can_finish, leaves))

    @property
    def sources(self) -> list[Read]:
        """Those that the sample does not cover."""
        own = self._session.own
        return [node for node in self._spine if _can_scan(node) and own[node].kind != "exact"]

    def passes(self, kind: type[Node]) -> bool:
        return any(isinstance(node, kind) and fed_by for node, fed_by in self._spine.items())

    def run(self) -> Part:
        """The root's part. With keys, it may have other rows too."""
        leaves = {node: self._leaf(node) for node, fed_by in self._spine.items() if not fed_by}
        self._go_through(list(leaves.values()))
        with self._session.budget.promising(self._reserve):
            part = self._run_on(leaves)
        if self._late or self._full:
            return part.but(cut_short=True, out_of_time=self._late or part.out_of_time)
        return part

    @property
    def ran_out_of_time(self) -> bool:
        return self._late

    def _run_on(self, leaves: Mapping[Node, _Leaf]) -> Part:
        parts: dict[Node, Part] = {}
        counts_hold = not (self._goal.keys or self._goal.in_order or self.passes(Aggregate))
        for node, feeders in self._spine.items():
            inputs = [parts[feeder] for feeder in feeders]
            part = self._made(node, inputs) if inputs else self._picked(leaves[node])
            if counts_hold and node is not self._root:
                inherited = sum(given.searched for given in inputs)
                part = part.but(searched=self._counts.get(self._session.stamps[node], inherited))
            parts[node] = part.but(*self._lost_at(node))
        return parts[self._root]

    def _lost_at(self, node: Node) -> Iterator[str]:
        """The plan runs again only on the rows that came through, so it would not tell of these."""
        stamp = self._session.stamps[node]
        lost = Counter({cause: n for (at, cause), n in self._trapped.items() if at == stamp})
        if lost and not self._goal.in_order:
            ((cause, _),) = lost.most_common(1)
            yield f"sends {lost.total():,} of the searched rows to the trap, as for {cause}"

    def _can_finish(self, leaf: Node) -> bool:
        return _can_scan(leaf) or self._session.own[leaf].kind == "exact"

    def _leaf(self, node: Node) -> _Leaf:
        session, keys = self._session, self._goal.keys
        trace = Trace(session, self._spine, node, keys, self._other_side)
        if not _can_scan(node) or session.own[node].kind == "exact":
            return _Leaf(node, trace, None, [0])
        earlier, at = [], self._root
        while True:  # Every row of the root has passed these.
            earlier.append(session.stamps[at])
            if len(self._spine[at]) != 1:
                break
            (at,) = self._spine[at]
        question = digest(earlier[0], keys.id, keys.fields) if keys else earlier.pop(0)
        scan = Scan(session, node, trace, question, earlier)
        return _Leaf(node, trace, scan, scan.sizes)

    def _go_through(self, leaves: list[_Leaf]) -> None:
        goal, allowed, joins = self._goal, self._session.budget, self.passes(Join)
        left = sum(sum(leaf.sizes) for leaf in leaves)
        found, size, fair_share, moment = 0, 0, allowed.fair_share(), budget.now()
        for leaf, stretch, chunk, is_final in self._chunks(leaves):
            sifted, before, moment = chunk.sifted, moment, budget.now()
            if goal.in_order and leaf.trace.grain == 1 and not sifted.failed:
                sifted = sifted.head(goal.rows - found)
            leaf.kept.setdefault(stretch, []).append(chunk._replace(sifted=sifted))
            found, size, left = (
                found + sifted.found,
                size + size_of(sifted.frame),
                left - chunk.size,
            )
            self._counts.update(sifted.counts)
            self._trapped.update(sifted.trapped if leaf.scan else {})
            self._reserve = max(self._reserve, joins * (moment - before))
            enough = found >= goal.rows
            if sifted.failed or (enough and left > goal.thorough) or (is_final and not sifted.late):
                return
            deadline = fair_share if enough else allowed.for_search()
            self._late = sifted.late or moment + self._reserve > deadline
            self._full = size > budget.MOST_BYTES or (goal.in_order and not sifted.whole)
            if self._late or self._full:
                return

    def _chunks(self, leaves: list[_Leaf]) -> Iterator[tuple[_Leaf, int, Chunk, bool]]:
        """Each with its leaf, its stretch and whether it is the last of all."""
        turns = _turns(leaves, self._goal.in_order)
        for turn, (leaf, stretch) in enumerate(turns, 1):
            try:
                for chunk in leaf.scan.chunks(stretch) if leaf.scan else [self._own_chunk(leaf)]:
                    yield leaf, stretch, chunk, chunk.is_last and turn == len(turns)
            except ScaldbookError as error:
                leaf.error = error
                return

    def _own_chunk(self, leaf: _Leaf) -> Chunk:
        return Chunk(leaf.trace.sift(self._session.own[leaf.node].frame), 0, is_last=True)

    def _picked(self, leaf: _Leaf) -> Part:
        node, own = leaf.node, self._session.own[leaf.node]
        if leaf.error:
            return Part.failed(node.fields, leaf.error)
        frames = [chunk.sifted.frame for chunk in leaf.chunks]
        frame = concat_frames([f for f in frames if f.height] or frames or [own.frame.clear()])
        kind: Kind = "exact" if leaf.is_finished else "real"
        if not leaf.scan or not isinstance(node, Read):
            return own.but(frame=frame, kind=weakest(kind, own.kind), beyond=False, id=new_id())
        scanned = sum(chunk.size for chunk in leaf.chunks)
        share = 1.0 if kind == "exact" else scanned / max(1, sum(leaf.sizes))
        total = max(own.source_bytes, scanned)
        skipped = max(0, total - sum(leaf.sizes))  # What the source could tell had no such row.
        read = total if kind == "exact" else scanned + skipped
        return Part(
            frame, kind, share, {node.source.token: (read, total)}, notes=own.notes, beyond=True
        )

    def _made(self, node: Node, inputs: list[Part]) -> Part:
        if not isinstance(node, Join):
            return self._session.step(node, inputs)
        driver = driving_side(node, self._session.own)
        inputs.insert(1 - driver, self._other_side(node, driver, inputs[0]))
        return paired(self._session, node, inputs)


def _can_scan(node: Node) -> TypeGuard[Read]:
    """Of a feed there is only the sample."""
    return isinstance(node, Read) and not isinstance(node.source, Feed)


def _turns(leaves: list[_Leaf], in_order: bool) -> list[tuple[_Leaf, int]]:
    """Every stretch. Unless `in_order`, any first few of them are spread over all the input."""
    turns = [(leaf, stretch) for leaf in leaves for stretch in range(len(leaf.sizes))]
    if in_order:
        return turns
    bits = math.ceil(math.log2(len(turns)))
    order = sorted(range(len(turns)), key=lambda place: f"{place:0{bits}b}"[::-1])
    return sorted((turns[place] for place in order), key=lambda turn: turn[0].scan is not None)

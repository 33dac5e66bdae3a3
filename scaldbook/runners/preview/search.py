"""Looking beyond the sample for the source rows that lead to rows of a node.

The plan then runs as written on just those rows, so each step's rows come from the step before.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from scaldbook.engine.blocks import size_of
from scaldbook.errors import ScaldbookError
from scaldbook.plan.nodes import Aggregate, Join, Node, Read
from scaldbook.plan.tokens import digest
from scaldbook.runners.kinds import Kind, weakest
from scaldbook.runners.preview import budget
from scaldbook.runners.preview.keys import Keys
from scaldbook.runners.preview.matching import paired
from scaldbook.runners.preview.part import Part, new_id
from scaldbook.runners.preview.routes import driving_side, spine
from scaldbook.runners.preview.scan import Chunk, Scan
from scaldbook.runners.preview.session import Session
from scaldbook.runners.preview.trace import OtherSide, Trace
from scaldbook.values.merge import concat_frames


@dataclass(frozen=True)
class Goal:
    """A search stops at `rows`, unless it has time for the rest and that is `thorough` or less."""

    rows: int
    thorough: float = -1  # In bytes.
    keys: Keys | None = None  # That the rows must have.
    in_order: bool = False  # Whether they must be the node's first.


@dataclass
class _Leaf:
    """Where rows come from: a source to scan, or else all that the node's own part has."""

    node: Node
    trace: Trace
    scan: Scan | None
    sizes: list[int]
    kept: dict[int, list[pl.DataFrame]] = field(default_factory=dict)
    read: int = 0
    finished: int = 0  # How many of its stretches it has all the rows of.
    error: ScaldbookError | None = None


class Search:
    def __init__(self, session: Session, root: Node, goal: Goal, other_side: OtherSide) -> None:
        self._session, self._root, self._goal, self._other_side = session, root, goal, other_side
        self._spine = spine(root, session.own, goal.in_order)
        self._counts = Counter[str]()
        self._late = self._full = False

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
        return [
            node for node in self._spine if isinstance(node, Read) and own[node].kind != "exact"
        ]

    def passes(self, kind: type[Node]) -> bool:
        return any(isinstance(node, kind) and fed_by for node, fed_by in self._spine.items())

    def run(self) -> Part:
        """The root's part. With keys, it may have other rows too."""
        leaves = {node: self._leaf(node) for node, fed_by in self._spine.items() if not fed_by}
        self._go_through(list(leaves.values()))
        parts: dict[Node, Part] = {}
        counts_hold = not (self._goal.keys or self._goal.in_order or self.passes(Aggregate))
        for node, feeders in self._spine.items():
            inputs = [parts[feeder] for feeder in feeders]
            part = self._made(node, inputs) if inputs else self._picked(leaves[node])
            if counts_hold and node is not self._root:
                inherited = sum(given.searched for given in inputs)
                part = part.but(searched=self._counts.get(self._session.stamps[node], inherited))
            parts[node] = part
        if self._late or self._full:
            return part.but(cut_short=True, out_of_time=self._late or part.out_of_time)
        return part

    @property
    def ran_out_of_time(self) -> bool:
        return self._late

    def _can_finish(self, leaf: Node) -> bool:
        return isinstance(leaf, Read) or self._session.own[leaf].kind == "exact"

    def _leaf(self, node: Node) -> _Leaf:
        session, keys = self._session, self._goal.keys
        trace = Trace(session, self._spine, node, keys, self._other_side)
        if not isinstance(node, Read) or session.own[node].kind == "exact":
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
        goal, allowed = self._goal, self._session.budget
        left = sum(sum(leaf.sizes) for leaf in leaves)
        turns, fair_share, found, size = _turns(leaves, goal.in_order), allowed.fair_share(), 0, 0
        for turn, (leaf, stretch) in enumerate(turns, 1):
            whole = True
            for sifted, its_bytes, is_last in self._chunks(leaf, stretch):
                frame = sifted.frame
                if goal.in_order and leaf.trace.grain == 1 and not sifted.failed:
                    frame = frame.head(goal.rows - found)
                whole = whole and sifted.whole and frame.height == sifted.frame.height
                leaf.kept.setdefault(stretch, []).append(frame)
                leaf.read, left = leaf.read + its_bytes, left - its_bytes
                leaf.finished += whole and is_last
                found, size = found + sifted.found, size + size_of(frame)
                self._counts.update(sifted.counts)
                enough, moment = found >= goal.rows, budget.now()
                if sifted.failed or (is_last and turn == len(turns) and not sifted.late):
                    return
                if enough and left > goal.thorough:
                    return
                self._full = size > budget.MOST_BYTES or (goal.in_order and not whole)
                self._late = sifted.late or moment > (
                    fair_share if enough else allowed.for_search()
                )
                if self._late or self._full:
                    return
            if leaf.error:
                return

    def _chunks(self, leaf: _Leaf, stretch: int) -> Iterator[Chunk]:
        if not leaf.scan:
            yield Chunk(leaf.trace.sift(self._session.own[leaf.node].frame), 0, is_last=True)
            return
        try:
            yield from leaf.scan.chunks(stretch)
        except ScaldbookError as error:
            leaf.error = error

    def _picked(self, leaf: _Leaf) -> Part:
        node, own = leaf.node, self._session.own[leaf.node]
        if leaf.error:
            return Part.failed(node.fields, leaf.error)
        frames = [frame for stretch in sorted(leaf.kept) for frame in leaf.kept[stretch]]
        frame = concat_frames([f for f in frames if f.height] or frames or [own.frame.clear()])
        kind: Kind = "exact" if leaf.finished == len(leaf.sizes) else "real"
        if not leaf.scan or not isinstance(node, Read):
            return own.but(frame=frame, kind=weakest(kind, own.kind), beyond=False, id=new_id())
        share = 1.0 if kind == "exact" else leaf.read / max(1, sum(leaf.sizes))
        total = max(own.source_bytes, leaf.read)
        skipped = max(0, total - sum(leaf.sizes))  # What the source could tell had no such row.
        read = total if kind == "exact" else leaf.read + skipped
        return Part(
            frame, kind, share, {node.source.token: (read, total)}, notes=own.notes, beyond=True
        )

    def _made(self, node: Node, inputs: list[Part]) -> Part:
        if not isinstance(node, Join):
            return self._session.step(node, inputs)
        driver = driving_side(node, self._session.own)
        inputs.insert(1 - driver, self._other_side(node, driver, inputs[0]))
        return paired(self._session, node, inputs)


def _turns(leaves: list[_Leaf], in_order: bool) -> list[tuple[_Leaf, int]]:
    """Every stretch. Unless `in_order`, any first few of them are spread over all the input."""
    turns = [(leaf, stretch) for leaf in leaves for stretch in range(len(leaf.sizes))]
    if in_order:
        return turns
    bits = math.ceil(math.log2(len(turns)))
    order = sorted(range(len(turns)), key=lambda place: f"{place:0{bits}b}"[::-1])
    return sorted((turns[place] for place in order), key=lambda turn: turn[0].scan is not None)

"""A stream's plan as stateless pieces, which read slots and end at states and sinks."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from scaldbook.engine import aggregate
from scaldbook.engine.context import Operation
from scaldbook.formats.feed import Feed
from scaldbook.formats.null import NullSink
from scaldbook.formats.store.tap import StoreSink
from scaldbook.plan.actions import Drop, Sessions, Take
from scaldbook.plan.fields import Fields, extended
from scaldbook.plan.graph import consumers, walk
from scaldbook.plan.nodes import (
    Aggregate,
    Debug,
    Groups,
    Join,
    Node,
    PerRow,
    Read,
    Sample,
    Union,
    Write,
)
from scaldbook.plan.steps import Select
from scaldbook.plan.time_windows import Window
from scaldbook.runners.ledger import Ledger
from scaldbook.runners.streams import states
from scaldbook.runners.streams.modes import Flow, Mode, is_endless, mode_of, summed_by
from scaldbook.runners.streams.sessions import from_sessions
from scaldbook.runners.streams.states import State
from scaldbook.runners.streams.sums import Sums, slot

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Store:
    """Takes the states that `Sums` merges."""

    write: Write
    sink: StoreSink
    sums: Sums


@dataclass(frozen=True, eq=False)
class Piece:
    """`taker` gets the rows of `root` in each batch. What a state gives fills the slot `gives`."""

    root: Node
    taker: State | Store | Write | NullSink | None  # None keeps the latest rows, to show.
    gives: str = ""

    @property
    def shrink(self) -> Operation | None:
        if isinstance(self.taker, Store):
            return partial(aggregate.combine, self.taker.sums.node)
        return self.taker.shrink if isinstance(self.taker, State) else None


class Cut:
    """Slots are known by their sources' tokens. A piece comes after those whose slots it reads."""

    def __init__(self, roots: tuple[Node, ...]) -> None:
        self.ledger = ledger = Ledger(roots)
        self.feeds: dict[str, Feed] = {}
        self.sides: dict[str, Node] = {}
        """The batch pipes, as written, that are joined to."""
        self.seeds: dict[str, Node] = {}
        """Those in a union with a feed. Their rows come once, in the stream's first batch."""
        self.windows: dict[int, tuple[Window, set[str]]] = {}
        """By number, each with the tokens of the feeds before it."""
        self.pieces: list[Piece] = []
        self.tables: list[tuple[Write, Node]] = []
        """Each sink that is rewritten whole, with the plan for its rows."""
        self._readers, self._cuts = consumers(ledger.roots), dict[Node, Node]()
        copies = {ledger.written[node.origin.number]: node for node in self._readers}
        writes = [root for root in roots if isinstance(root, Write) and is_endless(root)]
        stores: dict[Node, Node] = {
            w: self._store(w, w.sink, copies[w]) for w in writes if isinstance(w.sink, StoreSink)
        }
        for write in writes:
            if write not in stores and (type(write) is Write or copies[write] in ledger.roots):
                self._write(write, copies[write])
        last = roots[-1]
        self.shown = stores.get(last) or self._cut(copies[last])
        self.shown_flow = Flow.TABLE if last in stores else mode_of(last).flow
        if self.shown_flow is not Flow.TABLE:
            self.pieces.append(Piece(self.shown, None))

    def named_states(self) -> dict[str, State]:
        counts, named = Counter[str](), {}
        for state in (piece.taker for piece in self.pieces if isinstance(piece.taker, State)):
            counts[state.shape] += 1
            named[f"{state.shape} {counts[state.shape]}"] = state
        return named

    def _store(self, written: Write, sink: StoreSink, copy: Node) -> Node:
        """Gives a slot for what the store holds. A running aggregate needs no other state."""
        node = summed_by(copy)
        held, rows = slot(node.origin, node.fields), _only(self._cut(node.input), node.reads)
        self.pieces.append(Piece(rows, Store(written, sink, Sums(node)), held.source.token))
        if mode_of(node).flow is Flow.TABLE:
            self._cuts[node] = held
        return held

    def _write(self, written: Write, copy: Node) -> None:
        """A trap's own sink is not meant: the rows that pass one are computed for its sake."""
        rows, is_table = self._cut(copy), mode_of(copy).flow is Flow.TABLE
        if not is_table:
            self.pieces.append(Piece(rows, written if type(written) is Write else NullSink()))
        elif type(written) is Write:
            self.tables.append((written, rows))

    def _cut(self, root: Node) -> Node:
        """Cuts just the nodes that the root needs, so that no state is kept in vain."""
        waiting = [root]
        while root not in self._cuts:
            node = waiting[-1]
            if unknown := [source for source in self._needs(node) if source not in self._cuts]:
                waiting += reversed(unknown)
            elif waiting.pop() not in self._cuts:
                self._cuts[node] = self._rebuilt(node)
        return self._cuts[root]

    def _needs(self, node: Node) -> tuple[Node, ...]:
        if mode_of(node).flow is Flow.BATCH:
            return ()
        if isinstance(node, Aggregate) and (chain := from_sessions(node, self._readers)):
            return chain[0].inputs
        return node.inputs

    def _rebuilt(self, node: Node) -> Node:
        flow, written = mode_of(node).flow, self.ledger.written[node.origin.number]
        if flow is Flow.BATCH:
            return self._slot(self.sides, written, node)
        if isinstance(node, Read) and isinstance(node.source, Feed):
            return self._slot(self.feeds, node.source, node)
        if isinstance(node, Aggregate) and (chain := from_sessions(node, self._readers)):
            return self._summed_sessions(node, *chain)
        inputs, modes = [self._cuts[x] for x in node.inputs], list(map(mode_of, node.inputs))
        if isinstance(written, Debug | Write):
            return inputs[0]
        if any(mode.flow is Flow.TABLE for mode in modes):
            return node.over(*inputs)
        match node:
            case PerRow(steps=(Window() as step,)):
                reads = (each for each in walk([node]) if isinstance(each, Read))
                self.windows[step.origin.number] = step, {read.source.token for read in reads}
            case Union():
                for place, source in enumerate(node.inputs):
                    if modes[place].flow is Flow.BATCH:
                        history = self.ledger.written[source.origin.number]
                        inputs[place] = self._slot(self.seeds, history, source)
            case Sample():
                return self._kept(states.Drawing(node), inputs[0])
            case Aggregate() | Groups():
                return self._grouped(node, inputs[0], modes[0])
            case Join() if all(mode.flow is not Flow.BATCH for mode in modes):
                inputs = list(map(self._whole, inputs, modes))
        return node.over(*inputs)

    def _grouped(self, node: Aggregate | Groups, rows: Node, mode: Mode) -> Node:
        flow = mode_of(node).flow
        if isinstance(node, Groups):
            if isinstance(node.action, Sessions):
                return self._kept(states.OpenSessions(node, mode.window), rows)
            if flow is Flow.ROWS and isinstance(node.action, Take | Drop):
                return self._kept(states.Counting(node, node.action), rows)
            return node.over(self._whole(rows, mode))
        reads = _only(rows, node.reads)
        if flow is Flow.ROWS:
            return self._kept(states.Counting(node, Take(1)), reads)
        if flow is Flow.TABLE:
            return self._kept(states.Running(node), reads)
        if mode.flow is Flow.OPEN and node.combinable:
            return self._kept(states.Running(node, mode), reads)
        return node.over(self._whole(rows if node.calls_users else reads, mode))

    def _whole(self, rows: Node, mode: Mode) -> Node:
        if mode.flow is Flow.CLOSED:
            return rows
        return self._kept(states.Waiting(rows, rows.fields, mode), rows)

    def _summed_sessions(self, node: Aggregate, sessions: Node, *maps: Node) -> Node:
        assert isinstance(sessions, Groups)
        rows = self._cuts[sessions.input]
        for link in maps:
            rows = link.over(rows)
        state = states.SummedSessions(sessions, mode_of(sessions).window, node)
        return self._kept(state, _only(rows, extended(node.reads, sessions.made)))

    def _kept(self, state: State, rows: Node) -> Node:
        origin = state.node.origin
        given = slot(replace(origin, number=-1) if state.node is rows else origin, state.fields)
        self.pieces.append(Piece(rows, state, given.source.token))
        return given

    def _slot(self, slots: dict[str, T], what: T, at: Node) -> Node:
        given = slot(at.origin, at.fields)
        slots[given.source.token] = what
        return given


def _only(node: Node, fields: Fields) -> Node:
    origin = replace(node.origin, number=-1)
    return PerRow(origin, (node,), (Select.only(origin, fields),))

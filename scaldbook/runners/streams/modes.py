"""How the rows of each node come in a stream. A node that cannot stream is refused here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from weakref import WeakKeyDictionary

from scaldbook.errors import PlanError
from scaldbook.formats.feed import Feed
from scaldbook.formats.store.tap import StoreSink
from scaldbook.plan import nodes
from scaldbook.plan.actions import Drop, MapStream, Sessions, Take
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Node
from scaldbook.plan.steps import MapBatches, Select, Step, Unpivot, calls_of
from scaldbook.plan.time_windows import BOUNDS, END, START, Window
from scaldbook.runners.streams import sinks

_IN_A_WINDOW = 'Call window(...) first, and group by "window_start" or "window_end" too'


class Flow(Enum):
    BATCH = auto()  # No feed comes before it.
    ROWS = auto()  # Each batch adds rows.
    OPEN = auto()  # Likewise, in windows that may get more.
    CLOSED = auto()  # Each batch adds whole windows.
    TABLE = auto()  # A running aggregate, or what is made of one. Any row may yet change.


@dataclass(frozen=True)
class Mode:
    flow: Flow
    window: Window | None = None
    roles: Mapping[str, str] = field(default_factory=dict)
    """The fields that hold the window's `START`, its `END`, or one of `keys`."""

    keys: frozenset[str] = frozenset()
    """What sessions are kept apart by."""

    def tells_windows_apart(self, fields: Iterable[str]) -> bool:
        """Whether rows that agree on these fields all close at once."""
        roles = {self.roles.get(name) for name in fields}
        return END in roles or roles >= {START, *self.keys}

    def keeping(self, fields: Iterable[str]) -> "Mode":
        return replace(self, roles={f: self.roles[f] for f in fields if f in self.roles})


_BATCH, _ROWS, _TABLE = Mode(Flow.BATCH), Mode(Flow.ROWS), Mode(Flow.TABLE)
_modes: WeakKeyDictionary[Node, Mode] = WeakKeyDictionary()


def mode_of(node: Node) -> Mode:
    """Raises `PlanError` for a node that cannot stream."""
    waiting = [node]
    while node not in _modes:
        if unknown := [source for source in waiting[-1].inputs if source not in _modes]:
            waiting += unknown
        else:
            last = waiting.pop()
            _modes[last] = _mode(last, [_modes[source] for source in last.inputs])
    return _modes[node]


def is_endless(node: Node) -> bool:
    return mode_of(node).flow is not Flow.BATCH


def refuse_endless(roots: Sequence[Node]) -> None:
    for node in walk(filter(is_endless, roots)):
        if isinstance(node, nodes.Read) and isinstance(node.source, Feed):
            raise node.source.endless()


def can_merge(node: nodes.Aggregate) -> bool:
    return not node.order and all(measure.combiner.combinable for measure in node.measures)


def summed_by(node: Node) -> nodes.Aggregate:
    """The aggregate whose rows come to `sum_into`."""
    while not isinstance(node, nodes.Aggregate):
        node = node.input
    return node


def _refusal(node: Node, reason: str) -> PlanError:
    return PlanError(f"`{node.origin.label}` cannot stream: {reason}.", node.origin.place)


def _mode(node: Node, inputs: list[Mode]) -> Mode:
    flows = {mode.flow for mode in inputs} - {Flow.BATCH}
    if not flows:
        return _ROWS if isinstance(node, nodes.Read) and isinstance(node.source, Feed) else _BATCH
    if Flow.TABLE in flows and len(flows) > 1:
        raise _refusal(
            node,
            "one side is a running aggregate, whose rows keep changing. "
            "Let another stream sum it into a store, and join to that",
        )
    first = inputs[0]
    match node:
        case nodes.Write(sink=StoreSink()) if mode_of(summed_by(node).input).flow is Flow.TABLE:
            raise _refusal(
                node, "the rows that it would sum are a running aggregate's, which change"
            )
        case nodes.Write():
            is_table = first.flow is Flow.TABLE and not isinstance(node, nodes.Trap)
            if reason := sinks.objection(node.sink, is_table):
                raise _refusal(node, reason)
            return first
        case nodes.Debug() | nodes.Sample():
            return first
        case nodes.PerRow() if first.flow is not Flow.TABLE:
            for step in node.steps:
                first = _after_step(step, first)
            return first
        case (
            nodes.PerRow()
            | nodes.Union()
            | nodes.Join()
            | nodes.Aggregate()
            | nodes.Groups()
            | (nodes.Sort() | nodes.Limit())
        ) if Flow.TABLE in flows:
            return _TABLE
        case nodes.Union():
            alike = all(mode.flow is first.flow and mode.window is first.window for mode in inputs)
            shared = (f for f in first.roles if len({m.roles.get(f) for m in inputs}) == 1)
            return first.keeping(shared) if alike else _ROWS
        case nodes.Join():
            return _of_join(node, *inputs)
        case nodes.Aggregate():
            return _of_aggregate(node, first)
        case nodes.Groups():
            return _of_groups(node, first)
        case nodes.Sort(limit=None) if _is_closing_order(node.order, first):
            return first
        case nodes.Sort():
            raise _refusal(
                node,
                "a row that sorts first may come at any time. Sort a running aggregate, "
                'or sort an aggregate of windows by "window_end" first',
            )
        case nodes.Limit():
            raise _refusal(node, "a stream does not end after so many rows. Try preview()")
    raise _refusal(node, "it needs all of its input, and this pipe has no end")


def _after_step(step: Step, mode: Mode) -> Mode:
    match step:
        case Window():
            return Mode(Flow.OPEN, step, dict(zip(step.call.outputs, BOUNDS, strict=True)))
        case Select(names=names, sources=sources):
            pairs = zip(names, sources, strict=True)
            return replace(mode, roles={n: mode.roles[s] for n, s in pairs if s in mode.roles})
        case MapBatches():
            return _ROWS
        case Unpivot():
            return mode.keeping(mode.roles.keys() - {step.name, step.value, *step.sources})
    return mode.keeping(mode.roles.keys() - {n for call in calls_of(step) for n in call.outputs})


def _of_aggregate(node: nodes.Aggregate, mode: Mode) -> Mode:
    if mode.tells_windows_apart(node.keys):
        return replace(mode.keeping(node.keys), flow=Flow.CLOSED)
    if node.keys and not node.measures:
        return _ROWS
    if not can_merge(node):
        raise _refusal(node, f"it needs each whole group at once, and none ends. {_IN_A_WINDOW}")
    return _TABLE


def _of_groups(node: nodes.Groups, mode: Mode) -> Mode:
    if isinstance(node.action, Sessions):
        keys = {key: f"key {key}" for key in node.keys}
        return Mode(Flow.CLOSED, mode.window, {**mode.roles, **keys}, frozenset(keys.values()))
    if mode.tells_windows_apart(node.keys):
        passed = node.keys if isinstance(node.action, MapStream) else node.fields
        return replace(mode.keeping(set(passed) - set(node.made)), flow=Flow.CLOSED)
    if isinstance(node.action, Take | Drop) and not node.order:
        return _ROWS
    raise _refusal(node, f"it needs each whole group in order, and none ends. {_IN_A_WINDOW}")


def _of_join(node: nodes.Join, left: Mode, right: Mode) -> Mode:
    if right.flow is Flow.BATCH and "right" in node.broadcastable:
        return left
    if left.flow is Flow.BATCH and "left" in node.broadcastable:
        return right
    if Flow.BATCH in (left.flow, right.flow):
        raise _refusal(
            node,
            "what it gives for a row of the batch pipe depends on rows that have yet to come. "
            'Put the stream on the left, with how="inner", "left", "semi" or "anti"',
        )
    pairs = zip(node.left_on, node.right_on, strict=True)
    alike = [a for a, b in pairs if left.roles.get(a) == right.roles.get(b)]
    if left.window is not right.window or not left.tells_windows_apart(alike):
        raise _refusal(
            node,
            "neither side has an end, so both would be kept for ever. "
            "Sum one into a store and join to that, or join two parts of one window on its bounds",
        )
    kept = left.roles if node.how not in ("right", "outer") else set(alike) & {*node.merged_keys}
    return replace(left.keeping(kept), flow=Flow.CLOSED)


def _is_closing_order(order: nodes.Order, mode: Mode) -> bool:
    role = None if order.reverse[0] else mode.roles.get(order.fields[0])
    return mode.flow is Flow.CLOSED and (role == END or (role == START and not mode.keys))

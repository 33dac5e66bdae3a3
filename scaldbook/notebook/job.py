"""What a full run of a cell does: write the cell's own sinks or, with none, keep its result."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict

from scaldbook.display.text import printable
from scaldbook.dsl import running
from scaldbook.formats.null import NullSink
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Node, Write
from scaldbook.runners.outcome import Outcome, Progress
from scaldbook.runners.ray import JobHandle
from scaldbook.runners.run import Run
from scaldbook.settings import configure, current

_MOST_SINKS_NAMED = 6


class CellJob:
    """It keeps the settings in force when it is made."""

    def __init__(self, sinks: Sequence[Write], last: Node) -> None:
        plan, own = walk([*sinks, last]), set(sinks)
        inherited = [node for node in plan if isinstance(node, Write) and node not in own]
        self._inherited = [node.sink.label for node in inherited]
        self._nodes = _without(set(inherited), sinks or [last])
        self._written, self._settings = [node.sink.label for node in sinks], current()
        Run.writing(self._nodes)  # Refuses sinks that overlap.

    @property
    def description(self) -> str:
        if self._written:
            said = f"Writes {_listed(self._written)}."
        else:
            said = "Computes the whole result. The cell has no sink to write."
        if spared := [label for label in self._inherited if label not in self._written]:
            said += f" Does not write {_listed(spared)}, from another cell."
        return said

    def submit(self) -> JobHandle:
        with configure(**asdict(self._settings)):
            return running.submit_nodes(self._nodes)

    def run_here(self, on_progress: Callable[[Progress], None]) -> Outcome:
        """With no sink, it keeps just the first rows and their count."""
        if self._written:
            work = running.writing(self._nodes)
        else:
            work = Run.collecting(self._nodes[0]).into(_Discarded())
        return running.finish(work, self._nodes, "local", on_progress)


class _Discarded(NullSink):
    label = "result"


def _without(dropped: Collection[Node], roots: Sequence[Node]) -> list[Node]:
    """The roots, over a plan that skips these sinks."""
    kept: dict[Node, Node] = {}
    for node in walk(roots):
        inputs = [kept[source] for source in node.inputs]
        kept[node] = inputs[0] if node in dropped else node.over(*inputs)
    return [kept[root] for root in roots]


def _listed(labels: Sequence[str]) -> str:
    named = list(map(printable, labels[:_MOST_SINKS_NAMED]))
    if more := len(labels) - len(named):
        named.append(f"{more:,} more")
    *first, last = named
    return f"{', '.join(first)} and {last}" if first else last

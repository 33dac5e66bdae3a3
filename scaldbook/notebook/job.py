"""What a full run of a cell does: write the cell's own sinks or, with none, keep its result."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from scaldbook.display.text import printable
from scaldbook.dsl import running
from scaldbook.dsl.handle import JobHandle
from scaldbook.dsl.running import Where
from scaldbook.dsl.stream import start_nodes
from scaldbook.dsl.stream_handle import StreamHandle
from scaldbook.errors import ScaldbookError
from scaldbook.formats.base import Effect, Sink
from scaldbook.formats.null import NullSink
from scaldbook.plan.graph import walk, without
from scaldbook.plan.nodes import Node, Trap, Write
from scaldbook.runners import ray
from scaldbook.runners.outcome import Outcome, Progress
from scaldbook.runners.ray.files import home
from scaldbook.runners.run import Run
from scaldbook.runners.streams.job import checkpoint_of
from scaldbook.runners.streams.modes import is_endless
from scaldbook.settings import current

_MOST_SINKS_NAMED = 6
_MOST_SINKS_LOOKED_AT = 50
_Outlook = Effect | Literal["fail"]
_WORDS: dict[_Outlook, tuple[str, str]] = {  # The gravest first.
    "fail": ("May fail to write", ""),
    "refuse": ("Will refuse to write over", ""),
    "replace": ("Replaces", ""),
    "replace partitions": ("Replaces partitions", "of "),
    "append": ("Appends", "to "),
    "create": ("Creates", ""),
    "write": ("Writes", ""),
}
_GRAVE = ("fail", "refuse", "replace", "replace partitions")


class Deed(NamedTuple):
    verb: str
    what: str
    is_grave: bool = False


@dataclass(frozen=True)
class Intent:
    """What a run that started now would do, and where."""

    deeds: tuple[Deed, ...]
    where: str

    def __str__(self) -> str:
        return "; ".join(f"{deed.verb.lower()} {deed.what}" for deed in self.deeds)


class CellJob:
    """It keeps the settings in force when it is made.

    Another cell's trap is kept with the steps that it covers, since no row may be dropped unseen.
    """

    def __init__(self, declared: Sequence[Write], last: Node, run_on: Where | None = None) -> None:
        own, self._run_on = set(declared), run_on
        plan = walk([*declared, last])
        inherited = [node for node in plan if type(node) is Write and node not in own]
        self._has_sink = any(not isinstance(node, Trap) for node in declared)
        self._nodes = without(set(inherited), declared if self._has_sink else [last])
        self.is_stream = any(map(is_endless, self._nodes))
        if self.is_stream and self._has_sink:  # A stream shows its last pipe, written or not.
            self._nodes = without(set(inherited), [*(n for n in declared if n is not last), last])
        self._sinks = [node.sink for node in walk(self._nodes) if isinstance(node, Write)]
        written = {sink.label for sink in self._sinks}
        self._spared = [node.sink.label for node in inherited if node.sink.label not in written]
        self._settings = current()
        self._outlooks = self._look()
        if "fail" not in self._outlooks:  # A preview needs no sink, so that is left to the run.
            Run.writing(self._nodes)  # Refuses sinks that overlap.

    def refresh(self) -> None:
        """Asks the sinks again, for `intent`."""
        self._outlooks = self._look()

    def _look(self) -> dict[_Outlook, list[str]]:
        labels = defaultdict(list)
        for place, sink in enumerate(self._sinks):
            labels[_outlook(sink) if place < _MOST_SINKS_LOOKED_AT else "write"].append(sink.label)
        return labels

    def intent(self) -> Intent:
        what = (
            "the result as rows come, and keeps nothing" if self.is_stream else "the whole result"
        )
        deeds, outlooks = [] if self._has_sink else [Deed("Computes", what)], self._outlooks
        if self.is_stream and self._has_checkpoint():
            sinks = _listed([sink.label for sink in self._sinks])
            deeds, outlooks = [Deed("Goes on", f"from where it stopped, into {sinks}")], {}
        for outlook, (verb, link) in _WORDS.items():
            if labels := outlooks.get(outlook):
                deeds.append(Deed(verb, link + _listed(labels), outlook in _GRAVE))
        if self._spared:
            deeds.append(Deed("Does not write", f"{_listed(self._spared)}, from another cell"))
        if not self.is_stream:
            return Intent(tuple(deeds), ray.destination())
        on_ray = self._run_on == "ray" or (ray.is_connected() and not self._run_on)
        return Intent(tuple(deeds), f"on {ray.destination()}" if on_ray else "in this kernel")

    def _has_checkpoint(self) -> bool:
        writes = [node for node in walk(self._nodes) if isinstance(node, Write)]
        return bool((folder := checkpoint_of(writes, None, home("streams"))) and folder.exists())

    def start(self) -> StreamHandle:
        return start_nodes(self._nodes, self._run_on)

    def submit(self) -> JobHandle:
        return running.submit_nodes(self._nodes, self._settings)

    def run_here(self, on_progress: Callable[[Progress], None]) -> Outcome:
        """With no sink, it keeps just the first rows and their count."""
        if self._has_sink:
            work = running.writing(self._nodes)
        else:
            work = Run.of(self._nodes).into(_Discarded())
        return running.finish(work, self._nodes, "local", on_progress)


class _Discarded(NullSink):
    label = "result"


def _outlook(sink: Sink) -> _Outlook:
    try:
        return sink.effect()
    except (ScaldbookError, OSError):  # The run will say what is wrong.
        return "fail"


def _listed(labels: Sequence[str]) -> str:
    named = list(map(printable, labels[:_MOST_SINKS_NAMED]))
    if more := len(labels) - len(named):
        named.append(f"{more:,} more")
    *first, last = named
    return f"{', '.join(first)} and {last}" if first else last

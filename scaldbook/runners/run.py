"""What a runner is asked to do."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from scaldbook.formats.base import Sink
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Debug, Node, Read, Union, Write
from scaldbook.runners import memory
from scaldbook.runners.overlaps import refuse_overlaps
from scaldbook.settings import Settings, current


@dataclass(frozen=True)
class Run:
    """A root that is a `Write` is written. Any other is collected."""

    roots: tuple[Node, ...]
    settings: Settings = field(default_factory=current)
    room: int = field(default_factory=memory.room)
    """The size of the largest result that the process which asked for the run can take."""

    @classmethod
    def collecting(cls, node: Node) -> "Run":
        """A run for the node's rows, which writes nothing."""
        return cls((Union(node.origin, (node,)) if isinstance(node, Write | Debug) else node,))

    @classmethod
    def writing(cls, nodes: Iterable[Node]) -> "Run":
        """A run of every sink at or before the nodes."""
        everything = walk(nodes)
        writes = [node for node in everything if isinstance(node, Write)]
        refuse_overlaps(writes, [node for node in everything if isinstance(node, Read)])
        return cls(tuple(writes))

    @classmethod
    def of(cls, nodes: Sequence[Node]) -> "Run":
        """A run of the nodes' sinks. If those are only traps, it also collects a lone node."""
        run = cls.writing(nodes)
        if run.sinks or len(nodes) != 1:
            return run
        return cls((*run.roots, *cls.collecting(nodes[0]).roots))

    @property
    def sinks(self) -> tuple[Sink, ...]:
        """Without those of traps, which `Outcome.written` lists after these."""
        return tuple(root.sink for root in self.roots if type(root) is Write)

    def into(self, sink: Sink) -> "Run":
        """The run with its collected root, the last, written to `sink` instead."""
        *traps, root = self.roots
        return replace(self, roots=(*traps, Write(root.origin, (root,), sink)))

    @property
    def label(self) -> str:
        sources = (node.source.label for node in walk(self.roots) if isinstance(node, Read))
        results = [sink.label for sink in self.sinks] or [self.roots[-1].origin.verb]
        return f"{', '.join(dict.fromkeys(sources))} → {', '.join(results)}"

    def __reduce__(self) -> tuple[Any, ...]:
        # Inputs go first, so that pickle never recurses down a long plan.
        return _unpickled, (walk(self.roots), self.roots, self.settings, self.room)


def _unpickled(_: object, roots: tuple[Node, ...], settings: Settings, room: int) -> Run:
    return Run(roots, settings, room)

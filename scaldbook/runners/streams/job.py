"""What a stream is asked to do, and where it keeps its place."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from scaldbook.errors import PlanError
from scaldbook.formats.base import Sink
from scaldbook.formats.feed import Feed
from scaldbook.formats.file_sink import FileSink
from scaldbook.formats.files import digest
from scaldbook.formats.location import overlaps
from scaldbook.formats.null import NullSink
from scaldbook.formats.store.tap import StoreSink
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Node, Read, Trap, Write
from scaldbook.runners.run import Run
from scaldbook.runners.streams.modes import is_endless


@dataclass(frozen=True)
class StreamRun(Run):
    """Its last root is the pipe that it shows."""

    checkpoint: Path = field(kw_only=True)
    is_lasting: bool = field(kw_only=True)
    accepts_changes: bool = field(kw_only=True)

    def into(self, sink: Sink) -> Self:
        """Its result is read from its checkpoint."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        return _unpickled, (walk(self.roots), given)


def _unpickled(_: object, given: dict[str, Any]) -> StreamRun:
    return StreamRun(**given)


def checkpoint_of(roots: Sequence[Node], given: Path | None, home: Path) -> Path | None:
    """Where it is hardest to part from the output. None if the stream writes nothing."""
    writes = [root for root in roots if isinstance(root, Write) and is_endless(root)]
    writes = [write for write in writes if not isinstance(write.sink, NullSink)]
    folder = _chosen(roots, writes, given, home)
    for write in writes:
        if (earlier := _beside(write.sink)) and earlier != folder and earlier.exists():
            raise PlanError(
                f"A stream that kept its place in {earlier} wrote {write.sink.label}, and this one "
                "would start over. Pass that as `checkpoint`, delete it, or write somewhere else."
            )
    return folder


def _beside(sink: Sink) -> Path | None:
    if not isinstance(sink, FileSink) or sink.entry.store:
        return None
    output = Path(sink.entry.path)
    return output.parent.resolve() / f".{output.name}.checkpoint"


def _chosen(
    roots: Sequence[Node], writes: Sequence[Write], given: Path | None, home: Path
) -> Path | None:
    if stores := [write.sink.folder for write in writes if isinstance(write.sink, StoreSink)]:
        if given:
            raise PlanError("A stream into a store keeps its place there. Leave `checkpoint` out.")
        return min(stores)
    sources = [node.source for node in walk(roots) if isinstance(node, Read)]
    if given:
        sinks = [write.sink.path for write in writes if write.sink.path]
        for path in (*sinks, *(path for source in sources for path in source.paths)):
            if overlaps(str(given), path):
                raise PlanError(f"The checkpoint {given} must lie apart from {path}.")
        return given
    if not writes:
        return None
    write = min(writes, key=lambda write: (isinstance(write, Trap), name_of(write.sink)))
    feeds = sorted({source.token for source in sources if isinstance(source, Feed)})
    return _beside(write.sink) or home / digest(
        name_of(write.sink), [] if write.sink.path else feeds
    )


def name_of(sink: Sink) -> str:
    """The same in every process."""
    return sink.path or sink.label

"""Starting pipes that have no end."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from scaldbook.dsl import running
from scaldbook.dsl.stream_handle import LocalStream, RayStream, StreamHandle
from scaldbook.errors import PlanError
from scaldbook.plan.nodes import Node
from scaldbook.runners import ray, witnesses
from scaldbook.runners.ray.files import home
from scaldbook.runners.spill import spill_folder
from scaldbook.runners.streams.job import StreamRun, checkpoint_of
from scaldbook.runners.streams.modes import is_endless
from scaldbook.runners.streams.serving import OnBatch

if TYPE_CHECKING:
    from scaldbook.dsl.base import BasePipe

Folder = str | os.PathLike[str]

_started: list[StreamHandle] = []


def start(
    *pipes: "BasePipe",
    on: running.Where | None = None,
    checkpoint: Folder | None = None,
    accept_changes: bool = False,
    on_batch: OnBatch | None = None,
) -> StreamHandle:
    """Run the pipes' sinks as one stream, in the background. It goes on from where it last was.

    on: "local" is a thread of this process, and "ray" a job that outlives it.
    checkpoint: the folder for its place and state; by default its store, or beside its output.
    accept_changes: go on from state that a stream with other steps or functions left.
    on_batch: is given the stream's `progress` after each commit, on the stream's thread.

    >>> lines = Socket("localhost", 9999)  # doctest: +SKIP
    >>> counts = lines.group_by("line").size().sum_into(Store("counts"))  # doctest: +SKIP
    >>> stream = start(lines.write(TextLine("archive")), counts)  # doctest: +SKIP
    """
    return start_nodes(running.nodes_of(pipes), on, checkpoint, accept_changes, on_batch)


def start_nodes(
    nodes: Sequence[Node],
    on: running.Where | None = None,
    checkpoint: Folder | None = None,
    accept_changes: bool = False,
    on_batch: OnBatch | None = None,
) -> StreamHandle:
    if not (endless := list(filter(is_endless, nodes))):
        raise PlanError("`start` is for pipes that read Socket, Kafka or Watch. Call run().")
    work = running.writing(nodes)
    roots = (*(root for root in work.roots if root is not endless[-1]), endless[-1])
    if not (is_local := running.is_local(work, on)) and on_batch:
        raise PlanError("`on_batch` is for a local stream. Read `progress` from a job's handle.")
    given = Path(checkpoint).expanduser().resolve() if checkpoint else None
    lasting = checkpoint_of(roots, given, home("streams"))
    folder = lasting or Path(tempfile.mkdtemp(prefix="scaldbook-", dir=spill_folder()))
    run = StreamRun(
        roots, checkpoint=folder, is_lasting=bool(lasting), accepts_changes=accept_changes
    )
    witnesses.settle(roots)
    try:
        handle = LocalStream(run, on_batch) if is_local else RayStream(run, ray.submit(run))
    except BaseException:
        if not lasting:
            shutil.rmtree(folder)
        raise
    _started[:] = [*streams(), handle]
    return handle


def streams() -> list[StreamHandle]:
    """The streams that this process has started, and that are still running.

    >>> for stream in streams():
    ...     stream.stop()
    """
    return [handle for handle in _started if handle.status == "running"]

"""What becomes of a plan's sources and sinks on a cluster that may see none of them."""

import glob
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from scaldbook.errors import ClusterError
from scaldbook.formats.base import Source
from scaldbook.formats.feed import Feed
from scaldbook.formats.file_sink import FileSink
from scaldbook.formats.paths import split_glob
from scaldbook.formats.store.tap import StoreSink
from scaldbook.formats.urls import is_url
from scaldbook.plan.barriers import Snapshot
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Read, Write
from scaldbook.runners.ray import pickling
from scaldbook.runners.ray.remote import inputs
from scaldbook.runners.ray.remote.needs import (
    Need,
    Present,
    Reachable,
    Readable,
    Uploadable,
    Writable,
)
from scaldbook.runners.run import Run
from scaldbook.runners.streams.job import StreamRun


def sort_inputs(run: Run, shared: Sequence[str]) -> tuple[set[str], list[Need]]:
    """The tokens of the sources to ship, smallest first, and what nodes must see of the rest."""
    reads = (node.source for node in walk(run.roots) if isinstance(node, Read))
    sources = {source.token: source for source in reads if not all(map(is_url, source.paths))}
    shipped: set[str] = set()
    needs: list[Need] = []
    room = inputs.MOST_BYTES
    remembers = isinstance(run, StreamRun) or any(isinstance(x, StoreSink) for x in run.sinks)
    sizes = {token: 0 if remembers else source.size() for token, source in sources.items()}
    for size, token in sorted((size, token) for token, size in sizes.items()):
        source = sources[token]
        if all(is_url(path) or _within(path, shared) for path in source.paths):
            needs += _witnesses(source, "is in a shared folder")
        elif remembers:
            needs += _witnesses(source, "is read in place by a stream or a `sum_into`")
        elif size <= room:
            room -= size
            shipped.add(token)
        else:
            why = f"is past the {inputs.MOST_BYTES // 2**20} MiB of input that a job can ship"
            needs += _witnesses(source, why)
    return shipped, needs


def outputs(run: Run, shared: Sequence[str], job_id: str) -> list[Writable]:
    sinks = [root.sink for root in run.roots if isinstance(root, Write)]
    sinks += [node.sink for node in walk(run.roots) if isinstance(node, Snapshot)]
    paths = [sink.path or getattr(sink, "local_file", None) for sink in sinks]  # As for SQLite.
    places = [(sink.label, path) for sink, path in zip(sinks, paths, strict=True)]
    if isinstance(run, StreamRun):
        places.append(("The stream's checkpoint", str(run.checkpoint)))
    return [
        Writable(label, path, f".scaldbook-{job_id}", _within(path, shared))
        for label, path in places
        if path and not is_url(path)
    ]


def stores(run: Run, shipped: Collection[str]) -> list[Need]:
    """What the nodes must reach over the network."""
    sources = {n.source.token: n.source for n in walk(run.roots) if isinstance(n, Read)}
    sinks = (root.sink for root in run.roots if isinstance(root, Write))
    return [
        *(
            Reachable(source.label, pickling.dumps(source))
            for token, source in sources.items()
            if token not in shipped and (any(map(is_url, source.paths)) or source.tables())
        ),
        *(Uploadable(sink) for sink in sinks if isinstance(sink, FileSink) and sink.entry.store),
    ]


def mark(output: Writable) -> Path:
    try:
        return output.mark()
    except OSError as error:
        raise ClusterError(
            f"{output.label} cannot be written: {output.folder()}: {error.strerror}. "
            "If it is on a disk that only the cluster has, name that in connect(shared=...)."
        ) from None


def _within(path: str, folders: Sequence[str]) -> str | None:
    plain = Path(os.path.normpath(path))
    return next((folder for folder in folders if plain.is_relative_to(folder)), None)


def _witnesses(source: Source, why_not_shipped: str) -> Iterator[Need]:
    """The first and last file of each path."""
    for path in source.paths:
        found = [] if is_url(path) else sorted(_files(path))
        folder = split_glob(path)[0]
        if isinstance(source, Feed) and not found and Path(folder).exists():
            yield Present(source.label, folder)
        for file in dict.fromkeys(found[:1] + found[-1:]):
            size = Path(file).stat().st_size
            yield Readable(
                source.label, file, size, Readable.opening_of(file, size), why_not_shipped
            )


def _files(path: str) -> Iterator[str]:
    for match in [path] if Path(path).exists() else glob.iglob(path, recursive=True):  # noqa: PTH207
        if Path(match).is_file():
            yield match
        below = glob.iglob(f"{glob.escape(match)}/**/[!_]*", recursive=True)  # noqa: PTH207
        yield from filter(os.path.isfile, below)

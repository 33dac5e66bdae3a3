"""What becomes of a plan's local paths on a cluster that may have none of them."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from scaldbook.errors import ClusterError
from scaldbook.formats.base import Source
from scaldbook.formats.urls import is_url
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Read, Write
from scaldbook.runners.ray.remote import inputs
from scaldbook.runners.ray.remote.needs import Readable, Writable
from scaldbook.runners.run import Run


def sort_inputs(run: Run, shared: Sequence[str]) -> tuple[set[str], list[Readable]]:
    """The tokens of the sources to ship, smallest first, and what nodes must see of the rest."""
    reads = (node.source for node in walk(run.roots) if isinstance(node, Read))
    sources = {source.token: source for source in reads if not all(map(is_url, source.paths))}
    shipped: set[str] = set()
    needs: list[Readable] = []
    room = inputs.MOST_BYTES
    for size, token in sorted((source.size(), token) for token, source in sources.items()):
        source = sources[token]
        if all(is_url(path) or _within(path, shared) for path in source.paths):
            needs += _witnesses(source, "is in a shared folder")
        elif size <= room:
            room -= size
            shipped.add(token)
        else:
            why = f"is past the {inputs.MOST_BYTES // 2**20} MiB of input that a job can ship"
            needs += _witnesses(source, why)
    return shipped, needs


def outputs(run: Run, shared: Sequence[str], job_id: str) -> list[Writable]:
    sinks = (root.sink for root in run.roots if isinstance(root, Write))
    return [
        Writable(sink.label, sink.path, f".scaldbook-{job_id}", _within(sink.path, shared))
        for sink in sinks
        if sink.path and not is_url(sink.path)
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


def _witnesses(source: Source, why_not_shipped: str) -> Iterator[Readable]:
    """The first and last file of each path."""
    for path in source.paths:
        found = [] if is_url(path) else sorted(_files(path))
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

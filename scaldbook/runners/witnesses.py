"""The rows on which full runs failed, kept for the previews that follow."""

import hashlib
import math
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter, methodcaller
from pathlib import Path
from typing import Self

import polars as pl

from scaldbook.credentials import is_exposed_in
from scaldbook.errors import ScaldbookError
from scaldbook.formats.base import Source
from scaldbook.plan.fields import Fields
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Aggregate, Debug, Groups, Limit, Node, PerRow, Read, Union
from scaldbook.plan.steps import calls_of
from scaldbook.plan.tokens import class_versions, digest
from scaldbook.runners.ray import files

_FOLDER = "failed-rows-2"  # The number is the format's version.
_MOST_KEPT = 16
_KEPT_SECONDS = 7 * 86_400

Rereads = dict[str, tuple[Source, str]]
"""By a source's token, the source with the wider types that it turned out to have, and why."""


@dataclass(frozen=True)
class Role:
    """What a node is for. An edited step keeps its role."""

    verb: str
    outputs: Fields

    @classmethod
    def of(cls, node: Node) -> Self:
        if isinstance(node, PerRow):
            calls = (call for step in node.steps for call in calls_of(step))
            return cls(node.origin.verb, tuple(name for call in calls for name in call.outputs))
        keys = node.keys if isinstance(node, Aggregate | Groups) else ()
        return cls(node.origin.verb, (*keys, *node.fields))

    def ranks(self, start: Node, nodes: Sequence[Node]) -> dict[Node, int]:
        """For each node in this role, how many such steps lead from `start` to its rows."""
        counts = {start: 0}
        for node in nodes:
            if before := [counts[source] for source in node.inputs if source in counts]:
                counts[node] = max(before) + (Role.of(node) == self)
        return {node: n for node, n in counts.items() if n and Role.of(node) == self}


@dataclass(frozen=True)
class Witness:
    """Rows of the node with this token, on which a later one failed. They may lack fields."""

    name: str  # The same for the same failure on the same rows.
    token: str
    classes: str  # The state of the cell's classes that went into the rows.
    inputs: str  # The state of their sources.
    rereads: Rereads
    frame: pl.DataFrame
    role: Role
    rank: int
    limit: float  # The `limits_after` the failed node.
    error: str
    time: float

    @classmethod
    def of(
        cls,
        frame: pl.DataFrame,
        start: Node,
        failed: Node,
        error: str,
        limit: float,
        rereads: Rereads,
    ) -> Self:
        role, rows = Role.of(failed), hashlib.sha256(frame.serialize()).hexdigest()
        rank = role.ranks(start, walk([failed]))[failed]
        name = f"{start.token}-{digest(role, rank, error, rows)}"
        states = _classes_of(start), inputs_of(start)
        return cls(
            name, start.token, *states, rereads, frame, role, rank, limit, error, time.time()
        )

    def steps(self, start: Node, nodes: Sequence[Node]) -> set[Node]:
        """The nodes that stand where the failed one stood."""
        return {node for node, rank in self.role.ranks(start, nodes).items() if rank == self.rank}

    @property
    def is_settled(self) -> bool:
        return (self.name, self.time) in _settled


_known: dict[str, Witness] = {}
_settled: set[tuple[str, float]] = set()


def inputs_of(node: Node, version: Callable[[Source], str] = methodcaller("version")) -> str:
    return digest(*(version(each.source) for each in walk([node]) if isinstance(each, Read)))


def limits_after(nodes: Sequence[Node]) -> dict[Node, float]:
    """For each node, the largest `limit` that may stop it early. Infinity if nothing does."""
    limits: dict[Node, float] = {}
    for node in reversed(nodes):
        own = limits.setdefault(node, math.inf)
        passed_on = own if isinstance(node, PerRow | Union | Debug) else math.inf
        for source in node.inputs:
            its = min(own, node.n) if isinstance(node, Limit) else passed_on
            limits[source] = max(its, limits.get(source, 0))
    return limits


def _classes_of(node: Node) -> str:
    return digest(*(token for each in walk([node]) for token in class_versions(each)))


def remember(error: ScaldbookError, *, on_disk: bool = False) -> None:
    """A job's witness goes on disk, since the kernel may have been restarted when it is wanted."""
    witness = getattr(getattr(error, "clues", None), "witness", None)
    if witness is None:
        return
    kept = _latest([*_known.values(), witness])
    _known.clear()
    _known.update(kept)
    if on_disk and not is_exposed_in(pickled := pickle.dumps(kept.get(witness.name, witness))):
        with suppress(OSError):  # The job's own error matters more.
            files.write(files.make_private(files.home(_FOLDER)) / witness.name, pickled)


def recall(nodes: Sequence[Node]) -> list[tuple[Node, Witness]]:
    """The witnesses that come from these nodes, the latest first."""
    starts = {node.token: node for node in nodes}
    paths = [path for path in _saved() if path.name.partition("-")[0] in starts]
    found = reversed(_latest([*_known.values(), *_loaded(paths)]).values())
    pairs = [(starts[each.token], each) for each in found if each.token in starts]
    return [(start, each) for start, each in pairs if each.classes == _classes_of(start)]


def settle(roots: Sequence[Node]) -> None:
    """The user has run a fix, so previews need no longer say that it works."""
    nodes = walk(roots)
    _settled.update((w.name, w.time) for start, w in recall(nodes) if w.steps(start, nodes))


def _latest(found: Sequence[Witness]) -> dict[str, Witness]:
    by_name = {each.name: each for each in sorted(found, key=attrgetter("time"))}
    kept = sorted(by_name.values(), key=attrgetter("time"))[-_MOST_KEPT:]
    return {each.name: each for each in kept}


def _loaded(paths: Sequence[Path]) -> Iterator[Witness]:
    for path in paths:
        with suppress(Exception):  # It is damaged, or another version of a library wrote it.
            yield pickle.loads(path.read_bytes())


def _saved() -> list[Path]:
    """The latest files. It removes the others, where it may."""
    times = {}
    with suppress(OSError):
        for path in files.home(_FOLDER).glob("[!.]*"):
            with suppress(FileNotFoundError):
                times[path] = path.stat().st_mtime
    recent = [path for path, saved in times.items() if time.time() - saved < _KEPT_SECONDS]
    kept = sorted(recent, key=times.__getitem__)[-_MOST_KEPT:]
    for path in times.keys() - kept:
        with suppress(OSError):
            path.unlink()
    return kept

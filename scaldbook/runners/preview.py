"""Running a plan, as it was written, on a sample of each source. It writes nothing."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import polars as pl
from cachetools import LRUCache

from scaldbook.engine.context import Batches, Context
from scaldbook.engine.task import size_of
from scaldbook.errors import ScaldbookError
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Join, Node, PerRow, Read, Sort
from scaldbook.plan.tokens import class_versions, digest
from scaldbook.runners.dataflow import Dataflow
from scaldbook.runners.kinds import Kind, kind_of, may_miss_matches, weakest
from scaldbook.runners.lanes import Lane
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.stages import Stages
from scaldbook.settings import current
from scaldbook.values import dtypes
from scaldbook.values.frames import frame_of

_FIRST_BYTES = 2**20
_MOST_BYTES = 2**26
_GROWTH = 8
_CACHE_BYTES = 2**29
_GRACE = (
    0.05  # The seconds that a step gets after the deadline, so that a quick one still finishes.
)


@dataclass(frozen=True)
class Sampled:
    """A node's rows on the sample. With an `error`, at or before the node, it has none."""

    frame: pl.DataFrame
    kind: Kind
    reads: Mapping[str, tuple[int, int]]
    """For each source's token, the bytes that were read and the bytes that it has."""

    notes: tuple[str, ...] = ()
    error: ScaldbookError | None = None
    cut_short: bool = False
    out_of_time: bool = False
    """Whether time ended at or before the node, so that more `preview_seconds` may show more."""

    searched: int = 0

    @property
    def rows(self) -> int:
        """How many rows the node gave. Of those that a search went through, `frame` keeps few."""
        return max(self.searched, self.frame.height)


def sample_plan(roots: Sequence[Node]) -> dict[Node, Sampled]:
    """Every node's rows. The sample grows, while time allows, until no step is short of rows."""
    settings, nodes = current(), walk(roots)
    deadline = time.monotonic() + settings.preview_seconds
    versions = {node: node.source.version() for node in nodes if isinstance(node, Read)}
    budget = _FIRST_BYTES
    while True:
        started = time.monotonic()
        results = _Pass(budget, versions, settings.compile, deadline).run(nodes)
        now = time.monotonic()
        starved = any(
            result.kind == "real"
            and result.frame.height < settings.preview_rows
            and isinstance(node, PerRow | Join)
            for node, result in results.items()
        )
        stuck = any(result.error or result.cut_short for result in results.values())
        if (
            not starved
            or stuck
            or budget >= _MOST_BYTES
            or now + (now - started) * _GROWTH > deadline
        ):
            return results
        budget *= _GROWTH


@dataclass
class _Pass:
    budget: int
    versions: Mapping[Read, str]
    compile: bool
    deadline: float
    keys: dict[Node, str] = field(default_factory=dict)

    def run(self, nodes: Sequence[Node]) -> dict[Node, Sampled]:
        results: dict[Node, Sampled] = {}
        for node in nodes:
            inputs = [results[source] for source in node.inputs]
            own = (
                (self.versions[node], self.budget)
                if isinstance(node, Read)
                else tuple(class_versions(node))
            )
            before = tuple(self.keys[source] for source in node.inputs)
            self.keys[node] = key = digest(node.token, own, before, self.compile)
            result = _CACHE.get(key) or self._guarded(node, inputs)
            if not result.error and not result.cut_short:
                with suppress(ValueError):  # It is larger than the whole cache.
                    _CACHE[key] = result
            results[node] = result
        return results

    def _guarded(self, node: Node, inputs: Sequence[Sampled]) -> Sampled:
        error = next((given.error for given in inputs if given.error), None)
        if error is None:
            try:
                return self._read(node) if isinstance(node, Read) else self._compute(node, inputs)
            except ScaldbookError as raised:
                error = raised
            if any(given.kind == "sampled" for given in inputs):
                error.uncertain = True
                error.add_note(
                    "This step took values computed from a sample, so the full run may not fail."
                )
        nothing = frame_of(dict.fromkeys(node.fields, dtypes.nulls(0)), 0)
        return Sampled(nothing, "sampled", {}, error=error)

    def _read(self, node: Read) -> Sampled:
        sample = node.source.sample(self.budget)
        reads = {node.source.token: (sample.bytes_read, sample.total_bytes)}
        return Sampled(sample.frame, "exact" if sample.complete else "real", reads)

    def _compute(self, node: Node, inputs: Sequence[Sampled]) -> Sampled:
        flow = Dataflow(Stages(LocalBackend(slots=1), self.compile), partition_bytes=2**62)
        lanes = [[Lane(size_of(given.frame), refs=(given.frame,))] for given in inputs]
        cuts: list[str] = []
        if isinstance(node, PerRow):
            lanes = [[lanes[0][0].then(partial(_while_in_time, self.deadline, cuts))]]
        bound = partial(_while_small, 4 * _GROWTH * self.budget, cuts)
        outputs = flow.lanes(node, lanes)
        if isinstance(node, PerRow | Join):
            outputs = [lane.then(bound) for lane in outputs]
        frame = flow.collect(outputs)
        kinds = [given.kind for given in inputs]
        kind = weakest(kind_of(node, kinds), "real" if cuts else "exact")
        notes = [note for given in inputs for note in given.notes]
        notes += [f"`{node.origin.label}` {cut}" for cut in cuts]
        notes += _remarks(node, inputs, frame, kind)
        reads = {token: read for given in inputs for token, read in given.reads.items()}
        cut_short = bool(cuts) or any(given.cut_short for given in inputs)
        late = any("time" in cut for cut in cuts) or any(given.out_of_time for given in inputs)
        return Sampled(frame, kind, reads, tuple(dict.fromkeys(notes)), None, cut_short, late)


def _while_in_time(deadline: float, cuts: list[str], batches: Batches, _: Context) -> Batches:
    """Growing slices, each of a size that the pace of the one before says there is time for."""
    (frame,) = batches
    done, rows = 0, 8
    deadline = max(deadline, time.monotonic() + _GRACE)
    while True:
        started = time.monotonic()
        yield frame.slice(done, rows)
        done, now = done + rows, time.monotonic()
        if done >= frame.height:
            return
        affordable = int(rows * (deadline - now) / max(now - started, 1e-6))
        if affordable < 1:
            cuts.append(f"ran out of time after {done:,} of {frame.height:,} sampled rows.")
            return
        rows = min(rows * 32, affordable)


def _while_small(most_bytes: int, cuts: list[str], batches: Batches, _: Context) -> Batches:
    size = 0
    for batch in batches:
        if size > most_bytes:
            cuts.append("made more rows than a preview holds.")
            return
        size += size_of(batch)
        yield batch


def _remarks(node: Node, inputs: Sequence[Sampled], frame: pl.DataFrame, kind: Kind) -> list[str]:
    step, remarks = f"`{node.origin.label}`", []
    if not frame.height and all(given.frame.height for given in inputs):
        remarks.append(f"{step} leaves no rows{'' if kind == 'exact' else ' of the sample'}.")
    if isinstance(node, Sort) and kind == "real":
        remarks.append(f"{step} sorted only the sample, so other rows may come first.")
    if isinstance(node, Join) and may_miss_matches(node, [given.kind for given in inputs]):
        remarks.append(f"{step} saw only a sample, so a row that is unmatched here may match.")
    return remarks


_CACHE: LRUCache[str, Sampled] = LRUCache(_CACHE_BYTES, lambda result: size_of(result.frame) + 1024)

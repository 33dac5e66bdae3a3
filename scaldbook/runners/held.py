"""Rows that a run has computed and stored, as a source for later runs and previews."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from scaldbook.engine.blocks import blocks, size_of
from scaldbook.engine.context import Batches, Context
from scaldbook.engine.endings import Pieces
from scaldbook.formats.base import Request, Sample, Source, Split
from scaldbook.plan.fields import Fields
from scaldbook.plan.origin import Position
from scaldbook.runners.backend import Ref
from scaldbook.runners.lanes import Lane, Lanes, in_runs
from scaldbook.runners.waves import Waves
from scaldbook.values.frames import compacted, pick, sliced
from scaldbook.values.merge import concat_frames

_BLOCK_BYTES = 64 * 2**20
_BATCH_ROWS = 250_000  # As many as per-row steps take at once.
_LOADED_SHARE = 0.25  # Of a task's memory.
_SAMPLED_BLOCKS = _RUNS_IN_A_BLOCK = 4


class Extent(NamedTuple):
    """The rows in a block, and the bytes that each field takes."""

    rows: int
    sizes: dict[str, int]

    @staticmethod
    def of(frame: pl.DataFrame) -> "Extent":
        return Extent(frame.height, {name: size_of(pick(frame, [name])) for name in frame.columns})

    def size(self, fields: Sequence[str]) -> int:
        return max(self.rows, sum(self.sizes[field] for field in fields))


Fetch = Callable[[int, Sequence[range], Fields], pl.DataFrame]
"""Brings these rows and fields of the block with this number into this process."""


def rows_of(frame: pl.DataFrame, stretches: Sequence[range], fields: Fields) -> pl.DataFrame:
    frame = pick(frame, fields)
    return concat_frames([frame.slice(rows.start, len(rows)) for rows in stretches])


class Blocks(Source):
    """Blocks of rows, any part of which can be fetched."""

    def __init__(self, label: str, token: str, extents: Sequence[Extent], fetch: Fetch) -> None:
        self.label, self.token, self.fields = label, token, tuple(extents[0].sizes)
        self.extents, self.fetch = extents, fetch
        self.carried: object = None
        """What brings the classes that its columns name to another process."""

    def row_count(self) -> int:
        return sum(extent.rows for extent in self.extents)

    def size(self) -> int:
        return sum(extent.size(self.fields) for extent in self.extents)

    def splits(self, request: Request, target_bytes: int) -> list[Split]:
        splits: list[Split] = []
        for number, extent in enumerate(self.extents):
            count = math.ceil((size := extent.size(request.fields)) / target_bytes) or 1
            for rows in _stretches(extent.rows, count, math.ceil(extent.rows / count)):
                read = partial(self.fetch, number, [rows], request.fields)
                splits.append(_Stretch(size // count, read))
        return splits

    def sample(self, budget_bytes: int) -> Sample:
        size, extents = self.size(), self.extents
        if size <= budget_bytes:
            whole = [self.fetch(n, [range(x.rows)], self.fields) for n, x in enumerate(extents)]
            return Sample(concat_frames(whole), size, size, complete=True)
        filled = [number for number, extent in enumerate(extents) if extent.rows]
        numbers = filled[:: math.ceil(len(filled) / _SAMPLED_BLOCKS)]
        length = max(1, self.row_count() * budget_bytes // (size * len(numbers) * _RUNS_IN_A_BLOCK))
        frames = [
            self.fetch(n, _stretches(extents[n].rows, _RUNS_IN_A_BLOCK, length), self.fields)
            for n in numbers
        ]
        frame = compacted(concat_frames(frames))
        return Sample(frame, max(1, size * frame.height // self.row_count()), size, complete=False)


def _stretches(rows: int, count: int, most: int) -> list[range]:
    """The start of each of `count` even shares of the rows."""
    edges = [rows * share // count for share in range(count + 1)]
    shares = (range(edges[at], edges[at + 1])[:most] for at in range(count))
    return list(filter(None, shares)) or [range(0)]


@dataclass
class _Stretch(Split):
    size: int
    fetch: Callable[[], pl.DataFrame]

    def read(self) -> Iterator[pl.DataFrame]:
        yield self.fetch()


class Held(Blocks):
    """Its blocks are a backend's frames, which go to tasks by reference."""

    def __init__(
        self,
        label: str,
        token: str,
        extents: Sequence[Extent],
        refs: Sequence[Ref],
        get: Callable[[Ref], pl.DataFrame],
    ) -> None:
        super().__init__(label, token, extents, partial(_fetch, refs, get))
        self.refs = refs

    def __getstate__(self) -> dict[str, Any]:
        """Ray never frees an object whose reference was pickled."""
        return vars(self) | {"refs": (), "fetch": None}

    def lanes(self, waves: Waves, fields: Fields, verb: str) -> Lanes:
        """A lane's size is that of the fields, but a task loads whole blocks.

        It makes nothing of their other fields, so it can load more than a partition.
        """
        sizes, backend = [extent.size(fields) for extent in self.extents], waves.stages.backend
        loaded = max(waves.most_bytes, int(_LOADED_SHARE * backend.task_bytes))
        count = max(waves.task_count(sum(sizes)), math.ceil(self.size() / loaded))
        lanes = (
            Lane(sum(size for _, size in run), refs=tuple(ref for ref, _ in run))
            for run in in_runs(list(zip(self.refs, sizes, strict=True)), sizes, count)
        )
        return [lane.then(partial(picked, fields), verb) for lane in lanes]


def _fetch(
    refs: Sequence[Ref],
    get: Callable[[Ref], pl.DataFrame],
    number: int,
    stretches: Sequence[range],
    fields: Fields,
) -> pl.DataFrame:
    return rows_of(get(refs[number]), stretches, fields)


def picked(fields: Fields, batches: Batches, context: Context) -> Batches:
    return (pick(batch, fields) for batch in batches)


def positioned(reader: int, index: int, frames: Batches, context: Context) -> Batches:
    """Stored rows as a split would give them."""
    done = 0
    for batch in (batch for frame in frames for batch in sliced(frame, _BATCH_ROWS)):
        context.position = Position(reader, index, range(done, done := done + batch.height))
        yield batch


def in_blocks(batches: Batches, context: Context) -> Pieces[list[Extent]]:
    """An ending that keeps rows in the form that is quickest to read again."""
    extents = []
    for block in blocks(batches, min(context.block_bytes, _BLOCK_BYTES)):
        extents.append(Extent.of(block))
        yield 0, block.rechunk()
    return extents

"""Going through a source a chunk at a time, and remembering what each chunk held."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import polars as pl

from scaldbook.engine.blocks import size_of
from scaldbook.errors import ReadError
from scaldbook.formats.base import Reject, Split
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Read
from scaldbook.plan.tokens import digest
from scaldbook.runners.preview import budget
from scaldbook.runners.preview.cache import Shelf
from scaldbook.runners.preview.part import no_rows
from scaldbook.runners.preview.session import Session
from scaldbook.runners.preview.trace import Sifted, Trace
from scaldbook.values.frames import compacted
from scaldbook.values.merge import concat_frames

_MOST_CUTS = 256
_SPLITS_IN_A_STRETCH = 16

Rejected = Counter[tuple[str, str]]
"""How many records a reader sent to its trap, by its stamp and the first of their errors."""


class Chunk(NamedTuple):
    sifted: Sifted
    size: int  # About how many of the source's bytes it stands for.
    is_last: bool  # Of its stretch.


_CHUNKS: Shelf[tuple[Chunk, ...]] = Shelf()
_RAW: Shelf[tuple[pl.DataFrame, Rejected]] = Shelf(raw=True)


class Scan:
    """A source as *stretches* of neighbouring splits. A large one takes several chunks.

    `question` stands for what the trace looks for. `earlier` are questions whose answers, if they
    are remembered, hold all the rows that it can find.
    """

    def __init__(
        self, session: Session, read: Read, trace: Trace, question: str, earlier: Sequence[str]
    ) -> None:
        self._budget, self._read, self._trace = session.budget, read, trace
        self._stamp = session.stamps[read]
        self._id = digest(self._stamp, trace.request.conditions)
        self._question, self._earlier, self._cuts = question, earlier, session.splits
        self._splits = self._cut(read.fields)
        self._stretches = _stretches([split.size for split in self._splits])
        self.sizes = [sum(split.size for split in self._splits[at]) for at in self._stretches]
        self._hits = self._misses = 0

    def chunks(self, stretch: int) -> Iterator[Chunk]:
        key = digest(self._id, self._question, stretch)
        done = _CHUNKS.get(key) or ()
        yield from done
        if not done or not done[-1].is_last:
            settled = True
            for chunk in self._new_chunks(stretch, len(done)):
                done = (*done, chunk)
                if settled := settled and not (chunk.sifted.late or chunk.sifted.failed):
                    _CHUNKS.put(key, done, sum(size_of(each.sifted.frame) for each in done))
                yield chunk
        found = any(chunk.sifted.found for chunk in done)
        self._hits, self._misses = self._hits + found, self._misses + (not found)

    def _new_chunks(self, stretch: int, skipped: int) -> Iterator[Chunk]:
        if not skipped and (shortcut := self._from_earlier(stretch) or self._if_none(stretch)):
            yield from shortcut
            return
        left = self.sizes[stretch]
        frames = self._frames(self._read.fields, stretch)
        for number, (frame, rejected, is_last) in enumerate(frames):
            size = left if is_last else min(left // 2, size_of(frame))
            left -= size
            if number >= skipped:
                sifted = self._trace.sift(frame)
                yield Chunk(replace(sifted, trapped=sifted.trapped + rejected), size, is_last)

    def _from_earlier(self, stretch: int) -> list[Chunk] | None:
        for question in self._earlier:
            done = _CHUNKS.get(digest(self._id, question, stretch))
            if done and done[-1].is_last and all(chunk.sifted.whole for chunk in done):
                return [chunk._replace(sifted=self._sift_again(chunk.sifted)) for chunk in done]
        return None

    def _sift_again(self, before: Sifted) -> Sifted:
        sifted = self._trace.sift(before.frame)
        counts, trapped = {**sifted.counts, **before.counts}, sifted.trapped + before.trapped
        return replace(sifted, counts=counts, trapped=trapped)

    def _if_none(self, stretch: int) -> list[Chunk] | None:
        """Where most stretches have no row, it is quicker to tell that from a few fields."""
        if self._misses <= 2 * self._hits or not self._can_narrow:
            return None
        chunks, left = [], self.sizes[stretch]
        for frame, _, is_last in self._frames(self._few_fields, stretch):
            sifted = self._trace.sift(frame)
            if sifted.found or sifted.trapped or not sifted.whole:
                return None
            late = not is_last and budget.now() > self._budget.for_search()
            sifted = replace(sifted, frame=no_rows(self._read.fields), whole=not late, late=late)
            chunks.append(Chunk(sifted, left if is_last else 0, is_last))
            if late:
                break
        total = sum((Counter(chunk.sifted.counts) for chunk in chunks), Counter[str]())
        return [chunks[-1]._replace(sifted=replace(chunks[-1].sifted, counts=total))]

    @cached_property
    def _few_fields(self) -> Fields:
        """With those whose types are guesses, which an exact preview must have confirmed."""
        needed = {*self._trace.request.fields, *self._read.source.guessed(self._read.fields)}
        return tuple(field for field in self._read.fields if field in needed)

    @cached_property
    def _can_narrow(self) -> bool:
        fields = self._few_fields
        if len(fields) == len(self._read.fields):
            return False
        return [split.size for split in self._cut(fields)] == [s.size for s in self._splits]

    def _cut(self, fields: Fields) -> list[Split]:
        if (key := digest(self._id, fields)) not in self._cuts:
            source, request = self._read.source, replace(self._trace.request, fields=fields)
            size = max(budget.CHUNK_BYTES, source.size() // _MOST_CUTS)
            self._cuts[key] = source.splits(request, size)
        return self._cuts[key]

    def _frames(
        self, fields: Fields, stretch: int
    ) -> Iterator[tuple[pl.DataFrame, Rejected, bool]]:
        """Each with whether it is the last."""
        if kept := _RAW.get(key := digest(self._id, fields, stretch)):
            yield *kept, True
            return
        splits = self._splits if fields == self._read.fields else self._cut(fields)
        held, size, is_first = list[pl.DataFrame](), 0, True
        rejected = Rejected()

        def reject(error: ReadError, _: object) -> None:
            rejected[next(iter(rejected), (self._stamp, str(error)))] += 1

        for batch in self._batches(splits[self._stretches[stretch]], reject):
            if size >= 2 * budget.CHUNK_BYTES:
                yield concat_frames(held), rejected.copy(), False
                rejected.clear()
                held, size, is_first = [], 0, False
            held.append(batch)
            size += size_of(batch)
        frame = concat_frames(held)
        if not self._read.source.paths:  # It may be a slice of a large table in memory.
            frame = compacted(frame)
        if is_first:
            _RAW.put(key, (frame, rejected), size)
        yield frame, rejected, True

    def _batches(self, splits: Sequence[Split], reject: Reject) -> Iterator[pl.DataFrame]:
        for split in splits:
            yield from split.read_past_errors(reject) if self._read.origin.trapped else split.read()


def _stretches(sizes: Sequence[int]) -> list[slice]:
    stretches, start, size = [], 0, 0
    for place, own in enumerate(sizes):
        if place > start and (
            size + own > budget.CHUNK_BYTES or place - start == _SPLITS_IN_A_STRETCH
        ):
            stretches.append(slice(start, place))
            start, size = place, 0
        size += own
    return [*stretches, slice(start, len(sizes))]

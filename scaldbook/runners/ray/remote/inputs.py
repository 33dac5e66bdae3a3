"""Small local inputs, which are read here and travel with the job.

Shipping rows, and not files, works for any tap, and leaves paths in fields and errors as they are.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from scaldbook.errors import ReadError
from scaldbook.formats.base import Reject, Request, RereadError, Sample, Source, Split
from scaldbook.formats.frames import select
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Node, Read, Trap
from scaldbook.planner import optimize
from scaldbook.planner.rewrite import Readers, everywhere
from scaldbook.runners.ray import frames
from scaldbook.runners.run import Run
from scaldbook.values.merge import concat_frames

MOST_BYTES = 64 * 2**20

_SPLIT_BYTES = 4 * 2**20


def carrying(run: Run, tokens: Collection[str]) -> Run:
    """The run, with the sources that have these tokens read now. Each node keeps its token."""
    if not tokens:
        return run
    needed: dict[str, set[str]] = {token: set() for token in tokens}
    for node in walk(optimize(run.roots)):  # A field that nothing uses must not fail the job.
        if isinstance(node, Read) and node.source.token in needed:
            needed[node.source.token].update(node.request.fields)
    has_traps = any(isinstance(node, Trap) for node in walk(run.roots))
    split_bytes = min(run.settings.partition_bytes, _SPLIT_BYTES)
    carried: dict[str, Source] = {}

    def carry(node: Node, _: Readers) -> Node | None:
        if not isinstance(node, Read) or (token := node.source.token) not in needed:
            return None
        if token not in carried:
            carried[token] = _Carried(node.source, needed[token], split_bytes, has_traps)
        return replace(node, source=carried[token])

    return replace(run, roots=tuple(everywhere(carry)(run.roots)))


@dataclass(frozen=True)
class _Replay(Split):
    """All that reading a split gave: batches, rejected records, and any error that ended it."""

    size: int
    events: Sequence[bytes | tuple[ReadError, dict[str, Any]] | ReadError]
    fields: tuple[str, ...]

    def read(self) -> Iterator[pl.DataFrame]:
        return self.read_past_errors(_raise)

    def read_past_errors(self, reject: Reject) -> Iterator[pl.DataFrame]:
        for event in self.events:
            if isinstance(event, bytes):
                yield select(frames.unpack(event), self.fields)
            elif isinstance(event, ReadError):
                raise event
            else:
                reject(*event)


def _raise(error: ReadError, record: dict[str, Any]) -> None:
    raise error


def _recorded(split: Split, has_traps: bool) -> _Replay:
    events: list[bytes | tuple[ReadError, dict[str, Any]] | ReadError] = []

    def reject(error: ReadError, record: dict[str, Any]) -> None:
        events.append((error, record))

    try:
        for batch in split.read_past_errors(reject) if has_traps else split.read():
            events.append(frames.to_ipc(batch))  # Rejects come between them.
    except ReadError as error:  # A limit may stop the job before it gets here.
        events.append(error)
    return _Replay(split.size, events, ())


class _Carried(Source):
    """It has every field if all read cleanly, so that an error can show its whole row."""

    def __init__(self, source: Source, needed: set[str], split_bytes: int, has_traps: bool) -> None:
        self.label, self.fields, self.token = source.label, source.fields, source.token
        self._size, self._version = source.size(), source.version()
        self._splits: list[_Replay] = []
        self._reread: tuple[Source, str] | None = None
        least = tuple(name for name in source.fields if name in needed)
        for fields in dict.fromkeys([source.fields, least]):
            self._held = fields
            try:
                with source.pinned() as pinned:
                    splits = pinned.splits(Request(fields), split_bytes)
                    self._splits = [_recorded(split, has_traps) for split in splits]
                    self._notes = pinned.notes(least)
            except RereadError as reread:
                if fields == least:  # The job starts again, as it would have, with the note.
                    wanted = needed | (set(reread.source.fields) - set(source.fields))
                    wider = _Carried(reread.source, wanted, split_bytes, has_traps)
                    self._reread = wider, reread.note
            else:
                if all(isinstance(e, bytes) for split in self._splits for e in split.events):
                    break

    def size(self) -> int:
        return self._size

    def version(self) -> str:
        return self._version

    def notes(self, fields: Sequence[str]) -> tuple[str, ...]:
        return () if self._reread else self._notes

    def splits(self, request: Request, target_bytes: int) -> list[Split]:
        if self._reread:
            raise RereadError(self.token, *self._reread)
        if not set(request.fields) <= set(self._held):
            raise ReadError(self.label, "Only the fields that the job uses were shipped.")
        return [replace(split, fields=request.fields) for split in self._splits]

    def sample(self, budget_bytes: int) -> Sample:
        splits = self.splits(Request(self._held), budget_bytes)
        frame = concat_frames([batch for split in splits for batch in split.read()])
        return Sample(frame, self._size, self._size, complete=True)

"""Small local inputs, which are read here and travel with the job.

Shipping rows, and not files, works for any tap, and leaves paths in fields and errors as they are.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cramjam
import polars as pl

from scaldbook.errors import ReadError
from scaldbook.formats.base import Reject, Request, RereadError, Sample, Source, Split
from scaldbook.formats.frames import select
from scaldbook.formats.null import NullSink
from scaldbook.plan.barriers import Cache
from scaldbook.plan.graph import walk, without
from scaldbook.plan.nodes import Node, Read, Trap
from scaldbook.planner import UNSIZED_PHASES, optimize
from scaldbook.planner.rewrite import Readers, everywhere
from scaldbook.runners.ledger import Ledger
from scaldbook.runners.run import Run
from scaldbook.values.frames import from_ipc, to_ipc
from scaldbook.values.merge import concat_frames

MOST_BYTES = 64 * 2**20

_SPLIT_BYTES = 4 * 2**20


def carrying(run: Run, tokens: Collection[str]) -> Run:
    """The run, with the sources that have these tokens read now. Each node keeps its token."""
    if not tokens:
        return run
    requests: dict[str, list[Request]] = {token: [] for token in tokens}
    as_driven = run if run.sinks else run.into(NullSink())  # The driver writes a job's result.
    roots = Ledger(as_driven.roots).roots
    caches = {node for node in walk(roots) if isinstance(node, Cache)}  # A job fills none.
    for node in walk(optimize(without(caches, roots), UNSIZED_PHASES)):
        if isinstance(node, Read) and node.source.token in requests:
            requests[node.source.token].append(node.request)
    has_traps = any(isinstance(node, Trap) for node in walk(run.roots))
    split_bytes = min(run.settings.partition_bytes, _SPLIT_BYTES)
    carried: dict[str, Source] = {}

    def carry(node: Node, _: Readers) -> Node | None:
        if not isinstance(node, Read) or (token := node.source.token) not in requests:
            return None
        if token not in carried:
            carried[token] = _Carried(node.source, requests[token], split_bytes, has_traps)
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
                yield select(from_ipc(bytes(cramjam.zstd.decompress(event))), self.fields)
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
            # A small Parquet file may hold gigabytes of repeated text.
            events.append(bytes(cramjam.zstd.compress(to_ipc(batch), level=1)))
    except ReadError as error:  # A limit may stop the job before it gets here.
        events.append(error)
    return _Replay(split.size, events, ())


class _Recording(NamedTuple):
    request: Request
    splits: list[_Replay]

    def covers(self, other: Request) -> bool:
        """A snapshot that the job finds may spare it a branch, and so narrow a request."""
        has_rows = all(each in other.conditions for each in self.request.conditions)
        return has_rows and set(other.fields) <= set(self.request.fields)

    def stands_for(self, other: Request) -> bool:
        """An error in a field or a row that the other skips must not fail it."""
        is_clean = all(isinstance(event, bytes) for one in self.splits for event in one.events)
        return other == self.request or (is_clean and self.covers(other))


class _Carried(Source):
    """Each request is read as it would be in place. What none asks for stays on this machine."""

    def __init__(
        self, source: Source, requests: Sequence[Request], split_bytes: int, has_traps: bool
    ) -> None:
        self.label, self.fields, self.token = source.label, source.fields, source.token
        self._size, self._version = source.size(), source.version()
        self._reread: tuple[Source, str] | None = None
        self._notes: dict[tuple[str, ...], tuple[str, ...]] = {}
        self._recordings: list[_Recording] = []
        try:
            with source.pinned() as pinned:
                for each in sorted(requests, key=lambda each: -len(each.fields)):
                    if not any(held.stands_for(each) for held in self._recordings):
                        splits = [_recorded(s, has_traps) for s in pinned.splits(each, split_bytes)]
                        self._recordings.append(_Recording(each, splits))
                    self._notes[each.fields] = pinned.notes(each.fields)
        except RereadError as reread:  # The job starts again, as it would have, with the note.
            added = tuple(name for name in reread.source.fields if name not in source.fields)
            wider = [replace(each, fields=each.fields + added) for each in requests] * bool(added)
            again = _Carried(reread.source, [*requests, *wider], split_bytes, has_traps)
            self._recordings, self._reread = [], (again, reread.note)

    def size(self) -> int:
        return self._size

    def version(self) -> str:
        return self._version

    def notes(self, fields: Sequence[str]) -> tuple[str, ...]:
        served = (notes for held, notes in self._notes.items() if set(fields) <= set(held))
        return self._notes.get(tuple(fields), next(served, ()))

    def splits(self, request: Request, target_bytes: int) -> list[Split]:
        if self._reread:
            raise RereadError(self.token, *self._reread)
        if not (serving := [each for each in self._recordings if each.covers(request)]):
            raise ReadError(self.label, "Only the fields and rows that the job uses were shipped.")
        best = min(serving, key=lambda x: (not x.stands_for(request), len(x.request.fields)))
        return [replace(split, fields=request.fields) for split in best.splits]

    def sample(self, budget_bytes: int) -> Sample:
        splits = self.splits(Request(self.fields), budget_bytes)
        frame = concat_frames([batch for split in splits for batch in split.read()])
        return Sample(frame, self._size, self._size, complete=True)

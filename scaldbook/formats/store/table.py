"""Rows by the hash of their key, as a log-structured merge tree.

A *run* is a list of blocks in order of hash. The newest run that has a hash has all of its rows.
Runs at least double in size from the newest to the oldest, so a row is rewritten, and a look-up
reads, about log2(table / batch) times.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.formats.store.database import Database
from scaldbook.values.dtypes import MARK
from scaldbook.values.frames import distinct, taken
from scaldbook.values.merge import concat_frames

Hashes = NDArray[np.int64]

HASH = MARK + "hash"
EXPIRY = MARK + "expiry"
"""If rows have this column, `expire` frees them. A row never expires before one it replaced."""

NEVER = 2**63 - 1

_BLOCK_BYTES = 2**20
_SMALL_BYTES = 2**15  # Rewriting a run this small costs less than keeping one more.
_CACHED_BYTES = 2**28
_STEP_BYTES = 2**26
_SAMPLED = 64  # One row in so many tells when a block's rows expire.


class _Rows(NamedTuple):
    hashes: Hashes
    frame: pl.DataFrame

    @staticmethod
    def of(frame: pl.DataFrame) -> "_Rows":
        return _Rows(frame.get_column(HASH).to_numpy(), frame)


@dataclass
class _Block:
    frame: int
    first: int
    bytes: int
    soonest: int  # No live row expires before this.


Run = list[_Block]


class Table:
    def __init__(self, database: Database, name: str) -> None:
        self.database, self._name = database, name
        self._cache: dict[int, tuple[_Rows, int]] = {}
        self._cached_bytes = 0
        self.rows: int
        self.rows, self._horizon, self._dead = database.fact(name, (0, -NEVER, 0))
        listed = database.run(
            "SELECT run, frame, first, bytes, soonest FROM blocks WHERE name = ? ORDER BY 1, 3",
            name,
        )
        runs = groupby(listed, key=lambda row: row[0])
        self._runs = [[_Block(*row[1:]) for row in rows] for _, rows in runs]

    def find(self, hashes: Hashes) -> list[pl.DataFrame]:
        """The live rows that have any of these hashes."""
        wanted, found = distinct(hashes), []
        for run in reversed(self._runs):
            edges = wanted.searchsorted([block.first for block in run]).tolist()
            missing = np.ones(len(wanted), bool)
            for block, (low, high) in zip(run, pairwise([*edges, len(wanted)]), strict=True):
                if low < high:
                    its_hashes, frame = self._load(block)
                    starts = its_hashes.searchsorted(wanted[low:high])
                    counts = its_hashes.searchsorted(wanted[low:high], "right") - starts
                    missing[low:high] = counts == 0
                    if counts.any():
                        found.append(self._live(taken(frame, ranges(starts, counts))))
            wanted = wanted[missing]
        return [frame for frame in found if frame.height]

    def put(self, frame: pl.DataFrame, replaced: int) -> None:
        """These become all the rows that have their hashes, in place of so many live ones."""
        new, size, runs = _sorted(frame), _size(frame), list[Run]()
        while self._runs and _bytes(self._runs[-1]) <= 2 * max(size, _SMALL_BYTES):
            runs.insert(0, self._runs.pop())
            size += _bytes(runs[0])
        self.rows += frame.height - replaced
        self._rewrite(runs, new)

    @property
    def is_large(self) -> bool:
        return sum(map(_bytes, self._runs)) > _STEP_BYTES

    def steps_to(self, moment: int) -> list[int]:
        """Moments up to this one, such that each has a bounded part of the rows to `expire`."""
        sizes = Counter[int]()
        for block in (block for run in self._runs for block in run if block.soonest <= moment):
            expiries = self._load(block).frame.get_column(EXPIRY).to_numpy()
            due = np.sort(expiries[(expiries > self._horizon) & (expiries <= moment)])
            for expiry in due[::_SAMPLED].tolist():
                sizes[expiry] += block.bytes * min(_SAMPLED, len(due)) // len(expiries)
        moments = sorted(sizes)
        parts = np.cumsum([sizes[each] for each in moments]) // _STEP_BYTES
        return [moments[place] for place in np.flatnonzero(np.diff(parts))]

    def expire(self, moment: int) -> pl.DataFrame | None:
        """Takes out the rows that expire by then, if there are any."""
        due = []
        for block in (block for run in self._runs for block in run if block.soonest <= moment):
            hashes, frame = self._load(block)
            expiries = frame.get_column(EXPIRY).to_numpy()
            due.append(hashes[(expiries > self._horizon) & (expiries <= moment)])
            block.soonest = int(expiries[expiries > moment].min(initial=NEVER))
        if not due or not (found := self.find(np.concatenate(due))):
            return None
        frame = _sorted(concat_frames(found)).frame
        frame = frame.filter(frame.get_column(EXPIRY) <= moment)
        self._horizon, self._dead = moment, self._dead + frame.height
        self.rows -= frame.height
        runs = []
        if self._dead >= self.rows:
            runs, self._runs, self._dead = self._runs, [], 0
        self._rewrite(runs, None)
        if not self.rows:
            self._horizon = -NEVER
            self._note()
        return frame if frame.height else None

    def frames(self) -> Iterator[pl.DataFrame]:
        """Every live row, a block or so at a time."""
        return self._merged(self._runs, None)

    def _merged(self, runs: Sequence[Run], new: _Rows | None) -> Iterator[pl.DataFrame]:
        cuts = [block.first for block in max(runs, key=len, default=[])[1:]]
        for low, high in pairwise([None, *cuts, None]):
            layers = [self._between(run, low, high) for run in runs]
            layers.append([_cut(new, low, high)] if new else [])
            if (frame := _newest(layers)) is not None and (frame := self._live(frame)).height:
                yield frame

    def _between(self, run: Run, low: int | None, high: int | None) -> list[_Rows]:
        limits = [*(block.first for block in run[1:]), None]
        return [
            _cut(self._load(block), low, high)
            for block, limit in zip(run, limits, strict=True)
            if high is None or block.first < high
            if low is None or limit is None or limit > low
        ]

    def _live(self, frame: pl.DataFrame) -> pl.DataFrame:
        if self._horizon == -NEVER:
            return frame
        is_live = frame.get_column(EXPIRY).to_numpy() > self._horizon
        return frame if is_live.all() else taken(frame, np.flatnonzero(is_live))

    def _rewrite(self, old: Sequence[Run], new: _Rows | None) -> None:
        """Makes one run, the newest, of the new rows and of runs that were taken off the end."""
        database, run = self.database, Run()
        for frame in _in_blocks(self._merged(old, new)):
            soonest = int(frame[EXPIRY].to_numpy().min()) if EXPIRY in frame.columns else NEVER
            number, size = database.save(frame)
            run.append(block := _Block(number, frame.get_column(HASH)[0], size, soonest))
            facts = number, self._name, len(self._runs), block.first, size, soonest
            database.run("INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?)", *facts)
        for block in (block for each in old for block in each):
            database.run("DELETE FROM blocks WHERE frame = ?", block.frame)
            database.drop(block.frame)
            self._forget(block.frame)
        self._runs += [run] if run else []
        self._note()

    def _note(self) -> None:
        self.database.note(self._name, (self.rows, self._horizon, self._dead))

    def _load(self, block: _Block) -> _Rows:
        if block.frame not in self._cache:
            while self._cached_bytes > _CACHED_BYTES:
                self._forget(next(iter(self._cache)))
            self._cache[block.frame] = _Rows.of(self.database.load(block.frame)), block.bytes
            self._cached_bytes += block.bytes
        return self._cache[block.frame][0]

    def _forget(self, frame: int) -> None:
        self._cached_bytes -= self._cache.pop(frame, (None, 0))[1]


def _bytes(run: Run) -> int:
    return sum(block.bytes for block in run)


def _size(frame: pl.DataFrame) -> int:
    return int(frame.estimated_size())


def ranges(starts: NDArray[np.intp], counts: NDArray[np.intp]) -> NDArray[np.intp]:
    """So many numbers from each start."""
    shifts: NDArray[np.intp] = (starts + counts - counts.cumsum()).repeat(counts)
    return np.arange(len(shifts)) + shifts


def _sorted(frame: pl.DataFrame) -> _Rows:
    hashes = frame.get_column(HASH).to_numpy()
    order = hashes.argsort(kind="stable")
    return _Rows(hashes[order], taken(frame, order))


def _cut(rows: _Rows, low: int | None, high: int | None) -> _Rows:
    start = 0 if low is None else int(rows.hashes.searchsorted(low))
    end = len(rows.hashes) if high is None else int(rows.hashes.searchsorted(high))
    return _Rows(rows.hashes[start:end], rows.frame.slice(start, end - start))


def _newest(layers: Sequence[Sequence[_Rows]]) -> pl.DataFrame | None:
    """For each hash, in order, its rows in the last layer that has it."""
    parts = [(age, rows) for age, layer in enumerate(layers) for rows in layer if len(rows.hashes)]
    if len(parts) < 2:
        return parts[0][1].frame if parts else None
    hashes = np.concatenate([rows.hashes for _, rows in parts])
    order = hashes.argsort(kind="stable")
    ages = np.concatenate([np.full(len(rows.hashes), age) for age, rows in parts])[order]
    hashes = hashes[order]
    lasts = np.flatnonzero(np.append(hashes[1:] != hashes[:-1], True))
    is_newest = ages == ages[lasts].repeat(np.diff(lasts, prepend=-1))
    return taken(concat_frames([rows.frame for _, rows in parts]), order[is_newest])


def _in_blocks(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Cuts large frames, but never between two rows that have one hash."""
    for frame in frames:
        count = _size(frame) // _BLOCK_BYTES
        if count < 2:
            yield frame
            continue
        hashes = frame.get_column(HASH).to_numpy()
        starts = np.unique(hashes.searchsorted(hashes[:: -(-len(hashes) // count)])).tolist()
        yield from (frame.slice(a, b - a) for a, b in pairwise([*starts, len(hashes)]))

"""One batch of a stream: from the feeds' chunks to changes that are ready to commit."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import polars as pl

from scaldbook.engine.blocks import blocks, lean
from scaldbook.engine.context import Tally
from scaldbook.formats.base import Source, Split
from scaldbook.formats.feed import Chunk
from scaldbook.formats.store.database import Database
from scaldbook.formats.store.table import Table
from scaldbook.formats.store.tap import SUMS, StoreSource
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Read, Write
from scaldbook.runners.backend import Backend
from scaldbook.runners.streams import views
from scaldbook.runners.streams.clocks import Clocks, Partition
from scaldbook.runners.streams.cutting import Cut, Piece, Store
from scaldbook.runners.streams.job import StreamRun
from scaldbook.runners.streams.outlets import Outlet
from scaldbook.runners.streams.passes import Pass, Plan, Splits
from scaldbook.runners.streams.sides import Side
from scaldbook.runners.streams.states import Memory, State
from scaldbook.runners.streams.trap_limits import TrapLimits
from scaldbook.runners.streams.unions import KeptTypes

RECENT_ROWS = 1000
_POSTED_BYTES = 2**27  # SQLite takes no value of over 1 GB.

Advance = Callable[[int], int | None]
"""Gives the time up to which the window of that number is to close."""


class Batches:
    def __init__(
        self,
        run: StreamRun,
        cut: Cut,
        database: Database,
        outlets: Mapping[Write | Store, Outlet],
    ) -> None:
        self._run, self._cut, self._outlets, self.plan = run, cut, outlets, Plan(cut)
        self.clocks, self._sums = Clocks(cut.windows, database), Table(database, SUMS)
        self._memories = {
            state: Memory(database, name, Table(database, name))
            for name, state in cut.named_states().items()
        }
        self._closing = {state.window.origin.number for state in self._memories if state.window}
        self._closing |= {n for n, (window, _) in cut.windows.items() if window.has_lateness}
        self._types = KeptTypes(database)
        self.recent = deque[pl.DataFrame]()
        """The last pipe's latest rows."""
        self._recent_rows, self._limits = 0, TrapLimits(cut.ledger, database)
        self._sides: dict[str, Source] = {}
        self._versions: dict[str, list[str]] = {}
        self._stores = {
            slot: [
                read.source
                for read in walk([node])
                if isinstance(read, Read) and isinstance(read.source, StoreSource)
            ]
            for slot, node in cut.sides.items()
            if self.plan.reads(slot)
        }
        self._refresh_sides()

    @property
    def state_rows(self) -> int:
        return sum(memory.table.rows for memory in self._memories.values())

    def run(
        self, chunks: Mapping[str, Chunk], backend: Backend, is_first: bool, closes: bool
    ) -> tuple[int, Tally]:
        """Gives the rows that the chunks held, and what became of them. `closes` every window."""
        self._refresh_sides()
        behind = {(feed, name) for feed, chunk in chunks.items() for name in chunk.behind}
        advance = self.clocks.close_all if closes else partial(self.clocks.advance, behind=behind)
        tally, rows, passes = Tally(), 0, list(self._passes(chunks))
        is_large = any(m.table.is_large for state, m in self._memories.items() if state.window)
        for place, (partition, splits) in enumerate(passes, 1):
            is_last = place == len(passes)
            sources = self._sides | {
                slot: Splits(splits[feed.token])
                for slot, feed in self._cut.feeds.items()
                if splits.get(feed.token)
            }
            if is_first and place == 1:
                sources |= {x: self._batch_pipe(x) for x in self._cut.seeds if self.plan.reads(x)}
            work = self._work(backend, sources, is_first)
            self._pass(work, partition, advance if is_last and not is_large else None)
            tally.add(work.tally)
            rows += self._rows_read(work.tally)
        for step in self._steps(advance) if is_large else ():
            self._pass(work := self._work(backend, self._sides, False), None, step.get)
            tally.add(work.tally)
        self.clocks.save()
        self._limits.check(tally, self._rows_read)
        return rows, tally

    def _work(self, backend: Backend, sources: Mapping[str, Source], is_first: bool) -> Pass:
        watermarks = {n: it for n, it in self.clocks.watermarks.items() if n in self._closing}
        settings = self._run.settings
        return Pass(self.plan, backend, settings, sources, watermarks, self._types, is_first)

    def _steps(self, advance: Advance) -> Iterator[dict[int, int]]:
        """A backlog's windows close a part at a time, as they may not all fit in memory."""
        for number in self._cut.windows:
            if (watermark := advance(number)) is not None:
                moments = {watermark}
                for state, memory in self._memories.items():
                    if state.window and state.window.origin.number == number:
                        moments.update(memory.table.steps_to(watermark))
                yield from ({number: moment} for moment in sorted(moments))

    def _passes(
        self, chunks: Mapping[str, Chunk]
    ) -> Iterator[tuple[Partition | None, dict[str, list[Split]]]]:
        """A partition that is behind gets a pass of its own, which shows how far it has come."""
        rest: dict[str, list[Split]] = {feed: [] for feed in chunks}
        for feed, chunk in chunks.items():
            for name, splits in chunk.partitions.items():
                if self._cut.windows and name in chunk.behind:
                    yield (feed, name), {feed: list(splits)}
                else:
                    rest[feed] += splits
        yield None, rest

    def _pass(self, work: Pass, partition: Partition | None, advance: Advance | None) -> None:
        for piece, frame in work.results():
            if frame is not None:
                self._take(work, piece, frame)
            if advance and isinstance(state := piece.taker, State) and state.window:
                self.clocks.saw(work.tally.times, partition)
                if (watermark := advance(state.window.origin.number)) is not None:
                    work.fill(piece.gives, state.close(self._memories[state].table, watermark))
        self.clocks.saw(work.tally.times, partition)
        if advance:
            for number in self._cut.windows:
                advance(number)
        for trap in self._cut.ledger.traps_to_write if work.tally.trapped else ():
            if trap in self._outlets and (rejects := work.rejects(trap)).height:
                self._outlets[trap].post(rejects)

    def _take(self, work: Pass, piece: Piece, frame: pl.DataFrame) -> None:
        match piece.taker:
            case State() as state:
                work.fill(piece.gives, state.take(self._memories[state], frame))
            case Store() | Write() as sink if sink in self._outlets:
                for block in blocks([frame], _POSTED_BYTES):
                    self._outlets[sink].post(block)
            case Store(sums=sums):
                sums.add(self._sums, frame)
            case None:
                self.recent.append(lean(frame.tail(RECENT_ROWS)))
                self._recent_rows += self.recent[-1].height
                while self._recent_rows - self.recent[0].height >= RECENT_ROWS:
                    self._recent_rows -= self.recent.popleft().height

    def _refresh_sides(self) -> None:
        """A batch pipe is read once, and again whenever a store that it reads has changed."""
        for slot, stores in self._stores.items():
            if (versions := [store.version() for store in stores]) != self._versions.get(slot):
                self._sides[slot], self._versions[slot] = self._batch_pipe(slot), versions

    def _batch_pipe(self, slot: str) -> Source:
        node = self._cut.sides.get(slot) or self._cut.seeds[slot]
        frame = views.rows_of(node, self._run, self.plan.asked([slot], node.fields))
        return Side(frame, node.origin.label)

    def _rows_read(self, tally: Tally) -> int:
        """A feed that is read twice counts once."""
        most: dict[str, int] = {}
        for (number, _), rows in tally.read.items():
            node = self._cut.ledger.written[number]
            if isinstance(node, Read) and node.source in self._cut.feeds.values():
                most[node.source.token] = max(rows, most.get(node.source.token, 0))
        return sum(most.values())

"""A stream's loop: read the feeds, run a batch, commit it, and deliver its output."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace

from scaldbook.engine.context import Tally
from scaldbook.errors import PlanError, ScaldbookError
from scaldbook.formats.base import Request, one_listing
from scaldbook.formats.feed import SUMMED, Chunk, Cursor, Lag, Marks
from scaldbook.formats.store.database import Database
from scaldbook.formats.store.tap import StoreSink
from scaldbook.plan.nodes import Write
from scaldbook.runners.backend import Backend
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import execute
from scaldbook.runners.streams import checkpoint
from scaldbook.runners.streams.batches import Batches
from scaldbook.runners.streams.cutting import Cut
from scaldbook.runners.streams.deliveries import Deliveries
from scaldbook.runners.streams.job import StreamRun, name_of
from scaldbook.runners.streams.modes import is_endless
from scaldbook.runners.streams.pace import Pace
from scaldbook.runners.streams.progress import StreamProgress
from scaldbook.runners.streams.sinks import mode_of_sink

_WAIT_SECONDS = 0.02
_TURN_SECONDS = 0.002  # For each of several feeds, so that none waits long for another.

log = logging.getLogger("scaldbook")


class Stream(ExitStack):
    """One thread drives it. `backend` takes the batches that are worth handing out."""

    def __init__(self, run: StreamRun, backend: Backend, reads: bool = True) -> None:
        super().__init__()
        self.run, self.cut = run, Cut(run.roots)
        self._backend, self._here = backend, LocalBackend(slots=1)
        self._pace = Pace(run.settings.partition_bytes, backend.slots)
        self.committing = threading.Lock()
        """Held while `recent` is made to agree with a commit."""
        try:
            with one_listing():  # A union's batch pipe gives just the files that are marked.
                self._open(reads)
                if reads:
                    self._open_feeds()
        except BaseException:
            self.close()
            raise

    def _open(self, reads: bool) -> None:
        run, cut = self.run, self.cut
        self._database = self.enter_context(Database.to_write(run.checkpoint, run.is_lasting))
        name = checkpoint.resume(self._database, run, cut)
        saved = self._database.fact("progress")
        self.progress = StreamProgress.from_dict(saved) if saved else StreamProgress()
        self._deliveries = self.enter_context(Deliveries(run, cut, self._database, name))
        if reads:
            self._write_batch_sinks()
        self._batches = Batches(run, cut, self._database, self._deliveries.outlets)
        self.recent = tuple(self._batches.recent)
        self._backend.share(self._batches.plan.nodes)
        self._cursors: dict[str, Cursor] = {}
        self._behind: dict[str, frozenset[str]] = {}
        self._markers: dict[str, str] = {}

    def _write_batch_sinks(self) -> None:
        """At every start, but a sink that appends gets its rows only at the first."""
        run, done = self.run, self._database.fact("appended", [])
        writes = [root for root in run.roots if isinstance(root, Write) and not is_endless(root)]
        if writes := [write for write in writes if name_of(write.sink) not in done]:
            execute(Run(tuple(writes), run.settings, run.room), self._backend)
            sinks = (write.sink for write in writes if not isinstance(write.sink, StoreSink))
            done += [name_of(sink) for sink in sinks if mode_of_sink(sink) == "append"]
            self._database.note("appended", done)
            self._database.commit()

    def _open_feeds(self) -> None:
        cut, marks = self.cut, self._database.marks() | self._deliveries.seeded
        marks |= {SUMMED + name: mark for name, (mark, _) in self._database.summed().items()}
        for token, feed in {feed.token: feed for feed in cut.feeds.values()}.items():
            slots = [slot for slot, each in cut.feeds.items() if each.token == token]
            request = Request(self._batches.plan.asked(slots, feed.fields))
            self._cursors[token] = cursor = feed.open(request, marks)
            self.callback(cursor.close)
        if not self.progress.batches:  # So that there is a result to read from the start.
            self._behind = dict.fromkeys(self._cursors, frozenset({"unread"}))
            unread = {token: Chunk(behind=behind) for token, behind in self._behind.items()}
            self._batch(unread, closes=False)

    def ends(self) -> Callable[[], bool]:
        """Tells whether all that the feeds have now has been committed."""
        reached = [cursor.end() for cursor in self._cursors.values()]
        return lambda: all(each() for each in reached)

    def step(self) -> None:
        """Runs a batch, if the feeds have one within a moment."""
        seconds = _WAIT_SECONDS if len(self._cursors) == 1 else _TURN_SECONDS
        share = max(1, self._pace.bytes // len(self._cursors))
        chunks = {token: cursor.read(share, seconds) for token, cursor in self._cursors.items()}
        behind = {token: chunk.behind for token, chunk in chunks.items() if chunk.behind}
        has_news = any(chunk.marks or any(chunk.partitions.values()) for chunk in chunks.values())
        if has_news or (self.cut.windows and behind != self._behind):
            self._batch(chunks, closes=False)
        else:
            self.progress = self._now(self.progress, 0)
        self._behind = behind
        self._deliveries.flush(now=False)

    def flush(self) -> None:
        """Brings every sink up to the last commit."""
        self._deliveries.flush(now=True)

    def finish(self, close_windows: bool) -> None:
        if close_windows:
            self._batch({}, closes=True)
        self.flush()

    def salvage(self) -> None:
        """After a batch has failed, delivers what the batches before it gave."""
        with suppress(ScaldbookError):
            self._database.rollback()
            self.flush()

    def _batch(self, chunks: Mapping[str, Chunk], closes: bool) -> None:
        splits = (s for chunk in chunks.values() for its in chunk.partitions.values() for s in its)
        size, started = sum(split.size for split in splits), time.perf_counter()
        backend = self._backend if self._pace.is_heavy(size) else self._here
        rows, tally = self._batches.run(chunks, backend, not self.progress.batches, closes)
        marks = self._marks_of(chunks)
        self._database.mark(marks)
        self._deliveries.note(marks)
        before, after = self.progress, self._now(_counted(self.progress, rows, tally), rows)
        self._database.note("progress", asdict(replace(after, rate=0.0, lag=None, trouble="")))
        with self.committing:
            self._database.commit()
            self.progress, self.recent = after, tuple(self._batches.recent)
        for token, chunk in chunks.items():
            if chunk.marks:
                self._cursors[token].committed(chunk.marks)
        self._pace.took(size, time.perf_counter() - started)
        if len(str(after.late)) > len(str(before.late)) or (after.late and not before.late):
            log.warning(
                "%s: %d rows have come after their windows closed. Allow more `lateness`, "
                "or keep such rows with a trap after the window.",
                *(self.run.label, after.late),
            )

    def _marks_of(self, chunks: Mapping[str, Chunk]) -> Marks:
        """An input has one mark, so two feeds that read it would go on from each other's place."""
        marks = {} if self.progress.batches else dict(self._deliveries.seeded)
        for token, chunk in chunks.items():
            marks |= chunk.marks
            for name, mark in chunk.marks.items() if len(chunks) > 1 else ():
                if self._markers.setdefault(name, token) != token:
                    raise PlanError(
                        f"Two feeds of this stream read {name}, with different arguments. "
                        "Make one tap, and use it twice."
                    )
                if not mark:
                    del self._markers[name]
        return marks

    def _now(self, progress: StreamProgress, rows: int) -> StreamProgress:
        cursors = self._cursors.values()
        lags = [lag for cursor in cursors if (lag := cursor.lag())]
        lags = [lag for lag in lags if lag.unit == max(lags).unit]
        return replace(
            progress,
            rate=self._pace.rate(rows),
            lag=Lag(sum(lag.amount for lag in lags), lags[0].unit) if lags else None,
            closed_until=min(self._batches.clocks.watermarks.values(), default=None),
            state_rows=self._batches.state_rows,
            trouble=" ".join(filter(None, (cursor.trouble for cursor in cursors))),
        )


def _counted(before: StreamProgress, rows: int, tally: Tally) -> StreamProgress:
    counters = Counter(before.counters)
    counters.update(tally.counters)
    return replace(
        before,
        rows=before.rows + rows,
        batches=before.batches + 1,
        late=before.late + tally.late,
        trapped=before.trapped + tally.trapped.total(),
        counters=dict(counters),
    )

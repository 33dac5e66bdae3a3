"""All of a stream's sinks."""

import time
from contextlib import ExitStack

from scaldbook.formats.feed import Marks
from scaldbook.formats.file_sink import FileSink
from scaldbook.formats.null import NullSink
from scaldbook.formats.store.database import Database
from scaldbook.plan.nodes import Trap, Write
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import execute
from scaldbook.runners.streams import views
from scaldbook.runners.streams.cutting import Cut, Store
from scaldbook.runners.streams.file_outlets import FileOutlet, FolderOutlet
from scaldbook.runners.streams.history import follow_history
from scaldbook.runners.streams.job import StreamRun
from scaldbook.runners.streams.modes import is_endless
from scaldbook.runners.streams.outlets import AppendOutlet, Outlet, StoreOutlet

_REWRITE_SECONDS = 1.0
_REWRITE_SHARE = 0.1  # Of the stream's time, at most.


class Deliveries(ExitStack):
    """It first finishes what an earlier run of the stream had committed."""

    def __init__(self, run: StreamRun, cut: Cut, checkpoint: Database, stream: str) -> None:
        super().__init__()
        self._run, self._cut, self._checkpoint, self._stream = run, cut, checkpoint, stream
        self.outlets: dict[Write | Store, Outlet] = {}
        self.seeded: dict[str, str] = {}
        """The marks of the batch pipes that the stream's first batch will add to its stores."""
        self._is_stale, self._next_rewrite = False, 0.0
        try:
            self._open()
        except BaseException:
            self.close()
            raise

    def _open(self) -> None:
        takers = [piece.taker for piece in self._cut.pieces]
        followers = []
        for store in (taker for taker in takers if isinstance(taker, Store)):
            if store.sink.folder == self._checkpoint.folder:
                self._claim(store, self._checkpoint)
                continue
            self._claim(store, database := self.enter_context(Database.to_write(store.sink.folder)))
            database.commit()
            followers.append(StoreOutlet(store, database, self._checkpoint, self._stream))
            self.outlets[store] = followers[-1]
        traps = [root for root in self._run.roots if isinstance(root, Trap) and is_endless(root)]
        for write in (*(taker for taker in takers if isinstance(taker, Write)), *traps):
            if isinstance(sink := write.sink, FileSink):
                kind = FileOutlet if sink.is_one_file else FolderOutlet
                self.outlets[write] = kind(write, sink, self._checkpoint, self._stream)
            elif not isinstance(sink, NullSink):
                self.outlets[write] = outlet = AppendOutlet(write, self._checkpoint)
                self.callback(outlet.abort)
        self.flush(now=True)
        for follower in followers:
            follower.check_history(list(self._cut.feeds.values()))
        self._is_stale = True

    def _claim(self, store: Store, database: Database) -> None:
        store.sums.claim(database)
        is_first = not self._checkpoint.fact("progress")
        self.seeded |= follow_history(self._run, store.write, database, is_first)

    def note(self, marks: Marks) -> None:
        """A batch is about to commit."""
        self._is_stale = True
        for outlet in self.outlets.values():
            if marks and isinstance(outlet, StoreOutlet):
                outlet.post(None, marks)

    def flush(self, now: bool) -> None:
        for outlet in self.outlets.values():
            outlet.flush(now)
        started = time.monotonic()
        if self._cut.tables and self._is_stale and (now or started >= self._next_rewrite):
            self._rewrite()
            pause = max(_REWRITE_SECONDS, (time.monotonic() - started) / _REWRITE_SHARE)
            self._is_stale, self._next_rewrite = False, started + pause

    def _rewrite(self) -> None:
        writes = tuple(
            write.over(views.standing(self._cut, rows, self._checkpoint))
            for write, rows in self._cut.tables
        )
        execute(Run(writes, self._run.settings, self._run.room), LocalBackend())

"""A stream's place in a watched folder: the files that wait, and how far each has been read."""

import json
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import polars as pl

from scaldbook.errors import ReadError
from scaldbook.formats.feed import Chunk, Cursor, Lag, Marks
from scaldbook.formats.feeds.decoded import Decoded
from scaldbook.formats.feeds.watch.arrivals import Arrivals, Unread
from scaldbook.formats.feeds.watch.folder import version_of
from scaldbook.formats.feeds.watch.progress import Progress
from scaldbook.formats.feeds.watch.reader import Piece, Reader, Taken, changed
from scaldbook.formats.feeds.watch.settling import Settling
from scaldbook.formats.feeds.watch.tap import Watched
from scaldbook.formats.frames import filled
from scaldbook.formats.paths import File

_RETRY_SECONDS, _GATHER_SECONDS = 0.5, 0.5
_LEAST_BLOCK_BYTES = 2**19


@dataclass
class _End:
    asked: float = field(default_factory=time.monotonic)
    sizes: dict[Unread, int] | None = None
    """The files that were unread at the first thorough look after it was asked for."""


class WatchCursor(Cursor):
    def __init__(
        self, watched: Watched, name: str, fields: tuple[str, ...], keeps_all: bool, marks: Marks
    ) -> None:
        self._name, self._fields, self._settling = name, fields, Settling(watched.settle)
        self._arrivals = arrivals = Arrivals(watched.input.location, marks, self._settling)
        self._types = json.loads(marks.get(name, "{}"))
        self._reader = Reader(watched, fields, keeps_all, self._types, arrivals.backlog)
        self._current: tuple[File, Iterator[Piece]] | None = None
        self._ends: list[_End] = []
        self._lag = 0
        self._backlog: dict[Unread, int] = {}
        """What is left of the files that were found waiting together, with their sizes then."""

    def read(self, most_bytes: int, seconds: float) -> Chunk:
        arrivals, deadline, splits = self._arrivals, time.monotonic() + seconds, list[Taken]()
        self._reader.block_bytes = max(_LEAST_BLOCK_BYTES, most_bytes // pl.thread_pool_size())
        while True:
            self._look()
            for fault in arrivals.take_losses():
                splits.append(Decoded(filled({}, self._fields, 0), 1, [fault]))
            self._gather(splits, most_bytes)
            if splits or arrivals.marks or (now := time.monotonic()) >= deadline:
                break
            time.sleep(max(0, min(deadline, arrivals.due) - now))
        decoded, marks, arrivals.marks = self._reader.decoded(splits), arrivals.marks, {}
        if self._reader.types != self._types:
            self._types = dict(self._reader.types)
            marks[self._name] = json.dumps(self._types)
        waiting = arrivals.unread.values()
        self._lag = sum(map(arrivals.bytes_left, waiting))
        self.trouble = arrivals.trouble or next((u.trouble for u in waiting if u.trouble), "")
        # Any file of a backlog may hold the earliest rows, so this partition never shows a time.
        behind = ["backlog"] * bool(self._backlog)
        shared = [part for split in decoded for part in split.cut(len(splits))]
        return Chunk({self._name: shared} if shared else {}, marks, frozenset(behind))

    def _gather(self, splits: list[Taken], most_bytes: int) -> None:
        """It stops at the backlog's end, so that windows close even if files never stop coming."""
        arrivals, size, now = self._arrivals, 0, time.monotonic()
        due = {each: each.file.size for each in arrivals.unread.values() if each.due <= now}
        self._backlog = {each: its for each, its in self._backlog.items() if each in due} or due
        for unread, its_size in list(self._backlog.items()):
            if size and time.monotonic() > now + _GATHER_SECONDS:  # The files are tiny.
                return
            for split in self._rows(unread):
                splits.append(split)
                if (size := size + split.size) >= most_bytes:
                    if unread.file.size - arrivals.bytes_left(unread) >= its_size:
                        del self._backlog[unread]
                    return
            del self._backlog[unread]

    def _look(self) -> None:
        new = [end for end in self._ends if end.sizes is None]
        if self._arrivals.look(at_once=bool(new)):
            for end in new:
                end.sizes = {each: each.file.size for each in self._arrivals.unread.values()}
        for end in [end for end in self._ends if end.sizes is not None]:
            for unread in [each for each in end.sizes or () if not self._arrivals.has(each)]:
                (end.sizes or {}).pop(unread)
            if not end.sizes:
                self._ends.remove(end)

    def _rows(self, unread: Unread) -> Iterator[Taken]:
        """The caller may stop after any split, and the next call goes on from there."""
        arrivals, file, is_held = self._arrivals, unread.file, False
        if not self._current or self._current[0] != file:
            self._current = file, self._pieces(unread)
        try:
            for split, progress in self._current[1]:
                arrivals.advance(file, progress)
                if split:
                    yield split
            unread.trouble = ""
        except ReadError as error:
            if _has_moved_on(file):
                arrivals.hurry()
            elif self._has_settled(unread):
                raise
            else:  # Its writer may yet make it whole.
                unread.trouble = f"{error} Waiting for the file to be finished."
        self._current = None
        if not arrivals.finish(unread):
            now = time.monotonic()
            is_held = now >= unread.rests_at and self._settling.is_open(file)
            unread.due = unread.rests_at if now < unread.rests_at else now + _RETRY_SECONDS
        for sizes in filter(None, (end.sizes for end in self._ends)):
            if is_held or not arrivals.has(unread) or file.size > sizes.get(unread, math.inf):
                sizes.pop(unread, None)

    def _pieces(self, unread: Unread) -> Iterator[Piece]:
        file = unread.file
        progress = self._arrivals.progress.get(file.path)
        if progress and not progress.begins(file):
            raise changed(file)
        if progress and progress.is_done and progress.length == file.size:
            yield None, Progress.of(file, file.size, True)  # It was only touched, or renamed.
        elif file.size:
            yield from self._reader.pieces(file, progress, lambda: self._has_settled(unread))

    def _has_settled(self, unread: Unread) -> bool:
        file = unread.file
        is_at_rest = time.monotonic() >= unread.rests_at
        return is_at_rest and not self._settling.is_open(file) and not _has_moved_on(file)

    def end(self) -> Callable[[], bool]:
        self._ends.append(end := _End())
        return lambda: end.sizes is not None and not end.sizes

    def lag(self) -> Lag:
        return Lag(self._lag, "bytes")

    def close(self) -> None:
        self._current = None


def _has_moved_on(file: File) -> bool:
    """Whether it has changed or gone since it was listed."""
    try:
        return not file.store and version_of(File.at(file.path)) != version_of(file)
    except FileNotFoundError:
        return True

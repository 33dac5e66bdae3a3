"""Parsing the next chunk of a backlog while the stream works on this one."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Event, Thread

from scaldbook.formats.feed import Chunk, Cursor, Lag

_Read = tuple[Chunk, list[Event]]
"""A chunk, and the ends that it reaches."""


class ReadAhead(Cursor):
    """For a cursor that need not hear of commits. It is at most one chunk ahead."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor, self._lag = cursor, cursor.lag()
        self._next: Future[_Read] | None = None
        self._ends: dict[Event, Callable[[], bool]] = {}

    def read(self, most_bytes: int, seconds: float) -> Chunk:
        coming, self._next = self._next, None
        chunk, reached = coming.result() if coming else self._read(most_bytes, seconds)
        self.trouble, self._lag = self._cursor.trouble, self._cursor.lag()
        for end in reached:
            end.set()
        if chunk.behind and not reached:
            self._next = Future()
            Thread(target=self._fetch, args=(self._next, most_bytes), daemon=True).start()
        return chunk

    def _fetch(self, future: Future[_Read], most_bytes: int) -> None:
        try:
            future.set_result(self._read(most_bytes, 0))
        except BaseException as error:
            future.set_exception(error)

    def _read(self, most_bytes: int, seconds: float) -> _Read:
        chunk = self._cursor.read(most_bytes, seconds)
        reached = [end for end, has_ended in list(self._ends.items()) if has_ended()]
        for end in reached:
            del self._ends[end]
        return chunk, reached

    def end(self) -> Callable[[], bool]:
        self._ends[end := Event()] = self._cursor.end()
        return end.is_set

    def lag(self) -> Lag | None:
        return self._lag

    def close(self) -> None:
        if self._next:
            self._next.exception()  # Waits for it.
        self._cursor.close()

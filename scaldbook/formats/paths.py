"""A file on any file system, and the rules for names: hidden ones, and globs."""

import contextlib
import io
import os
import re
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar, cast

from scaldbook.errors import ReadError
from scaldbook.formats.urls import Download, Store, at_once
from scaldbook.formats.urls import is_url as is_url

Item = TypeVar("Item")
Result = TypeVar("Result")

_WILDCARD = re.compile(r"[*?[]")
_SECOND = 10**9
_REQUEST_BYTES = 2**16


class File(NamedTuple):
    """A file as it was when listed. `folders` holds the `key=value` folders that lead to it."""

    path: str
    size: int
    changed: tuple[int, ...]  # When it was modified, then what else tells two versions apart.
    folders: tuple[str, ...] = ()
    store: Store | None = None

    @staticmethod
    def at(path: str | Path) -> "File":
        return File.local(str(path), os.stat(path))  # noqa: PTH116

    @staticmethod
    def local(path: str, status: os.stat_result, folders: tuple[str, ...] = ()) -> "File":
        if not stat.S_ISREG(status.st_mode):
            raise ReadError(path, "This is not a regular file.")
        changed = (status.st_mtime_ns, status.st_ino, status.st_ctime_ns)
        return File(path, status.st_size, changed, folders)

    @staticmethod
    def stored(store: Store, info: Any, folders: tuple[str, ...] = ()) -> "File":
        """A store's clock counts seconds, so a file that young may change again unseen."""
        second, now = (info.mtime_ns or 0) // _SECOND, time.time_ns()
        changed = (second, now if now // _SECOND - second <= 2 else 0)
        return File(store.path_of(info), info.size, changed, folders, store)

    @contextlib.contextmanager
    def open(self, buffer_bytes: int = _REQUEST_BYTES) -> Iterator[BinaryIO]:
        """A seekable stream. A store is asked for at least `buffer_bytes` at a time."""
        with self.reading():
            if self.store is None:
                with open(self.path, "rb") as stream:  # noqa: PTH123 - pathlib would double it.
                    yield stream
            else:
                download = Download(self.store, _handle(self), self.size)
                yield cast(BinaryIO, io.BufferedReader(download, buffer_bytes))

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Refuses a file that was rewritten since it was listed. One that has grown is a log.

        An open local file stays as it is. A stored one may be replaced between two requests.
        """
        try:
            if self.store is None:
                self._check_unchanged()
            try:
                yield
            finally:
                if self.store:
                    self._check_unchanged()
        except OSError as error:
            raise ReadError(self.path, f"{error.strerror or error}.") from None

    def each(self, read: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`map` of small reads. In a store they wait side by side."""
        return at_once(read, items) if self.store and len(items) > 1 else list(map(read, items))

    def _check_unchanged(self) -> None:
        now = (
            File.stored(self.store, self.store.info(self.path))
            if self.store
            else File.at(self.path)
        )
        grew = not self.store and now.size > self.size and now.changed[1] == self.changed[1]
        if not grew and (now.size, now.changed[0]) != (self.size, self.changed[0]):
            raise ReadError(self.path, "The file changed while it was being read.")


@lru_cache(maxsize=64)
def _handle(file: File) -> Any:
    assert file.store
    return file.store.open(file.path)


def each_file(work: Callable[[File], Result], files: Sequence[File]) -> list[Result]:
    return files[0].each(work, files) if files else []


def is_hidden(name: str) -> bool:
    return name[0] == "." or (name[0] == "_" and "=" not in name)


def split_glob(path: str, exists: Callable[[str], bool] | None = None) -> tuple[str, list[str]]:
    """The fixed start of a path, and the names from its first wildcard on.

    A name that exists is no wildcard, so a folder may be called `data [old]`.
    """
    exists = exists or (lambda start: not is_url(start) and Path(start).exists())
    names = path.split("/")
    for place, name in enumerate(names):
        if _WILDCARD.search(name) and not exists("/".join(names[: place + 1])):
            return "/".join(names[:place]) or "/", names[place:]
    return path, []


def has_wildcard(path: str) -> bool:
    return any("*" in name or "?" in name for name in split_glob(path)[1])


def unmatched(names: Sequence[str], pattern: Sequence[str]) -> Iterator[Sequence[str]]:
    """What is left of a glob after these names, in each way that it takes them.

    Nothing is left if it matches the path, or a folder above it.
    """
    if not names or not pattern:
        yield pattern
    elif pattern[0] == "**":
        yield from unmatched(names, pattern[1:])
        yield from unmatched(names[1:], pattern)
    elif fnmatchcase(names[0], pattern[0]):
        yield from unmatched(names[1:], pattern[1:])

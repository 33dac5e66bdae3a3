"""The files that are yet to be read, kept in step with the folder as names come and go."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from scaldbook.errors import ReadError
from scaldbook.formats.feed import SUMMED, Marks
from scaldbook.formats.feeds.decoded import Rejected
from scaldbook.formats.feeds.watch.folder import Changes, Version, folder_of, version_of
from scaldbook.formats.feeds.watch.progress import Progress
from scaldbook.formats.feeds.watch.settling import Settling
from scaldbook.formats.location import Location
from scaldbook.formats.paths import File, split_glob

_SOONEST, _LATEST = 0.004, 0.1
"""The seconds between quick looks, which grow while nothing comes."""

_THOROUGH_SECONDS = 1
_QUICK_SHARE, _THOROUGH_SHARE = 0.2, 0.02  # Of the time, at most.
_GRACE_SECONDS = 1  # A look may miss both names of a file that is being renamed.


@dataclass(eq=False)
class Unread:
    file: File
    rests_at: float
    due: float = -math.inf
    trouble: str = ""


@dataclass
class _Known:
    """What was known of a path when its file left it."""

    path: str
    since: float
    progress: Progress | None
    unread: Unread | None

    @property
    def version(self) -> Version:
        return (
            version_of(self.unread.file) if self.unread else cast(Progress, self.progress).version
        )

    def is_now(self, file: File) -> bool:
        """Whether a file that has its inode is the same one. Inodes are soon given out again."""
        (size, time, _), progress = self.version, self.progress
        if progress:
            return progress.was_renamed_to(file)
        return file.size > size or version_of(file)[:2] == (size, time)


class Arrivals:
    def __init__(self, location: Location, marks: Marks, settling: Settling) -> None:
        self._folders, self._settling = list(map(folder_of, location.entries)), settling
        roots = tuple(split_glob(path)[0].rstrip("/") for path in location.paths)
        parsed = ((p, Progress.parse(mark)) for p, mark in marks.items() if p.startswith(roots))
        self.progress = {path: progress for path, progress in parsed if progress}
        summed = (Progress.parse(mark) for name, mark in marks.items() if name.startswith(SUMMED))
        self._summed = {progress.version: progress for progress in summed if progress}
        self.unread: dict[str, Unread] = {}
        """In the order of their times."""

        self.marks: dict[str, str] = {}
        """Those that have moved, for the cursor to take."""

        self.trouble, self.due = "", -math.inf
        self._thorough_due, self._active = -math.inf, time.monotonic()
        self._rested = -math.inf  # When a drain may have its thorough look.
        self._found: Changes = {}
        self._gone: dict[int, _Known] = {}  # By inode.
        self._losses: list[Rejected] = []
        self._is_first = True

    def hurry(self) -> None:
        self.due = self._thorough_due = -math.inf

    def look(self, at_once: bool) -> bool:
        """If it is time to. Tells whether it asked about every file."""
        began = time.monotonic()
        at_once = at_once and began >= self._rested and not self.trouble
        if began < self.due and not at_once:
            return False
        thoroughly = at_once or began >= self._thorough_due
        try:
            for folder in self._folders:
                self._found |= folder.look(thoroughly)
            cost = time.monotonic() - began
            self._take_in(self._found, began)
        except (OSError, ReadError) as error:
            if self._is_first:
                raise _as_read_error(error) from None
            self.trouble = f"{_as_read_error(error)} Still trying."
            self.due = self._thorough_due = time.monotonic() + _THOROUGH_SECONDS
            return False
        self._active = began if self._found else self._active
        self._found, self.trouble, self._is_first = {}, "", False
        pause = min(_LATEST, max(_SOONEST, (began - self._active) / 50))
        if thoroughly:
            self._rested = began + cost / _QUICK_SHARE if cost > _LATEST else began
            self._thorough_due = began + max(_THOROUGH_SECONDS, cost / _THOROUGH_SHARE)
        self.due = began + (pause if thoroughly else max(pause, cost / _QUICK_SHARE))
        return thoroughly

    def _take_in(self, changes: Changes, now: float) -> None:
        files = sorted(filter(None, changes.values()), key=lambda f: (f.changed[0], f.path))
        self._follow_renames(changes, files, now)
        for file in files:
            summed = file.path not in self.progress and self._summed.get(version_of(file))
            if summed and summed.was_renamed_to(file):
                self.advance(file, summed)
            progress = self.progress.get(file.path)
            if progress and progress.is_done and progress.version == version_of(file):
                continue
            rests_at = self._settling.rests_at(file)
            unread = self.unread.setdefault(file.path, Unread(file, rests_at))
            unread.file, unread.rests_at, unread.due = file, rests_at, -math.inf
        for inode in [key for key, gone in self._gone.items() if now - gone.since > _GRACE_SECONDS]:
            self._drop(self._gone.pop(inode))

    def _follow_renames(self, changes: Changes, files: list[File], now: float) -> None:
        """A file's progress goes with it, as when a log is rotated or an upload is finished."""
        inodes = {version_of(file)[2]: file for file in files if not file.store}
        unseen = self.progress.keys() - changes.keys() if self._is_first else ()
        for path in [*unseen, *changes]:
            known = _Known(path, now, self.progress.get(path), self.unread.get(path))
            if not (known.progress or known.unread):
                continue
            heir = inodes.get(inode := known.version[2])
            is_renamed = heir and _inode_at(path) != inode and known.is_now(heir)
            if is_renamed or (path in changes and not changes[path]):
                self.progress.pop(path, None)
                self.unread.pop(path, None)
                if earlier := self._gone.pop(inode, None):
                    self._drop(earlier)
                self._gone[inode] = known
        for inode, file in inodes.items():
            if (gone := self._gone.get(inode)) and gone.is_now(file):
                self._inherit(self._gone.pop(inode), file)

    def _inherit(self, gone: _Known, file: File) -> None:
        if gone.unread:
            self.unread[file.path] = gone.unread
        if gone.progress:
            self._unmark(gone.path)
            self.advance(file, gone.progress)

    def _unmark(self, path: str) -> None:
        if path not in self.progress:
            self.marks[path] = ""

    def _drop(self, gone: _Known) -> None:
        if gone.progress:
            self._unmark(gone.path)
        if gone.unread and (left := _bytes_left(gone.unread.file, gone.progress)):
            error = ReadError(gone.path, f"The file was removed with {left:,} bytes unread.")
            self._losses.append((error, {"file": gone.path, "bytes": left}))

    def take_losses(self) -> list[Rejected]:
        losses, self._losses = self._losses, []
        return losses

    def advance(self, file: File, progress: Progress) -> None:
        self.progress[file.path], self.marks[file.path] = progress, progress.mark()

    def finish(self, unread: Unread) -> bool:
        """Strikes the file off, if it has been read to its end."""
        file, progress = unread.file, self.progress.get(unread.file.path)
        is_read = (
            progress.is_done and progress.version == version_of(file) if progress else not file.size
        )
        if is_read:
            del self.unread[file.path]
        return is_read

    def has(self, unread: Unread) -> bool:
        if self.unread.get(unread.file.path) is unread:
            return True
        return any(gone.unread is unread for gone in self._gone.values())

    def backlog(self) -> list[File]:
        return [unread.file for unread in self.unread.values()]

    def bytes_left(self, unread: Unread) -> int:
        return _bytes_left(unread.file, self.progress.get(unread.file.path))


def _bytes_left(file: File, progress: Progress | None) -> int:
    is_by_rows = progress and (progress.rows or progress.rejected)
    return file.size if not progress or is_by_rows else max(0, file.size - progress.length)


def _inode_at(path: str) -> int | None:
    """A file may have several names at once."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return Path(path).stat().st_ino
    return None


def _as_read_error(error: OSError | ReadError) -> ReadError:
    if isinstance(error, ReadError):
        return error
    return ReadError(str(error.filename), f"{error.strerror or error}.")

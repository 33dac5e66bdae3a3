"""Telling which files have come, changed or gone, at a cost that follows the changes."""

import os
import stat
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from scaldbook.formats.listing import is_shown, key_folders
from scaldbook.formats.location import Entry
from scaldbook.formats.paths import File, split_glob, unmatched

Changes = dict[str, File | None]
"""By path. None is a file that has gone."""

Version = tuple[int, int, int]
"""A file's size, time and inode. A stored file has no inode."""

_BUSY_FILES = 32
_TICK_NANOSECONDS = 50 * 10**6  # A folder may change again within one tick of its clock.


def version_of(file: File) -> Version:
    return file.size, file.changed[0], 0 if file.store else file.changed[1]


class ListedFolder:
    """Files that can only be listed in full, as in an object store."""

    def __init__(self, entry: Entry) -> None:
        self._entry, self._known = entry, dict[str, Version]()

    def look(self, thoroughly: bool) -> Changes:
        if not thoroughly:
            return {}
        files, before = self._entry.files(), self._known
        self._known = {file.path: version_of(file) for file in files}
        changed: Changes = {f.path: f for f in files if version_of(f) != before.get(f.path)}
        return changed | dict.fromkeys(before.keys() - self._known.keys())


@dataclass(slots=True)
class _Directory:
    listed: int | None = None
    """Its time when it was listed, if that can be trusted."""

    files: dict[str, Version] = field(default_factory=dict)
    below: dict[str, "_Directory"] = field(default_factory=dict)


class LocalFolder:
    """A quick look lists only the directories whose time has moved, and asks only about new names
    and the files that changed last. A thorough one asks about every file.
    """

    def __init__(self, entry: Entry) -> None:
        self._root, self._pattern = split_glob(entry.path)
        self._top = _Directory()  # It holds the root, under the name "".
        self._busy: dict[tuple[str, ...], _Directory] = {}
        self._changes: Changes = {}

    def look(self, thoroughly: bool) -> Changes:
        """After an error, the next look still gives what this one had found."""
        self._visit(self._top, (), thoroughly, ())
        for names, directory in list(self._busy.items()):
            self._visit(directory, names, False, ())
        changes, self._changes = self._changes, {}
        return changes

    def _visit(
        self, parent: _Directory, names: tuple[str, ...], thoroughly: bool, above: Sequence[object]
    ) -> None:
        path, name = self._path(names), names[-1] if names else ""
        try:
            status = os.stat(path)  # noqa: PTH116 - pathlib would double a look's cost.
            if not stat.S_ISDIR(status.st_mode):
                self._see(parent, names, status)
            elif (identity := (status.st_dev, status.st_ino)) not in above:  # A link may lead up.
                if name not in parent.below:
                    self._forget(parent, names)
                    parent.below[name] = _Directory()
                self._enter(parent.below[name], names, status, thoroughly, (*above, identity))
        except (FileNotFoundError, NotADirectoryError):
            self._forget(parent, names)

    def _enter(
        self,
        directory: _Directory,
        names: tuple[str, ...],
        status: os.stat_result,
        thoroughly: bool,
        above: Sequence[object],
    ) -> None:
        wanted: Iterable[str] = list(directory.below)
        listed = directory.listed
        if thoroughly or listed != status.st_mtime_ns:
            is_at_rest = abs(time.time_ns() - status.st_mtime_ns) > _TICK_NANOSECONDS
            listed = status.st_mtime_ns if is_at_rest else None
            present = set(os.listdir(self._path(names)))  # noqa: PTH208
            for name in (directory.files.keys() - present) | (directory.below.keys() - present):
                self._forget(directory, (*names, name))
            new = present if thoroughly else present.difference(directory.files)
            wanted = [n for n in new if n in directory.files or self._may_match((*names, n))]
        for name in wanted:
            self._visit(directory, (*names, name), thoroughly, above)
        directory.listed = listed

    def _may_match(self, names: Sequence[str]) -> bool:
        return is_shown(names, self._pattern) and bool([*unmatched(names, self._pattern)])

    def _see(self, parent: _Directory, names: tuple[str, ...], status: os.stat_result) -> None:
        name, version = (
            names[-1] if names else "",
            (status.st_size, status.st_mtime_ns, status.st_ino),
        )
        if parent.files.get(name) == version or all(unmatched(names, self._pattern)):
            return
        if name in parent.below:
            self._forget(parent, names)
        file = File.local(self._path(names), status, key_folders(names[:-1]))
        parent.files[name], self._changes[file.path] = version, file
        self._busy.pop(names, None)
        self._busy[names] = parent
        if len(self._busy) > _BUSY_FILES:
            del self._busy[next(iter(self._busy))]

    def _forget(self, parent: _Directory, names: tuple[str, ...]) -> None:
        name = names[-1] if names else ""
        self._busy.pop(names, None)
        if parent.files.pop(name, None):
            self._changes[self._path(names)] = None
        if directory := parent.below.pop(name, None):
            for inner in [*directory.files, *directory.below]:
                self._forget(directory, (*names, inner))

    def _path(self, names: Sequence[str]) -> str:
        return "/".join([self._root.rstrip("/"), *names]) or "/"


def folder_of(entry: Entry) -> LocalFolder | ListedFolder:
    return ListedFolder(entry) if entry.store or entry.day else LocalFolder(entry)

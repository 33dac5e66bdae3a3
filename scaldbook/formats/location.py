"""What the user gives a tap as its path, and whether two paths overlap."""

import contextlib
import difflib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from scaldbook.errors import PlanError, ReadError
from scaldbook.formats.base import listed_once
from scaldbook.formats.dates import DatedPaths
from scaldbook.formats.listing import key_folders, list_files
from scaldbook.formats.paths import File, is_url, split_glob, unmatched
from scaldbook.formats.urls import Store, at_once

PathLike = str | os.PathLike[str]
Paths = PathLike | DatedPaths | Sequence[PathLike | DatedPaths]

_DAYS_SHOWN = 10
_NAMES_COMPARED = 1000


class Entry(NamedTuple):
    """An absolute file, folder or glob. All days' paths start with the same `fixed` characters."""

    path: str
    store: Store | None
    day: date | None = None
    may_be_missing: bool = False
    fixed: int = 0

    def files(self) -> list[File]:
        try:
            files = list_files(self.path, self.store)
        except OSError as error:
            raise ReadError(error.filename or self.path, f"{error.strerror or error}.") from None
        if self.day is None:
            return files
        return [
            f._replace(folders=key_folders(f.path[self.fixed :].split("/")[:-1])) for f in files
        ]


class Listing(NamedTuple):
    files: list[File]
    """Each file once, sorted by path."""

    missing: list[Entry]


@dataclass(frozen=True)
class Location:
    """One or more files, folders or globs, and how they are `shown`: as typed, without keys."""

    entries: tuple[Entry, ...]
    shown: str

    @staticmethod
    def of(path: Paths) -> "Location":
        if not isinstance(path, list | tuple):
            return _dated(path) if isinstance(path, DatedPaths) else _single(path)
        if not path:
            raise PlanError("The list of paths is empty.")
        each = list(map(Location.of, path))
        entries = tuple(entry for one in each for entry in one.entries)
        return Location(entries, f"[{', '.join(one.shown for one in each)}]")

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(entry.path for entry in self.entries)

    def listing(self, missing_ok: bool) -> Listing:
        listing = listed_once(self.entries, self._list)
        for entry in () if missing_ok else listing.missing:
            if entry.day is None:
                is_folder = not entry.store and Path(entry.path).is_dir()
                cause = "The folder has no data files" if is_folder else "No file matches"
                advice = _near_name(entry) or "Pass missing_ok=True to read that as no rows."
                raise ReadError(entry.path, f"{cause}. {advice}")
            if not entry.may_be_missing:
                raise ReadError(
                    entry.path,
                    f"There are no files for {missing_days(listing)}. To read the other days, "
                    "pass skip_missing=True to `paths`.",
                )
            if not listing.files:
                cause = "No day has files. Pass missing_ok=True to read that as no rows."
                raise ReadError(entry.path, cause)
        return listing

    def _list(self) -> Listing:
        entries = self.entries
        found = at_once(Entry.files, entries) if entries[0].store else [*map(Entry.files, entries)]
        by_path = {file.path: file for files in reversed(found) for file in files}
        missing = [entry for entry, files in zip(entries, found, strict=True) if not files]
        return Listing(sorted(by_path.values(), key=attrgetter("path")), missing)


def _near_name(entry: Entry) -> str:
    path = Path(entry.path)
    if entry.store or os.path.lexists(path):
        return ""
    with contextlib.suppress(OSError):
        names = [other.name for other in islice(path.parent.iterdir(), _NAMES_COMPARED)]
        for name in difflib.get_close_matches(path.name, names, 1, 0.85):
            if re.sub(r"\d", "", name) != re.sub(r"\d", "", path.name):  # Not just another day's.
                return f"Did you mean {name}?"
    return ""


def missing_days(listing: Listing) -> str:
    days = [str(entry.day) for entry in listing.missing if entry.day]
    more = len(days) - _DAYS_SHOWN
    return ", ".join(days[:_DAYS_SHOWN]) + f" and {more:,} more days" * (more > 0)


def _single(given: object) -> Location:
    store, path = _parsed(given)
    return Location((Entry(_absolute(path), store),), f'"{path}"')


def _dated(given: DatedPaths) -> Location:
    store, pattern = _parsed(given.pattern)
    directives = set(re.findall("%[-_0]?(.)", pattern)) - {"%"}
    if not directives or directives & set("HIMSfpTRXcs"):
        raise PlanError(
            'A dated path holds the day, as in "logs/%Y/%m/%d", and `*` for a time of day, '
            f"which {pattern!r} does not."
        )
    fixed = _absolute(pattern[: pattern.rfind("/", 0, pattern.index("%")) + 1]).rstrip("/")
    entries: dict[str, Entry] = {}
    for day in given.days:
        path = _absolute(day.strftime(pattern))
        entries.setdefault(path, Entry(path, store, day, given.skip_missing, len(fixed)))
    return Location(tuple(entries.values()), f'"{pattern}", {given.days}')


def _parsed(given: object) -> tuple[Store | None, str]:
    text = os.fspath(given) if isinstance(given, os.PathLike) else given
    if not isinstance(text, str) or not text or "\0" in text:
        raise PlanError(f"A path is a str or a pathlib.Path, or a list of them, not {given!r}.")
    if re.match(r"(s3a?|gc?s|hdfs):/[^/]", text):
        raise PlanError("A URL has two slashes, which pathlib.Path makes one. Pass it as a str.")
    if text.lower().startswith("file://"):
        if (host := urlsplit(text).hostname) not in (None, "localhost"):
            raise PlanError(f"A file:// URL names a file here, as in file:///data, not on {host}.")
        return None, unquote("/" + text[len("file://") :].partition("/")[2])
    return Store.parse(text) if is_url(text) else (None, text)


def _absolute(path: str) -> str:
    if is_url(path):
        return path
    return str(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111 - spares "~draft.csv".


def real_names(path: str) -> list[str]:
    """The names on the way to a path, through any links."""
    return (path if is_url(path) else os.path.realpath(path)).rstrip("/").split("/")


def overlaps(sink_path: str, other: str) -> bool:
    """Whether writing `sink_path` could change what `other`, a file, folder or glob, holds."""
    sink, (root, pattern) = real_names(sink_path), split_glob(other)
    start = real_names(root)
    if real_names(other)[: len(sink)] == sink or start[: len(sink)] == sink:
        return True
    if sink[: len(start)] == start:
        is_folder = not Path(sink[-1]).suffix
        for rest in unmatched(sink[len(start) :], pattern):
            if not rest or (is_folder and _names_a_part(rest)):
                return True
    if is_url(other) or is_url(sink_path):
        return other.split("/") == sink[: other.count("/") + 1]
    try:  # Links below the root lead anywhere.
        files = Location((Entry(other, None),), other).listing(missing_ok=True).files
        return _leads_into(files, "/".join(sink))
    except (OSError, ReadError):
        return False  # Reading will report it.


def _leads_into(files: Sequence[File], sink: str) -> bool:
    real_folder = cache(os.path.realpath)
    for file in files:
        folder, _, name = file.path.rpartition("/")
        is_link = os.path.islink(file.path)  # noqa: PTH114 - pathlib would double the cost.
        real = os.path.realpath(file.path) if is_link else f"{real_folder(folder)}/{name}"
        if f"{real}/".startswith(f"{sink}/"):
            return True
    return False


def _names_a_part(pattern: Sequence[str]) -> bool:
    """Whether a glob may match a file that a sink's folder holds."""
    rest = [name for name in pattern if name != "**" and "=" not in name]
    return not rest or (
        len(rest) == 1 and fnmatchcase("part-00000" + Path(rest[0]).suffix, rest[0])
    )

"""What a path names: its files, their `key=value` folders, and whether two paths overlap."""

import contextlib
import glob
import os
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from scaldbook.errors import PlanError, ReadError

PathLike = str | os.PathLike[str]

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_WILDCARD = re.compile(r"[*?[]")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    """A file as it was when listed. `folders` holds the `key=value` folders that lead to it."""

    path: str
    size: int
    changed: tuple[int, ...]
    folders: tuple[tuple[str, str | None], ...] = ()

    @classmethod
    def at(cls, path: Path, folders: Sequence[str] = ()) -> Self:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ReadError(str(path), "This is not a regular file.")
        changed = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
        return cls(str(path), status.st_size, changed, tuple(_key_values(folders)))

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Refuses a file that was rewritten since it was listed. One that has grown is a log."""
        try:
            now = File.at(Path(self.path))
            grew = now.size > self.size and now.changed[0] == self.changed[0]
            if not grew and (now.size, now.changed[1]) != (self.size, self.changed[1]):
                raise ReadError(self.path, "The file changed while it was being read.")
            yield
        except OSError as error:
            raise ReadError(self.path, f"{error.strerror or error}.") from None


@dataclass(frozen=True)
class Location:
    """One or more files, folders or globs: as absolute `paths`, and `shown` as typed."""

    paths: tuple[str, ...]
    shown: str

    @classmethod
    def of(cls, path: PathLike | Sequence[PathLike]) -> Self:
        several = isinstance(path, list | tuple)
        typed = [_text(each) for each in (path if isinstance(path, list | tuple) else [path])]
        if not typed:
            raise PlanError("The list of paths is empty.")
        shown = ", ".join(f'"{each}"' for each in typed)
        return cls(tuple(map(_absolute, typed)), f"[{shown}]" if several else shown)

    def files(self, missing_ok: bool) -> list[File]:
        """Each file once, sorted by path."""
        found: dict[str, File] = {}
        for path in self.paths:
            try:
                files = list(_list(path))
            except OSError as error:
                raise ReadError(error.filename or path, f"{error.strerror}.") from None
            if not files and not missing_ok:
                cause = "The folder has no data files" if Path(path).is_dir() else "No file matches"
                raise ReadError(path, f"{cause}. Pass missing_ok=True to read that as no rows.")
            found = {file.path: file for file in files} | found
        return [found[path] for path in sorted(found)]


def _text(path: object) -> str:
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or not text or "\0" in text:
        raise PlanError(f"A path is a str or a pathlib.Path, or a list of them, not {path!r}.")
    if scheme := _URL.match(text):
        raise PlanError(f"Taps read and write local paths, not {scheme[0]} URLs.")
    return text


def _absolute(path: str) -> str:
    expanded = Path(os.path.expanduser(path))  # noqa: PTH111 - leaves "~draft.csv" as it is.
    return str(expanded.absolute())


def is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def has_wildcard(path: str) -> bool:
    return any("*" in name or "?" in name for name in _split_glob(path)[1])


def _split_glob(path: str) -> tuple[Path, tuple[str, ...]]:
    """The fixed start of a path, and the names from its first wildcard on.

    A name that exists is no wildcard, so a folder may be called `data [old]`.
    """
    names = Path(path).parts
    for place, name in enumerate(names):
        if _WILDCARD.search(name) and not Path(*names[: place + 1]).exists():
            return Path(*names[:place]), names[place:]
    return Path(path), ()


def _list(path: str) -> Iterator[File]:
    root, pattern = _split_glob(path)
    matches = [root]
    if pattern:
        # A wildcard passes over hidden names, unless the pattern spells one out.
        names = glob.glob(str(Path(*pattern)), root_dir=root, recursive=True)  # noqa: PTH207
        matches = [
            root / name
            for name in names
            if any(map(is_hidden, pattern)) or not any(map(is_hidden, Path(name).parts))
        ]
    for match in filter(os.path.exists, matches):
        for file in _walk(match, ()):
            yield File.at(file, file.parts[len(root.parts) : -1])


def _walk(path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:  # A link may lead back up.
        for child in path.iterdir():
            if not is_hidden(child.name):
                yield from _walk(child, (*above, real))


def _key_values(folders: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    for folder in folders:
        key, equals, value = folder.partition("=")
        if key and equals:
            yield unquote(key), None if value in ("", _NO_VALUE) else unquote(value)


def overlaps(sink_path: str, other: str) -> bool:
    """Whether writing `sink_path` could change what `other`, a file, folder or glob, holds."""
    sink = Path(os.path.realpath(sink_path))
    root, pattern = _split_glob(other)
    real_root = Path(os.path.realpath(root))
    if real_root.is_relative_to(sink):
        return True
    below = sink.relative_to(real_root).parts if sink.is_relative_to(real_root) else ()
    if below and _may_match(below, pattern, is_folder=not sink.suffix):
        return True
    try:  # Links below the root lead anywhere.
        return any(Path(file.path).resolve().is_relative_to(sink) for file in _list(other))
    except (OSError, ReadError):
        return False  # Reading will report it.


def _may_match(names: Sequence[str], pattern: Sequence[str], is_folder: bool) -> bool:
    """Whether a glob matches the path, or a folder above it, or could match something in it."""
    if not names or not pattern:
        return not pattern or (is_folder and _names_a_part(pattern))
    if pattern[0] == "**":
        return _may_match(names, pattern[1:], is_folder) or _may_match(
            names[1:], pattern, is_folder
        )
    return fnmatchcase(names[0], pattern[0]) and _may_match(names[1:], pattern[1:], is_folder)


def _names_a_part(pattern: Sequence[str]) -> bool:
    """Whether a glob may match a file that a sink's folder holds."""
    rest = [name for name in pattern if name != "**"]
    return not rest or (
        len(rest) == 1 and fnmatchcase("part-00000" + Path(rest[0]).suffix, rest[0])
    )

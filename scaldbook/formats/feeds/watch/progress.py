"""How far a file has been read, and whether a file is still the one that was read."""

import hashlib
import re
from typing import NamedTuple, Self

from scaldbook.formats.feeds.watch.folder import Version, version_of
from scaldbook.formats.paths import File

_MARK = re.compile(r"(\d+):(-?\d+):(\d+)(?:#(\w*))?(?: (\d+) (\d+) (\d+))?")
_EDGE_BYTES = 1024


class Progress(NamedTuple):
    version: Version
    fingerprint: str
    """Of the first `length` bytes. A batch job leaves none, nor does a stored file."""

    length: int
    is_done: bool
    rows: int = 0
    rejected: int = 0
    """These two say how far it is, in a file that cannot be entered at a byte."""

    @classmethod
    def of(cls, file: File, length: int, is_done: bool, rows: int = 0, rejected: int = 0) -> Self:
        return cls(version_of(file), _fingerprint(file, length), length, is_done, rows, rejected)

    @classmethod
    def parse(cls, mark: str) -> Self | None:
        if not (found := _MARK.fullmatch(mark)):
            return None
        size, time, inode, fingerprint, *part = found.groups()
        length, *counts = map(int, part if part[0] else [size])
        version = int(size), int(time), int(inode)
        return cls(version, fingerprint or "", length, not part[0], *counts)

    def mark(self) -> str:
        """It starts as `stamp_of` does, so that a batch job knows the file."""
        part = "" if self.is_done else f" {self.length} {self.rows} {self.rejected}"
        return f"{':'.join(map(str, self.version))}#{self.fingerprint}{part}"

    def begins(self, file: File) -> bool:
        """Whether the file starts with the bytes that were read."""
        (size, time, inode), now = self.version, version_of(file)
        if now[:2] == (size, time):
            return True
        if not self.fingerprint:
            return bool(inode) and now[2] == inode and file.size > size
        return file.size >= self.length and _fingerprint(file, self.length) == self.fingerprint

    def was_renamed_to(self, file: File) -> bool:
        """An inode is soon given out again, and renaming leaves a file's time as it is."""
        (size, time, inode), now = self.version, version_of(file)
        is_alike = now[:2] == (size, time) or (file.size > size and bool(self.fingerprint))
        if not (inode and now[2] == inode and is_alike):
            return False
        return not self.fingerprint or _fingerprint(file, self.length) == self.fingerprint


def _fingerprint(file: File, length: int) -> str:
    if file.store:
        return ""
    with file.open() as stream:
        head = stream.read(min(length, _EDGE_BYTES))
        stream.seek(start := max(len(head), length - _EDGE_BYTES))
        return hashlib.blake2b(head + stream.read(length - start), digest_size=8).hexdigest()

"""How far a file has been read, and whether a file is still the one that was read."""

import hashlib
import re
from typing import NamedTuple, Self

from scaldbook.formats.feeds.watch.folder import Version, version_of
from scaldbook.formats.paths import File

_MARK = re.compile(r"(\d+):(-?\d+):(\d+)#(\w*)(?: (\d+) (\d+) (\d+))?")
_EDGE_BYTES = 1024


class Progress(NamedTuple):
    version: Version
    fingerprint: str
    """Of the first `length` bytes. A stored file has none."""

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
        return cls(version, fingerprint, length, not part[0], *counts)

    def mark(self) -> str:
        """A batch job leaves the same for each file that it sums into a store."""
        part = "" if self.is_done else f" {self.length} {self.rows} {self.rejected}"
        return f"{':'.join(map(str, self.version))}#{self.fingerprint}{part}"

    def begins(self, file: File) -> bool:
        """Whether the file starts with the bytes that were read."""
        if version_of(file)[:2] == self.version[:2]:
            return True
        return not file.store and file.size >= self.length and self._fits(file)

    def was_renamed_to(self, file: File) -> bool:
        """An inode is soon given out again, and renaming leaves a file's time as it is."""
        (size, time, inode), now = self.version, version_of(file)
        is_alike = now[:2] == (size, time) or file.size > size
        return bool(inode) and now[2] == inode and is_alike and self._fits(file)

    def _fits(self, file: File) -> bool:
        return _fingerprint(file, self.length) == self.fingerprint


def _fingerprint(file: File, length: int) -> str:
    if file.store:
        return ""
    with file.open() as stream:
        head = stream.read(min(length, _EDGE_BYTES))
        stream.seek(start := max(len(head), length - _EDGE_BYTES))
        return hashlib.blake2b(head + stream.read(length - start), digest_size=8).hexdigest()

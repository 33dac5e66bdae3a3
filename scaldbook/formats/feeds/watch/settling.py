"""Whether a file's writer has finished, and how much of it can be read meanwhile."""

import math
import os
import time
from contextlib import suppress

import psutil

from scaldbook.formats.blocks import LONGEST_RECORD
from scaldbook.formats.files import FileSource
from scaldbook.formats.lines import LF
from scaldbook.formats.parquet.source import ParquetSource
from scaldbook.formats.paths import File
from scaldbook.formats.text_source import TextSource

_TAIL_BYTES = 2**12
_FRESH_SECONDS = 0.5


class Settling:
    """A file has settled once it has been at rest for `seconds`, and nobody here has it open."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._open, self._asked = seconds, set[str](), -math.inf

    def rests_at(self, file: File) -> float:
        """By `time.monotonic`. An object store shows a file only when it is whole."""
        age = math.inf if file.store else max(0, time.time() - file.changed[0] / 10**9)
        return time.monotonic() + max(0, self._seconds - age)

    def is_open(self, file: File) -> bool:
        if file.store or not self._seconds:
            return False
        if time.monotonic() - self._asked > min(_FRESH_SECONDS, self._seconds):
            self._open, self._asked = _open_to_write(), time.monotonic()
        return os.path.realpath(file.path) in self._open


def _open_to_write() -> set[str]:
    """As far as this user can see. Only Linux tells a reader from a writer."""
    paths = set[str]()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            paths.update(f.path for f in process.open_files() if getattr(f, "mode", "") != "r")
    return paths


def finished_part(source: FileSource, file: File) -> File | None:
    """As much of the file as is known to be written, whatever its writer does next."""
    if file.store:
        return file
    if isinstance(source, ParquetSource):
        return file if file.size > 8 and _tail(file, file.size, 4) == b"PAR1" else None
    if isinstance(source, TextSource) and source.is_plain(file):
        stop, length = file.size, _TAIL_BYTES
        while stop > max(0, file.size - LONGEST_RECORD):
            data = _tail(file, stop, length)
            stop, length = stop - len(data), 4 * length
            if (end := data.rfind(LF)) >= 0:
                return file._replace(size=stop + end + 1)
            if not data:
                break
    return None


def _tail(file: File, stop: int, length: int) -> bytes:
    with file.open() as stream:
        stream.seek(start := max(0, stop - length))
        return stream.read(stop - start)

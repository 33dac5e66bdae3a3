"""Where a local run keeps frames between tasks: in memory while they fit, and then on disk.

The files have no names, so nobody else can open them, and the system removes them however the
process ends. Memory and files are given back as soon as nothing refers to their frames.
"""

import os
import tempfile
import threading
import weakref
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from scaldbook.engine.blocks import lean, size_of
from scaldbook.errors import LimitError, shown_size
from scaldbook.values.frames import from_ipc, to_ipc

_SMALLEST_FILE = 64 * 2**20
_GROWTH = 1 / 16  # Files grow with what is on disk, so that few are open at once.


def spill_folder() -> str:
    """`/tmp` is often memory, and `/var/tmp` a disk."""
    if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK):
        return "/var/tmp"
    return os.environ.get("TMPDIR") or tempfile.gettempdir()


class _File:
    def __init__(self, folder: Path) -> None:
        self.stream = tempfile.TemporaryFile(buffering=0, prefix="scaldbook-", dir=folder)  # noqa: SIM115
        self.close = weakref.finalize(self, self.stream.close)
        self.size = 0

    def write(self, data: bytes, offset: int) -> None:
        done, view = 0, memoryview(data)
        while done < len(data):
            done += os.pwrite(self.stream.fileno(), view[done:], offset + done)

    def read(self, size: int, offset: int) -> bytes:
        data = b""
        while len(data) < size:  # One call gives at most 2 GB.
            data += os.pread(self.stream.fileno(), size - len(data), offset + len(data))
        return data


@dataclass(frozen=True)
class Spilled:
    file: _File
    offset: int
    size: int


class Shelf:
    def __init__(self, memory_bytes: int) -> None:
        self._free = memory_bytes
        self._lock = threading.RLock()  # The garbage collector may free a frame at any point.
        self._files: weakref.WeakSet[_File] = weakref.WeakSet()
        self._filling: _File | None = None

    def put(self, frame: pl.DataFrame) -> pl.DataFrame | Spilled:
        size = size_of(frame)
        with self._lock:
            fits = size <= self._free
            self._free -= size if fits else 0
        if not fits:
            return self._spill(to_ipc(frame))
        frame = lean(frame).clone()
        weakref.finalize(frame, self._give_back, size).atexit = False
        return frame

    def get(self, ref: pl.DataFrame | Spilled) -> pl.DataFrame:
        if isinstance(ref, Spilled):
            return from_ipc(ref.file.read(ref.size, ref.offset))
        # Some of Polars' methods lock their frame, so threads that share rows each get a handle.
        return ref.clone()

    def discard(self) -> None:
        """Removes the files now, though a traceback may still refer to them."""
        for file in list(self._files):
            file.close()
        self._files.clear()
        self._filling = None

    def _give_back(self, size: int) -> None:
        with self._lock:
            self._free += size

    def _spill(self, data: bytes) -> Spilled:
        folder = Path(spill_folder())
        try:
            with self._lock:
                file = self._filling
                if not file or file.size > max(_SMALLEST_FILE, _GROWTH * self._on_disk()):
                    file = self._filling = _File(folder)
                    self._files.add(file)
                spilled = Spilled(file, file.size, len(data))
                file.size += len(data)
            file.write(data, spilled.offset)
        except OSError as error:
            raise LimitError(
                f"The run does not fit in memory, and could not spill to {folder} after "
                f"{shown_size(self._on_disk())}: {error.strerror}. Make room there, or set "
                "TMPDIR to a folder on a larger disk."
            ) from None
        return spilled

    def _on_disk(self) -> int:
        with self._lock:
            return sum(file.size for file in self._files)

"""A hidden folder beside a sink, where a run builds its output before one rename shows it."""

import contextlib
import ctypes
import glob
import hashlib
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from scaldbook.formats import manifest
from scaldbook.formats.manifest import Manifest
from scaldbook.formats.paths import File

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def _beside(target: Path, suffix: str) -> Path:
    """A hidden name that belongs to the target, and is short however long the target's is."""
    key = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]
    return target.with_name(f".scaldbook-{key}.{suffix}")


@contextlib.contextmanager
def exclusively(target: Path) -> Iterator[None]:
    """One run at a time looks at a sink or changes it."""
    path = _beside(target, "lock")
    with FileLock(path):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                path.unlink()


class Stage:
    """The run that makes it holds a lock inside it, so an unlocked one was left by a dead run."""

    mark = ""
    """What follows the number in the names of its parts."""

    def __init__(self, target: Path) -> None:
        self._target = target
        self._new_parents = [parent for parent in target.parents if not parent.exists()]
        self.path = _beside(target, f"run-{uuid.uuid4().hex}")
        target.parent.mkdir(parents=True, exist_ok=True)
        with exclusively(target):
            for other in target.parent.glob(glob.escape(_beside(target, "run-").name) + "*"):
                with contextlib.suppress(Timeout, OSError):
                    with FileLock(other / "alive", blocking=False):
                        self._restore(other)
                    shutil.rmtree(other)
            self.path.mkdir()
            self._alive: FileLock | None = FileLock(self.path / "alive", thread_local=False)
            self._alive.acquire()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_alive": None}

    def exclusively(self) -> contextlib.AbstractContextManager[None]:
        return exclusively(self._target)

    def claim(self) -> None:
        """Nothing more is needed: runs take turns."""

    def target(self) -> File | list[str] | None:
        """The file that is there, or all that the folder holds."""
        if not self._target.is_dir():
            return File.at(self._target) if self._target.exists() else None
        held = (path for path in self._target.rglob("*") if path.is_symlink() or not path.is_dir())
        return [path.relative_to(self._target).as_posix() for path in held]

    def held(self, name: str) -> File:
        return File.at(self._target / name)

    def manifest(self) -> Manifest | None:
        return Manifest.of(str(self._target), None)

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """A local folder for one attempt."""
        with tempfile.TemporaryDirectory(dir=self.path) as folder:
            yield Path(folder)

    def keep(self, path: Path) -> File:
        """Stage a file from `scratch`."""
        return File.at(path.rename(self.path / uuid.uuid4().hex))

    def fetch(self, file: File, scratch: Path) -> Path:
        return Path(file.path)

    def publish_parts(self, parts: Mapping[str, File], listing: Manifest) -> None:
        """The parts that stay are linked into the new folder, so all of it changes at once."""
        output = self.path / "output"
        folders = {output / folder for name in parts for folder in Path(name).parents}
        for folder in sorted(folders):  # Two that differ only in case must not become one.
            folder.mkdir()
        for name, part in parts.items():
            try:
                os.link(part.path, output / name)
            except OSError:  # This file system has no links.
                shutil.copyfile(part.path, output / name)
        listing.save(output / manifest.NAME)
        self.publish(output)

    def publish(self, output: Path) -> None:
        """Put a file or a folder in the target's place."""
        for path in [*output.rglob("*"), output]:
            flush(path)
        if self._target.exists():
            shutil.copymode(self._target, output)
        if not self._target.is_dir():
            output.replace(self._target)
        elif not _exchange(output, self._target):
            try:
                self._target.rename(self.path / "previous")
                output.rename(self._target)
            finally:
                self._restore(self.path)
        flush(self._target.parent)

    def _restore(self, stage: Path) -> None:
        """Undo a swap of folders that stopped between its two renames."""
        if (stage / "previous").exists() and not self._target.exists():
            (stage / "previous").rename(self._target)

    def remove(self) -> None:
        if self._alive:
            self._alive.release()
        shutil.rmtree(self.path, ignore_errors=True)
        with contextlib.suppress(OSError):  # One that holds anything stays.
            for parent in self._new_parents:
                parent.rmdir()


def flush(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two paths in one step, if the system and the file system can."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return bool(
        rename and not rename(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE)
    )

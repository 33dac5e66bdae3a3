"""Files that processes share: only their owner reads them, and they appear whole."""

import contextlib
import fcntl
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

FORMAT = 2
"""The version of the layout of job and cluster folders."""

POLL_SECONDS = 0.02


def home(part: str) -> Path:
    """The folder that holds this user's `jobs`, `files` or `clusters`. It may not exist yet."""
    state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    root = os.environ.get("SCALDBOOK_HOME") or Path(state, "scaldbook")
    return Path(root, part).expanduser().resolve()


def make_private(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def open_private(path: Path) -> BinaryIO:
    """Open for appending, and create the file if need be."""
    return open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))


@contextlib.contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def write(path: Path, data: bytes) -> None:
    with writing(path) as file:
        file.write(data)


def write_json(path: Path, value: object) -> None:
    write(path, json.dumps(value).encode())


def read_json(path: Path) -> Any:
    """The file's value, or None if there is no such file."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None


def lock(path: Path, *, shared: bool = False) -> BinaryIO:
    """Wait for a lock. It lasts until each process that has the file closes it, or dies."""
    file = open_private(path)
    try:
        fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
    except BaseException:
        file.close()
        raise
    return file


def is_locked(path: Path, *, shared: bool = False) -> bool:
    """Whether a lock of that kind is held. Two tests for an exclusive one never see each other."""
    try:
        with path.open("r+b") as file:
            fcntl.flock(file, (fcntl.LOCK_EX if shared else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def wait_until(condition: Callable[[], object], timeout: float | None = None) -> bool:
    """Poll until the condition holds. False means that time ran out first."""
    start = time.monotonic()
    while not condition():
        if timeout is not None and time.monotonic() - start >= timeout:
            return False
        time.sleep(POLL_SECONDS)
    return True

"""Side files: a copy taken when the plan is built, which every worker can open."""

import functools
import hashlib
import importlib.util
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from scaldbook.engine.context import task_context
from scaldbook.errors import PlanError
from scaldbook.runners.ray import files

SHIPPED = "_scaldbook_files"
"""Where the copies are in a remote job's folder, which is on the import path."""


@functools.cache
def _shipped_to() -> list[str]:
    spec = importlib.util.find_spec(SHIPPED)
    return list((spec and spec.submodule_search_locations) or ())


@dataclass(frozen=True)
class CachedFile(os.PathLike[str]):
    """A path to give to `open`, or to any library."""

    digest: str
    name: str
    home: str

    @property
    def path(self) -> Path:
        """Where this process finds it."""
        for root in map(Path, [*_shipped_to(), self.home]):
            if (root / self.digest).exists():
                return root / self.digest / self.name
        raise FileNotFoundError(f"The copy of {self.name} is gone. Call cached_file again.")

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    def __repr__(self) -> str:
        return f"cached_file({self.name!r})"


def cached_file(path: str | os.PathLike[str]) -> CachedFile:
    """A file or folder as it is now, as a path that a function can open wherever it runs.

    >>> book = cached_file("sample_data/alice.txt")
    >>> Rows(["Hatter", "Hobbit"], "name").filter(
    ...     lambda name: name in book.path.read_text(encoding="utf-8")
    ... ).collect()
    [('Hatter',)]
    """
    if task_context.get(None):  # It would work here, and fail on a cluster.
        raise PlanError("Call cached_file outside your function, and use its result inside.")
    original = Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100 - keeps a link's name.
    if not (original.is_file() or original.is_dir()):
        raise PlanError(f"cached_file takes a local file or folder, and there is no {path}.")
    home = files.make_private(files.home("files"))
    if home.is_relative_to(original.resolve()):
        raise PlanError(f"cached_file cannot copy {path}, which holds Scaldbook's own folder.")
    try:
        with tempfile.TemporaryDirectory(dir=home) as scratch:
            copy = files.make_private(Path(scratch, "copy"))
            digest = _copy(original, copy)
            try:
                copy.rename(home / digest)
            except OSError:  # It is there already, and must not be pruned yet.
                os.utime(home / digest)
    except OSError as error:
        raise PlanError(f"cached_file cannot copy {path}: {error}") from None
    return CachedFile(digest, original.name, str(home))


def _copy(original: Path, into: Path) -> str:
    """Gives a hash of the copy, since the original may change meanwhile."""
    if original.is_dir():
        shutil.copytree(original, into / original.name)
    else:
        shutil.copy(original, into / original.name)
    whole = hashlib.sha256()
    for path in sorted(into.rglob("*")):
        whole.update(bytes(path.relative_to(into)) + b"\0")
        if path.is_file():
            with path.open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
            path.chmod(path.stat().st_mode & 0o500)  # Other plans share it.
        else:
            path.chmod(0o700)
    return whole.hexdigest()[:32]

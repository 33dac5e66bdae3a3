"""What a user's function may rely on in the process that started its run."""

import contextlib
import importlib
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from scaldbook import credentials
from scaldbook.lambdas.code import is_users
from scaldbook.runners.ray import environment
from scaldbook.runners.ray.variables import update


@dataclass(frozen=True, repr=False)
class Caller:
    """It holds passwords, so it goes from memory to memory and is never saved.

    A remote cluster's processes keep their own environment, and gain just these `variables`.
    """

    variables: dict[str, str]
    secrets: dict[str, str]

    @staticmethod
    def current(pickled_run: bytes = b"") -> "Caller":
        """This process, for workers on the same machine."""
        umask = os.umask(0o077)  # There is no way to only read it.
        os.umask(umask)
        try:
            folder = str(Path.cwd())
        except FileNotFoundError:
            folder = None
        path = [str(entry) for entry in sys.path]
        variables = {name: value for name, value in os.environ.items() if not _is_ours(name)}
        return _Neighbour(variables, credentials.named_in(pickled_run), folder, path, umask)

    def enter(self) -> None:
        """Make this driver or worker, which may have served other runs, look like the caller."""
        credentials.adopt(self.secrets)
        update(self.variables)
        time.tzset()


@dataclass(frozen=True, repr=False)
class _Neighbour(Caller):
    """A process on the machine that the workers are on."""

    folder: str | None
    path: list[str]
    umask: int

    def enter(self) -> None:
        os.umask(self.umask)
        if self.folder:
            with contextlib.suppress(FileNotFoundError):
                os.chdir(self.folder)
        for name in os.environ.keys() - self.variables.keys():
            if not _is_ours(name):
                del os.environ[name]
        super().enter()
        sys.path[:] = dict.fromkeys([*self.path, *_FIRST_PATH])
        _local_modules.refresh([self.folder, *self.path])


def _is_ours(variable: str) -> bool:
    return variable.startswith("RAY_") or variable in environment.ONE_THREAD


class _LocalModules:
    """The modules that this process imported from the user's own files."""

    _CLOCK_SLACK_SECONDS = 2  # File times are coarse.

    def __init__(self) -> None:
        self._seen: set[str] | None = None
        self._files: dict[str, Path] = {}
        self._search: list[str | None] = []
        self._fresh_at = 0.0

    def refresh(self, search: list[str | None]) -> None:
        """Forget them all if one may have changed, since the others may hold parts of it."""
        now = time.time()
        self._find_new()
        if search != self._search or any(map(self._has_changed, self._files.values())):
            for name in self._files:
                _forget(name)
            self._seen, self._files = set(sys.modules), {}
        self._search, self._fresh_at = search, now
        importlib.invalidate_caches()

    def _find_new(self) -> None:
        names = set(sys.modules)
        # What was imported before the first run is this process's own.
        for name in () if self._seen is None else names - self._seen:
            file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__") or ""
            if file.endswith(".py") and is_users(
                file
            ):  # A library may not survive a second import.
                self._files[name] = Path(file)
        self._seen = names

    def _has_changed(self, file: Path) -> bool:
        try:
            return file.stat().st_ctime > self._fresh_at - self._CLOCK_SLACK_SECONDS
        except OSError:
            return True


def _forget(module: str) -> None:
    sys.modules.pop(module, None)
    package, _, name = module.rpartition(".")
    if package in sys.modules:  # Or `from package import name` would still find it.
        vars(sys.modules[package]).pop(name, None)


_FIRST_PATH = list(sys.path)
_local_modules = _LocalModules()

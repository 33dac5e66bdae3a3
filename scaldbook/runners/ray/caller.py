"""What a user's function may rely on in the process that started its run."""

import contextlib
import importlib
import os
import sys
import sysconfig
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from scaldbook.runners.ray import environment


@dataclass(frozen=True)
class Caller:
    folder: str | None
    variables: dict[str, str]
    path: list[str]
    umask: int

    @classmethod
    def current(cls) -> Self:
        umask = os.umask(0o077)  # There is no way to only read it.
        os.umask(umask)
        try:
            folder = str(Path.cwd())
        except FileNotFoundError:
            folder = None
        variables = {name: value for name, value in os.environ.items() if not _is_ours(name)}
        return cls(folder, variables, [str(entry) for entry in sys.path], umask)

    def enter(self) -> None:
        """Make this driver or worker, which may have served other runs, look like the caller."""
        os.umask(self.umask)
        if self.folder:
            with contextlib.suppress(FileNotFoundError):
                os.chdir(self.folder)
        present = dict(os.environ)
        for name in present.keys() - self.variables.keys():
            if not _is_ours(name):
                del os.environ[name]
        os.environ.update(self.variables.items() - present.items())
        time.tzset()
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
            if file.endswith(".py") and not _is_installed(Path(file)):
                self._files[name] = Path(file)
        self._seen = names

    def _has_changed(self, file: Path) -> bool:
        try:
            return file.stat().st_ctime > self._fresh_at - self._CLOCK_SLACK_SECONDS
        except OSError:
            return True


def _is_installed(file: Path) -> bool:
    """A library may not survive a second import."""
    in_site = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return in_site or any(map(file.is_relative_to, _LIBRARIES))


def _forget(module: str) -> None:
    sys.modules.pop(module, None)
    package, _, name = module.rpartition(".")
    if package in sys.modules:  # Or `from package import name` would still find it.
        vars(sys.modules[package]).pop(name, None)


_LIBRARIES = (Path(sysconfig.get_path("stdlib")), Path(environment.PACKAGE_ROOT, "scaldbook"))
_FIRST_PATH = list(sys.path)
_local_modules = _LocalModules()

"""Staging in a store, which has no locks and cannot swap folders. The manifest commits.

Parts carry a mark that makes readers ask the manifest about them, so they see the old output or the
new one. Nothing tells a dead run from a live one, so the last run to begin takes the sink over.
"""

import contextlib
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from scaldbook.errors import WriteError
from scaldbook.formats import manifest
from scaldbook.formats.manifest import Manifest, mark_in, mark_of
from scaldbook.formats.paths import File
from scaldbook.formats.urls import Store, at_once

_STAGES = "_scaldbook"
_COPY_BYTES = 2**23


class RemoteStage:
    """It has the methods of `Stage`."""

    def __init__(self, target: str, store: Store, is_folder: bool) -> None:
        self._target, self._store, self._is_folder = target, store, is_folder
        folder, run = mark_of(target), uuid.uuid4().hex[:8]
        beside = f"{target.rpartition('/')[0]}/{_STAGES}-{folder}"
        self._stages = f"{target}/{_STAGES}" if is_folder else beside
        self._path, self.mark = f"{self._stages}/{run}", f"-{folder}{run}"
        self._held: dict[str, File] = {}
        self._claimed = False

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_held": {}}

    @contextlib.contextmanager
    def exclusively(self) -> Iterator[None]:
        if self._claimed:
            self._check_alive()
        yield

    def claim(self) -> None:
        for other in self._store.below(self._stages, recursive=False):
            self._store.delete_folder(self._store.path_of(other))
        with self.scratch() as folder:
            (folder / "alive").touch()
            self._store.upload(folder / "alive", f"{self._path}/alive")
        self._claimed = True

    def _is_alive(self) -> bool:
        return bool(self._store.info(f"{self._path}/alive").is_file)

    def _check_alive(self) -> None:
        if not self._is_alive():
            raise WriteError(f"Another run began to write {self._target}, so this one stopped.")

    def target(self) -> File | list[str] | None:
        store = self._store
        if self._target != store.root and (info := store.info(self._target)).is_file:
            return File.stored(store, info)
        self._held = self._list()
        return sorted(self._held.keys() - self._stale(self._held)) or None

    def _list(self) -> dict[str, File]:
        infos = self._store.below(self._target, recursive=True)
        files = (File.stored(self._store, info) for info in infos if info.is_file)
        held = {file.path[len(self._target) + 1 :]: file for file in files}
        return {name: file for name, file in held.items() if not name.startswith(f"{_STAGES}/")}

    def _stale(self, held: Mapping[str, File]) -> set[str]:
        """Our parts that the manifest does not list."""
        listing, mark = self.manifest() or Manifest([], []), mark_of(self._target)
        ours = {name for name in held if mark_in(name) == mark} | (held.keys() & listing.replaced)
        return ours.difference(listing.parts)

    def held(self, name: str) -> File:
        return self._held[name]

    def manifest(self) -> Manifest | None:
        return Manifest.of(self._target, self._store)

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="scaldbook-") as folder:
            yield Path(folder)

    def keep(self, path: Path) -> File:
        staged = f"{self._path}/{uuid.uuid4().hex}"
        self._store.upload(path, staged)
        path.unlink()
        return File.stored(self._store, self._store.info(staged))

    def fetch(self, file: File, scratch: Path) -> Path:
        path = scratch / f"{uuid.uuid4().hex}{Path(file.path).suffix}"
        with file.open() as stream, path.open("wb") as copy:
            shutil.copyfileobj(stream, copy, _COPY_BYTES)
        return path

    def publish_parts(self, parts: Mapping[str, File], listing: Manifest) -> None:
        new = [name for name, part in parts.items() if part.path != f"{self._target}/{name}"]
        at_once(lambda name: self._store.place(parts[name].path, f"{self._target}/{name}"), new)
        earlier = self._held.keys() - {*parts, manifest.NAME}
        unmarked = sorted(name for name in earlier if mark_in(name) != mark_of(self._target))
        with self.scratch() as folder:
            replace(listing, replaced=unmarked).save(folder / manifest.NAME)
            self._put(folder / manifest.NAME, f"{self._target}/{manifest.NAME}")

    def publish(self, output: Path) -> None:
        self._put(output, self._target)

    def _put(self, local: Path, path: str) -> None:
        self._check_alive()
        if self._store.has_rename:  # There a file shows while it is written.
            self._store.place(self.keep(local).path, path)
        else:
            self._store.upload(local, path)

    def remove(self) -> None:
        """It asks the manifest what to keep, since a commit that raised may yet have landed."""
        with contextlib.suppress(OSError):  # The next run clears what is left.
            if not self._claimed:
                return
            stale = self._stale(self._list()) if self._is_folder else ()
            if self._is_alive():
                at_once(self._store.delete, [f"{self._target}/{name}" for name in stale])
                self._store.delete_folder(self._stages)
            else:
                self._store.delete_folder(self._path)

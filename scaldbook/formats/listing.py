"""The files that one path names: on a local disk, or in a store."""

import glob
import os
import stat
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from scaldbook.formats.manifest import NAME, Manifest, mark_in, mark_of
from scaldbook.formats.paths import File, is_hidden, split_glob, unmatched
from scaldbook.formats.urls import Store, at_once


def list_files(path: str, store: Store | None = None) -> list[File]:
    if store is None:
        return list(_local_files(path))
    earlier = None
    while True:  # A commit between the listing and the manifest leaves listed parts unseen.
        files = _stored_files(path, store)
        manifests = _manifests(files, store)
        committed = _committed(files, manifests)
        if manifests == earlier or _has_all_parts(committed, manifests):
            return committed
        earlier = manifests


def key_folders(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for name in names if name.find("=") > 0)


def is_shown(names: Sequence[str], pattern: Sequence[str]) -> bool:
    """A wildcard passes over hidden names, unless the pattern spells one out."""
    spelled = len(pattern) if any(map(is_hidden, pattern)) else 0
    return not any(map(is_hidden, names[len(names) if spelled and "**" in pattern else spelled :]))


def _local_files(path: str) -> Iterator[File]:
    root, pattern = split_glob(path)
    found = glob.glob("/".join(pattern), root_dir=root, recursive=True) if pattern else [""]  # noqa: PTH207
    for name in found:
        names = [each for each in name.split("/") if each]
        match = "/".join([root.rstrip("/"), *names]) or "/"
        if not is_shown(names, pattern):
            continue
        try:
            status = os.stat(match)  # noqa: PTH116 - pathlib would double a listing's cost.
        except (FileNotFoundError, NotADirectoryError):
            continue
        if stat.S_ISDIR(status.st_mode):
            yield from _walk(match, key_folders(names), ())
        else:
            yield File.local(match, status, key_folders(names[:-1]))


def _walk(path: str, folders: tuple[str, ...], above: tuple[object, ...]) -> Iterator[File]:
    status = Path(path).stat()
    if (identity := (status.st_dev, status.st_ino)) in above:  # A link may lead back up.
        return
    with os.scandir(path) as entries:
        shown = [entry for entry in entries if not is_hidden(entry.name)]
    for entry in shown:
        if entry.is_dir():
            yield from _walk(entry.path, folders + key_folders([entry.name]), (*above, identity))
        else:
            yield File.local(entry.path, entry.stat(), folders)


def _stored_files(path: str, store: Store) -> list[File]:
    def exists(start: str) -> bool:
        return "*" not in start and store.info(start).type.name != "NotFound"

    root, pattern = split_glob(path, exists)
    if not pattern and root != store.root and (info := store.info(root)).is_file:
        return [File.stored(store, info)]
    files = []
    for info in _candidates(store, root, pattern):
        names = store.path_of(info)[len(root) + 1 :].split("/")
        matches = any(not rest for rest in unmatched(names, pattern))
        if info.is_file and matches and is_shown(names, pattern):
            files.append(File.stored(store, info, key_folders(names[:-1])))
    return files


def _candidates(store: Store, root: str, pattern: Sequence[str]) -> Iterator[Any]:
    """It goes down a glob a level at a time, so as to list only the folders that match."""
    folders = [root]
    for name in pattern[: pattern.index("**") if "**" in pattern else None]:
        listings = at_once(partial(store.below, recursive=False), folders)
        infos = [
            info for each in listings for info in each if [*unmatched([info.base_name], [name])]
        ]
        yield from (info for info in infos if info.is_file)
        folders = [store.path_of(info) for info in infos if not info.is_file]
    for listing in at_once(partial(store.below, recursive=True), folders):
        yield from listing


Manifests = dict[str, Manifest | None]


def _manifests(files: Sequence[File], store: Store) -> Manifests:
    """For each folder that one of the files was written into as a part."""
    owner = cache(_owner)
    owners = {owner(file.path.rpartition("/")[0], mark_in(file.path)) for file in files}
    folders = sorted(filter(None, owners))
    found = zip(folders, at_once(partial(Manifest.of, store=store), folders), strict=True)
    return {folder: each for folder, each in found if each or not _is_taken_over(folder, store)}


def _is_taken_over(folder: str, store: Store) -> bool:
    """Whether another program wrote its `_SUCCESS` over ours, as Spark does when it appends."""
    return store.info(f"{folder}/{NAME}").is_file and Manifest.of(folder, store) is None


def _owner(folder: str, mark: str | None) -> str | None:
    while mark and "://" in folder:
        if mark_of(folder) == mark:
            return folder
        folder = folder.rpartition("/")[0]
    return None


def _committed(files: Sequence[File], manifests: Manifests) -> list[File]:
    """Without the parts of a write that has not finished, or that a later one has replaced."""
    found = {folder: manifest for folder, manifest in manifests.items() if manifest}
    listed = {f"{folder}/{name}" for folder, each in found.items() for name in each.parts}
    replaced = {f"{folder}/{name}" for folder, each in found.items() for name in each.replaced}
    marks = set(map(mark_of, manifests))
    return [
        file
        for file in files
        if file.path in listed or (mark_in(file.path) not in marks and file.path not in replaced)
    ]


def _has_all_parts(files: Sequence[File], manifests: Manifests) -> bool:
    paths = {file.path for file in files}
    return all(
        f"{folder}/{name}" in paths
        for folder, manifest in manifests.items()
        for name in (manifest.parts if manifest else ())
    )

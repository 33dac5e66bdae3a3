"""A snapshot: a folder of parts, a header that describes them, and the manifest of both.

The header has a line with the format's version and the stamp, a line of class ids, and then a
pickle. Nothing past the first line is read unless that is just what this plan would write.
"""

import os
import pickle
import uuid
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from scaldbook.engine import endings
from scaldbook.errors import PlanError, ReadError, WriteError
from scaldbook.formats import manifest
from scaldbook.formats.base import RereadError, Sink, Write
from scaldbook.formats.file_sink import reporting
from scaldbook.formats.location import Location
from scaldbook.formats.manifest import Manifest
from scaldbook.formats.paths import File, has_wildcard
from scaldbook.formats.remote_staging import RemoteStage
from scaldbook.formats.staging import Stage
from scaldbook.lambdas.code import digest
from scaldbook.plan.barriers import Snapshot
from scaldbook.plan.fields import Fields
from scaldbook.runners.held import Blocks
from scaldbook.runners.keeping import parts
from scaldbook.runners.keeping.effects import Effects
from scaldbook.runners.keeping.entry import Entry
from scaldbook.runners.keeping.parts import Block
from scaldbook.runners.keeping.stamps import Stamp
from scaldbook.runners.lanes import Lanes
from scaldbook.runners.ray import pickling
from scaldbook.runners.waves import Waves

_VERSION = 1
_HEADER, _ROWS = ".snapshot", ".rows"


class _Part(NamedTuple):
    file: File
    blocks: list[Block]


class _Header(NamedTuple):
    """`rows` and `rejects` have the blocks of each part, in the manifest's order."""

    rows: list[list[Block]]
    rejects: list[list[Block]]
    effects: Effects
    rereads: tuple[RereadError, ...]


class SnapshotSink(Sink):
    def __init__(self, location: Location) -> None:
        self.entry, *others = location.entries
        if others or has_wildcard(self.entry.path):
            raise PlanError(f"`snapshot` takes the path of one folder, not {location.shown}.")
        self.label, self.path = f"snapshot({location.shown})", self.entry.path
        self.token, self.shown = self.entry.path, location.shown

    def begin(self, fields: Fields) -> "Writing":
        with reporting(self.entry.path):
            return Writing(self)


def find(node: Snapshot, stamp: Stamp) -> Entry | None:
    """What is at the node's path, if it is a whole snapshot with this stamp."""
    assert isinstance(node.sink, SnapshotSink)
    folder = node.sink.entry
    with reporting(folder.path):
        listing = Manifest.of(folder.path, folder.store)
    if not listing or not _is_snapshot(listing):
        return None
    held = {Path(file.path).name: file for file in folder.files()}
    if not held.keys() >= set(listing.parts):
        return None
    first, *files = (held[name] for name in listing.parts)
    with first.open() as stream:
        if stream.readline() != _first_line(stamp):
            return None
        pairs = zip(stream.readline().split(), stamp.names.class_ids, strict=False)
        class_ids, data = {old: new for old, new in pairs if old != new}, stream.read()
    try:
        header: _Header = pickle.loads(parts.renamed(data, class_ids))
    except Exception:  # It is damaged, or other versions of the libraries wrote it.
        return None
    remaining = iter(files)

    def source(blocks: list[list[Block]]) -> Blocks:
        found = [(file, one) for its, file in zip(blocks, remaining, strict=False) for one in its]
        extents, reader = [block.extent for _, block in found], parts.Reader(found, class_ids)
        return Blocks(node.origin.label, digest(found[0][0].path), extents, reader)

    rows, rejects = source(header.rows), source(header.rejects) if header.rejects else None
    return Entry(rows, rejects, header.effects, header.rereads, "on disk")


def _first_line(stamp: Stamp) -> bytes:
    return f"Scaldbook snapshot {_VERSION} {stamp.text}\n".encode()


def _is_snapshot(listing: Manifest) -> bool:
    return any(name.endswith(_HEADER) for name in listing.parts[:1])


class Writing(Write):
    """It replaces only an earlier snapshot, or an empty folder."""

    def __init__(self, sink: SnapshotSink) -> None:
        self._path, store = sink.entry[:2]
        self._stage = (
            RemoteStage(self._path, store, is_folder=True)
            if store
            else Stage(Path(os.path.realpath(self._path)))
        )
        try:
            with self._stage.exclusively():
                self._check_ours()
            self._stage.claim()
        except BaseException:
            self.abort()
            raise

    def _check_ours(self) -> None:
        try:
            held = self._stage.target() or []
        except ReadError:
            held = None
        if isinstance(held, list):
            listing = self._stage.manifest() if held else None
            ours = {*listing.parts, manifest.NAME} if listing and _is_snapshot(listing) else set()
            if not (foreign := sorted(set(held) - ours)):
                return
        what = f"holds `{foreign[0]}`, which is no part of" if isinstance(held, list) else "is not"
        raise WriteError(f"{self._path} {what} a snapshot. Give `snapshot` a folder of its own.")

    def write_part(self, index: int, batches: Iterable[pl.DataFrame]) -> _Part:
        with reporting(self._path), self._stage.scratch() as scratch:
            blocks = parts.write_part(scratch / "part", batches)
            return _Part(self._stage.keep(scratch / "part"), blocks)

    def parts_of(self, waves: Waves, lanes: Lanes) -> list[_Part]:
        writes = [partial(endings.write_part, self, index) for index in range(len(lanes))]
        results = waves.run(lanes, writes, "snapshot") if lanes else []
        return [finished.report.result[0] for finished in results]

    def with_header(
        self,
        stamp: Stamp,
        rows: Sequence[_Part],
        rejects: Sequence[_Part],
        effects: Effects,
        rereads: tuple[RereadError, ...],
    ) -> list[File]:
        """The receipts to commit."""
        header = _Header([x.blocks for x in rows], [x.blocks for x in rejects], effects, rereads)
        lines = _first_line(stamp) + b" ".join(stamp.names.class_ids) + b"\n"
        with reporting(self._path), self._stage.scratch() as scratch:
            (scratch / "header").write_bytes(lines + pickling.dumps(header))
            return [self._stage.keep(scratch / "header"), *(x.file for x in (*rows, *rejects))]

    def commit(self, receipts: Sequence[Any]) -> None:
        """Names are new each time, so a reader of the last snapshot never gets parts of this."""
        ending = f"{self._stage.mark}.{uuid.uuid4().hex[:12]}"
        files = {
            f"part-{number:05}{ending}{_ROWS if number else _HEADER}": file
            for number, file in enumerate(receipts)
        }
        try:
            with reporting(self._path), self._stage.exclusively():
                self._check_ours()
                self._stage.publish_parts(files, Manifest([], list(files)))
        finally:
            self._stage.remove()

    def abort(self) -> None:
        self._stage.remove()

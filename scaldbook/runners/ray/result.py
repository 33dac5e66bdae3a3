"""Where a job with no sink keeps its rows, and how any job's rows are read back."""

import contextlib
import io
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cramjam
import polars as pl

from scaldbook import settings
from scaldbook.credentials import UnknownSecretError
from scaldbook.engine.blocks import blocks
from scaldbook.errors import ClusterError, LimitError
from scaldbook.formats.base import Request, RereadError, Sink, Source, Write
from scaldbook.runners.memory import check_room
from scaldbook.runners.ray import files
from scaldbook.runners.ray.record import Record
from scaldbook.values.frames import to_ipc
from scaldbook.values.merge import concat_frames

FOLDER = "result"
INDEX = f"{FOLDER}/pieces.json"

_PIECE_BYTES = 8 * 2**20
_MOST_RELAYED_BYTES = 4 * 2**30


class Piece(NamedTuple):
    """A file of rows. `size` is what they take in memory."""

    name: str
    rows: int
    size: int


class ResultSink(Sink):
    """Arrow pieces in the engine's own column types, so that every value comes back as it was.

    Pieces are `relayed` through the driver where the workers cannot reach the record's folder.
    """

    label = "result"
    keeps_values = True

    def __init__(self, record: Record, *, relayed: bool, room: int | None = None) -> None:
        self._folder, self._relayed, self._room = record.folder, relayed, room
        self.token = f"result:{record.id}"

    def begin(self, fields: tuple[str, ...]) -> Write:
        files.make_private(self._folder / FOLDER)
        _landings[self._folder] = _Landing(self._room)
        return _ResultWrite(self._folder, self._relayed)


@dataclass(frozen=True)
class _ResultWrite(Write):
    record: Path
    relayed: bool

    def write_part(self, index: int, batches: Iterable[pl.DataFrame]) -> list[object]:
        receipts: list[object] = []
        for frame in blocks(batches, _PIECE_BYTES):
            data = to_ipc(frame)
            piece = Piece(f"{FOLDER}/{index}-{uuid.uuid4().hex}.arrow", frame.height, len(data))
            if self.relayed:
                packed = bytes(cramjam.zstd.compress(data, level=1))
                receipts.append(
                    _Relayed(self.record, piece._replace(name=f"{piece.name}.zst"), packed)
                )
            else:
                files.write(self.record / piece.name, data)
                receipts.append(piece)
        return receipts

    def commit(self, receipts: Sequence[list[Piece]]) -> None:
        files.write_json(self.record / INDEX, [piece for part in receipts for piece in part])

    def abort(self) -> None:
        shutil.rmtree(self.record / FOLDER, ignore_errors=True)


@dataclass(frozen=True)
class _Relayed:
    """A receipt that the driver saves as it unpickles it, so that it never holds them all."""

    record: Path
    piece: Piece
    data: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return _land, (self.record, self.piece, self.data)


@dataclass
class _Landing:
    """What the driver has saved of one result. `room` is that of a caller that will load it all."""

    room: int | None
    size: int = 0
    stored: int = 0


_landings: dict[Path, _Landing] = {}


def _land(record: Path, piece: Piece, data: bytes) -> Piece:
    landing = _landings[record]
    landing.size, landing.stored = landing.size + piece.size, landing.stored + len(data)
    if landing.room is not None:
        check_room(landing.size, landing.room)
    if landing.stored > _MOST_RELAYED_BYTES:
        raise LimitError(
            f"The result is over the {_MOST_RELAYED_BYTES / 2**30:g} GiB that a cluster's head "
            "keeps for a job. Write it to a sink."
        )
    files.write(record / piece.name, data)
    return piece


@dataclass
class _Stretch:
    """Some of the rows. How many may be unknown until they have been read."""

    read: Callable[[], Iterable[pl.DataFrame]]
    size: int
    rows: int | None = None


class Result:
    """The rows that a job kept, or what its last sink now holds."""

    def __init__(self, record: Record) -> None:
        if not (record.folder / "sink.pickle").exists():
            pieces = [Piece(*each) for each in files.read_json(record.file(INDEX))]
            self._stretches = [
                _Stretch(partial(_read_piece, record, piece), piece.size, piece.rows)
                for piece in pieces
            ]
            return
        sink: Sink = record.load("sink")
        with _needing_secrets():
            if (source := sink.source()) is None:
                raise ClusterError(f"{sink.label} keeps nothing that can be read back.")
            self._split(source)

    def whole(self) -> pl.DataFrame:
        check_room(sum(stretch.size for stretch in self._stretches))
        return self.read()

    def batches(self, start: int = 0) -> Iterator[pl.DataFrame]:
        """One or more batches, from that row on."""
        while True:
            try:
                with _needing_secrets():
                    for batch in self._from(start):
                        start += batch.height
                        yield batch
                return
            except RereadError as reread:
                self._split(reread.source)

    def read(self, start: int = 0, count: int | None = None) -> pl.DataFrame:
        """These rows, all read with the same types."""
        while True:
            stretches, found, wanted = self._stretches, [], count
            for batch in self.batches(start):
                found.append(batch.slice(0, wanted))
                if wanted is not None and not (wanted := wanted - found[-1].height):
                    break
            if self._stretches is stretches:
                return concat_frames(found)

    def _from(self, start: int) -> Iterator[pl.DataFrame]:
        for stretch in self._stretches:
            is_last = stretch is self._stretches[-1]  # It gives the columns of an empty page.
            if stretch.rows is not None and stretch.rows <= start and not is_last:
                start -= stretch.rows
                continue
            rows = 0
            for batch in stretch.read():
                yield batch.slice(min(max(0, start - rows), batch.height))
                rows += batch.height
            stretch.rows, start = rows, max(0, start - rows)

    def _split(self, source: Source) -> None:
        size = min(settings.current().partition_bytes, 2 * _PIECE_BYTES)
        while True:
            try:
                splits = source.splits(Request(source.fields), size)
                break
            except RereadError as reread:
                source = reread.source
        self._stretches = [_Stretch(split.read, split.size) for split in splits]


def _read_piece(record: Record, piece: Piece) -> list[pl.DataFrame]:
    data = record.file(piece.name).read_bytes()
    if piece.name.endswith(".zst"):
        data = bytes(cramjam.zstd.decompress(data))
    return [pl.read_ipc_stream(io.BytesIO(data))]


@contextlib.contextmanager
def _needing_secrets() -> Iterator[None]:
    try:
        yield
    except UnknownSecretError:
        raise ClusterError(
            "The job's sink needs a password, which its record does not hold. "
            "Read the output with a tap."
        ) from None

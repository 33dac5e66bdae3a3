"""Where a job with no sink keeps its rows, and how any job's rows are read back."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from scaldbook import settings
from scaldbook.errors import ClusterError
from scaldbook.formats.base import Request, RereadError, Sink, Write
from scaldbook.runners.ray import files, frames
from scaldbook.values.merge import concat_frames


class ResultSink(Sink):
    """Arrow parts in the engine's own column types, so that every value comes back as it was."""

    label = "result"
    keeps_values = True

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.token = f"result:{folder}"

    def begin(self, fields: tuple[str, ...]) -> Write:
        return _ResultWrite(files.make_private(self.folder))

    def read(self) -> pl.DataFrame:
        parts = [self.folder / name for name in files.read_json(self.folder / "parts.json")]
        return concat_frames([pl.read_ipc_stream(part.read_bytes()) for part in parts])


@dataclass(frozen=True)
class _ResultWrite(Write):
    folder: Path

    def write_part(self, index: int, batches: Iterable[pl.DataFrame]) -> str:
        name = f"part-{index:05}.arrow"
        files.write(self.folder / name, frames.to_ipc(concat_frames(list(batches))))
        return name

    def commit(self, receipts: Sequence[str]) -> None:
        files.write_json(self.folder / "parts.json", list(receipts))

    def abort(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def read_back(sink: Sink) -> pl.DataFrame:
    """What the sink holds now."""
    if isinstance(sink, ResultSink):
        return sink.read()
    source = sink.source()
    if source is None:
        raise ClusterError(f"{sink.label} keeps nothing that can be read back.")
    while True:
        try:
            splits = source.splits(Request(source.fields), settings.current().partition_bytes)
            return concat_frames([batch for split in splits for batch in split.read()])
        except RereadError as reread:
            source = reread.source

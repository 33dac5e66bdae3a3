"""A snapshot's rows on disk. A part is blocks, each a compressed Arrow stream for each field.

Columns are in the engine's own types, so every value comes back as it was.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cramjam
import polars as pl

from scaldbook.engine.blocks import blocks
from scaldbook.errors import ReadError
from scaldbook.formats.paths import File
from scaldbook.plan.fields import Fields
from scaldbook.runners.held import Extent, rows_of
from scaldbook.values.frames import frame_of, from_ipc, pick, to_ipc

_BLOCK_BYTES = 8 * 2**20


class Block(NamedTuple):
    extent: Extent
    spans: dict[str, range]
    """The bytes of its part that hold each field."""


def write_part(path: Path, batches: Iterable[pl.DataFrame]) -> list[Block]:
    written = []
    with path.open("wb") as stream:
        for frame in blocks(batches, _BLOCK_BYTES):
            spans = {}
            for field in frame.columns:
                start = stream.tell()
                stream.write(cramjam.lz4.compress(to_ipc(pick(frame, [field])), level=0))
                spans[field] = range(start, stream.tell())
            written.append(Block(Extent.of(frame), spans))
    return written


def renamed(data: bytes, class_ids: Mapping[bytes, bytes]) -> bytes:
    """With this process's ids for the cell's classes. They are as long as those that it had."""
    return re.sub(b"|".join(class_ids), lambda old: class_ids[old[0]], data) if class_ids else data


@dataclass(frozen=True)
class Reader:
    """It is a `Fetch`."""

    blocks: Sequence[tuple[File, Block]]
    class_ids: Mapping[bytes, bytes]

    def __call__(self, number: int, stretches: Sequence[range], fields: Fields) -> pl.DataFrame:
        (file, block), columns = self.blocks[number], {}
        with file.open() as stream:
            for field in fields:
                stream.seek(block.spans[field].start)
                try:
                    data = bytes(cramjam.lz4.decompress(stream.read(len(block.spans[field]))))
                except cramjam.DecompressionError:
                    cause = "The snapshot is damaged. Delete its folder, and a run makes it anew."
                    raise ReadError(file.path, cause) from None
                columns[field] = from_ipc(renamed(data, self.class_ids)).to_series()
        return rows_of(frame_of(columns, block.extent.rows), stretches, fields)

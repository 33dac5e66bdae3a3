"""Compressed text files, which are known by their extension."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

from scaldbook.formats.paths import File

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}
USUAL_RATIO = 5

_REQUEST_BYTES = 2**21


def codec_of(path: str | Path) -> str | None:
    return CODECS.get(os.path.splitext(path)[1].lower())  # noqa: PTH122 - asked of every file.


@contextlib.contextmanager
def open_to_read(file: File) -> Iterator[BinaryIO]:
    with file.open(min(file.size + 1, _REQUEST_BYTES)) as stream:
        if codec := codec_of(file.path):
            import pyarrow as pa

            yield cast(BinaryIO, io.BufferedReader(pa.CompressedInputStream(stream, codec)))
        else:
            yield stream


def open_to_write(path: Path, codec: str | None) -> BinaryIO:
    """Under each codec, files joined end to end make a valid file."""
    if codec == "gzip":  # Arrow's is fixed at the slowest level.
        import gzip

        return cast(BinaryIO, gzip.GzipFile(path, "wb", compresslevel=4, mtime=0))
    if codec:
        import pyarrow as pa

        return cast(BinaryIO, pa.CompressedOutputStream(str(path), codec))
    return path.open("wb")

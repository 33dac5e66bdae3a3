"""Compressed text files, which are known by their extension."""

from pathlib import Path
from typing import BinaryIO, cast

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}
USUAL_RATIO = 5


def codec_of(path: str | Path) -> str | None:
    return CODECS.get(Path(path).suffix.lower())


def open_to_read(path: str | Path) -> BinaryIO:
    if codec := codec_of(path):
        import pyarrow as pa

        return cast(BinaryIO, pa.CompressedInputStream(pa.OSFile(str(path)), codec))
    return Path(path).open("rb")


def open_to_write(path: Path, codec: str | None) -> BinaryIO:
    """Under each codec, files joined end to end make a valid file."""
    if codec == "gzip":  # Arrow's is fixed at the slowest level.
        import gzip

        return cast(BinaryIO, gzip.GzipFile(path, "wb", compresslevel=4, mtime=0))
    if codec:
        import pyarrow as pa

        return cast(BinaryIO, pa.CompressedOutputStream(str(path), codec))
    return path.open("wb")

"""Hadoop's compression codecs."""

import zlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import cramjam

_FRAME_BYTES = 2**16  # Hadoop's readers hold a frame in a buffer of 256 KB.


class Codec(NamedTuple):
    java_class: str
    compress: Callable[[Any], Any]
    decompress: Callable[[Any], Any]


def _framed(compress: Callable[[Any], Any], data: Any) -> bytes:
    """Each frame is its length, the length that it takes compressed, and that data."""
    frames = []
    for start in range(0, len(data), _FRAME_BYTES):
        packed = compress(frame := data[start : start + _FRAME_BYTES])
        frames += [len(frame).to_bytes(4), len(packed).to_bytes(4), packed]
    return b"".join(frames) or bytes(4)


def _unframed(decompress: Callable[[Any, int], Any], data: Any) -> bytes:
    """A long frame comes in several compressed chunks."""
    chunks, rest, left = [], memoryview(data), 0
    while rest:
        number, rest = int.from_bytes(rest[:4]), rest[4:]
        if not left:
            left = number
            continue
        chunks.append(decompress(rest[:number], left))
        left, rest = left - len(chunks[-1]), rest[number:]
    if left:
        raise ValueError("a compressed frame is cut short")
    return b"".join(chunks)


def _from_lz4(chunk: Any, most: int) -> memoryview:
    buffer = bytearray(min(most, 256 * len(chunk)))
    return memoryview(buffer)[: cramjam.lz4.decompress_block_into(chunk, buffer, len(buffer))]


def _named(name: str, compress: Callable[[Any], Any], decompress: Callable[[Any], Any]) -> Codec:
    return Codec(f"org.apache.hadoop.io.compress.{name}Codec", compress, decompress)


CODECS = {
    "deflate": _named("Default", partial(zlib.compress, level=4), zlib.decompress),
    "gzip": _named("Gzip", partial(zlib.compress, level=4, wbits=31), cramjam.gzip.decompress),
    "bzip2": _named("BZip2", cramjam.bzip2.compress, cramjam.bzip2.decompress),
    "zstd": _named("ZStandard", cramjam.zstd.compress, cramjam.zstd.decompress),
    "snappy": _named(
        "Snappy",
        partial(_framed, cramjam.snappy.compress_raw),
        partial(_unframed, lambda chunk, _: cramjam.snappy.decompress_raw(chunk)),
    ),
    "lz4": _named(
        "Lz4",
        partial(_framed, partial(cramjam.lz4.compress_block, store_size=False)),
        partial(_unframed, _from_lz4),
    ),
}
BY_CLASS = {codec.java_class: codec for codec in CODECS.values()}
BY_CLASS["org.apache.hadoop.io.compress.DeflateCodec"] = CODECS["deflate"]

"""The framing and the compression of Avro's blocks."""

import json
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import cramjam

from scaldbook.formats.containers.header import SYNC_BYTES

MAGIC = b"Obj\x01"

Bytes = bytes | memoryview


class Codec(NamedTuple):
    compress: Callable[[Bytes], Any]
    decompress: Callable[[Bytes], Any]


def _to_snappy(data: Bytes) -> bytes:
    return bytes(cramjam.snappy.compress_raw(data)) + zlib.crc32(data).to_bytes(4)


def _from_snappy(block: Bytes) -> memoryview:
    data = memoryview(cramjam.snappy.decompress_raw(block[:-4]))
    if zlib.crc32(data).to_bytes(4) != block[-4:]:
        raise ValueError("a checksum does not match")
    return data


CODECS = {
    "null": Codec(memoryview, memoryview),
    "snappy": Codec(_to_snappy, _from_snappy),
    "deflate": Codec(lambda data: zlib.compress(data, 4, -15), cramjam.deflate.decompress),
    "zstandard": Codec(cramjam.zstd.compress, cramjam.zstd.decompress),
    "bzip2": Codec(cramjam.bzip2.compress, cramjam.bzip2.decompress),
    "xz": Codec(cramjam.xz.compress, cramjam.xz.decompress),
}


def long(value: int) -> bytes:
    """One that is not negative."""
    groups = [value << 1 >> shift & 0x7F for shift in range(0, (value << 1 | 1).bit_length(), 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def read_long(octets: Iterator[int]) -> int:
    value = 0
    for shift, octet in zip(range(0, 70, 7), octets, strict=False):
        value |= (octet & 0x7F) << shift
        if octet < 0x80:
            return value >> 1 ^ -(value & 1)
    raise ValueError("it is damaged or cut short")


def header(schema: object, codec: str) -> bytes:
    texts = ["avro.schema", json.dumps(schema), "avro.codec", codec]
    return MAGIC + long(2) + b"".join(long(len(text)) + text.encode() for text in texts) + long(0)


def block(rows: int, data: Any, sync: bytes) -> list[Any]:
    return [long(rows), long(len(data)), data, sync]


def blocks_in(stretch: Bytes, sync: bytes) -> Iterator[tuple[int, memoryview]]:
    """Each block's number of rows, and its data."""
    rest = memoryview(stretch)
    while rest:
        rows = read_long(octets := iter(head := bytes(rest[:20])))
        size = read_long(octets)
        start = len(head) - len(list(octets))
        if min(rows, size) < 0 or rest[start + size : start + size + SYNC_BYTES] != sync:
            raise ValueError("a block is damaged or cut short")
        yield rows, rest[start : start + size]
        rest = rest[start + size + SYNC_BYTES :]

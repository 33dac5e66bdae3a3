import math
import struct

import pytest

from scaldbook import PlanError, ReadError, Rows, SequenceFile, TypedPipe, WriteError
from scaldbook.formats.containers import sink
from scaldbook.formats.sequence.codecs import CODECS
from tests.formats.support import assert_same, read, write

SYNC = bytes(range(16))


def by_hand(path, key_class, value_class, records):
    """An uncompressed file, as Hadoop's documentation lays it out."""
    names = [
        name if "." in name else f"org.apache.hadoop.io.{name}" for name in (key_class, value_class)
    ]
    header = b"SEQ\6" + b"".join(bytes([len(name)]) + name.encode() for name in names) + bytes(6)
    body = [struct.pack(">ii", len(k + v), len(k)) + k + v for k, v in records]
    path.write_bytes(header + SYNC + (b"\xff" * 4 + SYNC).join(body))
    return path


@pytest.mark.parametrize(
    ("writable", "cases"),
    [
        ("ByteWritable", {b"\xff": -1}),
        ("ShortWritable", {b"\x01\x00": 256}),
        ("FloatWritable", {b"\x3f\0\0\0": 0.5}),
        ("VIntWritable", {b"\x7f": 127, b"\x90": -112, b"\x8f\x80": 128, b"\x87\x70": -113}),
        (
            "VLongWritable",
            {b"\x88\x7f" + b"\xff" * 7: 2**63 - 1, b"\x80\x7f" + b"\xff" * 7: -(2**63)},
        ),
    ],
)
def test_writables(tmp_path, writable, cases):
    path = by_hand(tmp_path / "a", "NullWritable", writable, [(b"", data) for data in cases])
    for target in (1, 10**6):
        assert_same(read(SequenceFile(path), target), [(None, value) for value in cases.values()])


def test_another_class_is_read_as_bytes(tmp_path):
    path = by_hand(tmp_path / "a", "IntWritable", "com.example.Thing", [(b"\0\0\0\1", b"xy")])
    with pytest.raises(ReadError, match=r"com\.example\.Thing.*raw=True"):
        SequenceFile(path).collect()
    assert SequenceFile(path, raw=True).collect() == [(b"\0\0\0\1", b"xy")]
    with pytest.raises(PlanError, match="for reading"):
        Rows([1], "n").write(SequenceFile(path, raw=True))


@pytest.mark.parametrize("compress", ["block", "record"])
@pytest.mark.parametrize("codec", [None, *CODECS])
def test_every_compression_in_any_splits(tmp_path, monkeypatch, codec, compress):
    monkeypatch.setattr(sink, "BLOCK_BYTES", 20_000)
    rows = [(n - 3, "é" * size) for n, size in enumerate([0, 63, 64, 128, 40_000, 1, 0, 0])]
    tap = SequenceFile(tmp_path / "a.seq", compression=codec, compress=compress)
    write(tap, "kv", rows, part_rows=6)
    for splits in (1, 3, 50):
        assert read(tap, tap._source().size() // splits) == rows
    assert read(tap, fields=["key"]) == [row[:1] for row in rows]
    assert tap.count() == len(rows)


@pytest.mark.parametrize("codec", [None, "snappy"])
@pytest.mark.parametrize(
    "values", [[True, False], [-(2**63), 2**63 - 1], [math.nan, 0.1], [b"", b"\xff"], [""], [None]]
)
def test_values_come_back(tmp_path, values, codec):
    rows = list(zip(values, values[::-1], strict=True))
    write(tap := SequenceFile(tmp_path / "out", compression=codec), "kv", rows)
    assert_same(read(tap), rows)


def test_what_a_sink_takes(tmp_path):
    tap = SequenceFile(tmp_path / "a.seq")
    for pipe, expected in [
        (Rows([("v", "k")], ["value", "key"]), [("k", "v")]),
        (Rows(["a"], "line"), [(None, "a")]),
        (Rows([], ["a", "b"]), []),
        (TypedPipe.of([("a", 1)]), [("a", 1)]),
    ]:
        pipe.write(tap).run()
        assert read(tap) == expected
    write(SequenceFile(tmp_path / "a.seq", mode="append", compression="gzip"), "kv", [("b", 0.5)])
    assert_same(read(tap), [("a", 1.0), ("b", 0.5)])
    with pytest.raises(WriteError, match="a key and a value"):
        Rows([(1, 2, 3)], ["a", "b", "c"]).write(tap).run()


@pytest.mark.parametrize(
    "values", [["", None], [1, "a"], [2**64], [[1]], [2**60 + 1, 0.5]], ids=repr
)
def test_values_that_would_change_are_refused(tmp_path, values):
    for part_rows in (1, 2):
        with pytest.raises(WriteError, match="`value`"):
            write(SequenceFile(tmp_path / "out"), ["value"], [(v,) for v in values], part_rows)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("codec", [None, "deflate"])
def test_a_file_that_is_cut_short(tmp_path, codec):
    write(SequenceFile(tmp_path / "a.seq", compression=codec), "kv", [("a" * 40, 1)])
    data = (tmp_path / "a.seq").read_bytes()
    for end in [0, 3, 20, *range(len(data) - 30, len(data))]:
        (cut := tmp_path / f"{end}.seq").write_bytes(data[:end])
        with pytest.raises(ReadError, match="cannot be read as a SequenceFile"):
            read(SequenceFile(cut))

"""Under a trap each bad record is set aside with its line, and all the others are read."""

import gzip
import json
import random

import pytest

from scaldbook import Csv, JsonLine, TextLine
from scaldbook.errors import ReadError
from scaldbook.formats import blocks, text_source
from scaldbook.formats.base import Request, RereadError
from scaldbook.formats.blocks import TextFile
from scaldbook.values.codec import to_rows
from tests.formats.support import WHOLE, read, shipped

TAPS = {
    "txt": (TextLine, b"", b"%d", [b"caf\xe9", b"\xff"]),
    "csv": (
        lambda path: Csv(path, types={"n": int}),
        b"n,text\n",
        b'%d,"two\nlines"',
        [b"1", b"1,2,3", b"1,caf\xe9", b'1,"a"b', b"one,x"],
    ),
    "jsonl": (JsonLine, b"", b'{"n":%d}', [b'{"n":', b"7", b'{"n":"\xe9"}', b'{"n":1,}']),
}


def read_past_errors(tap, target=WHOLE):
    source = tap._source()
    while True:
        rows, bad = [], []

        def reject(error, record, bad=bad):
            assert (error.file, error.line) == (record["file"], record["line"])
            bad.append((record["line"], record["text"]))

        try:
            for split in source.splits(Request(source.fields), target):
                for batch in shipped(split).read_past_errors(reject):
                    rows += to_rows(batch)
            return rows, bad
        except RereadError as error:
            source = error.source


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("name", TAPS)
def test_bad_records_are_set_aside(save, small_scale, name, compressed):
    tap, data, good, faults = TAPS[name]
    rng, rows, bad = random.Random(name), [], []
    for n in range(120):
        if n > 5 and rng.random() < 0.3:
            record = rng.choice(faults)
            bad.append((data.count(b"\n") + 1, record.decode(errors="backslashreplace")))
        else:
            record = good % n
            rows.append({"txt": (len(data), str(n)), "csv": (n, "two\nlines"), "jsonl": (n,)}[name])
        data += record + rng.choice([b"\n", b"\r\n"])
    path = save(gzip.compress(data), "a.gz") if compressed else save(data)
    for target in (90, WHOLE):
        assert read_past_errors(tap(path), target) == (rows, bad)
    lines = []
    sample = tap(path)._source().sample_past_errors(10**6, lambda e, _: lines.append(e.line))
    assert (to_rows(sample.frame), lines) == (rows, [line for line, _ in bad])


@pytest.mark.parametrize(
    ("tap", "data", "rows", "bad"),
    [
        (Csv, b'a,b\nx,y\nz,"open\n', [("x", "y")], [(3, 'z,"open')]),
        (Csv, b"a\nx\n\xe9\n\ny\n", [("x",), (None,), ("y",)], [(3, "\\xe9")]),
        (Csv, b"a,b\nx,1\ny,2\nTotal,3\n", [("x", 1), ("y", 2)], [(4, "Total,3")]),
        (TextLine, b"\xe9", [], [(1, "\\xe9")]),
        (TextLine, b"a\r\xe9\n\n", [(0, "a"), (4, "")], [(2, "\\xe9")]),
        (JsonLine, b'[{"a":1},\n 7,\n {"a":2},\n{"a":}]', [(1,), (2,)], [(2, "7"), (4, '{"a":}')]),
    ],
)
def test_edges(save, tap, data, rows, bad):
    assert read_past_errors(tap(save(data))) == (rows, bad)


def test_a_byte_that_another_encoding_lacks(save):
    tap = TextLine(save(b"caf\xe9\n\x81\nend\n"), encoding="cp1252")
    assert [line for _, line in read_past_errors(tap)[0]] == ["café", "end"]
    with pytest.raises(ReadError, match=r"line 2: .* not valid cp1252"):
        read(tap)


def test_lines_are_counted_once_however_many_splits_have_faults(save, small_scale, monkeypatch):
    path = save('{"n":1}\n{\n' * 2000)
    tap, sizes, chunks = JsonLine(path, ["n"]), [], TextFile.chunks

    def counted(text, start, *arguments):
        for chunk in chunks(text, start, *arguments):
            sizes.append(len(chunk) if start else 0)  # Each split looks at the file's top.
            yield chunk

    monkeypatch.setattr(TextFile, "chunks", counted)
    assert [line for line, _ in read_past_errors(tap, 500)[1]] == list(range(2, 4001, 2))
    assert sum(sizes) < 5 * path.stat().st_size


def test_a_preview_does_not_read_a_large_file_to_count_its_lines(save, small_scale, monkeypatch):
    monkeypatch.setattr(blocks, "NEAR_BYTES", 100)
    monkeypatch.setattr(text_source, "NEAR_BYTES", 100)
    source = TextLine(save(b"fine\n" * 2000 + b"\xe9\n"))._source()
    with pytest.raises(ReadError, match="At byte 10,000: "):
        source.sample(4096)


def test_a_trap_takes_them(save, tmp_path):
    path, trap = save("n,word\n1,a\n2\n3,c\n", "in/k=1/a.csv"), JsonLine(tmp_path / "bad.jsonl")
    Csv(tmp_path / "in").trap(trap).write(Csv(tmp_path / "out")).run()
    assert Csv(tmp_path / "out").collect() == [(1, "a", 1), (3, "c", 1)]
    [(row,)] = trap.project("row").collect()
    assert json.loads(row) == {"file": str(path), "line": 3, "text": "2"}

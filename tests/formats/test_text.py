import bz2
import gzip
import random

import pyarrow as pa
import pytest

from scaldbook.dsl.taps import TextLine
from scaldbook.errors import ReadError, WriteError
from scaldbook.formats import blocks
from scaldbook.formats.base import Request
from tests.formats.support import read, read_every_way, write

COMPRESSORS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def lines_with_offsets(data):
    rows, offset = [], 0
    for line in data.splitlines(keepends=True):
        rows.append((offset, line.rstrip(b"\r\n").decode()))
        offset += len(line)
    return rows


@pytest.mark.parametrize("seed", range(8))
def test_lines_and_offsets_do_not_depend_on_splits(save, small_scale, seed):
    pieces = ["a", "é", "😀", "x^", "\ufeff", '"', "\0", "\x0b", "\n", "\n", "\r\n", "\r", "z" * 90]
    data = ("-" + "".join(random.Random(seed).choices(pieces, k=200))).encode()
    assert read_every_way(TextLine(save(data))) == lines_with_offsets(data)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("", []),
        ("\n", [(0, "")]),
        ("a", [(0, "a")]),
        ("a\r", [(0, "a")]),
        ("\ufeffa\nb", [(3, "a"), (5, "b")]),
        ("\ufeff", []),
        ("x^2\nx^3\n", [(0, "x^2"), (4, "x^3")]),
    ],
)
def test_edges(save, text, rows):
    assert read_every_way(TextLine(save(text))) == rows


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_compressed_files_of_several_members(save, small_scale, extension):
    data, compress = "één\r\ntwee\n".encode() * 100, COMPRESSORS[extension]
    path = save(compress(data[:501]) + compress(data[501:]), "lines.txt" + extension)
    assert read_every_way(TextLine(path)) == lines_with_offsets(data)


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_a_truncated_file_is_an_error(save, extension):
    path = save(COMPRESSORS[extension](b"line\n" * 1000)[:-9], "cut" + extension)
    with pytest.raises(ReadError, match="cut"):
        read(TextLine(path))


def test_only_the_requested_fields(save):
    tap = TextLine(save("a\nb\n"))
    assert read_every_way(tap, fields=["line"]) == [("a",), ("b",)]
    assert read_every_way(tap, fields=[]) == [(), ()]


@pytest.mark.parametrize("target", [1, 10**6])
def test_invalid_utf8_names_the_line_and_the_argument(save, target):
    path = save("one\r\ntwo\ncafé\n".encode("latin-1"))
    with pytest.raises(ReadError, match="encoding=") as caught:
        read(TextLine(path), target)
    assert (caught.value.file, caught.value.line) == (str(path), 3)
    assert read(TextLine(path, encoding="latin-1"), target, ["line"])[2] == ("café",)


def test_a_line_past_the_limit(save, small_scale, monkeypatch):
    monkeypatch.setattr(blocks, "LONGEST_RECORD", 1000)
    with pytest.raises(ReadError, match=r"line 2: .*limit"):
        read(TextLine(save("a\n" + "b" * 5000)))


def test_a_file_rewritten_during_a_run_is_an_error(save):
    splits = TextLine(save("a\nb\nc\n"))._source().splits(Request(("line",)), 2)
    save("other")
    with pytest.raises(ReadError, match="changed"):
        list(splits[1].read())


def test_writing(tmp_path):
    tap = TextLine(tmp_path / "out.txt")
    write(tap, ["value"], [('say "a,b"\t',), ("",), (1.5,), ([1, "x"],)], part_rows=1)
    assert (tmp_path / "out.txt").read_text() == 'say "a,b"\t\n\n1.5\n[1,"x"]\n'
    write(tap, ["offset", "line"], [(7, "copied")])
    assert read(tap) == [(0, "copied")]


@pytest.mark.parametrize(
    ("fields", "row"), [(["word"], (None,)), (["word"], ("a\nb",)), (["word", "n"], ("a", 1))]
)
def test_what_is_not_a_line_is_refused(tmp_path, fields, row):
    with pytest.raises(WriteError, match="word"):
        write(TextLine(tmp_path / "out.txt"), fields, [row])

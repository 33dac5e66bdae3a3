"""What a tap writes, it reads back, and so does other software."""

import csv
import json
import random
from collections import namedtuple
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from math import inf, nan

import numpy as np
import pytest

from scaldbook.dsl.taps import Csv, JsonLine, Parquet, Tsv
from scaldbook.errors import WriteError
from tests.formats.support import assert_same, read, read_every_way, write

Point = namedtuple("Point", "x y")

TAPS = {
    "out.csv": Csv,
    "out.tsv.gz": Tsv,
    "semicolons.csv.zst": lambda path: Csv(path, separator=";"),
    "parts": Csv,
    "out.jsonl.bz2": JsonLine,
    "out.parquet": Parquet,
}
COLUMNS = {
    "text": ["", None, " ", " a", "a\tb", 'say "hi"', "a,b", "a\nb", "a\r\nb", "\r", "é😀", "x^"],
    "number words": ["42", "7", None, "nan", "1.5", "1e5"],
    "one number word": ["nan"],
    "local numbers": ["1,5", "1.234"],
    "bool words": ["true", "False"],
    "date words": ["2024-01-02", "2024-01-03"],
    "ambiguous date words": ["01/02/2024"],
    "separators": ["a;b", "c;d", "e|f"],
    "empty": ["", ""],
    "nones": [None, None, None],
    "ints": [0, None, -(2**63), 2**63 - 1],
    "floats": [1.0, None, nan, inf, -inf, -0.0, 1e-7, 1e22, 0.1 + 0.2],
    "three decimals": [1.234, 12.345],
    "bools": [True, None, False],
}
TIMES = {
    "dates": [date(2024, 1, 2), None, date(1, 1, 1)],
    "times": [datetime(2024, 1, 2), None, datetime(9999, 1, 2, 3, 4, 5, 60)],
    "utc": [datetime(2024, 1, 2, 3, tzinfo=UTC)],
}


@pytest.mark.parametrize("name", TAPS)
@pytest.mark.parametrize("width", [1, 2])
def test_values_come_back(tmp_path, name, width):
    for values in (COLUMNS if "json" in name else COLUMNS | TIMES).values():
        rows = [(value,) * width for value in values]
        write(TAPS[name](tmp_path / name), ["a", "b"][:width], rows, part_rows=4, batch_rows=2)
        assert_same(read(TAPS[name](tmp_path / name), 30), rows)


@pytest.mark.parametrize("name", TAPS)
@pytest.mark.parametrize(
    "fields", [("", " a ", "1", "*"), ("a;b",), ("^a$", 'q"', "x\ny", "1,5"), ("\ufeffa", "true")]
)
def test_names_come_back(tmp_path, name, fields):
    rows = [tuple(range(len(fields)))]
    write(TAPS[name](tmp_path / name), fields, rows)
    assert TAPS[name](tmp_path / name)._source().fields == fields
    assert read_every_way(TAPS[name](tmp_path / name)) == rows


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "parts", "out.parquet"])
def test_no_rows_still_have_fields(tmp_path, name):
    tap = TAPS[name](tmp_path / name)
    write(tap, ["a", "b"], [])
    assert (tap._sink().source().fields, read(tap)) == (("a", "b"), [])


MIXED = [value for values in (COLUMNS | TIMES).values() for value in values]
MIXED += [10**30, Decimal("1.50"), Decimal("1E-9"), [1, 2], [0.5, nan], (1, "a"), {"k": [None]}]
MIXED += [{3, 1, 2}, Point(1, 2), timedelta(hours=1), np.float32(0.5), np.arange(2), "\0\x1f\x7f\b"]
MIXED += [datetime(2024, 1, 2, tzinfo=timezone(timedelta(hours=2))), [date(2024, 1, 2)], {}, []]


@pytest.mark.parametrize("name", ["out.csv", "semicolons.csv.zst", "out.jsonl.bz2"])
def test_text_does_not_depend_on_partitions(tmp_path, name):
    path = tmp_path / name.removesuffix(".zst").removesuffix(".bz2")
    rows = list(zip(MIXED, random.Random(0).sample(MIXED, len(MIXED)), strict=True))
    texts = set()
    for batch_rows in (1, 2, 3, 1000):
        write(TAPS[name](path), ["a", "b"], rows, 3 * batch_rows, batch_rows)
        texts.add(path.read_bytes())
    assert len(texts) == 1


def test_floats_are_spelled_as_python_does(tmp_path):
    rng = random.Random(0)
    numbers = sorted(rng.uniform(1, 10) * 10 ** rng.randint(-6, 17) for _ in range(3000))
    rows = [(number, float(round(number))) for number in numbers]
    write(Csv(tmp_path / "x.csv"), ["x", "y"], rows, batch_rows=100)
    write(JsonLine(tmp_path / "x.jsonl"), ["x", "y"], rows, batch_rows=100)
    assert (tmp_path / "x.csv").read_text().split()[1:] == [f"{x},{y}" for x, y in rows]
    assert (tmp_path / "x.jsonl").read_text().split() == [f'{{"x":{x},"y":{y}}}' for x, y in rows]


def test_the_csv_module_reads_our_csv(tmp_path):
    rows = [(text, [1, "a"]) for text in COLUMNS["text"]]
    write(Csv(tmp_path / "out.csv"), ["a", "b"], rows)
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file))[1:] == [[text or "", '[1,"a"]'] for text, _ in rows]


def test_the_json_module_reads_our_json(tmp_path):
    rows = [(Point(1, (2, 3)), {2, 1}, date(2024, 1, 2), 10**30)]
    write(JsonLine(tmp_path / "out.json"), "abcd", rows)
    expected = {"a": {"x": 1, "y": [2, 3]}, "b": [1, 2], "c": "2024-01-02", "d": 10**30}
    assert json.loads((tmp_path / "out.json").read_text()) == expected


@pytest.mark.parametrize("tap", [Csv, JsonLine])
@pytest.mark.parametrize("value", [b"bytes", object(), [print], "\ud800", {1: 1, "1": 2}])
def test_what_text_cannot_hold_names_its_field(tmp_path, tap, value):
    with pytest.raises(WriteError, match="`odd`"):
        write(tap(tmp_path / "out"), ["n", "odd"], [(1, value)])


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "cp1252"])
def test_encodings(tmp_path, encoding):
    tap = Csv(tmp_path / "out.csv", encoding=encoding, mode="append")
    for _ in range(2):
        write(tap, ["é", "n"], [("ü", 1), ("€", 2)], part_rows=1)
    assert (tmp_path / "out.csv").read_bytes() == ("é,n\n" + "ü,1\n€,2\n" * 2).encode(encoding)
    assert read(tap) == [("ü", 1), ("€", 2)] * 2


def test_a_character_that_the_encoding_lacks(tmp_path):
    with pytest.raises(WriteError, match="`b` holds '😀'"):
        write(Csv(tmp_path / "out.csv", encoding="latin-1"), ["a", "b"], [("é", "😀")])


def test_a_sink_with_fields_writes_those_and_no_header(tmp_path):
    tap = Tsv(tmp_path / "out.tsv", ["b", "a"])
    write(tap, ["a", "b", "c"], [(1, "x", 0)])
    assert (tmp_path / "out.tsv").read_text() == "x\t1\n"
    assert read(tap) == [("x", 1)]
    with pytest.raises(WriteError, match="`b`"):
        write(tap, ["a"], [(1,)])

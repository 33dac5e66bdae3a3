"""Where rows and fields begin and end, checked against Python's csv module."""

import csv
import io
import random

import pytest

from scaldbook.dsl.taps import Csv, Tsv
from scaldbook.errors import ReadError
from tests.formats.support import SPLIT_SIZES, read, read_every_way

TEXT = {"a": str, "b": str, "c": str}


def as_csv_reads(rows):
    return [[value or "" for value in row] for row in rows]


@pytest.mark.parametrize("seed", range(9))
def test_what_the_csv_module_writes(save, small_scale, seed):
    rng = random.Random(seed)
    pieces = ["a", "é", "x^", ",", '"', "\n", "\r\n", "\r", " ", "\ufeff", "p,q,r\n" * 9]
    rows = [["".join(rng.choices(pieces, k=rng.randrange(4))) for _ in "abc"] for _ in range(40)]
    text = io.StringIO(newline="")
    quoting = [csv.QUOTE_MINIMAL, csv.QUOTE_ALL][seed % 2]
    csv.writer(text, quoting=quoting).writerows([list("abc"), *rows])
    tap = Csv(save(text.getvalue().removesuffix("\r\n" * (seed % 3 == 0))), types=TEXT)
    assert as_csv_reads(read_every_way(tap)) == rows
    assert as_csv_reads(read(tap, 300, ["c", "a"])) == [[c, a] for a, _, c in rows]
    assert read(tap, 300, []) == [()] * len(rows)


@pytest.mark.parametrize("seed", range(6))
def test_stray_quotes_blank_lines_and_mixed_line_ends(save, small_scale, seed):
    rng = random.Random(seed)
    cells = ['5" nail', 'a""b', "plain", "", '"x,\ny"', '"say ""hi"""', 'end"']
    ends = ["\n", "\r\n", "\r", "\n\n", "\r\r\n"]
    lines = [",".join(rng.choices(cells, k=3)) + rng.choice(ends) for _ in range(40)]
    text = "a,b,c\n" + "".join(lines)
    expected = [row for row in csv.reader(io.StringIO(text, newline="")) if row][1:]
    assert as_csv_reads(read_every_way(Csv(save(text), types=TEXT))) == expected


def test_a_cut_guessed_inside_a_field_restarts_the_run(save, small_scale):
    inner = "1,2,3\n" * 300
    path = save(f'a,b,c\nx,y,z\nx,"{inner}",z\nx,y,z\n')
    notes = []
    assert read(Csv(path), 500, notes=notes) == [
        ("x", "y", "z"),
        ("x", inner, "z"),
        ("x", "y", "z"),
    ]
    assert "quoted line breaks" in notes[-1]


def test_ordinary_quoted_line_breaks_need_no_restart(save, small_scale):
    notes = []
    rows = read(Csv(save("a,b\n" + 'word,"one\ntwo\nthree"\n' * 200)), 211, notes=notes)
    assert (rows, notes) == ([("word", "one\ntwo\nthree")] * 200, [])


@pytest.mark.parametrize("fields", [None, ["a"], ["c"], []])
@pytest.mark.parametrize("bad", ["1,2", "1,2,3,4", "1,2,3,", "1,2\n1,2,3,4", "1,2,3,4\n1,"])
def test_a_ragged_row_names_its_file_and_line(save, bad, fields):
    path = save('a,b,c\n1,"two\nlines",3\n\n' + "1,2,3\n" * 5 + bad + "\n1,2,3\n")
    for target in SPLIT_SIZES:
        with pytest.raises(ReadError, match="Expected 3 fields") as caught:
            read(Csv(path), target, fields)
        assert (caught.value.file, caught.value.line) == (str(path), 10)


@pytest.mark.parametrize("bad", ['"Heroes" album\t2', '"Heroes\t2'])
def test_broken_quoting_names_the_argument(save, bad):
    path = save(f"title\tn\nLow\t1\n{bad}\nLodger\t3\n")
    for target in SPLIT_SIZES:
        with pytest.raises(ReadError, match=r"line 3: .*quote=None"):
            read(Tsv(path), target)
    assert read(Tsv(path, quote=None))[1] == (bad[:-2], 2)


@pytest.mark.parametrize("fields", [None, ["n"]])
def test_invalid_utf8(save, fields):
    path = save("n,word\n1,tea\n2,café\n".encode("cp1252"))
    with pytest.raises(ReadError, match=r"line 3: .*encoding="):
        read(Csv(path), fields=fields)
    assert read(Csv(path, encoding="cp1252")) == [(1, "tea"), (2, "café")]


def test_in_one_column_an_empty_line_is_none(save):
    assert read_every_way(Csv(save('a\n\nx\n""\n\n'))) == [(None,), ("x",), ("",), (None,)]


def test_names_that_polars_takes_for_patterns(save):
    assert read(Csv(save("*,^a$,a\n1,2,3\n")), fields=["^a$", "*"]) == [(2, 1)]

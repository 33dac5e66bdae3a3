import random
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import product
from math import inf, nan

import duckdb
import polars as pl
import pytest

from scaldbook.dsl.taps import Csv
from scaldbook.errors import PlanError, ReadError
from scaldbook.formats import kinds
from scaldbook.formats.base import Request, RereadError
from scaldbook.formats.csv.records import Layout, Records
from scaldbook.values.codec import to_rows
from tests.formats.support import assert_same, read, read_every_way

AS_TEXT = "as text"


def column(save, cells, separator=",", **options):
    text = f"id{separator}v\n" + "".join(f"r{separator}{cell}\n" for cell in cells)
    return [value for _, value in read_every_way(Csv(save(text), **options))]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "", "-2", "+3", " 4 ", "0", '""'], [1, None, -2, 3, 4, 0, None]),
        (["1", "2.5", ".5", "1e3", "NaN", "-inf"], [1.0, 2.5, 0.5, 1000.0, nan, -inf]),
        (["9223372036854775807", "1"], [2**63 - 1, 1]),
        (["true", "FALSE", ""], [True, False, None]),
        (["2024-02-29", ""], [date(2024, 2, 29), None]),
        (["31/01/2024", "1/2/2024"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["1/31/2024", "1/2/2024"], [date(2024, 1, 31), date(2024, 1, 2)]),
        (["01.02.2024"], [date(2024, 2, 1)]),
        (["2024/1/2"], [date(2024, 1, 2)]),
        (["2 Jan 2024", "03-Feb-2024"], [date(2024, 1, 2), date(2024, 2, 3)]),
        (
            ["2024-01-02T03:04:05", "2024-01-02 03:04", "2024-01-02 03:04:05.25"],
            [datetime(2024, 1, 2, 3, 4, s, us) for s, us in [(5, 0), (0, 0), (5, 250_000)]],
        ),
        (["13/01/2024 9:30"], [datetime(2024, 1, 13, 9, 30)]),
        (
            ["2024-01-02T03:00:00Z", "2024-01-02T05:00+02:00", "2024-01-01 22:00:00-05"],
            [datetime(2024, 1, 2, 3, tzinfo=UTC)] * 3,
        ),
        (["", ""], [None, None]),
        (['"1"', '"2"'], ["1", "2"]),
        (['"1"', "2"], [1, 2]),
        (["1", "007"], AS_TEXT),
        (["1", "-007"], AS_TEXT),
        (["1.5", "00.5"], AS_TEXT),
        (["1", "+4915112345678"], AS_TEXT),
        (["1", "12345678901234567890"], AS_TEXT),
        (["1.5", "9007199254740993"], AS_TEXT),
        (["1.5", "1e999"], AS_TEXT),
        (["NA", "null", "None", "1"], AS_TEXT),
        (["1", "true"], AS_TEXT),
        (["1", "１２"], AS_TEXT),
        (["2023-02-29"], AS_TEXT),
        (["0000-01-01"], AS_TEXT),
        (["2024-01-02T03:04:05.123456789"], AS_TEXT),
        (["2024-01-02T03:04:05", "2024-01-02T03:04:05Z"], AS_TEXT),
    ],
    ids=str,
)
def test_inference(save, cells, values):
    assert_same(column(save, cells), cells if values is AS_TEXT else values)


@pytest.mark.parametrize(
    ("usual", "late", "values"),
    [
        ("1", "2.5", (1.0, 2.5)),
        ("1", "word", ("1", "word")),
        ("1", "007", ("1", "007")),
        ("1", '"007"', ("1", "007")),
        ("1", " 007", ("1", " 007")),
        ("1", "12345678901234567890", ("1", "12345678901234567890")),
        ("1.50", "NA", ("1.50", "NA")),
        ("1.5", "12345678901234567890", ("1.5", "12345678901234567890")),
        ("9007199254740993", "0.5", ("9007199254740993", "0.5")),
        ("", "5", (None, 5)),
        ('"5"', "6", (5, 6)),
        ("2024-01-02", "soon", ("2024-01-02", "soon")),
    ],
)
@pytest.mark.parametrize("layout", ["{},r\n", "r,{}\n"])
def test_a_late_value_widens_the_whole_field(save, small_scale, layout, usual, late, values):
    rows = [layout.format(usual)] * 60
    path = save("".join([layout.format("v"), *rows, layout.format(late), *rows]))
    notes = []
    result = read(Csv(path), 300, ["v"], notes=notes)
    assert_same([value for (value,) in result], [values[0]] * 60 + [values[1]] + [values[0]] * 60)
    assert "`v`" in notes[0]


def test_the_note_names_the_value_and_its_line(save, small_scale):
    path = save("a,b\n\n" + "1,2\n" * 99 + "1,2.5\n" + "1,2\n" * 99)
    notes = []
    read(Csv(path), notes=notes)
    assert notes == [
        f"{path}, line 102: `b` is '2.5', so the field is float, not int as in its sample."
    ]


def test_a_field_that_is_not_read_costs_no_restart(save, small_scale):
    notes = []
    read(Csv(save("a,b\n" + "1,2\n" * 99 + "1,x\n" + "1,2\n" * 99)), fields=["a"], notes=notes)
    assert notes == []


def test_a_sample_settles_its_own_types(save, small_scale):
    source = Csv(save("a,b\n" + "1,2\n" * 99 + "1,2.5\n" + "1,2\n" * 99))._source()
    assert_same(to_rows(source.sample(10**6).frame)[98:100], [(1, 2.0), (1, 2.5)])


def test_a_file_that_keeps_growing_restarts_the_run_once(save, small_scale):
    path = save("a,b\n" + "1,2\n" * 99 + "1,2.5\n" + "1,2\n" * 99)
    [split] = Csv(path)._source().splits(Request(("b",)), 10**6)
    with path.open("a") as log:
        log.write("1,2\n")
    with pytest.raises(RereadError) as caught:
        list(split.read())
    notes = []
    assert (len(read(caught.value.source, notes=notes)), notes) == (200, [])


def test_types_follow_a_file_that_is_rewritten(save):
    source = Csv(save("a,b\nx,1\n"))._source()
    assert read(source) == [("x", 1)]
    save("b,a\ny,2\n")
    assert read(source) == [(2, "y")]


def test_files_line_up_by_name_and_share_their_types(save, tmp_path):
    save("a,b\n1,x\n", "in/1.csv")
    save("", "in/2.csv")
    save("b;a\r\ny;2.5\r\n", "in/3.csv")
    assert_same(read_every_way(Csv(tmp_path / "in")), [(1.0, "x"), (2.5, "y")])
    save("a,c\n1,x\n", "in/4.csv")
    with pytest.raises(ReadError, match=r"4\.csv: The header has `c` and lacks `b`"):
        read(Csv(tmp_path / "in"))


def test_a_column_that_was_added_is_none_in_earlier_files(save, tmp_path):
    save("a,b\n1,x\n", "in/1.csv")
    save("a,c,b\n2,2024-01-31,y\n", "in/2.csv")
    save("b\nz\n", "in/3.csv")
    source = Csv(tmp_path / "in")._source()
    assert read_every_way(source) == [
        (1, "x", None),
        (2, "y", date(2024, 1, 31)),
        (None, "z", None),
    ]
    assert read(source, fields=["c"]) == [(None,), (date(2024, 1, 31),), (None,)]
    assert "Some files lack `a`, `c`" in source.notes(source.fields)[0]
    save("a,c\n1,2024-01-31\n", "in/4.csv")
    with pytest.raises(ReadError, match=r"4\.csv: The header lacks `b`"):
        read(source)


def test_fields_do_not_make_a_row_of_the_header(save):
    path = save("id,plan\n1,plus\n")
    for fields in (["id", "plan"], ["plan"]):
        with pytest.raises(ReadError, match=r"line 1: .*`project`"):
            read(Csv(path, fields))
    assert read(Csv(path, ["id", "plan"], header=False)) == [("id", "plan"), ("1", "plus")]
    with pytest.raises(PlanError, match="one list"):
        Csv("a.csv", "b.csv")


@pytest.mark.parametrize("are_many", [True, False])
def test_a_late_code_is_found_either_way(save, small_scale, monkeypatch, are_many):
    monkeypatch.setattr("scaldbook.formats.csv.columns._are_many", lambda *_: are_many)
    for late in ("007", "-01", "+4915112345678", '"101,102"'):
        cells = ["1"] * 150 + [late] + ["1"] * 150
        assert column(save, cells) == [cell.strip('"') for cell in cells]


def test_numbers_agree_with_duckdb(save):
    rng = random.Random(1)
    rows = [
        f"{rng.randrange(-(2**63), 2**63)},{rng.uniform(-1, 1) * 10 ** rng.randint(-30, 14)!r}\n"
        for _ in range(2000)
    ]
    path = save("n,x\n" + "".join(rows), "numbers.csv")
    assert_same(read(Csv(path), 9000), duckdb.read_csv(str(path)).fetchall())


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1,5", "2", "1.234,5", "1\u00a0000"], {}, [1.5, 2.0, 1234.5, 1000.0]),
        (["1.5", "2.250"], {}, [1.5, 2.25]),
        (["1.234"], {"decimal": ","}, [1234]),
        (["1.234"], {"decimal": "."}, [1.234]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["1,5"], {"types": {"v": float}}, [1.5]),
        (["1.5"], {"types": {"v": float}}, [1.5]),
    ],
)
def test_numbers_between_semicolons(save, cells, options, values):
    assert_same(column(save, cells, ";", **options), values)


@pytest.mark.parametrize(
    ("cell", "argument"), [("1.234", "decimal="), ("1,234", "decimal="), ("01/02/2024", "types=")]
)
def test_what_is_ambiguous_names_the_argument(save, cell, argument):
    with pytest.raises(ReadError, match=f"`v`.*{argument}"):
        column(save, [cell], ";")


def test_another_field_settles_what_is_ambiguous(save):
    path = save("n;x;from;to\n1.234;0,5;01/02/2024;13/02/2024\n")
    assert read(Csv(path)) == [(1234, 0.5, date(2024, 2, 1), date(2024, 2, 13))]


@pytest.mark.parametrize(
    ("wanted", "cells", "values"),
    [
        (str, ["1", "", '""'], ["1", None, ""]),
        (int, ["007", '"1,234"', "1" * 30, ""], [7, 1234, int("1" * 30), None]),
        (float, ["1", "02.5"], [1.0, 2.5]),
        (Decimal, ["1.10", "0.10"], [Decimal("1.10"), Decimal("0.10")]),
        (bool, ["1", "no", "T"], [True, False, True]),
        (date, ['"2024-01-02"'], [date(2024, 1, 2)]),
        ("%m/%d/%y", ["01/02/24"], [date(2024, 1, 2)]),
        ("%d/%m/%Y %H:%M", ["01/02/2024 10:30"], [datetime(2024, 2, 1, 10, 30)]),
    ],
)
def test_declared_types(save, wanted, cells, values):
    assert_same(column(save, cells, types={"v": wanted}), values)


def test_a_value_that_is_not_of_its_declared_type(save):
    with pytest.raises(ReadError, match=r"line 3: `v` is '2\.5'"):
        column(save, ["1", "2.5"], types={"v": int})


def test_types_for_an_unknown_field(save):
    with pytest.raises(PlanError, match="`zip`"):
        column(save, ["1"], types={"zip": str})


def test_marks_between_thousands_need_a_decimal_mark(save):
    assert column(save, ['"100,200"']) == ["100,200"]
    assert column(save, ['"100,200"'], decimal=".") == [100200]
    assert column(save, ['"100,200"'], decimal=",") == [100.2]


@pytest.mark.parametrize(("usual", "kind"), [("1", kinds.INT), ("1.5", kinds.FLOAT)])
def test_polars_reads_no_number_that_its_kind_would_not(usual, kind):
    layout = Layout(b",", b'"', names=("a", "b"))
    for cell in map("".join, product(["", "0", "7", "-", "+", ".", "e", " ", "inf"], repeat=3)):
        block = Records(f"x,{usual}\nx,{cell}\n".encode(), 0, layout)
        expected = kind.read(pl.Series([usual, cell or None]))
        if not block.with_odd_numbers({1}, signed=True):
            frame = block.read({1: pl.Int64 if kind.type is int else pl.Float64})
            assert frame is None or frame.to_series().equals(expected), cell


def test_null_values(save):
    assert column(save, ["1", "NA", ""], null_values=["NA"]) == [1, None, None]

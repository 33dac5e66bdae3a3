"""What spreadsheets add: marks in numbers, rows of units and totals, and stray separators."""

import pytest

from scaldbook import Csv, Tsv
from scaldbook.errors import ReadError, WriteError
from tests.formats.support import assert_same, read, read_every_way, write

HEADER, BODY = "item,qty,price\n", "tea,1,1.5\njam,2,2.5\nham,3,4.0\n"
ROWS = [("tea", 1, 1.5), ("jam", 2, 2.5), ("ham", 3, 4.0)]


def notes_on(tap):
    source = tap._source()
    source.sample(10**6)
    return " ".join(source.notes(source.fields))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    ("text", "argument", "line"),
    [
        (HEADER + BODY + "Total,6,8.0\n\n", "skip_last", 5),
        (HEADER + BODY + "\nGRAND TOTAL:,,8", "skip_last", 6),
        (HEADER + ",pcs,EUR\n" + BODY, "skip_first", 2),
        (HEADER + "name,,(EUR)\n" + BODY, "skip_first", 2),
        ("Goods,,Money\n" + HEADER + BODY, "skip_lines", 1),
    ],
)
def test_a_row_that_may_not_be_data_asks(save, text, argument, line, encoding):
    path = save(text)
    with pytest.raises(ReadError, match=f"line {line}: .*{argument}=1"):
        read(Csv(path, encoding=encoding))
    assert_same(read_every_way(Csv(path, encoding=encoding, **{argument: 1})), ROWS)
    as_data = dict.fromkeys([argument, "skip_first"], 0)
    assert len(read(Csv(path, encoding=encoding, **as_data))) == 4


def test_totals_under_a_long_file(save, small_scale):
    path = save(HEADER + BODY * 3000 + "Total,18000,24000\nSource: the shop\n")
    assert read(Csv(path, skip_last=2), 30_000) == ROWS * 3000
    with pytest.raises(ReadError, match=r"line 9002: .*totals"):
        read(Csv(save(HEADER + BODY * 3000 + "Total,18000,24000\n")), 30_000)


@pytest.mark.parametrize(
    "text", ["a,5\nb,7\ntotal,3\n", "a,1\nb,2\ntotal,3\nc,4\n", "a,NA\n" + "b,1\n" * 5]
)
def test_rows_that_only_resemble_them_are_data(save, text):
    assert len(read_every_way(Csv(save("word,n\n" + text)))) == text.count("\n")


@pytest.mark.parametrize(
    "rows", [[("a", 1), ("b", 2), ("Total", 3)], [("1,234", 1), ("5", None), (None, None)]]
)
def test_our_own_rows_are_never_taken_for_them(tmp_path, rows):
    write(tap := Csv(tmp_path / "a.csv"), ["word", "n"], rows)
    assert read(tap) == rows


@pytest.mark.parametrize(
    ("tap", "text", "values", "note"),
    [
        (Csv, 'v,w\n"1,234.5",x\n7,x\n', [1234.5, 7.0], ""),
        (Csv, 'v,w\n"1,234,567",x\n7,x\n', [1234567, 7], ""),
        (Csv, 'v,w\n"1,234",0.5\n7,1\n', [1234, 7], ""),
        (Csv, 'v,w\n"1,234",x\n7,x\n', [1234, 7], "decimal="),
        (Csv, 'v,w\n"1,234",x\n"7,000",x\n', ["1,234", "7,000"], "decimal="),
        (Csv, 'v,w\n"101,102",0.5\n7,1\n', ["101,102", "7"], "may hold lists"),
        (Csv, 'v,w\n"101,102",x\n"9,102",x\n7,x\n', [101102, 9102, 7], "decimal="),
        (Csv, "v;w\n1\u00a0234;x\n7;x\n", [1234, 7], ""),
        (Tsv, "v\tw\n1.234\tx\n", [1.234], ""),
        (Csv, "v,w\n" + "1,x\n" * 20 + "n/a,x\n", ["1"] * 20 + ["n/a"], "null_values=['n/a']"),
        (Csv, "v,w\n1,x\n,\n", [1, None], 'empty_rows="skip"'),
        (Csv, "v,w,\n1,x,\n", [1], 'discard("")'),
    ],
)
def test_values_and_notes(save, tap, text, values, note):
    tap = tap(save(text))
    assert_same([value for (value,) in read_every_way(tap, fields=["v"])], values)
    assert note in notes_on(tap) if note else not notes_on(tap)


@pytest.mark.parametrize(("tap", "text"), [(Tsv, "v\tw\n1,234\tx\n"), (Csv, 'v,w\n"1,5",x\n2,x\n')])
def test_a_comma_that_may_be_a_decimal_mark_asks(save, tap, text):
    with pytest.raises(ReadError, match='decimal=","'):
        read(tap(save(text)))
    assert type(read(tap(save(text), decimal=","))[0][0]) is float


def test_a_doubt_that_the_sample_leaves_is_settled_by_the_rest(save, small_scale):
    rows = "01/02/2024\n" * 500
    assert read(Csv(save("day\n" + rows + "13/02/2024\n" + rows)))[0][0].month == 2


def test_skipping_rows_of_bare_separators(save):
    tap = Csv(save(HEADER + ",,\r\n" + BODY + ",,\n,,"), empty_rows="skip")
    assert_same(read_every_way(tap), ROWS)
    assert (len(read(tap, fields=[])), notes_on(tap)) == (3, "")


def test_a_value_after_the_last_name_is_not_lost(save):
    path = save("a,b\n" + "1,2,\n" * 40 + "1,2,3\n")
    with pytest.raises(ReadError, match=r"line 42: .*after the last named column"):
        read(Csv(path), fields=["a"])
    assert read(Csv(path, ["a", "b", "c"], header=True))[-1] == (1, 2, 3)


@pytest.mark.parametrize(
    "text",
    [
        "firm,year,spills\n" + "Shell,2020,0\n" * 5 + "Total,2020,0\n",
        "firm,id\nShell,u1\nBP,u2\nTotal,u3\n",
        "firm,listed,sales\nShell,1,50\nBP,0,70\nTotal,1,30\n",
        "firm,rank,land,sales\nShell,1,NL,50\nBP,2,GB,70\nTotal,3,FR,30\n",
        "name,note,age\nann,,NA\n" + "bob,x,3\n" * 5,
        "name,note,age\nann,,pending\n" + "bob,x,3\n" * 5,
        "name,zip,flat\nann,SW1A,A12\n" + "bob,12345,3\n" * 5,
        "name,profit\nann,(500)\n" + "bob,12\n" * 5,
        ",0,1\n0,1.5,2\n1,2.5,3\n",
        ",a\nx,y\n1,2\n",
        "country,2024-01-01,2024-02-01\nNZ,1,2\n",
        "name,1,2\nann,yes,no\n",
    ],
)
def test_a_clean_file_keeps_its_header_and_every_row(save, text):
    header, *rows = (tuple(line.split(",")) for line in text.splitlines())
    tap = Csv(save(text))
    assert tap.fields == header
    assert [str(row[0]) for row in read(tap)] == [row[0] for row in rows]


def test_a_field_that_is_declared_text_has_no_units(save):
    path = save("name,size\nann,(none)\n" + "bob,3\n" * 5)
    assert read(Csv(path, types={"size": str}))[0] == ("ann", "(none)")


def test_a_title_is_not_dropped_in_silence(save):
    assert "'Prices' was taken for a title" in notes_on(Csv(save("Prices\n" + HEADER + BODY)))
    assert not notes_on(Csv(save("Prices\n" + HEADER + BODY), skip_lines=1))


def test_one_long_row_does_not_make_the_header_a_title(save):
    with pytest.raises(ReadError, match="line 2: Expected 2 fields"):
        read(Csv(save("a,b\n1,2,3\n4,5\n")))


@pytest.mark.parametrize(
    ("texts", "types", "values"),
    [
        (["192.168.100.200", "10.100.200.100"], None, ["192.168.100.200", "10.100.200.100"]),
        (["1.200.100.100", "1.999.000"], None, [1_200_100_100, 1_999_000]),
        (["1e+300", "2", "inf"], None, [1e300, 2.0, float("inf")]),
        (["1e5", "02"], {"v": float}, [1e5, 2.0]),
        (["Nan"], None, ["Nan"]),
    ],
)
def test_values_between_semicolons(save, texts, types, values):
    tap = Csv(save("v;w\n" + "".join(f"{text};x\n" for text in texts)), types=types)
    assert_same([value for value, _ in read_every_way(tap)], values)


@pytest.mark.parametrize(
    "texts", [("a;b\n1;2,5\n", "a,b\n1,1.234\n"), ("a,b\n1,2.5\n", "a;b\n1;1,234\n")]
)
def test_one_files_decimal_mark_is_not_used_for_another(tmp_path, texts):
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.csv").write_text(text)
    with pytest.raises(ReadError, match=r"1\.csv, line 2: .*differ in separator"):
        read(Csv(tmp_path / "*.csv"))


@pytest.mark.parametrize(
    ("text", "fields"), [("a,b\n1,2,\n", None), ("1,2,3\n", ["a", "b"]), ('a,b\n1,"2', None)]
)
def test_appending_never_leaves_a_ragged_file(tmp_path, text, fields):
    (path := tmp_path / "a.csv").write_text(text)
    with pytest.raises(WriteError, match="Cannot append"):
        write(Csv(path, fields, mode="append"), ["a", "b"], [(5, 6)])
    assert path.read_text() == text

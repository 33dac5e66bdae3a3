"""Files as people save them."""

import pytest

from scaldbook.dsl.taps import Csv, Tsv
from scaldbook.errors import ReadError
from scaldbook.formats.csv import head
from tests.formats.support import assert_same, read, read_every_way

CLEAN = "item,price\ntea,1.5\njam,2.25\n"
SAVED = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "empty rows": "\n\nitem,price\n\ntea,1.5\n   \njam,2.25\n\n\n",
    "semicolons": "item;price\ntea;1,5\njam;2,25\n",
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Price list\n" + CLEAN,
    "title from a spreadsheet": "Price list,\n,\n" + CLEAN,
    "title with commas": "Prices, March 3, 2025\n\n" + CLEAN,
    "notes": "# Exported today\n# From the shop, by hand, twice\n" + CLEAN,
    "spaces around names": " item ,price \ntea,1.5\njam,2.25\n",
    "spaces after commas": '"item", "price"\n"tea", 1.5\njam,  2.25\n',
    "rows end with a separator": "item,price\ntea,1.5,\njam,2.25,\n",
    "the header ends with a separator": "item,price,\ntea,1.5\njam,2.25\n",
    "all quoted": '"item","price"\n"tea","1.5"\n"jam","2.25"\n',
    "values quoted": 'item,price\n"tea","1.5"\n"jam","2.25"\n',
}


@pytest.mark.parametrize("how", SAVED)
def test_reads_as_the_clean_file(save, how):
    tap = Csv(save(SAVED[how]))
    assert tap._source().fields == ("item", "price")
    assert_same(read_every_way(tap), [("tea", 1.5), ("jam", 2.25)])


@pytest.mark.parametrize(
    ("text", "argument", "settled", "rows"),
    [
        ("Words\na,b\nx,y\n", "skip_lines=1", {"skip_lines": 1}, [("x", "y")]),
        ("Words,,\na,b,c\nx,y,z\n", "skip_lines=1", {"skip_lines": 1}, [("x", "y", "z")]),
        ("tea,1.5\njam,2.5\n", "fields=", {"fields": ["a", "b"]}, [("tea", 1.5), ("jam", 2.5)]),
        ("item,1\njam,2\n", "header=True", {"header": True}, [("jam", 2)]),
        ("a,b\nx,é\n".encode("utf-16"), "encoding=", {"encoding": "utf-16"}, [("x", "é")]),
        ("a,b\nx,y\n".encode("utf-16-le"), "encoding=", {"encoding": "utf-16-le"}, [("x", "y")]),
    ],
)
def test_a_doubt_names_the_argument_that_settles_it(save, text, argument, settled, rows):
    path = save(text)
    with pytest.raises(ReadError, match=argument):
        read(Csv(path))
    assert read_every_way(Csv(path, **settled)) == rows


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("a,a,a_2,a\n1,2,3,4\n", ("a", "a_3", "a_2", "a_4")),
        (",a\n0,1\n", ("", "a")),
        ("country,2023,2024\nNZ,1,2\n", ("country", "2023", "2024")),
        ("tags\na;b\nc;d\n", ("tags",)),
        ("a,b", ("a", "b")),
        ('"two\nlines",b\n1,2\n', ("two\nlines", "b")),
    ],
)
def test_names(save, text, fields):
    assert Csv(save(text))._source().fields == fields


def test_fields_replace_a_header_or_stand_for_one(save):
    path = save("x\ty\n1\t2\n")
    assert read(Tsv(path, ["a", "b"])) == [("x", "y"), ("1", "2")]
    assert read(Tsv(path, ["a", "b"], header=True)) == [(1, 2)]
    with pytest.raises(ReadError, match="2 names"):
        read(Tsv(path, ["a"], header=True))


def test_an_empty_file(save):
    with pytest.raises(ReadError, match="empty"):
        read(Csv(save("")))
    assert read(Csv(save(""), ["a"])) == []
    assert read_every_way(Csv(save("a,b\n"))) == []


def test_a_wide_file(save):
    names = [f"column_{at}" for at in range(1500)]
    path = save(",".join(names) + "\n" + ",".join(map(str, range(1500))) + "\n")
    assert read(Csv(path), fields=names[-1:]) == [(1499,)]
    with pytest.raises(ReadError, match="limit of 20,000"):
        read(Csv(save("a," * 30_000)))


def test_a_first_row_past_the_limit_is_reported_at_its_own_line(save, monkeypatch):
    monkeypatch.setattr(head, "LONGEST_RECORD", 2**14)
    with pytest.raises(ReadError, match="line 2: The row is longer"):
        read(Csv(save("a,b\n1," + "x" * 2**15)))


def test_spaces_after_separators_but_not_before_quotes(save):
    path = save('n, who, note\n1, Zoë,"first, urgent"\n2, Bob, none\n')
    assert read(Csv(path)) == [(1, "Zoë", "first, urgent"), (2, "Bob", "none")]


def test_another_separator_is_not_taken_for_one_column(save):
    path = save("a,b\nx,y\n")
    with pytest.raises(ReadError, match="separator=','"):
        read(Csv(path, separator="\t"))
    assert read(Csv(path, separator="\t", header=True)) == [("x,y",)]

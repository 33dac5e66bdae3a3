import csv
import io
from datetime import date, timedelta
from itertools import count

import polars as pl
import pytest

import scaldbook as sb
from scaldbook.display.download import MOST_ROWS, to_csv
from scaldbook.display.pages import page_of
from scaldbook.runners.outcome import Written
from scaldbook.values.codec import to_column
from tests.display.support import Parsed

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1"]


def read(*batches):
    data = to_csv(batches, sum(map(len, batches)))
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize("other", ["a=b", -1], ids=["text", "objects"])
def test_formulas_stay_text(other):
    rows = read(pl.DataFrame({"=name": to_column([*FORMULAS, other])}))
    assert rows == [["'=name"], *([f"'{formula}"] for formula in FORMULAS), [str(other)]]


def test_values_survive():
    values = [-1, -0.5, True, date(2024, 1, 2), 'a,"b";\n字', [1, "a"], timedelta(1), None]
    frame = pl.DataFrame({f"f{n}": to_column([value]) for n, value in enumerate(values)})
    expected = ["-1", "-0.5", "true", "2024-01-02", values[4], "[1, 'a']", "1 day, 0:00:00", ""]
    assert read(frame, frame.clear(), frame) == [frame.columns, expected, expected]


def test_none_is_not_the_empty_string():
    frame = pl.DataFrame({"a": [None, ""], "n": [1, 2]})
    assert to_csv([frame], 2).decode("utf-8-sig").splitlines() == ['"a","n"', ",1", '"",2']


def test_too_much_is_refused_before_it_is_read():
    endless = (pl.DataFrame({"n": [number] * 1000}) for number in count())
    with pytest.raises(sb.WriteError, match="up to 1,000,000 rows and 50 MB"):
        to_csv(endless, MOST_ROWS + 1)
    assert next(endless)["n"][0] == 0
    with pytest.raises(sb.WriteError):
        to_csv(endless, 1, most_bytes=10_000)
    assert next(endless)["n"][0] < 10


def pages(held, written):
    frame = pl.DataFrame({"n": range(held)})
    sink = Written("Tsv", "out.tsv", written, frame.head())
    return lambda number: page_of(sink, number, frame.slice)


def test_pages_cover_the_rows_once():
    page = pages(25, 25)
    cells = [text for number in range(3) for text in Parsed(page(number).html).texts("td")]
    assert cells == list(map(str, range(25)))
    assert page(2)[:3] == (2, 2, "Rows 21–25")
    assert pages(20, 20)(1).last == 1


def test_pages_go_on_past_what_was_appended():
    page = pages(25, 5)
    assert [page(number).last for number in range(3)] == [1, 2, 2]
    assert "from before this job" in page(0).range


def test_pages_stop_at_the_limit():
    page = pages(MOST_ROWS + 50, MOST_ROWS + 50)(10**9)
    assert page.number == page.last
    assert page.range == "Rows 999,991–1,000,000; pages stop at 1,000,000"

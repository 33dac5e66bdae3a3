import ast
import re
import subprocess
import sys
from dataclasses import dataclass
from datetime import date, datetime

import pytest

import scaldbook as sb
from scaldbook.display.error import ErrorReport
from tests.display.support import HOSTILE, parsed


def cells(pipe):
    return parsed(pipe).texts("td")


def test_text_form():
    pipe = sb.Rows([("字字", 1, None), ("b", 200, date(2024, 1, 2))], ["word", "n", "day"])
    heading, *table = repr(pipe.preview()).splitlines()
    assert heading.startswith("Preview [exact] 2 rows from the whole input")
    assert table == [
        "word    n  day",
        "str   int  date",
        "─" * 21,
        "字字    1  None",
        "b     200  2024-01-02",
    ]
    assert pipe._repr_mimebundle_()["text/plain"] == repr(pipe.preview())


def test_headers_have_types():
    pipe = sb.Rows([(1, ["a"], (1, 2.0))], ["n", "tags", "pair"])
    assert parsed(pipe).texts("th") == ["n int", "tags list[str]", "pair tuple[int, float]"]


def test_a_mixed_field_names_its_types_and_shows_times_whole():
    times = ["2024-03-30 02:00:00+01:00", "2024-03-31 03:00:00+02:00"]
    rows = [(n if n < 50 else str(n), datetime.fromisoformat(times[n % 2])) for n in range(100)]
    page = parsed(sb.Rows(rows, ["id", "at"]))
    assert page.texts("th")[0] == "id int | str"
    assert page.texts("td")[:4] == ["0", times[0], "1", times[1]]


def test_a_secret_in_a_field_shows_in_no_view():
    key = sb.Secret("tiny-lantern " + "x" * 70 + " quiet-harbour")
    rows = sb.Rows(range(200), "n").map(
        text=lambda n: f"Bearer {key.reveal()}",
        nested=lambda n: {"keys": [key.reveal()]},
        link=lambda n: "/in?token=plain",
    )
    views = [
        rows.preview(),
        rows.filter(lambda text: text == "other").preview(),
        rows.join(rows.project("text"), "text").plan().with_rows(),
        rows.plot("bar", "text"),
        rows.write(sb.Null()).run(),
    ]
    with pytest.raises(sb.StepError) as failure:
        rows.map(bad=lambda text, nested: int(text)).collect()
    for view in (*views, ErrorReport(failure.value)):
        shown = view.to_html() + repr(view)
        assert "Bearer ***" in shown
        assert "lantern" not in shown
        assert "harbour" not in shown
    assert "/in?token=plain" in repr(views[0])
    assert views[0].rows[0][1] == f"Bearer {key.reveal()}"


@pytest.mark.parametrize(
    "values",
    [
        [
            None,
            "",
            "None",
            "'None'",
            "''",
            " ",
            "a",
            "a ",
            " a",
            "a b",
            "a  b",
            "a\xa0b",
            "a\u200b",
        ],
        ["a\n", "a\\n", "'a\\n'", "a\t", "\x00", "\x1b[31m"],
        [1, "1", 1.0, b"1", None, [1], "[1]", True, "True"],
    ],
)
def test_different_values_look_different(values):
    shown = cells(sb.Rows([(value,) for value in values], "x"))
    assert len({" ".join(text.split(" ")) for text in shown}) == len(values)
    assert all(text.isprintable() and text == text.strip() for text in shown)


def test_stray_spaces_are_marked():
    assert parsed(sb.Rows([" a b   c  "], "x")).texts("u") == [" ", "   ", "  "]


def test_long_values_are_cut():
    pipe = sb.Rows([("x" * 10**6, list(range(10**4)))], ["a", "b"])
    page = parsed(pipe)
    assert page.texts("summary")[0] == "x" * 71 + "…"
    assert page.texts("pre")[0] == "x" * 1999 + "…"
    assert page.texts("small")[-2:] == ["1,000,000 characters", "10,000 items"]
    assert len(pipe.preview().to_html()) < 20_000


def test_a_nested_value_unfolds_to_all_of_it():
    value = {"name": "x" * 50, "tags": ["a", "<b>"] * 20}
    (unfolded,) = parsed(sb.Rows([(value,)], "record")).texts("pre")
    assert "\n" in unfolded
    assert ast.literal_eval(unfolded) == value


def test_what_is_left_out_is_counted():
    fields = [f"f{n}" for n in range(62)]
    preview = sb.Rows([tuple(range(62))] * 25, fields).preview()
    for text in (repr(preview), parsed(preview).text):
        assert "… and 5 more rows" in text
        assert "… and 2 more fields: f60, f61" in text


def test_users_text_stays_text():
    page = parsed(sb.Rows([HOSTILE, HOSTILE * 3], [HOSTILE]))
    assert page.texts("script") == []
    assert page.texts("th") == [f"{HOSTILE} str"]
    assert page.texts("td")[0] == HOSTILE
    assert page.texts("pre") == [HOSTILE * 3]


@dataclass
class Film:
    title: str
    stars: int

    def __repr__(self):
        raise RuntimeError


def test_typed_pipes_spread_into_columns():
    pipe = sb.TypedPipe.of([Film("Up", 4)])
    assert parsed(pipe).texts("th") == ["title str", "stars int"]
    assert cells(pipe) == ["Up", "4"]
    assert pipe.preview().to_pandas().to_dict("records") == [{"title": "Up", "stars": 4}]
    assert cells(sb.Rows([(Film("Up", 4),)], "film")) == ["<Film>"]


def test_kinds_say_how_much_was_read(tmp_path):
    file = tmp_path / "big.txt"
    file.write_text("some words\n" * 400_000)
    lines = sb.TextLine(file)
    real, sampled = parsed(lines).text, parsed(lines.group_all().size()).text
    assert re.search(r"real [\d,]+ rows from 1\S* MB of 4.4 MB; each is in the full result", real)
    assert re.search(r"sampled 1 row from 1\S* MB of 4.4 MB; values will change", sampled)


def test_an_empty_preview_has_its_note():
    preview = sb.Rows([1], "n").filter(lambda n: n < 0).preview()
    assert "\nNote: `filter(lambda n: n < 0)` leaves no rows." in repr(preview)
    assert parsed(preview).texts("code")[0] == "filter(lambda n: n < 0)"


def test_importing_stays_light():
    code = "import sys, scaldbook; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {
        "IPython",
        "anywidget",
        "graphviz",
        "matplotlib",
        "pandas",
        "pygraphviz",
        "ray",
    }.isdisjoint(loaded)


def test_a_wide_table_wraps_to_the_terminal_and_keeps_new_fields(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    fields = [f"field{n}" for n in range(70)]
    *table, last = repr(sb.Rows([tuple(range(70))], fields).insert(new="here").preview()).split(
        "\n"
    )
    assert max(map(len, table)) <= 60
    assert {*fields[:59], "+new", "here"} <= set(" ".join(table).split())
    assert last.startswith("… and 11 more fields: field59,")

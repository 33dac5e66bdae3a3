"""Queries in a notebook, where names find its variables."""

import csv
from collections import Counter

import nbformat
import pytest

import scaldbook as sb
from scaldbook.notebook.editing.completion import offer
from tests.notebook.support import REPOSITORY

SETUP = """%%scald
import pandas as pd
prices = pd.DataFrame({"item": ["tea", "jam"], "price": [2, 5]})
Sales = Rows([("tea", 3), ("jam", 1), ("tea", 1)], ["item", "n"])
least = 2

def shout(text):
    return text.upper() + "!"

def lower(text):
    return "not SQL's"
"""


def test_a_cell_of_sql_previews_and_binds_its_name(cell, shell):
    cell(SETUP)
    cell("sql = sb = 'taken'")
    ran = cell(
        "%%scald --sql totals\nselect shout(item) as a, lower(item) as b, sum(n * price) as await\n"
        "from sales join prices using (item) group by item having sum(n) > $least;"
    )
    assert shell.user_ns["totals"].collect() == [("TEA!", "tea", 8)]
    assert "TEA!" in ran.texts[0]
    assert "JOIN ON" in "".join(ran.texts)


def test_a_cell_of_sql_in_a_dialect_runs_in_full(cell):
    cell(SETUP)
    ran = cell("%%scald --sql first --dialect spark --local\nselect `item` from sales limit 1")
    assert "tea" in ran.texts[-1] + ran.printed + ran.texts[0]


def test_a_keyword_or_a_local_hides_the_notebooks_variable(cell):
    cell(SETUP)
    ran = cell(
        "%%scald\ndef rows(prices):\n    return sql('from prices').count()\n"
        "sql('from sales').count(), sql('from sales', sales=prices).count(), rows(Sales)"
    )
    assert ran.value == (3, 2, 3)


def test_a_library_sees_none_of_the_notebooks_variables(cell, shell):
    cell(SETUP)
    shell.user_ns["library"] = lambda: sb.sql("from prices")
    assert "There is no table 'prices'" in str(cell("%%scald\nlibrary()", fails=True).error)


def test_an_error_counts_the_lines_of_the_cell(cell):
    cell(SETUP)
    error = str(cell("%%scald --sql x\nselect item\nfrom sale", fails=True).error)
    assert "Did you mean 'Sales'?" in error
    assert "line 3, column 6" in error
    assert "line 1 of the cell: %%scald --sql x" in error


@pytest.mark.parametrize("line", ["--sql", "--sql 1x", "--sql class", "--dialect spark"])
def test_wrong_options(cell, line):
    assert "--sql" in str(cell(f"%%scald {line}\nselect 1", fails=True).error)


@pytest.mark.parametrize(
    ("text", "offered"),
    [
        ("from Sa", ["Sales"]),
        ("from sales where it", ["item"]),
        ("from prices p where p.pr", ["price"]),
    ],
)
def test_tab_offers_tables_and_their_columns(cell, shell, text, offered):
    cell(SETUP)
    assert list(offer(f"%%scald --sql x\n{text}", shell.user_ns).choices) == offered


def test_the_example_notebook(cell, folder):
    for each in nbformat.read(REPOSITORY / "examples/sql-and-lambdas.ipynb", as_version=4).cells:
        if each.cell_type == "code":
            cell(each.source)

    def table(name):
        return csv.DictReader((folder / "sample_data" / name).read_text().splitlines())

    homes = {row["user"]: row["country"] for row in table("users.csv")}
    visits = Counter(
        (homes[row["user"]], row["url"].split("/")[1])
        for row in table("logs.csv")
        if row["status"] == "200" and row["user"] in homes
    )
    best = {}
    for (country, section), n in sorted(visits.items(), key=lambda item: (-item[1], item[0])):
        best.setdefault(country, f"/{section}: {n}")
    lines = (folder / "out/favourites.txt").read_text(encoding="utf-8").splitlines()
    assert [line[3:] for line in lines] == list(best.values())
    assert "🇺🇸" in [line[:2] for line in lines]

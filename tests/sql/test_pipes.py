"""A query among pipes: its tables, parameters, functions, dialects, plan and traps."""

import subprocess
import sys
from dataclasses import dataclass
from datetime import date

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import scaldbook as sb
from tests.sql.shop import PIPES, query


@dataclass
class Sale:
    item: str
    n: int


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"item": ["tea", "jam"], "n": [1, 2]}),
        pl.DataFrame({"item": ["tea", "jam"], "n": [1, 2]}),
        pa.table({"item": ["tea", "jam"], "n": [1, 2]}),
        sb.TypedPipe.of([Sale("tea", 1), Sale("jam", 2)]),
    ],
    ids=["pandas", "polars", "arrow", "records"],
)
def test_kinds_of_table(table):
    assert sb.sql("select * from sales where n > 1", sales=table).collect() == [("jam", 2)]


def test_a_typed_pipe_has_the_columns_that_it_shows():
    pairs = sb.TypedPipe.of([("a", 1), ("a", 2)])
    assert sb.sql("select _2 from p", p=pairs).collect() == [(1,), (2,)]
    assert sb.sql("select sum(value) from p", p=pairs.values()).collect() == [(3,)]
    assert sb.sql("select key, value from p", p=pairs.group().sum()).collect() == [("a", 3)]


def test_lambdas_before_and_after():
    words = sb.Rows(["a b", "b"], "line").flat_map(word=lambda line: line.split())
    counts = sb.sql("select word, count(*) as n from words group by all", words=words)
    assert counts.filter(lambda n: n > 1).map_to(text=lambda word, n: word * n).collect() == [
        ("bb",)
    ]


def test_names_of_columns():
    pipe = query("select ID, home.City, id + 1, COUNT(*), max(id) as Top from nested group by all")
    assert pipe.fields == ("Id", "City", "id + 1", "count(*)", "Top")
    assert query("select 1 a, 2 a, 3 a_1").fields == ("a", "a_2", "a_1")


def test_case_decides_between_names_that_differ_in_nothing_else():
    table = sb.Rows([(1, 2, 3)], ["ab", "AB", "two words"])
    assert sb.sql('select AB, ab, "Two Words" from x', x=table).collect() == [(2, 1, 3)]
    with pytest.raises(sb.PlanError, match="Several columns are called 'Ab'"):
        sb.sql("select Ab from x", x=table)


def test_parameters_go_in_the_order_of_the_text():
    text = "with w as (select ? as a) select ?, '?', a /* ? */ from w where a > ? limit ?"
    assert sb.sql(text, 5, "x", 4, 1).collect() == [("x", "?", 5)]
    assert sb.sql("select $2, $1, $2", "a", "b").collect() == [("b", "a", "b")]


def test_a_parameter_stays_a_value_and_shows_in_no_label():
    attack = "x' or 1 = 1 --"
    pipe = query(
        "select $day, $text as text from t where s <> $text limit 1", day=date.min, text=attack
    )
    assert pipe.collect() == [(date.min, attack)]
    assert attack not in str(pipe.plan())
    assert query("select a from t where s = ?", attack).collect() == []


def test_another_value_is_another_plan():
    assert [query("select a from v where d = ?", d).preview().rows for d in (10, 30)] == [
        [(1,)],
        [(3,)],
    ]


def test_a_function_is_compiled_like_any_lambda():
    pipe = query("select Double(d) from v", double=lambda n: 2 * n)
    assert pipe.collect() == [(20,), (60,), (80,)]
    assert pipe.plan().steps[-1].compiled


def test_a_function_may_have_a_name_that_sql_knows():
    pipe = query("select log(a, d, 1) from v where a = 1", log=lambda *parts: str(parts))
    assert pipe.collect() == [("(1, 10, 1)",)]


@pytest.mark.parametrize(
    ("dialect", "text", "rows"),
    [
        ("spark", "select `a` from t order by a limit 1", [(None,)]),
        ("postgres", "select a from t order by a desc limit 1", [(None,)]),
        ("spark", "select col2 from values (1, :n)", [(5,)]),
        ("postgres", "select column2 from (values (1, 2)) w", [(2,)]),
        (
            "spark",
            "select * from (select d, a from v) w join u using (a) where c = 6",
            [(1, 10, 6)],
        ),
        ("spark", "select d from v left anti join u on v.a = u.a", [(40,)]),
        ("spark", "select explode(ns) from nested where id = 2", [(6,), (7,)]),
        (
            "spark",
            "select id, p, x from nested lateral view outer posexplode(ns) w as p, x "
            "where id % 2 = 0 order by 1, 2",
            [(2, 0, 6), (2, 1, 7), (4, None, None)],
        ),
        (
            "spark",
            "select /*+ broadcast(v) */ a, sum(d) from v group by a with rollup "
            "order by 2 desc limit 2",
            [(None, 80), (4, 40)],
        ),
        (
            "bigquery",
            "select x, p from nested, unnest(ns) as x with offset as p where id = 2",
            [(6, 0), (7, 1)],
        ),
        (
            "spark",
            "select a, d from v where a = 1 group by a, d grouping sets ((a), (d)) order by a",
            [(None, 10), (1, None)],
        ),
        ("spark", "select a, count(*) from empty group by rollup(a)", []),
        ("spark", "select coalesce(a, '0'), if(a > 1, 'x', d) from v limit 1", [("1", "10")]),
        (
            "spark",
            "select unix_timestamp(date '1970-01-02'), unix_timestamp('1970-01-01 00:01:00'), "
            "unix_timestamp('02/01/1970', 'dd/MM/yyyy'), unix_timestamp('n/a')",
            [(86400, 60, 86400, None)],
        ),
        ("postgres", "select w from unnest(array[7]) w", [(7,)]),
        ("snowflake", "select top 1 d from v order by d desc", [(40,)]),
    ],
)
def test_dialects(dialect, text, rows):
    assert query(text, dialect=dialect, n=5).collect() == rows


def test_each_step_is_labelled_with_its_sql():
    text = """
        select x.s, sum(b * (1 - c)) as total from t x, u
        where x.a = u.a and c > 1 group by 1 having count(*) > 1 order by total desc limit 2
    """
    labels = [step.label for step in query(text).plan().steps if step.inputs]
    assert labels == [
        "FROM u",
        "WHERE c > 1",
        "JOIN ON x.a = u.a",
        "GROUP BY x.s: sum(b * (1 - c)), count(*)",
        "HAVING count(*) > 1",
        "SELECT x.s, sum(b * (1 - c)) AS total",
        "ORDER BY total DESC",
        "LIMIT 2",
    ]


def test_a_preview_says_how_true_it_is(tmp_path):
    pl.DataFrame({"n": range(1_000_000)}).write_csv(tmp_path / "n.csv")
    big = sb.Csv(tmp_path / "n.csv")
    assert sb.sql("select n from big where n % 2 = 0", big=big).preview().kind == "real"
    assert sb.sql("select sum(n) from big", big=big).preview().kind == "sampled"


def test_a_failure_names_its_sql_and_row_and_a_trap_takes_it(tmp_path):
    pipe = sb.sql("select cast(text as int) as n from x", x=sb.Rows(["1", "two"], "text"))
    with pytest.raises(sb.StepError, match=r"(?s)SELECT CAST\(text AS INT\).*text='two'"):
        pipe.collect()
    pipe.trap(sb.JsonLine(tmp_path / "bad.jsonl")).write(sb.Csv(tmp_path / "n.csv")).run()
    assert sb.Csv(tmp_path / "n.csv").collect() == [(1,)]
    assert sb.JsonLine(tmp_path / "bad.jsonl").project("row").collect() == [('{"text": "two"}',)]


@pytest.mark.parametrize("inner", ["select c from u", "select c from u where u.a = t.a"])
def test_a_subquery_that_stands_for_a_value_may_not_give_several(inner):
    with pytest.raises(sb.StepError, match="several rows"):
        query(f"select ({inner}) from t").collect()


def test_several_values_in_a_subquery_are_null_only_if_they_may_match():
    """By the standard. DuckDB compares them as one struct, in which NULL equals NULL."""
    text = "select (a, b) in (from (values (1, 1), (2, null))) from (values {}) w(a, b)"
    cases = {"(1, 1)": True, "(1, 2)": False, "(2, 5)": None, "(3, null)": False, "(1, null)": None}
    for row, wanted in cases.items():
        assert sb.sql(text.format(row)).collect() == [(wanted,)], row


@pytest.mark.parametrize(
    "text",
    ["select x from w join (values (0.1)) d(y) on x = y", "from w where x in (values (0.1))"],
)
def test_a_decimal_key_matches_the_nearest_float(text):
    assert sb.sql(text, w=sb.Rows([0.1, 0.2], "x")).collect() == [(0.1,)]


def test_keys_that_could_never_match_are_refused():
    with pytest.raises(sb.PlanError, match="Cast one of them"):
        query("from t join v on s = d").collect()


def test_a_script_lends_a_query_none_of_its_variables():
    t = PIPES["t"]  # noqa: F841
    with pytest.raises(sb.PlanError, match="There is no table 't'"):
        sb.sql("from t")


def test_the_parser_loads_on_first_use():
    code = "import sys, scaldbook as sb; sb.sql; assert 'sqlglot' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)

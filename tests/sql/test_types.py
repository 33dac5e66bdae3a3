"""Where values of several types meet, a query gives DuckDB's values and types, or an error."""

from datetime import date
from decimal import Decimal

import duckdb
import polars as pl
import pytest

import scaldbook as sb
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Union

FRAME = pl.DataFrame(
    {
        "n": [1, 2, 3, None],
        "f": [0.1, 2.0, 2.7, None],
        "d": pl.Series([Decimal("0.1"), Decimal("2.7"), Decimal(5), None], dtype=pl.Decimal(9, 2)),
        "day": [date(2024, 1, 1), date(2024, 1, 2), date(2024, 1, 5), None],
        "s": ["1", "2", "x", None],
    }
)
SPINE = "generate_series(date '2024-01-01', date '2024-01-03', interval 1 day) g(ts)"
QUERIES = [
    "select d from t union select f from t",
    "select d from t intersect select f from t",
    "select d, n from t except all select f, 1.5 from t",
    "select n from t union all select 0.5 union all select null",
    f"select day from t union select ts from {SPINE}",
    "select [d], {a: d} from t union select [f], {a: f} from t",
    "select x from (select d x from t union all select f from t) where x = 0.1e0 or x > 4",
    "select x from (select d x from t union all select f from t) where x <= 0.1",
    "select (select count(*) from (select d union select f from t u)) from t",
    "values (1, date '2024-01-01', [1]), (0.1, '2024-01-02', []), (0.1e0, null, [2.5e0])",
    f"select ts, n from {SPINE} left join t on day = ts",
    "select count(*) from t a join t b on a.day = b.day::timestamptz",
    "select a.n, b.n from t a full join t b on a.d is not distinct from b.f",
    "select a.n, b.n from t a join t b on [a.d] = [b.f]",
    "select n, d in (select f from t where f > 0) from t",
    "select coalesce(f, 0.1), count(*) from (select f from t group by rollup(f)) group by 1",
    "select distinct coalesce(b.day, '2024-01-02') from t a left join t b on a.n + b.n = 2",
]


def shown(rows):
    return sorted(map(repr, rows))


@pytest.mark.parametrize("text", QUERIES)
def test_values_and_types(text):
    with duckdb.connect(config={"threads": 1}) as database:
        database.from_arrow(FRAME.to_arrow()).create("t")
        expected = shown(database.sql(text).fetchall())
    pipe = sb.sql(text, t=FRAME)
    assert shown(pipe.collect()) == shown(pipe.preview().rows) == expected
    with sb.configure(partition_bytes=48):
        assert shown(pipe.collect()) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("select day from t union select '2024-01-01'", "'day' of this UNION holds DATE and VARC"),
        ("select [s] from t except select [n] from t", r"holds BIGINT\[\] and VARCHAR\[\]"),
        ("select n from t union all select day from t", "holds BIGINT and DATE"),
        ("values (1), ('a')", "(?s)VALUES holds BIGINT and VARCHAR.*line 1"),
        ("from t a join t b on a.s is not distinct from b.n", "holds text.*holds numbers"),
    ],
)
def test_types_that_do_not_meet(text, message):
    with pytest.raises(sb.PlanError, match=message):
        sb.sql(text, t=FRAME).collect()


def changing(first, last):
    """A field `x` whose type shows only in a late partition."""
    return sb.Rows(range(60), "n").map(x=lambda n: first if n < 55 else last)


@pytest.mark.parametrize(
    "text", ["select x from t union select 0.1", "select distinct coalesce(x, 0.1) from t"]
)
def test_a_type_is_found_past_partitions_of_nulls(text):
    with sb.configure(partition_bytes=48):
        rows = sb.sql(text, t=changing(None, 0.1)).collect()
    assert shown(row for row in rows if row != (None,)) == ["(0.1,)"]


@pytest.mark.parametrize(
    "text",
    [
        "select coalesce(x, 0), case when n > 0 then x else 1 end, greatest(x, n) from t",
        "select count(*) from t where coalesce(x, 1) // 2 > 0",
        "select n % 2, min(coalesce(x, 0)::varchar) from t group by 1",
        "select sum(coalesce(x, 1) // 2) over (order by n) from t",
        "select coalesce(y, 0) from (select n, max(x * 2) y from t group by n)",
    ],
)
def test_a_choice_has_one_type_however_the_nulls_are_split(text, tmp_path):
    pipe = changing(None, 2.5)
    table = pipe.to_polars()
    with duckdb.connect(config={"threads": 1}) as database:
        database.from_arrow(table.to_arrow()).create("t")
        expected = shown(database.sql(text).fetchall())
    table.head(55).select("n").write_parquet(tmp_path / "before.parquet")
    table.tail(5).write_parquet(tmp_path / "since.parquet")
    with sb.configure(partition_bytes=200):
        for source in pipe, sb.Parquet(tmp_path):
            assert shown(sb.sql(text, t=source).collect()) == expected


@pytest.mark.parametrize("how", ["left", "full"])
def test_a_join_on_a_hot_key_pads_with_the_other_side_s_types(how):
    few = sb.Rows(pl.DataFrame({"k": range(-200, 1)}))
    hot = sb.Rows(pl.DataFrame({"k": [0] * 6000, "x": 0.5}))
    text = f"select distinct coalesce(x, 1)::text from few {how} join hot using (k)"
    with sb.configure(partition_bytes=2000):
        assert sorted(sb.sql(text, few=few, hot=hot)) == [("0.5",), ("1.0",)]


def test_a_large_decimal_joins_where_it_equals_among_ints_and_floats():
    tables = {"a": sb.Rows([Decimal(2**53 + 1)], "d"), "b": sb.Rows([2**53 + 1, 0.5], "x")}
    for on in "d = x", "x = d", "d = x or d is null":
        assert sb.sql(f"select count(*) from a join b on {on}", **tables).collect() == [(1,)]


def test_a_source_with_types_is_not_searched_for_them():
    nodes = walk([sb.sql("select coalesce(f, 0), coalesce(f, 0.1) from t", t=FRAME).node])
    assert not any(isinstance(node, Union) for node in nodes)


def test_a_late_type_that_would_change_earlier_rows_is_refused():
    pipe = sb.sql("select x from t union select 0.1", t=changing(1, 0.1))
    with sb.configure(partition_bytes=48), pytest.raises(sb.PlanError, match="later holds DOUBLE"):
        pipe.collect()


def test_python_objects_pass_through_a_union():
    rows = [({1, 2}, {"a": 1}), ({3}, {"b": "x"})]
    assert sb.sql("from t union all from t", t=sb.Rows(rows, ["a", "b"])).collect() == rows * 2


def test_a_lambda_after_a_union_sees_the_common_type():
    pipe = sb.sql("select d from t union all select f from t", t=FRAME)
    assert pipe.filter(lambda d: d == 0.1).collect() == [(0.1,), (0.1,)]


def test_a_partial_preview_finds_matches_as_the_join_does(tmp_path):
    path = tmp_path / "floats.parquet"
    pl.select(f=pl.int_range(400_000) / 10).write_parquet(path)
    text = "select f from (select 39999.9 d) left join floats on d = f"
    assert sb.sql(text, floats=sb.Parquet(path)).preview().rows == [(39999.9,)]


@pytest.mark.parametrize(
    ("dialect", "text", "message"),
    [
        ("mysql", "'a' = 'A'", "'mysql' is not supported"),
        ("postgres", "n / 0", "divides by zero"),
        ("postgres", "substring(s, -1, 3)", "no number below 1"),
        ("postgres", "s::varchar(3)", "not supported in the postgres dialect"),
        ("postgres", "extract(second from day)", "not supported"),
        ("postgres", "to_char(day, 'Month')", "not supported"),
        ("bigquery", "extract(week from day)", "not supported"),
        ("trino", "regexp_extract(s, 'x')", "not supported"),
        ("spark", "'it''s'", "write a quote as"),
        ("snowflake", "listagg(s)", "not supported"),
    ],
)
def test_what_a_dialect_means_otherwise_is_an_error(dialect, text, message):
    with pytest.raises(sb.ScaldbookError, match=message):
        sb.sql(f"select {text} from t", dialect=dialect, t=FRAME).collect()

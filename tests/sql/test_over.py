"""OVER clauses. The random queries have many more."""

import re

import pytest

import scaldbook as sb
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Groups
from tests.sql.comparing import TINY, canonical, expected_of, pipe_of
from tests.sql.random_queries import Case, random_tables

TABLES = {"t": [row for seed in range(4) for row in random_tables(seed)["t"]]}
EVERY = "ORDER BY i DESC NULLS FIRST, j, s, x, m, d, b"

WINDOWS = f"""
rank_dense() OVER (ORDER BY s DESC)
percent_rank() OVER (PARTITION BY b, b ORDER BY j, j DESC)
cume_dist() OVER (PARTITION BY i % 2 ORDER BY -x NULLS FIRST)
rank() OVER ()
ntile(1 + 3) OVER ({EVERY})
ntile(9000000000) OVER ({EVERY})
lag(x, 2, 0) OVER ({EVERY})
lead(m, 1, i) OVER (PARTITION BY b {EVERY})
lag(s, 0 IGNORE NULLS) OVER ({EVERY})
lead(d, 9000000000) OVER ({EVERY})
lag(42) OVER ({EVERY})
first(s) OVER ({EVERY} ROWS 2 PRECEDING)
last_value(s RESPECT NULLS) OVER ({EVERY} ROWS BETWEEN 3 PRECEDING AND 2 PRECEDING)
nth_value(j, 3 IGNORE NULLS) OVER ({EVERY} ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)
sum(i) OVER ({EVERY} ROWS CURRENT ROW EXCLUDE NO OTHERS)
sum(m) OVER (ORDER BY i RANGE BETWEEN 0.5 PRECEDING AND 1.5 FOLLOWING)
avg(m) OVER (ORDER BY m DESC NULLS FIRST RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)
count(*) OVER (ORDER BY x RANGE 1 PRECEDING)
count(DISTINCT j) OVER (ORDER BY d + INTERVAL (j) HOUR RANGE INTERVAL 1 MONTH PRECEDING)
count(*) FILTER (WHERE b) OVER (ORDER BY s GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING)
sum(i * 1000000000000000000) OVER (ORDER BY j)
first_value(s) OVER ({EVERY} ROWS BETWEEN CURRENT ROW AND 2 FOLLOWING EXCLUDE CURRENT ROW)
nth_value(j, 2 IGNORE NULLS) OVER ({EVERY} ROWS BETWEEN 1 PRECEDING AND 3 FOLLOWING EXCLUDE TIES)
avg(j) OVER (ORDER BY i RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE GROUP)
stddev(j) OVER (ORDER BY i)
covar_pop(i, j) OVER (ORDER BY s)
median(m) OVER (ORDER BY j)
median(s) OVER (ORDER BY j)
quantile_cont(j, [0.1, 0.75]) OVER (ORDER BY d)
quantile_disc(d, 0.3) OVER (ORDER BY j)
arg_max(s, j) OVER ({EVERY} ROWS 3 PRECEDING)
list(j) OVER ({EVERY} ROWS 2 PRECEDING)
string_agg(s, '|') OVER (PARTITION BY b {EVERY} ROWS UNBOUNDED PRECEDING)
"""


@pytest.mark.parametrize("window", WINDOWS.strip().splitlines())
def test_a_window_gives_what_duckdb_gives(window):
    case = Case(f"SELECT *, {window} FROM t", TABLES)
    with sb.configure(partition_bytes=4 * TINY):
        assert canonical(case, pipe_of(case).collect()) == canonical(case, expected_of(case))


def test_spark_puts_nulls_first_and_has_its_own_ways_to_skip_them():
    text = (
        "SELECT k, last(x, true) OVER w, lag(x) IGNORE NULLS OVER w FROM t WINDOW w AS (ORDER BY k)"
    )
    rows = sb.Rows([(2, 6), (1, None), (None, 5)], ["k", "x"])
    assert sb.sql(text, dialect="spark", t=rows).collect() == [
        (None, 5, None),
        (1, 5, 5),
        (2, 6, 5),
    ]


def test_a_frame_takes_parameters():
    text = "SELECT sum(x) OVER (ORDER BY x ROWS ? PRECEDING) FROM t"
    assert sb.sql(text, 1, t=sb.Rows([1, 2, 4], "x")).collect() == [(1,), (3,), (6,)]


def test_windows_of_one_partitioning_and_order_share_a_node():
    text = """
        SELECT sum(x) OVER (PARTITION BY i + 1, s), rank() OVER w, lag(x) OVER w,
            min(x) OVER (PARTITION BY s, i + 1 ORDER BY d ASC ROWS 3 PRECEDING),
            rank() OVER (PARTITION BY i + 1, s ORDER BY d DESC)
        FROM t WINDOW w AS (PARTITION BY i + 1, s ORDER BY d)
    """
    nodes = walk([pipe_of(Case(text, TABLES)).node])
    assert [len(node.made) for node in nodes if isinstance(node, Groups)] == [4, 1]


def test_a_window_with_no_order_sees_the_rows_as_they_come():
    text = "SELECT x, rank() OVER (ORDER BY x), row_number() OVER () FROM t ORDER BY 3"
    assert sb.sql(text, t=sb.Rows([7, 5, 6], "x")).collect() == [(7, 3, 1), (5, 1, 2), (6, 2, 3)]


@pytest.mark.parametrize(
    ("window", "message"),
    [
        ("«upper(s) OVER ()", "must follow a window function or an aggregate"),
        ("ntile(«0) OVER ()", "a whole number of 1 or more"),
        ("lag(x, «j) OVER ()", "cannot be used here"),
        ("nth_value(x, «1.5) OVER ()", "a whole number"),
        ("rank(«x) OVER ()", "takes no argument"),
        ("«lag(x ORDER BY j) OVER ()", "a plain argument"),
        ("sum(x) OVER (ROWS «'a' PRECEDING)", "a whole number of 0 or more"),
        ("sum(x) OVER (ORDER BY i, j RANGE «1 PRECEDING)", "just one expression"),
        ("sum(x) OVER (ORDER BY i RANGE «'a' PRECEDING)", "a number or an interval"),
        ("sum(x) OVER (ROWS BETWEEN «1 FOLLOWING AND CURRENT ROW)", "starts after it ends"),
        ("«sum(x) OVER (ROWS UNBOUNDED FOLLOWING)", "starts after it ends"),
    ],
)
def test_a_bad_window_is_refused_at_its_place(window, message):
    text = f"SELECT {window} FROM t"
    with pytest.raises(sb.PlanError, match=re.escape(message)) as raised:
        pipe_of(Case(text.replace("«", ""), TABLES))
    assert f"column {text.index('«') + 1} of the query" in str(raised.value)

"""Aggregate functions against DuckDB, in one partition and in many."""

from decimal import Decimal

import polars as pl
import pytest

import scaldbook as sb
from tests.sql.scalar_checks import duck, plain, same, split, table

CASES = split("""
    count(*); count(); count(n); count(l); count(DISTINCT s); count(DISTINCT (n, b)); count_if(c)
    count(*) FILTER (WHERE n > 1); count(DISTINCT x); sum(n); sum(i); sum(u); sum(p); sum(p * q)
    sum(c); sum(DISTINCT n); sum(DISTINCT p); sum(DISTINCT i); sum(n) FILTER (WHERE c); avg(n)
    sum(p) FILTER (WHERE false); avg(p); avg(i); mean(u); avg(DISTINCT n); avg(INTERVAL (id) HOUR)
    min(x); max(x); min(p); max(s); min(d); max(tz); max(c); min(l); max(n, 2); min(DISTINCT n)
    bool_and(c); bool_or(n > 6); bit_and(n); bit_or(n); bit_xor(n); product(u); stddev(n)
    stddev_pop(p); variance(u); var_pop(n); var_samp(DISTINCT n); stddev(n) FILTER (WHERE id < 2)
    median(n); median(p); median(q); median(u); median(s); median(d); median(DISTINCT n)
    quantile(n, 0.3); quantile_disc(s, 0.9); quantile_cont(u, 0.3); quantile_cont(n, [0, 0.25, 1])
    quantile_cont(ts, 0.5); percentile_cont(0.2) WITHIN GROUP (ORDER BY n DESC)
    percentile_disc(0.5) WITHIN GROUP (ORDER BY p); mode(id // 30)
    mode() WITHIN GROUP (ORDER BY id // 30); string_agg(s, '|' ORDER BY id)
    string_agg(n ORDER BY u DESC, id); string_agg(DISTINCT s, '' ORDER BY s); length(string_agg(s))
    list(n ORDER BY id); list(s ORDER BY n NULLS FIRST, id DESC); list(DISTINCT n ORDER BY n)
    list_sort(array_agg(n) FILTER (WHERE c)); list(n) FILTER (WHERE false); list(rec ORDER BY id)
    arg_min(s, id); arg_max(n, id); max_by(d, id * 0.5); min_by(id, NULL::INT); first(n ORDER BY id)
    last(n ORDER BY id); any_value(n ORDER BY id DESC); first(NULL::INT); any_value(1); arbitrary(2)
    corr(u, n); covar_pop(u, p); covar_samp(n, m); regr_slope(u, n); regr_intercept(u, n)
    regr_r2(u, n); regr_count(u, n); regr_avgx(u, n); regr_avgy(u, n); regr_sxx(u, n)
    regr_syy(u, n); regr_sxy(u, n); approx_count_distinct(c)
""")
SELECTED = ", ".join(f"{text} AS c{place}" for place, text in enumerate(CASES))


def in_pieces():
    """As Python rows, so a piece's column of NULLs has no type."""
    first, *others = (sb.Rows(part.rows(), part.columns) for part in _parts())
    return sum(others, first)


def _parts():
    return [table()[:1], table()[1:2], table()[2:30], table()[30:]]


@pytest.mark.parametrize(
    ("ending", "data"),
    [
        ("GROUP BY b ORDER BY b", table),
        ("GROUP BY b ORDER BY b", in_pieces),
        ("", table),
        ("WHERE id < 0", table),
    ],
)
def test_aggregates_are_duckdbs(ending, data):
    query = f"SELECT {SELECTED} FROM data {ending}"
    ours = zip(*sb.sql(query, data=data()).collect(), strict=True)
    theirs = (plain(column.to_pylist()) for column in duck().sql(query).to_arrow_table().columns)
    found = zip(CASES, map(list, ours), theirs, strict=True)
    assert not [(text, a, b) for text, a, b in found if not same(a, b)]


def one(text, values):
    return sb.sql(f"SELECT {text} FROM t", t=sb.Rows([(v,) for v in values], ["v"])).collect()[0][0]


def test_sums_are_exact_and_never_wrap():
    assert one("sum(v)", [2**63 - 1] * 3) == 3 * (2**63 - 1)
    assert one("sum(v)", [Decimal(4 * 10**37), Decimal("1"), Decimal(5 * 10**37)]) == 9 * 10**37 + 1
    assert repr(one("sum(v)", [1, Decimal("0.5"), Decimal("0.25")])) == "Decimal('1.75')"
    assert repr(one("sum(v)", [1, Decimal("0.5"), 0.25])) == "1.75"
    with pytest.raises(sb.StepError, match="more than 38 digits"):
        one("sum(v)", [Decimal(9 * 10**37)] * 4)


@pytest.mark.parametrize("text", ["sum(v)", "avg(v)", "sum(DISTINCT v)", "stddev(v)"])
@pytest.mark.parametrize("value", ["x", [1], (1, 2)])
def test_only_numbers_add_up(text, value):
    with pytest.raises(sb.StepError):
        one(text, [value, value])


def test_sketches_are_close():
    numbers = pl.DataFrame({"v": range(20_000)})
    query = "SELECT approx_count_distinct(v // 2), approx_quantile(v, 0.9) FROM t"
    assert sb.sql(query, t=numbers).collect() == [pytest.approx((10_000, 18_000), rel=0.04)]


def test_a_moving_quantile_needs_no_list_for_each_row():
    query = """
        SELECT median(p) OVER w, quantile_disc(n, [0.2, 0.9]) OVER w, median(s) OVER w FROM data
        WINDOW w AS (ORDER BY id ROWS 4 PRECEDING) ORDER BY id
    """
    assert sb.sql(query, data=table()).collect() == duck().sql(query).fetchall()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("quantile_cont(n, 2)", "from 0 to 1"),
        ("string_agg(s, t)", "needs a constant"),
        ("max(n, 0)", "positive number"),
        ("mean(n, m)", "cannot take 2 arguments"),
        ("skewness(n)", "'skewness' is not supported"),
    ],
)
def test_misuse_is_refused_at_its_place(text, message):
    with pytest.raises(sb.PlanError, match=f"(?s){message}.*line 1"):
        sb.sql(f"SELECT {text} FROM data", data=table())

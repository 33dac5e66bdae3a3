"""A query that cannot be run is refused when it is built, at the place that is wrong."""

import re

import pytest

import scaldbook as sb
from scaldbook.queries.binding.groups import MOST_SETS
from scaldbook.queries.binding.tables import MOST_TABLES
from scaldbook.queries.parsing import MOST_BRACKETS, MOST_CHARACTERS, MOST_LEVELS
from tests.sql.shop import query

# The marks must start at the «.
REFUSALS = {
    "«selec 1": "Did you mean 'SELECT'?",
    "«drop table t": "Expected a query",
    "select 1; «select 2": "one query at a time",
    "select «'abc from t": "not closed",
    "select a from t «where": "syntax error",
    "select a b «c from t": "syntax error",
    "select (a «from t": "Expecting )",
    "from «nestd": "There is no table 'nestd'. Did you mean 'nested'?",
    "from «main.t": "schema",
    "from «'a.csv'": "Read files with a tap",
    "from «read_csv('a.csv')": "Read files with a tap",
    "select «tag from nested": "There is no column 'tag'. Did you mean 'tags'?",
    "select nested.«tag from nested": "Did you mean 'tags'?",
    "select «nestd.id from nested": "Did you mean 'nested'?",
    "select «t.a from t x": "There is no table 't'",
    "select «a from t, u": "Write t.a or u.a",
    "select «uper(s) from t": "Did you mean 'upper'?",
    "select * exclude («z) from t": "There is no column 'z'",
    "select * exclude (a) replace (1 as «a) from t": "twice",
    "select «home.* from nested": "nested value",
    "select «*": "needs a FROM",
    "from t, «t": "Two tables are called 't'",
    "from t w(a, b, c, «d)": "only 3 columns",
    "from t join u using («b)": "on both sides",
    "from t natural join «nested": "in common",
    "from t asof join «u on t.a >= u.a": "ASOF JOIN is not supported",
    "from t positional join «u": "POSITIONAL JOIN is not supported",
    "from t using sample «10": "SAMPLE is not supported",
    "from t pivot («sum(a) for s in ('x'))": "PIVOT",
    "with recursive w as (select 1 union from «w) from w": "WITH RECURSIVE",
    "with w as (from t), «w as (from u) from w": "twice",
    "select a, «b from t group by a": "b must be in GROUP BY",
    "select «* from t group by a": "b must be in GROUP BY",
    "select «a, count(*) from t": "a must be in GROUP BY",
    "select (select max(«c) from u where c = b) from t group by a": "b must be in GROUP BY",
    "select a from t group by «2": "places 1 to 1",
    "select a from t order by «0": "places 1 to 1",
    "select a from t where «sum(b) > 1": "sum(b) cannot be in WHERE",
    "select sum(max(«a)) from t": "max(a) cannot be in an aggregate",
    "select «sum(a) from t group by 1": "cannot be in GROUP BY",
    "select a from t where «sum(b) over () > 1": "cannot be in WHERE",
    "select «grouping(b) from t group by a": "GROUPING takes keys",
    "select rank() over «w from t": "There is no window 'w'",
    "select a from t union select «a, c from u": "the first has 1 and this has 2",
    "select (select «a, c from u)": "gives 2 columns",
    "select 1 in (select «a, c from u)": "gives 2 columns",
    "values (1), («1, 2)": "as many values",
    "from t limit «a": "constant or a parameter",
    "from t limit -«1": "0 or more",
    "from t limit «10 percent": "PERCENT is not supported",
    "select random() as r, «r + 1": "another value",
    "from t order by «'a'": "would order nothing",
    "select «?": "has no value",
    "select «$cutoff": "There is no parameter 'cutoff'",
    "from «?": "cannot be a name",
    "select exists (from u full join «v on v.a = t.a) from t": "FULL JOIN cannot read",
}


@pytest.mark.parametrize(("marked", "message"), REFUSALS.items(), ids=REFUSALS)
def test_refusal(marked, message):
    with pytest.raises(sb.PlanError, match=re.escape(message)) as caught:
        query(marked.replace("«", ""))
    assert f"in line 1, column {marked.index('«') + 1} of the query" in str(caught.value)


def test_an_error_shows_its_line_with_marks_and_then_the_call():
    with pytest.raises(sb.PlanError) as caught:
        query("select id,\n\t  tag as x\nfrom nested")
    assert str(caught.value).splitlines()[:4] == [
        "There is no column 'tag'. Did you mean 'tags'? The columns are Id, tags, ns, home.",
        "  in line 2, column 4 of the query",
        "    tag as x",
        "    ^^^",
    ]
    assert caught.value.place.file.endswith("shop.py")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sb.sql(" -- nothing"), "empty"),
        (lambda: sb.sql(b"select 1"), "not a bytes"),
        (lambda: sb.sql("select 1", dialect="sprak"), "Did you mean 'spark'?"),
        (lambda: sb.sql("select ?", 1, 2), "no parameter for value 2"),
        (lambda: sb.sql("from t", sb.Rows([1], "n")), "with a keyword"),
        (lambda: sb.sql("from t", t=[1, 2]), "'t' is a list"),
    ],
)
def test_a_wrong_call(call, message):
    with pytest.raises(sb.PlanError, match=re.escape(message)):
        call()


def nest(shape, depth, core):
    for _ in range(depth):
        core = shape.format(core)
    return core


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (nest("select * from ({})", MOST_BRACKETS, "select 1"), [(1,)]),
        (nest("select ({})", MOST_BRACKETS, "select a") + " from v where d = 10", [(1,)]),
        ("select " + nest("abs({})", MOST_BRACKETS, "a") + " from v where d = 10", [(1,)]),
        (f"select {' + '.join('a' * (MOST_LEVELS - 4))} from v where d = 10", [(MOST_LEVELS - 4,)]),
        ("select a from v where " + " or ".join(f"d = {n}" for n in range(35, 535)), [(4,)]),
        (f"select count(*) from ({' union all '.join(['from v'] * 120)})", [(360,)]),
        (
            "with w0 as (select 0 n)"
            + "".join(f", w{n + 1} as (select n + 1 as n from w{n})" for n in range(200))
            + " from w200",
            [(200,)],
        ),
    ],
    ids=["tables", "subqueries", "calls", "sums", "ors", "unions", "withs"],
)
def test_a_query_at_the_limits_runs(text, rows):
    assert query(text).collect() == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("select " + nest("({})", MOST_BRACKETS + 1, "1"), f"nest {MOST_BRACKETS} deep"),
        ("select " + " + ".join("1" * 5000), f"nest {MOST_LEVELS} levels"),
        ("select " + "not " * 5000 + "true", "nest"),
        ("select " + nest("case when true then {} end", 500, "1"), "nest"),
        ("select 1" + " " * MOST_CHARACTERS, "characters"),
        ("from " + ", ".join(f"v v{n}" for n in range(MOST_TABLES + 1)), f"{MOST_TABLES} tables"),
        (
            f"select 1 from t group by cube({', '.join(f'a + {n}' for n in range(40))})",
            f"{MOST_SETS} grouping sets",
        ),
        (
            "select 1 as a0" + "".join(f", a{n} + a{n} as a{n + 1}" for n in range(50)),
            "An alias may stand for",
        ),
        (
            "select (with w0 as (select t.a)"
            + "".join(f", w{n + 1} as (from w{n} union from w{n})" for n in range(30))
            + " from w30) from t",
            "steps",
        ),
    ],
    ids=["brackets", "sums", "nots", "cases", "length", "tables", "sets", "aliases", "steps"],
)
def test_a_query_past_a_limit_is_refused(text, message):
    with pytest.raises(sb.PlanError, match=message):
        query(text)

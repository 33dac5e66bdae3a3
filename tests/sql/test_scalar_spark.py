"""Spark's dialect gives Spark's answers, or is refused."""

import polars as pl
import pytest

import scaldbook as sb
from tests.sql.scalar_checks import call_for, differences, results, same, table
from tests.sql.scalar_spark_answers import AGGREGATES, ANSWERS, GROUPED, SCALARS


@pytest.fixture(scope="module")
def answers():
    return pl.read_parquet(ANSWERS).to_arrow().to_pylist()[0]


def test_functions_answer_as_spark_does(answers):
    calls = {text: call_for(text, "spark") for text in SCALARS}
    found = {
        text: differences(call, results(call, table()), answers[text])
        for text, call in calls.items()
    }
    assert not {text: rows[:2] for text, rows in found.items() if rows}


def test_aggregates_answer_as_spark_does(answers):
    columns = zip(*sb.sql(GROUPED, dialect="spark", data=table()).collect(), strict=True)
    ours = dict(zip(AGGREGATES, map(list, columns), strict=True))
    assert not {text: (a, answers[text]) for text, a in ours.items() if not same(a, answers[text])}


@pytest.mark.parametrize(
    "text",
    [
        "array_distinct(l)",
        "extract(SECOND FROM ts)",
        "datediff(MONTH, ts, tt)",
        "date_format(ts, 'QQQ')",
        "mode(n)",
    ],
)
def test_what_would_differ_is_refused(text):
    with pytest.raises(sb.PlanError, match=r"(?s)not supported.*line 1"):
        sb.sql(f"SELECT {text} FROM data", dialect="spark", data=table())


def test_a_cast_that_spark_would_make_is_never_a_silent_null():
    with pytest.raises(sb.StepError, match="cannot take BIGINT"):
        sb.sql("SELECT CAST(n AS TIMESTAMP) FROM data", dialect="spark", data=table()).collect()


def test_a_udf_is_given_none():
    query = sb.sql(
        "SELECT f(v) FROM t", dialect="spark", t=sb.Rows([None], "v"), f=lambda v: v or 7
    )
    assert query.collect() == [(7,)]

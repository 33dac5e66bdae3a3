"""Each function against DuckDB, and where the two are meant to differ."""

import itertools
import re
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

from scaldbook.queries.scalars.aggregates import AGGREGATORS
from scaldbook.queries.scalars.kernels import KERNELS
from scaldbook.queries.scalars.kinds import Interval
from scaldbook.values.codec import to_column
from tests.sql.scalar_cases import CASES
from tests.sql.scalar_checks import FAILED, call_for, differences, expected, results, split, table


@pytest.mark.parametrize("subject", CASES)
def test_answers_are_duckdbs_in_any_batch(subject):
    wrong = {}
    for place, text in enumerate(split(CASES[subject])):
        call = call_for(text)
        ours = results(call, table())
        if found := differences(call, ours, expected(text)):
            wrong[text] = found[:2]
        row = place % len(ours)
        assert repr(results(call, table().slice(row, 1))) == repr([ours[row]]), text
        assert results(call, table().clear()) == [], text
        for name in (call.inputs[place] for place in call.function.strict):
            of_nulls = itertools.compress(ours, table()[name].is_null())
            assert all(each is None or each is False or each is FAILED for each in of_nulls), text
        assert not (call.function.total and FAILED in ours), text
    assert not wrong


def over(text, **columns):
    frame = pl.DataFrame({name: to_column(values) for name, values in columns.items()})
    return results(call_for(text), frame if columns else pl.DataFrame(height=1))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2147483647 + 1", 2**31),
        ("9223372036854775807 + 1", FAILED),
        ("9223372036854775808 + 1", Decimal(2**63 + 1)),
        ("999999999999999999 * 10.0", Decimal("9999999999999999990.0")),
        ("0.1::FLOAT", 0.10000000149011612),
        ("2 = '1.5'", FAILED),
        ("'1' + 1", FAILED),
        ("INTERVAL 14 MONTH", Interval(14, timedelta(0))),
        ("hour(INTERVAL 26 HOUR)", 2),
        ("DATE '9999-12-31' + 1", FAILED),
        ("'infinity'::DATE", FAILED),
        (
            "generate_series(DATE '2020-01-31', DATE '2020-03-31', INTERVAL 1 MONTH)[3]",
            datetime(2020, 3, 31),
        ),
        ("({'a': 1}).b", None),
        ("factorial(21)", FAILED),
    ],
)
def test_stated_differences(text, value):
    assert repr(over(text)) == repr([value])


@pytest.mark.parametrize(
    ("dialect", "text", "value"),
    [
        ("postgres", "7 / 2", 3),
        ("postgres", "extract(dow FROM DATE '2020-01-06') / 2", 0.5),
        ("postgres", "'abc' ~ 'b'", True),
        ("trino", "floor(7) / 2", 3),
        ("trino", "CAST(2.5e0 AS BIGINT)", 3),
        ("trino", "DATE '2020-01-31' + INTERVAL '1' MONTH", date(2020, 2, 29)),
        ("snowflake", "DATE '2020-01-31' - DATE '2020-01-01'", 30),
        ("bigquery", "[5, 6][offset(0)]", 5),
        ("bigquery", "concat('a', NULL)", None),
        ("trino", "date_diff('month', DATE '2020-01-15', DATE '2020-02-01')", 0),
        ("trino", "date_trunc('month', DATE '2020-01-15')", date(2020, 1, 1)),
    ],
)
def test_a_dialects_recorded_differences_are_kept(dialect, text, value):
    assert repr(call_for(text, dialect).function.call()) == repr(value)


MIXED = [
    *(None, 3, 2.5, -(2**63), 2**70, True, "4", "x", Decimal("1.5"), Decimal("2.25")),
    *(
        Decimal("1E+2"),
        date(2020, 1, 2),
        [1, 2.5],
        [1],
        ["a"],
        [],
        (1, "a"),
        {"a": 1},
        {"a": 0.5},
        {"b": 2},
        {1, 2},
    ),
]


@pytest.mark.parametrize(
    "text",
    split("""
        v + 1; v // 2; v / 2; -v; v::TEXT; TRY_CAST(v AS DOUBLE); v > 2; v = v; v IN (3, 2.5)
        round(v); v IS NULL; v || '!'; length(v); year(v); (v).a; v[1]; list_sum(v); [v]; typeof(v)
        coalesce(v, 0.5); CASE WHEN v IS NULL THEN 1 ELSE v END; greatest(v, 1); NOT v; v AND true
        list_transform(v, z -> z * 2); {'k': v}; v LIKE '4'; nullif(v, 3); list_contains(v, 1)
    """),
)
def test_a_rows_answer_does_not_depend_on_its_neighbours(text):
    alone = [over(text, v=[value])[0] for value in MIXED]
    assert repr(over(text, v=MIXED)) == repr(alone)
    for part in (slice(1, 3), slice(12, 14), slice(13, 15), slice(17, 19)):
        assert repr(over(text, v=MIXED[part])) == repr(alone[part])


def test_python_values_take_their_nearest_types():
    assert repr(over("v // 2", v=[3, 3.0, Decimal("3.0"), "3"])) == repr([1, 1.5, 1.5, FAILED])
    assert over("v * 2", v=[Decimal("1.5"), Decimal("1.25"), 2**70]) == [3, 2.5, 2**71]
    assert over("(v).a", v=[{"a": 1}, {"b": 2}, {"A": 3, "b": 0}, None]) == [1, None, 3, None]
    assert over("v[key]", v=[{"a": 1, "b": 2}] * 3, key=["b", "a", "c"]) == [2, 1, None]
    assert over("(v).months", v=[table]) == [FAILED]


def test_narrow_and_unusual_columns_compute_at_full_width():
    frame = pl.DataFrame(
        {
            "small": pl.Series([127, None], dtype=pl.Int8),
            "huge": pl.Series([2**64 - 1, 1], dtype=pl.UInt64),
            "kind": pl.Series(["b", "a"], dtype=pl.Enum(["b", "a"])),
            "at": pl.Series([datetime(2020, 1, 1)] * 2).dt.replace_time_zone("Asia/Tokyo"),
            "pair": pl.Series([[1, 2], [3, 4]], dtype=pl.Array(pl.Int8, 2)),
        }
    )
    for text, values in {
        "small + 1": [128, None],
        "huge + 1": [2**64, 2],
        "kind < 'b'": [False, True],
        'hour("at")': [15, 15],
        "pair[2] * 100": [200, 400],
    }.items():
        assert results(call_for(text), frame) == values, text


def test_the_manual_lists_every_function():
    page = (Path(__file__).parents[2] / "docs" / "sql-functions.md").read_text()
    listed = set(re.findall(r"`(\w+)", page))
    names = {name for name in (*KERNELS, *AGGREGATORS) if ":" not in name}
    assert not names - listed

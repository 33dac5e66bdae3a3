"""Expressions as steps of a plan: errors, traps, UDFs, and what the planner is told."""

import pickle
import subprocess
import sys
import zlib
from datetime import date, datetime
from decimal import Decimal

import pytest

import scaldbook as sb
from scaldbook.lambdas.conditions import leading_comparisons, leading_equalities
from scaldbook.lambdas.function import capture
from scaldbook.runners.outline import outline
from tests.sql.scalar_checks import call_for

AGES = [(1, "30"), (2, "old"), (3, None), (4, "9223372036854775807")]


def ages():
    return sb.Rows(AGES, ["id", "age"])


@pytest.mark.parametrize("compiled", [True, False])
def test_a_failing_row_is_named_with_its_piece_of_sql(compiled):
    query = sb.sql("SELECT id, 1 + CAST(t.age AS BIGINT) AS next FROM t", t=ages())
    with sb.configure(compile=compiled), pytest.raises(sb.StepError) as raised:
        query.collect()
    assert raised.value.row == {"id": 2, "age": "old"}
    assert "`CAST(t.age AS BIGINT)` cannot read the text as BIGINT (given 'old')" in str(
        raised.value
    )


def test_a_trap_takes_just_the_rows_that_fail(tmp_path):
    trap = sb.JsonLine(tmp_path / "bad.jsonl")
    query = sb.sql("SELECT id, 1 + age::BIGINT AS next FROM t", t=ages()).trap(trap)
    query.write(good := sb.JsonLine(tmp_path / "good.jsonl")).run()
    assert good.collect() == [(1, 31), (3, None)]
    assert [row[1].split(":")[0] for row in trap.collect()] == ["ValueError", "OverflowError"]


@pytest.mark.parametrize(
    "condition",
    [
        "id = 1 AND age::INT > 0",
        "NOT (id <> 1 OR age::INT < 0)",
        "CASE WHEN id = 1 THEN age::INT > 0 END",
        "coalesce(nullif(id = 1, true), age::INT > 0)",
        "CASE WHEN id > 9 THEN 'x'::INT = 1 ELSE id = 1 END",
    ],
)
def test_a_branch_that_a_row_does_not_take_never_raises(condition):
    assert sb.sql(f"SELECT id FROM t WHERE {condition}", t=ages()).collect() == [(1,)]


def test_error_raises_its_own_words():
    query = sb.sql("SELECT CASE WHEN id = 3 THEN error('no ' || id) END FROM t", t=ages())
    with pytest.raises(sb.StepError, match=r"^ValueError: no 3\n"):
        query.collect()


def checksum(text):
    return zlib.crc32(text.encode()) // len(text)


@pytest.mark.parametrize("compiled", [True, False])
def test_a_udf_sees_only_the_rows_that_reach_it(compiled):
    text = "SELECT CASE WHEN s <> '' THEN f(s) END, 1 + g(length(s)) FROM t"
    query = sb.sql(text, t=sb.Rows(["ab", "", None], "s"), f=checksum, g=lambda n: n * 2)
    with sb.configure(compile=compiled):
        assert query.collect() == [(checksum("ab"), 5), (None, 1), (None, None)]


def test_a_udfs_error_is_its_rows():
    query = sb.sql("SELECT f(s) FROM t", t=sb.Rows(["ab", None, ""], "s"), f=checksum)
    with pytest.raises(sb.StepError, match="ZeroDivisionError") as raised:
        query.collect()
    assert raised.value.row == {"s": ""}
    assert "zlib.crc32" in str(raised.value)
    forgiving = sb.sql("SELECT TRY(f(s)) FROM t", t=sb.Rows(["ab", ""], "s"), f=checksum)
    assert forgiving.collect() == [(checksum("ab"),), (None,)]


def test_a_preview_takes_a_udfs_value_as_it_is():
    split = lambda s: {"parts": list(map(zlib.crc32, s.encode().split()))}
    query = sb.sql("SELECT unnest((f(s)).parts) FROM t", t=sb.Rows(["a b"], "s"), f=split)
    assert query.preview().rows == [(zlib.crc32(b"a"),), (zlib.crc32(b"b"),)]


def test_the_plan_shows_python_only_where_a_udf_needs_it():
    def compiled(text, **functions):
        steps = outline([sb.sql(f"SELECT {text} FROM t", t=ages(), **functions).node])
        return {step.compiled for step in steps} - {None}

    assert compiled("upper(age)") == compiled("f(upper(age))", f=lambda s: s + "!") == {True}
    assert compiled("f(upper(age))", f=checksum) == {False}
    with sb.configure(compile=False):
        assert compiled("upper(age)") == {True}


def test_parameters_are_values():
    rows = sb.Rows([("a'; --", date(2020, 1, 1)), ("b", date(2021, 1, 1))], ["s", "d"])
    for condition, value in [
        ("s = ?", "a'; --"),
        ("s IN ?", {"a'; --", "c"}),
        ("s IN (?)", ("a'; --",)),
        ("d < ?", datetime(2020, 6, 1)),
        ("year(d) IN ?", range(2021)),
    ]:
        assert sb.sql(f"SELECT d FROM t WHERE {condition}", value, t=rows).collect() == [
            (date(2020, 1, 1),)
        ]
    assert sb.sql("SELECT s FROM t WHERE s IN ?", [], t=rows).collect() == []


@pytest.mark.parametrize(
    ("text", "message", "marked"),
    [
        ("uper(age)", "There is no function 'uper'. Did you mean 'upper'?", "uper(age"),
        ("1 + soundex(age)", "There is no function 'soundex'", "soundex(age"),
        ("strlen(age, 1)", "strlen cannot take 2 arguments", "strlen(age, 1"),
        ("age::UUID", "The type UUID is not supported", "age"),
        ("age COLLATE nocase", "is not supported", "age"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_not_supported_is_refused_at_its_place(text, message, marked):
    with pytest.raises(sb.PlanError) as raised:
        sb.sql(f"SELECT {text} FROM t", t=ages())
    first, _, line, marks, *_ = str(raised.value).splitlines()
    assert message in first
    assert line[marks.index("^") :].startswith(marked)


def test_a_step_runs_elsewhere_without_sqlglot_and_with_the_same_token():
    text = "CASE WHEN a IN (1, 2.5) THEN DATE '2020-01-31' + INTERVAL (a) MONTH END"
    function = call_for(text).function
    function.call(1)
    script = f"""
import pickle, sys
print(pickle.load(sys.stdin.buffer).call(1), "sqlglot" in sys.modules)
import sqlglot
from scaldbook.queries.scalars.translate import Translator
print(Translator().call(sqlglot.parse_one({text!r}, "duckdb"), output="result").function.token)
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps(function),
        capture_output=True,
        check=True,
    )
    assert done.stdout.decode().splitlines() == ["2020-02-29 00:00:00 False", function.token]
    others = ["a + 1", "a + 1.0", "a + 1e0", "a - 1", "a + 2"]
    assert len({call_for(each).function.token for each in others}) == len(others)


@pytest.mark.parametrize(
    ("text", "total", "strict"),
    [
        ("a < 1 AND b LIKE 'x%'", True, {0, 1}),
        ("a = 1 OR b = 1", True, set()),
        ("a IS NULL", True, set()),
        ("a IS NOT NULL", True, {0}),
        ("NOT (a = 1 AND b = 1)", True, set()),
        ("a NOT IN (1, 2)", True, {0}),
        ("coalesce(a, 0) = b", True, {1}),
        ("TRY_CAST(a AS INT) IS NULL", True, set()),
        ("a + 1 > b", False, {0, 1}),
        ("a::INT IS NULL", False, set()),
    ],
)
def test_the_planner_knows_what_is_safe(text, total, strict):
    function = call_for(text).function
    assert (function.movable, function.total, function.strict) == (True, total, strict)


def test_a_udf_or_a_random_number_stays_in_its_place():
    assert not call_for("f(a)", functions={"f": abs}).function.movable
    assert not call_for("random() < 0.5").function.movable


def test_readers_get_each_constant_in_the_types_that_it_may_meet():
    def tests(text):
        return [
            (place, op, *value) for place, op, value in leading_comparisons(call_for(text).function)
        ]

    assert repr(tests("a + 1 > 2 AND 0.5 > b")) == repr([(1, "<", Decimal("0.5"), 0.5)])
    assert tests("a <= DATE '1998-12-01' - INTERVAL 1 DAY") == [
        (0, "<=", datetime(1998, 11, 30), date(1998, 11, 30))
    ]
    assert tests("a IN ('c', 'a', NULL)") == [(0, ">=", "a"), (0, "<=", "c")]
    assert tests("a LIKE 'ab%c'") == [(0, ">=", "ab"), (0, "<", "ac")]
    assert tests("a = 1 OR a = 2") == tests("a ILIKE 'x%'") == tests("a NOT IN (1)") == []


def test_a_lambdas_leading_equalities():
    assert leading_equalities(capture(lambda a, b, c: c == a and b > 1 and a == b)) == [(2, 0)]
    assert leading_equalities(capture(lambda a, b=1: a == b)) == []

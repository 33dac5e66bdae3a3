import math
import random
import sqlite3
import sys
import warnings
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pytest

import scaldbook as sb
from scaldbook import Database, PlanError, ReadError, StepError
from scaldbook.formats.base import RereadError
from scaldbook.values.codec import to_rows
from tests.formats.support import assert_same, read
from tests.stores.support import OPERATORS, check_pushdown, rows_of, splits_of


def fill(db, rows, table="t"):
    db.run(
        f"CREATE TABLE {table} (n integer, k integer, s text); INSERT INTO {table} SELECT n, "
        f"CASE WHEN n % 7 > 0 THEN n * n % 50 END, 'row ' || n FROM {db.numbers.format(rows)}"
    )
    return [(n, n * n % 50 if n % 7 else None, f"row {n}") for n in range(1, rows + 1)]


def test_a_table_with_no_key_splits_and_keeps_its_order(db):
    expected = fill(db, 3000)
    splits = splits_of(db.tap("t")._source(), 5)
    assert len(splits) >= 5
    assert max(len(rows_of([split])) for split in splits) < 1000
    assert rows_of(splits) == expected == db.tap("t").collect()
    assert db.tap("t").count() == db.tap("t").to_polars().height == 3000
    assert read(db.tap("t"), fields=["s"]) == [row[2:] for row in expected]


@pytest.mark.parametrize("key", ["k", "s"])
def test_a_query_splits_by_a_key_with_nulls_and_repeats(db, key):
    expected = fill(db, 2000)
    query = "SELECT * FROM t -- all of it\n;"
    splits = splits_of(db.tap(query=query, key=key)._source(), 4)
    rows = rows_of(splits)
    assert len(splits) >= 4
    assert sorted(rows) == expected
    keys = [row["nks".index(key)] for row in rows]
    assert keys == sorted(keys, key=lambda value: (value is None, value))
    assert len(splits_of(db.tap(query=query)._source(), 4)) == 1


def test_a_query_keeps_its_order_and_cannot_write(db):
    expected = fill(db, 1500)
    assert db.tap(query="SELECT * FROM t ORDER BY n DESC").collect() == expected[::-1]
    for query in ["DELETE FROM t RETURNING n", "SELECT 1; DELETE FROM t"]:
        with pytest.raises(ReadError):
            db.tap(query=query).collect()
    assert db.lines("SELECT count(*) FROM t") == ["1500"]


def test_a_query_with_parameters_previews_splits_and_writes(db):
    expected = fill(db, 2000)
    query = "SELECT * FROM t WHERE n > :low AND n <= 3 * :low AND s <> :s; /* :not */ -- it's"
    tap = db.tap(query=query, params={"low": 500, "s": "row 501"}, key="n")
    splits = splits_of(tap._source(), 40)
    assert len(splits) > 1
    assert rows_of(splits) == expected[501:1500]
    assert tap.preview().rows[0] == expected[501]
    other = db.tap(query=query, params={"low": 1, "s": "' OR ''='"}, key="n")
    assert other.preview().rows == other.filter(lambda n: n > 0).collect() == expected[1:3]
    db.tap(query="SELECT :n AS n", params={"n": 0}).write(db.tap("t", mode="append")).run()
    assert db.lines("SELECT count(*) FROM t") == ["2001"]


def test_a_parameter_equals_what_a_sink_stored(db):
    values = [True, -(2**63), 0.1 + 0.2, "é'; -- :a \\", b"\0'", date(24, 2, 29), time(1, 2, 3, 4)]
    values += [datetime(2024, 1, 1), datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=2)))]
    values += [timedelta(-400, 0, 1), ['"\\', "NULL", None], [1, 2], {"a": "'"}]
    values += [Decimal("1.10"), 2**70, [date.min], [b"\\"]] * db.url.startswith("postgres")
    params = {f"p{at}": value for at, value in enumerate(values)}
    sb.Rows([params]).write(db.tap("t")).run()
    query = f"SELECT {', '.join(f'{name} = :{name} AS {name}' for name in params)} FROM t"
    assert db.tap(query=query, params=params).collect() == [(True,) * len(values)]


@pytest.mark.parametrize(
    ("test", "value", "expected"),
    [
        ("n IN (:v)", (1, 3), [1, 3]),
        ("n in :v", {2}, [2]),
        ("n IN (:v)", np.array([2]), [2]),
        ("n IN (:v)", 2, [2]),
        ("n IN (:v, 3)", 2, [2, 3]),
        ("n IN (:v)", [], []),
        ("n NOT IN ( :v )", [], [1, 2, 3]),
        ("s not in (:v)", ["row 1", "')"], [2, 3]),
        (":v IS NULL OR n = :v", None, [1, 2, 3]),
    ],
)
def test_lists_and_none_as_parameters(db, test, value, expected):
    fill(db, 3)
    tap = db.tap(query=f"SELECT n FROM t WHERE {test} ORDER BY n", params={"v": value})
    assert tap.collect() == [(n,) for n in expected]


def test_only_a_bare_colon_starts_a_parameter(postgres):
    query = (
        "SELECT ':a' AS \":b\", E'\\':c' AS c, $x$:d;$x$ AS d, (ARRAY[:n, 5])[1:n] AS e, "
        ":day::date AS f FROM (SELECT 1::int AS n) AS one -- :g"
    )
    rows = postgres.tap(query=query, params={"n": 4, "day": "2024-01-02"}).collect()
    assert rows == [(":a", "':c", ":d;", [4], date(2024, 1, 2))]


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        (None, "`params` has no `a`"),
        ({"a": 1, "b": 2}, "has no :b"),
        ([1], "is a dict"),
        ({"a": object()}, "No SQL type fits :a"),
        ({"a": Decimal(1)}, "compare :a as text"),
        ({"a": math.nan}, "NaN"),
    ],
)
def test_bad_parameters(sqlite, params, cause):
    fill(sqlite, 1)
    with pytest.raises((PlanError, ReadError), match=cause):
        sqlite.tap(query="SELECT :a AS a", params=params).collect()


def test_tables_that_split_by_their_primary_key(sqlite, postgres):
    postgres.run(
        "CREATE TABLE t (n int PRIMARY KEY) PARTITION BY HASH (n);"
        "CREATE TABLE a PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);"
        "CREATE TABLE b PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1)"
    )
    sqlite.run("CREATE TABLE t (n int PRIMARY KEY) WITHOUT ROWID")
    for db in (sqlite, postgres):
        db.run(f"INSERT INTO t SELECT n * n FROM {db.numbers.format(900)}")
        splits = splits_of(db.tap("t")._source(), 3)
        assert len(splits) >= 3
        assert rows_of(splits) == [(n * n,) for n in range(1, 901)]


def test_tasks_share_one_snapshot(postgres):
    expected = fill(postgres, 3000)
    with postgres.tap("t")._source().pinned() as source:
        first, *others = splits_of(source, 4)
        rows = rows_of([first])
        postgres.run("UPDATE t SET s = 'moved' WHERE n < 500; DELETE FROM t WHERE n > 2500")
        assert rows + rows_of(others) == expected
        postgres.run("TRUNCATE t")
        with pytest.raises(ReadError, match="replaced or rewritten"):
            rows_of(others)


def test_a_run_is_consistent_while_another_client_writes(db, monkeypatch):
    before = fill(db, 2000)
    source = type(db.tap("t")._source())
    splits = source.splits

    def plan_and_then_write(*arguments):
        planned = splits(*arguments)
        db.run("UPDATE t SET s = 'new' WHERE n IN (1, 2000)")
        return planned

    monkeypatch.setattr(source, "splits", plan_and_then_write)
    with sb.configure(partition_bytes=10_000), warnings.catch_warnings(action="ignore"):
        rows = db.tap("t").collect()
    after = [(n, k, "new" if n in (1, 2000) else s) for n, k, s in before]
    assert rows == (after if db.url.startswith("sqlite") else before)


def test_a_run_holds_no_connection_afterwards(postgres):
    fill(postgres, 10)
    with pytest.raises(StepError) as _kept_with_its_traceback:
        postgres.tap("t").map(x=lambda k: k + 1).collect()
    open_transactions = (
        "SELECT count(*) FROM pg_stat_activity "
        "WHERE application_name = 'scaldbook' AND state = 'idle in transaction'"
    )
    assert postgres.lines(open_transactions) == ["0"]


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_sqlite_is_read_again_in_one_piece_if_it_changes(sqlite, journal):
    sqlite.run(f"PRAGMA journal_mode = {journal}")
    expected = fill(sqlite, 3000)
    first, *others = splits_of(sqlite.tap("t")._source(), 4)
    assert rows_of([first, *others]) == expected
    sqlite.run("DELETE FROM t WHERE n IN (1, 3000)")
    with pytest.raises(RereadError) as reread:
        rows_of(others)
    (whole,) = splits_of(reread.value.source, 4)
    assert rows_of([whole]) == expected[1:-1]


def test_a_connection_of_the_user_s_keeps_its_write_ahead_log(sqlite):
    with closing(sqlite3.connect(sqlite.path, isolation_level=None)) as own:
        own.executescript("PRAGMA journal_mode = wal; CREATE TABLE t(n); INSERT INTO t VALUES (1)")
        cached = sqlite.tap("t").cache()
        assert cached.collect() == [(1,)]
        own.execute("UPDATE t SET n = 2")
        assert cached.collect() == [(2,)]
        sb.Rows([3], "n").write(sqlite.tap("u")).run()
        own.execute("INSERT INTO t SELECT n FROM u")
        assert cached.uncache().collect() == [(2,), (3,)]
        assert own.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_sample_is_small_spread_and_repeatable(db):
    expected = fill(db, 40_000)
    source = db.tap("t")._source()
    sample = source.sample(2**14)
    rows = to_rows(sample.frame)
    assert not sample.complete
    assert 100 < len(rows) < 2000
    assert rows == [expected[n - 1] for n, _, _ in rows] == sorted(rows)
    assert {n * 4 // 40_001 for n, _, _ in rows} == {0, 1, 2, 3}
    assert to_rows(source.sample(2**14).frame) == rows
    assert source.sample(2**24).complete
    assert not db.tap(query="SELECT * FROM t")._source().sample(2**14).complete


def test_a_preview_sees_a_change(db):
    fill(db, 1)
    tap = db.tap("t")
    assert (tap.preview().rows, tap.preview().kind) == ([(1, 1, "row 1")], "exact")
    db.run("UPDATE t SET k = 2")
    assert tap.preview().rows == [(1, 2, "row 1")]


def test_a_preview_stops_waiting_for_a_slow_query(db):
    fill(db, 1000)
    query = "SELECT sum(a.n * 1.0 + b.n + c.n + d.n) AS n FROM t a, t b, t c, t d WHERE a.n > :n"
    source = db.tap(query=query, params={"n": 0})._source()
    with sb.configure(preview_seconds=0.02), pytest.raises(ReadError, match="waiting") as error:
        source.sample(1000)
    assert error.value.uncertain


def test_postgres_types(postgres):
    cases = {
        "1.50::numeric": Decimal("1.50"),
        "1e50::numeric": Decimal(10**50),
        "'NaN'::numeric": Decimal("NaN"),
        "1::smallint": 1,
        "0.5::real": 0.5,
        "'a'::char(3)": "a  ",
        "'2024-03-01 12:00+02'::timestamptz": datetime(2024, 3, 1, 10, tzinfo=UTC),
        "'infinity'::timestamp": "infinity",
        "'-infinity'::date": "-infinity",
        "'0001-01-01'::date": date.min,
        "'24:00'::time": "24:00:00",
        "'01:02:03.000004'::time": time(1, 2, 3, 4),
        "'01:02+03'::timetz": "01:02:00+03",
        "'-1 day 1 microsecond'::interval": timedelta(-1, 0, 1),
        "'1 month'::interval": "P1M",
        "'{\"a\": [1, 2.5, null]}'::jsonb": {"a": [1, 2.5, None]},
        "'12345678901234567890123'::json": 12345678901234567890123,
        f"'{(uuid := 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11')}'::uuid": uuid,
        "'10.0.0.0/8'::inet": "10.0.0.0/8",
        "ARRAY[1, NULL]": [1, None],
        "'{}'::text[]": [],
        "ARRAY[[1, 2], [3, 4]]": [[1, 2], [3, 4]],
        "ARRAY[1.5, 2.25]": [Decimal("1.5"), Decimal("2.25")],
        "ARRAY['1 hour'::interval]": [timedelta(hours=1)],
        "ARRAY['infinity'::date]": ["infinity"],
        "ARRAY['ok'::mood]": ["ok"],
        "'ok'::mood": "ok",
        "7::positive": 7,
        "int4range(1, 3)": "[1,3)",
        "(1, 'a')::pair": "(1,a)",
    }
    columns = ", ".join(f"{sql} AS c{at}" for at, sql in enumerate(cases))
    postgres.run(
        "CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE pair AS (n int, s text); "
        f"CREATE DOMAIN positive AS int; CREATE TABLE t AS SELECT {columns}; "
        "INSERT INTO t DEFAULT VALUES"
    )
    values, nones = postgres.tap("t").collect()
    assert_same(values, cases.values())
    assert set(nones) == {None}


@pytest.mark.parametrize("declared", ["", "INTEGER", "NUMERIC", "BLOB"])
def test_sqlite_keeps_each_value_in_its_own_class(sqlite, declared):
    sqlite.run(
        f"CREATE TABLE t (v {declared});"
        f"INSERT INTO t SELECT NULL FROM {sqlite.numbers.format(1100)};"
        "INSERT INTO t VALUES (9007199254740993), (0.1), ('a'), (x'ff'), ('')"
    )
    expected = [(None,)] * 1100 + [(2**53 + 1,), (0.1,), ("a",), (b"\xff",), ("",)]
    assert_same(sqlite.tap("t").collect(), expected)
    assert_same(sqlite.tap(query="SELECT v FROM t").collect(), expected)


def test_sqlite_values_that_do_not_fit_their_declared_type_stay_as_stored(sqlite):
    sqlite.run(
        "CREATE TABLE t (b BOOLEAN, d DATE, at DATETIME, rowid TEXT); INSERT INTO t VALUES "
        "(1, '2024-02-29', '2024-01-01T10:00+02:00', 'z'), (2, 'soon', 1700000000, 'a')"
    )
    zoned = datetime(2024, 1, 1, 10, tzinfo=timezone(timedelta(hours=2)))
    expected = [(True, date(2024, 2, 29), zoned, "z"), (2, "soon", 1700000000, "a")]
    assert_same(sqlite.tap("t").collect(), expected)
    sqlite.run("UPDATE t SET rowid = CAST(x'ff' AS TEXT)")
    with pytest.raises(ReadError, match="not UTF-8"):
        sqlite.tap("t").collect()


def test_a_pushed_filter_skips_only_what_python_would_drop(db):
    is_sqlite = db.url.startswith("sqlite")
    text = "text COLLATE NOCASE" if is_sqlite else 'text COLLATE "und-x-icu"'
    odd = "('x', 'y', x'00', 5), (2.5, 1e999, '5', 'later')"
    db.run(
        f"CREATE TABLE t (i bigint, f double precision, s {text}, d date); INSERT INTO t VALUES "
        "(1, 1, 'a', '2024-01-01'), (NULL, 2.5, 'B', NULL), (3, NULL, 'é', '2024-06-01'), "
        "(9007199254740993, 9007199254740992, NULL, '2023-01-01'), (0, -1, 'A', '2024-01-02'), "
        + (odd if is_sqlite else "(2, 'NaN', 'b''; --', 'infinity')")
    )
    constants = {
        "i": [1, 2, 2.5, True, 2.0**53, 2**70, "x"],
        "f": [1, 2.5, 2**53 + 1, math.inf],
        "s": ["a", "B", "b'; --", "\0", 5],
        "d": [date(2024, 1, 2), datetime(2024, 1, 1), "2024-01-01"],
    }
    tests = [(f, op, value) for f in constants for value in constants[f] for op in OPERATORS]
    rng = random.Random(0)
    lists = [[test] for test in tests] + [rng.sample(tests, 2) for _ in range(20)]
    assert check_pushdown(db.tap("t"), lists) >= 10
    with pytest.raises(StepError):
        db.tap("t").filter(lambda i: i > 1).collect()


def test_bad_arguments_and_missing_things(db, tmp_path):
    fill(db, 1)
    with pytest.raises(ReadError, match=r"no such table: nope|\"nope\" does not exist"):
        db.tap("nope").collect()
    with pytest.raises(PlanError, match="`key` is `id`"):
        db.tap("t", key="id").collect()
    tap = db.tap("t").filter(lambda n: n > 0)
    db.run("ALTER TABLE t ADD late integer")
    with pytest.raises(ReadError, match="`late` is new"):
        tap.collect()


def test_a_read_makes_no_sqlite_file(tmp_path):
    with pytest.raises(ReadError, match="There is no file"):
        Database(tmp_path / "gone.db", "t").collect()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "arguments",
    [("a.db",), ("a.db", "t", "SELECT 1"), ("mysql://h/d", "t"), (":memory:", "t"), ("a.db", 1)],
)
def test_arguments_are_checked(arguments):
    with pytest.raises(PlanError):
        Database(*arguments)


def test_a_missing_driver_names_its_extra(sqlite, monkeypatch):
    fill(sqlite, 1)
    monkeypatch.setitem(sys.modules, "adbc_driver_sqlite", None)
    with pytest.raises(PlanError, match=r"scaldbook\[databases\]"):
        sqlite.tap("t").collect()

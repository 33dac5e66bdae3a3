import math
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

import scaldbook as sb
from scaldbook import Database, PlanError, Rows, StepError, WriteError
from scaldbook.formats.database import sink
from scaldbook.formats.database.postgres import sink as postgres_sink
from tests.formats.support import assert_same, frame, shipped, write
from tests.stores.support import run_until_killed

EXACT = {
    "bool": [True, False],
    "int": [-(2**63), 2**63 - 1],
    "float": [0.1, -math.inf],
    "text": ["", "007 'q' \"d\"\t\n\\N é😀"],
    "bytes": [b"", b"\0\xff"],
    "decimal": [Decimal("1.10"), Decimal("-0.05")],
    "scales": [Decimal("1.1"), Decimal("1234567890123456789012345678901234567890.123")],
    "date": [date.min, date.max],
    "time": [time(0), time(23, 59, 59, 999999)],
    "naive": [datetime(1, 1, 1), datetime(2024, 2, 29, 1, 2, 3, 456000)],
    "aware": [datetime(1969, 1, 1, tzinfo=UTC), datetime(2024, 1, 1, 0, 0, 0, 1, tzinfo=UTC)],
    "duration": [timedelta(-400, 0, 1), timedelta(0)],
    "list": [[1, None], []],
    "words": [["", "NULL", None], ["a,b"]],
    "nested": [[[1], [2, 3]], [[]]],
    "dict": [{"a": 1e30, "b": {"c": [1.0, "e+"]}}, {"z": None}],
    "mixed": [1, "1"],
    "none": [None, None],
}


@pytest.fixture(autouse=True)
def each_batch_apart(monkeypatch):
    monkeypatch.setattr(sink, "_BATCH_BYTES", 0)


def saved(db, rows, fields="n", mode="error"):
    Rows(rows, fields).write(db.tap("t", mode=mode)).run()


@pytest.mark.parametrize("sizes", [{}, {"part_rows": 1}, {"batch_rows": 1}])
def test_values_come_back(db, sizes):
    first, second = zip(*EXACT.values(), strict=True)
    rows = [(None,) * len(EXACT), first, second]
    write(db.tap("t"), EXACT, rows, **sizes)
    write(db.tap("t", mode="append"), EXACT, rows)
    assert_same(db.tap("t").collect(), rows + rows)
    assert db.tables() == ["t"]


@pytest.mark.parametrize("part_rows", [1, 2])
def test_values_that_come_back_equal(db, part_rows):
    paris = datetime(2024, 7, 1, 12, tzinfo=ZoneInfo("Europe/Paris"))
    rows = [(1, 2**70, paris, [], [1]), (0.5, 1, paris.astimezone(UTC), [2], ["a"])]
    write(db.tap("t"), "abcde", rows, part_rows)
    assert db.tap("t").collect() == rows


@pytest.mark.parametrize(
    "values",
    [
        [1, date.min],
        [2**60 + 1, 0.5],
        [datetime(2024, 1, 1), datetime(2024, 1, 1, tzinfo=UTC)],
        [{1: 2}],
        [{"a": math.nan}],
        [{"a": date.min}],
        [math.nan, "a"],
        [{1, 2}],
        [uuid.UUID(int=1)],
        [pd.Timestamp(1)],
    ],
    ids=repr,
)
def test_values_that_would_change_are_refused(db, values):
    db.run("CREATE TABLE other (n integer)")
    for part_rows in (1, 2):
        with pytest.raises(WriteError, match="`v`"):
            write(db.tap("t"), "v", [(value,) for value in values], part_rows)
    assert db.tables() == ["other"]


def test_what_only_one_of_them_holds(sqlite, postgres):
    for db, other, value in [(postgres, sqlite, math.nan), (sqlite, postgres, "a\0b")]:
        saved(db, [value])
        assert_same(db.tap("t").collect(), [(value,)])
        with pytest.raises(WriteError, match="`n` holds"):
            saved(other, [value], mode="replace")


def test_names_stay_names(db):
    table, fields = 'x"; DROP TABLE other; --', ['a"b', "select", "?", "$1", "a.b", "*", "{}", "é"]
    db.run("CREATE TABLE other (n integer)")
    rows = [tuple(range(8))]
    for mode in ("error", "replace", "append"):
        Rows(rows, fields).write(db.tap(table, mode=mode)).run()
    tap = db.tap(table, key="{}")
    assert (tap.fields, tap.filter('a"b', lambda v: v == 0).collect()) == (tuple(fields), rows * 2)
    assert db.tables() == ["other", table]


def test_postgres_names(postgres):
    Rows([1], "n").write(postgres.tap((postgres.schema, "A.b"))).run()
    assert postgres.lines('SELECT n FROM "A.b"') == ["1"]
    assert postgres.tap(f"{postgres.schema}.A.b").collect() == [(1,)]
    with pytest.raises(WriteError, match="would cut the name"):
        saved(postgres, [1], "n" * 64)


def test_an_empty_result_keeps_its_types(db):
    Rows([(1, "a")], ["n", "s"]).filter(lambda n: n > 1).write(db.tap("t")).run()
    assert (db.tap("t").fields, db.tap("t").collect()) == (("n", "s"), [])
    saved(db, [(2, "b")], ["n", "s"], "append")
    assert db.tap("t").collect() == [(2, "b")]


def test_an_existing_table_is_refused_before_any_work(db):
    assert db.tap("t")._sink().effect() == "create"
    saved(db, [1])
    assert db.tap("t")._sink().effect() == "refuse"
    failing = Rows([0], "n").map(n=lambda n: 1 // n)
    with pytest.raises(WriteError, match='mode="replace"'):
        failing.write(db.tap("t")).run()
    with pytest.raises(WriteError, match="no column `m`"):
        failing.rename(m="n").write(db.tap("t", mode="append")).run()
    with pytest.raises(StepError):
        failing.write(db.tap("t", mode="replace")).run()
    assert (db.lines("SELECT n FROM t"), db.tables()) == (["1"], ["t"])


def test_replace_remakes_only_a_bare_table(db):
    saved(db, [1])
    saved(db, [("a", 0.5)], ["n", "m"], "replace")
    assert db.lines("SELECT * FROM t") == ["a|0.5"]
    extras = ["CREATE VIEW v AS SELECT n FROM t", "CREATE UNIQUE INDEX i ON t (n)"]
    extras += ["GRANT SELECT ON t TO PUBLIC"] * db.url.startswith("postgres")
    for extra in extras:
        db.run(f"DROP VIEW IF EXISTS v; DROP TABLE t; CREATE TABLE t (n text); {extra}")
        saved(db, ["b"], mode="replace")
        for rows, field in [(["c"], "m"), ([1], "n")]:
            with pytest.raises(WriteError, match=r"drop"):
                saved(db, rows, field, "replace")
        assert db.lines("SELECT * FROM t") == ["b"]
    if db.url.startswith("postgres"):
        assert db.lines("SELECT has_table_privilege('public', 't', 'SELECT')") == ["t"]


def test_a_constraint_that_fails_leaves_the_old_rows(db):
    clause = "ON CONFLICT IGNORE" * db.url.startswith("sqlite")
    db.run(f"CREATE TABLE t (n integer UNIQUE {clause}, d text DEFAULT 'x')")
    saved(db, [1], mode="append")
    for mode in ("replace", "append"):
        with pytest.raises(WriteError, match=r"(?i)unique"):
            write(db.tap("t", mode=mode), "n", [(2,), (3,), (2,)], part_rows=1)
    db.run("CREATE TABLE child (n integer REFERENCES t (n) ON DELETE CASCADE)")
    with pytest.raises(WriteError, match="foreign key in child"):
        saved(db, [5], mode="replace")
    assert (db.lines("SELECT * FROM t"), db.tables()) == (["1|x"], ["child", "t"])


@pytest.mark.parametrize(
    ("store", "declared", "fits", "changes"),
    [
        ("postgres", "integer", 2.0, 2.5),
        ("postgres", "real", 1.1, 1.123456789012),
        ("postgres", "double precision", 3, 2**53 + 1),
        ("postgres", "numeric(5, 2)", Decimal("1.5"), Decimal("1.555")),
        ("postgres", "numeric(30, 20)", 0.1 + 0.2, 1e-25),
        ("postgres", "varchar(3)", "abc", "abcd"),
        ("postgres", "timestamp(0)", datetime(2024, 1, 1), datetime(2024, 1, 1, 0, 0, 0, 1)),
        ("postgres", "timestamptz", datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 1)),
        ("postgres", "date", date.min, datetime(2024, 1, 1, 5)),
        ("postgres", "uuid", str(uuid.UUID(int=1)), 1),
        ("postgres", "integer[]", [1], [1.5]),
        ("postgres", "jsonb", "text", date.min),
        ("sqlite", "INTEGER", 2, "007"),
        ("sqlite", "REAL", 3, 2**53 + 1),
        ("sqlite", "VARCHAR(9)", "7", 7),
        ("sqlite", "STRING", "a", "007"),
        ("sqlite", "DECIMAL(9, 2)", Decimal("1.50"), Decimal("0.12345678901234567891")),
    ],
)
def test_a_column_takes_only_values_that_it_keeps(request, store, declared, fits, changes):
    db = request.getfixturevalue(store)
    db.run(f"CREATE TABLE t (n {declared})")
    write(db.tap("t", mode="append"), "n", [(fits,)])
    with pytest.raises(WriteError, match="would change"):
        write(db.tap("t", mode="append"), "n", [(changes,)])
    ((stored,),) = db.tap("t").collect()
    assert stored == fits or float(stored) == pytest.approx(fits, rel=1e-7)


def test_a_retried_task_adds_no_rows_and_another_run_leaves_it_alone(db):
    output = db.tap("t", mode="append")._sink().begin(("n",))
    shipped(output).write_part(0, [frame([(1,)], "n")])
    receipt = shipped(output).write_part(0, [frame([(1,)], "n")])
    saved(db, [0])
    output.commit([receipt])
    assert (db.lines("SELECT n FROM t"), db.tables()) == (["0", "1"], ["t"])


def test_a_killed_commit_leaves_the_old_rows_and_the_next_run_clears_up(db):
    saved(db, [1])
    script = """
from scaldbook.formats.database.session import Session
run = Session.run
Session.run = lambda self, sql: die() if sql == "COMMIT" and emptied else (
    emptied.extend(["yes"] * sql.startswith(("DELETE", "TRUNCATE"))) or run(self, sql))
emptied = []
sb.Rows(range(200_000), "n").write(sb.Database(sys.argv[1], "t", mode="replace")).run()
"""
    run_until_killed(script, db.url)
    assert db.tap("t").collect() == [(1,)]
    assert len(db.tables()) > 1
    if db.url.startswith("postgres"):  # The server has yet to notice that the run is dead.
        key = int(db.tables()[0].split("_")[2])
        db.run(f"SELECT pg_advisory_xact_lock({key})")
    saved(db, [2], mode="append")
    assert (db.lines("SELECT n FROM t"), db.tables()) == (["1", "2"], ["t"])


def test_a_commit_of_many_parts_locks_few_tables(postgres, monkeypatch):
    monkeypatch.setattr(postgres_sink, "_MOST_PIECES", 2)
    rows = [(None,) * len(EXACT), *zip(*EXACT.values(), strict=True)] * 2
    write(postgres.tap("t"), EXACT, rows, part_rows=1)
    assert_same(postgres.tap("t").collect(), rows)
    postgres.run(
        "CREATE FUNCTION held() RETURNS bigint LANGUAGE sql AS $$SELECT count(DISTINCT relation) "
        "FROM pg_locks WHERE pid = pg_backend_pid() AND relation::regclass::text ~ '^_sc'$$;"
        "CREATE TABLE u (n real, held bigint DEFAULT held())"
    )
    write(postgres.tap("u", mode="append"), "n", [(1,), (None,), (0.5,)], part_rows=1)
    assert postgres.lines("SELECT * FROM u") == ["1|1", "|1", "0.5|1"]
    assert postgres.tables() == ["t", "u"]


def test_rows_that_a_server_lost_are_noticed(postgres):
    output = postgres.tap("t")._sink().begin(("n",))
    (piece,) = output.write_part(0, [frame([(1,)], "n")])
    postgres.run(f"TRUNCATE {piece.name}")
    with pytest.raises(WriteError, match="lost staged rows"):
        output.commit([[piece]])
    assert postgres.tables() == []


def test_a_job_may_not_write_its_input(db):
    db.run("CREATE TABLE t (n integer); INSERT INTO t VALUES (1); CREATE VIEW v AS SELECT * FROM t")
    same = db.url.replace("127.0.0.1", "localhost").removeprefix("sqlite:///")
    for source in [db.tap("t"), db.tap("v"), db.tap(query="SELECT max(n) AS n FROM v")]:
        with pytest.raises(PlanError, match="the job's input"):
            source.write(Database(same, "t", mode="append")).run()
    with pytest.raises(PlanError, match="another sink"):
        Rows([1], "n").write(db.tap("u")).write(Database(same, "u", mode="append")).run()
    with sb.configure(partition_bytes=1):
        db.tap("v").write(db.tap("u")).write(db.tap("w")).run()
    assert db.lines("SELECT * FROM u, w") == ["1|1"]

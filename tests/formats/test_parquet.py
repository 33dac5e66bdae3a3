import operator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from math import nan

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scaldbook import Avro
from scaldbook.dsl.taps import Parquet, Rows
from scaldbook.errors import ReadError, WriteError
from scaldbook.formats.base import Condition, Request
from scaldbook.values.codec import to_column
from tests.formats.support import assert_same, read, read_every_way, write

OPERATORS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, ">": operator.gt}


@pytest.fixture
def table(tmp_path):
    def save(columns, name="data.parquet", **options):
        pq.write_table(pa.table(columns), tmp_path / name, **options)
        return tmp_path / name

    return save


def test_rows_and_types_are_the_files(table):
    columns = {"*": pa.array(range(50), pa.int32()), "^a$": [[str(n)] for n in range(50)]}
    tap = Parquet(table(columns, row_group_size=7))
    assert read_every_way(tap) == [(n, [str(n)]) for n in range(50)]
    assert read_every_way(tap, fields=["^a$"]) == [([str(n)],) for n in range(50)]
    assert read_every_way(tap, fields=[]) == [()] * 50
    splits = tap._source().splits(Request(("*",)), 1)
    assert len(splits) == 50
    assert next(splits[0].read()).dtypes == [pl.Int32]


def test_files_line_up_by_name(table, tmp_path):
    table({"a": [1], "b": ["x"]}, "1.parquet")
    table({"a": pa.array([], pa.int8())}, "2.parquet")
    table({"c": [True], "a": [2.5]}, "3.parquet")
    assert_same(read(Parquet(tmp_path)), [(1, "x", None), (2.5, None, True)])


def test_row_groups_are_skipped(table):
    tap = Parquet(table({"n": range(100), "s": [f"{n:03}" for n in range(100)]}, row_group_size=10))
    assert len(read(tap, conditions=[Condition("n", ">=", 74.5)])) == 30  # By bounds alone.
    assert len(read(tap, conditions=[Condition("n", ">=", 75)])) == 25
    assert len(read(tap, conditions=[Condition("n", ">", 5), Condition("s", "==", "042")])) == 1
    assert read(tap, conditions=[Condition("n", "<", -0.5)]) == []


def outcome(rows, conditions):
    try:
        return [row for row in rows if all(OPERATORS[op](row[0], v) for _, op, v in conditions)]
    except TypeError:
        return "raises"


@pytest.mark.parametrize(
    "values",
    [
        [1, 2, None, 4],
        [nan, 1.0, 9.0, nan],
        pa.array([0.1, 0.1, 9, 9], pa.float32()),
        pa.array([1, 2, 2**63, 2**64 - 1], pa.uint64()),
        ["a", "é", "😀", "\uffff"],
        [date(2024, 1, day) for day in (1, 2, 3, 4)],
        [datetime(2024, 1, day, tzinfo=UTC) for day in (1, 2, 3, 4)],
        pa.array([1001, 1002, 2001, 2002], pa.timestamp("ns")),
        [timedelta(microseconds=n) for n in (1, 2, 3, 4)],
        [Decimal(n) for n in (1, 2, 3, 4)],
    ],
    ids=lambda values: str(pa.array(values).type),
)
def test_skipping_never_changes_what_a_filter_does(table, values):
    source = Parquet(table({"v": values}, row_group_size=2))._source()
    rows = read(source)
    probes = [0, 3, 0.1, 2**63, "é", date(2024, 1, 3), datetime(2024, 1, 3), None]
    for value in probes + [value for (value,) in rows]:
        for op in OPERATORS:
            conditions = [Condition("v", op, value)]
            kept = read(source, conditions=conditions)
            assert outcome(kept, conditions) == outcome(rows, conditions), conditions


def test_an_earlier_test_that_would_raise_prevents_skipping(table):
    tap = Parquet(table({"a": [None, 1], "b": [1, 2]}))
    assert read(tap, conditions=[Condition("a", ">", 0), Condition("b", ">", 5)]) == [(None, 1)]


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", b"PAR1" + b"\0" * 50 + b"PAR1"])
def test_a_file_that_is_not_parquet(save, content):
    with pytest.raises(ReadError, match="bad"):
        read(Parquet(save(content, "bad.parquet")))


def test_a_file_cannot_pass_for_pickles(tmp_path):
    pl.DataFrame({"v": to_column([{1}])}).write_parquet(tmp_path / "v.parquet")
    with pytest.raises(ReadError, match="reserved"):
        read(Parquet(tmp_path))


@pytest.mark.parametrize("name", ["out.parquet", "out"])
@pytest.mark.parametrize("part_rows", [1, 2, 9])
def test_the_output_has_one_schema(tmp_path, name, part_rows):
    rows = [
        (None, 1, [], {"a": None}, None),
        (1, 2.5, [1], {"a": 1}, None),
        (2, 3, [0.5], None, None),
    ]
    write(Parquet(tmp_path / name), ["*", "x", "list", "dict", "none"], rows, part_rows, 1)
    files = [str(path) for path in tmp_path.rglob("*.parquet")]
    assert len({pq.read_schema(file) for file in files}) == 1
    # One by one, as DuckDB on a busy machine can give several files out of order.
    assert [row for file in sorted(files) for row in duckdb.read_parquet(file).fetchall()] == rows
    assert read(Parquet(tmp_path / name)) == rows


@pytest.mark.parametrize("name", ["out.parquet", "out"])
@pytest.mark.parametrize("part_rows", [1, 2])
@pytest.mark.parametrize(
    "values", [(1, "a"), (2**53 + 1, 0.5), (True, 1), ([1], ["a"]), (object(), object()), ({}, {})]
)
def test_what_no_type_fits_names_its_field(tmp_path, name, part_rows, values):
    with pytest.raises(WriteError, match="`odd`"):
        write(Parquet(tmp_path / name), ["odd"], [(value,) for value in values], part_rows)
    assert list(tmp_path.iterdir()) == []


def test_a_split_is_decoded_a_few_row_groups_at_a_time(table, monkeypatch):
    monkeypatch.setattr("scaldbook.formats.parquet.source._DECODED_ROWS", 25)
    source = Parquet(table({"n": range(100)}, row_group_size=10))._source()
    [split] = source.splits(Request(("n",)), 2**30)
    batches = [batch["n"].to_list() for batch in split.read()]
    assert batches == [list(range(start, min(100, start + 30))) for start in (0, 30, 60, 90)]


def test_a_preview_names_a_field_that_a_run_will_refuse(tmp_path):
    written = Rows([50667, "07743"], "zip").write(Parquet(tmp_path / "a.parquet"))
    (note,) = written.preview().notes
    assert written.debug().preview().notes == [note]
    assert "will fail in a full run: `zip` holds values of type int, str" in note
    assert not list(tmp_path.iterdir())
    with pytest.raises(WriteError, match="`zip` holds values of type int, str"):
        written.run()


@pytest.mark.parametrize("values", [[1, 2.5, None], [(1, "a")], [{"a": 1}, {"b": 2}], [{1}]])
def test_a_preview_says_nothing_of_values_that_fit(tmp_path, values):
    rows, tap = Rows(list(enumerate(values)), ["n", "v"]), Parquet(tmp_path / "a.parquet")
    for written in (rows.write(tap), rows.typed().write(tap)):
        assert written.preview().notes == []
        written.run()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([Decimal(1) / 3, Decimal(10**14)], "Decimals that need over 38 digits"),
        ([{Decimal(1) / 3, Decimal(10**14)}], "Decimals that need over 38 digits"),
        ([time(1, tzinfo=UTC), None], "times of day with a zone"),
    ],
)
def test_values_that_no_column_keeps_are_refused(tmp_path, values, cause):
    rows = Rows([(value,) for value in values], "v")
    assert cause in rows.write(Parquet(tmp_path / "a")).preview().notes[0]
    for tap in Parquet(tmp_path / "a.parquet"), Avro(tmp_path / "a.avro"):
        with pytest.raises(WriteError, match=f"`v` holds {cause}"):
            rows.write(tap).run()


def test_the_step_that_an_error_suggests_keeps_none(tmp_path):
    rows, tap = Rows([1, "a", None], "v"), Parquet(tmp_path / "a.parquet")
    with pytest.raises(WriteError) as refused:
        rows.write(tap).run()
    step = str(refused.value).partition("as in ")[2].splitlines()[0].rstrip(".")
    eval(f"rows.{step}").write(tap).run()
    assert tap.collect() == [("1",), ("a",), (None,)]


def test_a_preview_names_the_place_in_a_typed_pipes_tuples(tmp_path):
    written = Rows([(1, 1), (2, "a")], ["n", "v"]).typed().map(tuple).write(Parquet(tmp_path / "a"))
    assert "`_2` holds values of type int, str" in written.preview().notes[0]
    with pytest.raises(WriteError, match="`_2` holds values of type int, str"):
        written.run()

"""Values and column types that come from pandas, NumPy and Arrow, and large constants."""

import math
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scaldbook as sb
from scaldbook import Rows, TypedPipe


@pytest.fixture(autouse=True, params=[(2**30, True), (64, True), (64, False)], ids=str)
def each_way(request):
    with sb.configure(partition_bytes=request.param[0], compile=request.param[1]):
        yield


@pytest.mark.parametrize("convert", [pd.to_datetime, pd.to_timedelta])
def test_nanoseconds_are_kept(convert):
    times = convert([1001, 1003, 1002, 1000], unit="ns")
    fine = Rows(pd.DataFrame({"time": times, "n": range(4)}))
    coarse = Rows(pd.DataFrame({"time": times[-1:].as_unit("us"), "n": [4]}))
    assert fine.group_all().aggregate(n=sb.MaxBy("n", "time")).collect() == [(1,)]
    assert (fine + coarse).unique("time").count() == 4
    assert fine.join(coarse, "time", "semi").project("n").collect() == [(3,)]
    copied = (fine + coarse).map(time=lambda time: time)
    assert copied.to_pandas()["time"].tolist() == [*times, times[-1]]
    assert copied.to_arrow()["time"].to_pylist() == [*times, times[-1]]


def test_times_in_the_hour_that_a_clock_repeats_go_by_their_instant():
    first = datetime(2020, 10, 25, 0, 30, tzinfo=UTC)
    utc = pl.DataFrame(
        {"time": [first + timedelta(minutes=m) for m in (60, 0, 40)], "n": [2, 0, 1]}
    )
    paris = Rows(utc.with_columns(pl.col("time").dt.convert_time_zone("Europe/Paris")))
    copied = paris.map(time=lambda time: time)
    assert paris.join(Rows(utc), ["time", "n"]).count() == copied.unique("time").count() == 3
    assert copied.sort_by("time").project("n").collect() == [(0,), (1,), (2,)]


@pytest.mark.parametrize(
    ("make", "nan"),
    [(pd.Timestamp, pd.NaT), (np.float32, np.float32("nan")), (Decimal, Decimal("nan"))],
)
def test_every_kind_of_nan_is_one_key_that_sorts_last(make, nan):
    rows = Rows([3, None, 1, None, 2] * 4, "n").map(x=lambda n: nan if n is None else make(n))
    sizes = rows.group_by("x").aggregate(n=sb.First("n"), size=sb.Count()).sort_by("x")
    assert sizes.project("n", "size").collect() == [(1, 4), (2, 4), (3, 4), (None, 8)]


@pytest.mark.parametrize(
    ("values", "respell"),
    [
        ([datetime(2024, 1, day) for day in range(1, 20)], np.datetime64),
        ([timedelta(day) for day in range(1, 20)], np.timedelta64),
        ([bytes([n]) for n in range(20)], bytearray),
    ],
)
def test_equal_keys_of_other_types_meet(values, respell):
    keys = Rows(values, "key")
    assert (keys + keys.map("key", "key", lambda key: respell(key))).unique().count() == len(values)


def test_pandas_types_with_no_arrow_type_stay_themselves():
    table = pd.DataFrame({"month": pd.period_range("2020-01", periods=2, freq="M"), "z": [1j, 2]})
    table["band"] = pd.cut([1, 9], [0, 5, 10])
    assert Rows(table).collect() == list(table.itertuples(index=False, name=None))


def test_json_and_map_columns_are_keys_by_their_values(tmp_path):
    entries = [[("a", 1), ("b", 2)], [("b", 2), ("a", 1)]] * 4
    columns = {
        "json": pa.array(["{}", "[]"] * 4, pa.json_()),
        "map": pa.array(entries, pa.map_(pa.string(), pa.int64())),
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    table = sb.Parquet(tmp_path / "t.parquet")
    assert sorted(table.unique("json")) == [("[]",), ("{}",)]
    assert table.unique("map").collect() == [({"a": 1, "b": 2},)]


class Peak(NamedTuple):
    high: int
    n: int

    def __add__(self, other):
        return Peak(max(self.high, other.high), self.n + other.n)


def test_sum_uses_a_record_s_own_addition():
    assert TypedPipe.of([Peak(n, 1) for n in range(9)]).sum().collect() == [Peak(8, 9)]


def test_map_batches_keeps_nan_apart_from_none():
    rows = Rows([math.nan, None, 1.0], "x").map_batches(lambda table: table).collect()
    assert repr(rows) == repr([(math.nan,), (None,), (1.0,)])


def test_dict_keys_that_look_like_patterns_are_data():
    values = [{"^a$": 1, "z": 2}, None, {"^a$": 1.5, "z": 2}]
    assert sorted(map(repr, TypedPipe.of(values * 2).distinct())) == sorted(map(repr, values))


def test_what_cannot_be_done_is_one_of_our_errors(tmp_path):
    arrays = Rows(range(9), "n").map(key=lambda n: np.arange(3))
    for pipe in (arrays.unique("key"), arrays.sort_by("key"), arrays.join(arrays, "key", "semi")):
        with pytest.raises(sb.StepError):
            pipe.collect()
    with pytest.raises(sb.WriteError, match="128 bits"):
        Rows(pl.DataFrame({"n": pl.Series([1], dtype=pl.Int128)})).write(
            sb.Parquet(tmp_path / "n")
        ).run()
    with pytest.raises(sb.PlanError, match="table's types"):
        Rows(pa.table({"span": pa.array([(1, 2, 3)], pa.month_day_nano_interval())}))


@pytest.mark.parametrize(
    "table", [list(range(2000)), dict.fromkeys(range(2000))], ids=["list", "dict"]
)
def test_rows_share_one_copy_of_a_large_value(table):
    numbers = TypedPipe.of(range(300))
    with sb.configure(partition_bytes=2**30):
        beside = numbers.map_with_value(TypedPipe.of([table]), lambda n, t: (id(t), len(t)))
        inserted = numbers.to_pipe("n").insert(t=table).map_to(seen=lambda t: (id(t), len(t)))
        for pipe in (beside, inserted.typed("seen")):
            copies, lengths = map(set, zip(*pipe, strict=True))
            assert (len(copies) <= 4, lengths) == (True, {2000})


@pytest.mark.parametrize("values", [[b"1"], [b""], [b"1", b"12"], [b"", b"1", b"2"]])
def test_bytes_are_never_taken_for_a_sequence_of_values(values):
    for fn in (lambda a: bool(a), lambda a: a == b"1", lambda a: a != b"12", lambda a: a or b"x"):
        assert TypedPipe.of(values).map(fn).collect() == list(map(fn, values))

"""Each way of running a join gives the pairs that a nested loop would."""

import random
from collections import Counter
from datetime import date
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scaldbook as sb
from scaldbook.runners import joining
from scaldbook.values.codec import to_column
from scaldbook.values.hashing import row_hashes

LEAST, MOST = -(2**63), 2**63 - 1
HELD = {
    "dense": [None, *range(-3, 40)],
    "repeated": [None, *range(20), *range(10)],
    "sparse": [None, *range(0, 2**42, 2**37), 5],
    "least": [LEAST, LEAST + 1],
    "next to least": [LEAST + 1, LEAST + 3],
    "most": [MOST - 2, MOST],
}
STREAMED = [None, LEAST, LEAST + 1, MOST, -4, -3, 0, 5, 7, 39, 40, 41, 2**18 + 5, 2**37] * 60


def nested_loop(left, right, how):
    rows = []
    for at, key in enumerate(left):
        matches = [(at, key, place) for place, k in enumerate(right) if k is not None and k == key]
        if how in ("semi", "anti"):
            rows += [(at, key)] * (bool(matches) == (how == "semi"))
        else:
            rows += matches or [(at, key, None)] * (how == "left")
    return Counter(rows)


def sides(left, right):
    return sb.Rows(list(enumerate(left)), ["at", "k"]), sb.Rows(list(enumerate(right)), ["to", "k"])


@pytest.mark.parametrize("how", ["inner", "left", "semi", "anti"])
@pytest.mark.parametrize("held", HELD)
def test_an_index_or_a_key_filter_loses_no_match(held, how, monkeypatch):
    left, right = sides(STREAMED, HELD[held])
    pipe, expected = (
        left.join_with_smaller(right, "k", how=how),
        nested_loop(STREAMED, HELD[held], how),
    )
    assert Counter(pipe.collect()) == expected
    monkeypatch.setattr(joining, "_WORTH_SHARING_AN_INDEX", 0)
    with sb.configure(partition_bytes=4000):
        assert Counter(pipe.collect()) == expected


@pytest.mark.parametrize("on", ["local", "ray"])
def test_a_large_side_of_ids_is_indexed_once_and_nothing_is_shuffled(on, request):
    if on == "ray":
        request.getfixturevalue("cluster")
    lines = sb.Rows([n * 7 % 2100 for n in range(60_000)], "k") + sb.Rows([3.0, 2.5], "k")
    pipe = lines.join(sb.Rows([(n, -n) for n in range(2000)], ["k", "v"]), "k")
    with sb.configure(partition_bytes=40_000):
        report = pipe.write(sb.Null()).run(on=on)
        rows = pipe.collect(on=on)
    labels = [stage.label for stage in report.progress.stages]
    assert labels.count("index") == 1
    assert not any("shuffle" in label for label in labels)
    keys = [k for k in (*(n * 7 % 2100 for n in range(60_000)), 3) if k < 2000]
    assert sorted(rows) == sorted((k, -k) for k in keys)


@pytest.mark.parametrize("digits", [4, 15, 17, 30])
def test_decimals_go_where_the_floats_that_equal_them_go(digits):
    pick = random.Random(digits)
    numbers = [Decimal(f"{pick.randrange(-(10**digits), 10**digits)}e-3") for _ in range(300)]
    column = to_column([*numbers, Decimal("0.000"), None])
    assert column.dtype.is_decimal()
    floats = to_column([*map(float, numbers), 0.0, None])
    assert row_hashes([column]).tolist() == row_hashes([floats]).tolist()


@pytest.mark.parametrize("partition_bytes", [2**30, 300])
@pytest.mark.parametrize("tenth", [lambda n: Decimal(n) / 10, lambda n: Decimal(n).scaleb(-1)])
def test_only_sql_finds_a_decimal_equal_to_the_nearest_float(tenth, partition_bytes):
    a = sb.Rows([tenth(n) for n in range(1, 60)], "x")
    b = sb.Rows([n / 10 for n in range(1, 60)], "y")
    with sb.configure(partition_bytes=partition_bytes):
        assert len(sb.sql("SELECT * FROM a JOIN b ON x = y", a=a, b=b).collect()) == 59
        assert len(a.join(b, left_on="x", right_on="y").collect()) == 11  # The halves.


TESTS = ["n < 2.5", "n >= 3 AND s = 'b'", "f > 2", "f <= 2", "d > 1.25", "d = 2", "d < 1.255"]
TESTS += ["day >= '2024-01-03'", "s LIKE 'b%'", "s IN ('a', 'c') AND n BETWEEN 1 AND 4"]


@pytest.mark.parametrize("test", TESTS)
def test_parquet_skips_no_row_that_sql_would_keep(test, tmp_path):
    table = pa.table({
        "at": range(6),
        "n": pa.array([1, None, 2, 3, 4, 5], pa.int32()),
        "f": [1.0, float("nan"), 2.0, None, 3.0, 4.0],
        "d": [Decimal(x) if x else None for x in ("1.00", "1.25", "", "1.26", "2.00", "9.99")],
        "day": [date(2024, 1, n) if n else None for n in (1, 2, 3, 0, 4, 5)],
        "s": ["a", "ab", None, "b", "ba", "c"],
    })  # fmt: skip
    pq.write_table(table, file := tmp_path / "t.parquet", row_group_size=2)
    text = f'SELECT "at" FROM t WHERE {test}'
    with duckdb.connect() as database:
        database.from_arrow(table).create("t")
        expected = database.sql(text)
        assert sb.sql(text, t=sb.Parquet(file)).collect() == expected.fetchall()


def test_a_source_counts_the_rows_that_it_tested(tmp_path):
    pq.write_table(pa.table({"n": range(100)}), file := tmp_path / "t.parquet", row_group_size=50)
    source = sb.Parquet(file)
    kept = source.filter(lambda n: n >= 90)
    rows = kept.write(sb.Null()).run().progress.rows
    assert (rows[source.node.token], rows[kept.node.token]) == (50, 10)

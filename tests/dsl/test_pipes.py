"""The fine points of field pipes. The random plans cover the verbs at large."""

import functools
import math
from collections import Counter
from datetime import timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import scaldbook as sb
from scaldbook import Aggregator, Count, Fold, Mean, Quantile, Rows, Sum
from tests.oracle.lists import Lists

pytestmark = pytest.mark.usefixtures("partitioning")


def test_outputs_replace_in_place_and_all_see_the_input():
    pipe = Rows([(1, 2)], ["a", "b"]).map(c=lambda a: a, a=lambda b: b, b=lambda a: a)
    assert (pipe.fields, pipe.collect()) == (("a", "b", "c"), [(2, 1, 1)])


def test_a_parameter_with_a_default_keeps_it():
    pipes = [Rows([1], "n").map(n=lambda n, k=k: n + k) for k in range(2)]
    assert [pipe.collect() for pipe in pipes] == [[(1,)], [(2,)]]


def test_any_callable_and_any_field_name_will_do():
    odd = ["*", "a.b", "self", "two words", "k0", "row", ""]
    pipe = Rows([tuple(range(7))] * 2, odd).map("*", "(.*)", functools.partial(max, 5))
    counted = pipe.group_by(pipe.fields).size().sort_by(odd)
    assert counted.join(counted, counted.fields).collect() == [(*range(7), 5, 2)]
    assert pipe.map_to(self=lambda self: self + 1).unique_by("self").collect() == [(3,)]


def test_a_step_keeps_the_values_that_it_saw():
    wanted, floor = {1}, 0
    pipe = Rows([1, 2], "n").filter(lambda n: n in wanted and n > floor).insert(seen=wanted)
    wanted.add(2)
    floor = 5
    assert pipe.collect() == [(1, {1})]


def test_what_a_function_stores_reaches_no_later_run():
    seen = set()
    pipe = Rows([1, 2], "n").filter(lambda n: n not in seen and not seen.add(n))
    assert pipe.preview().rows == pipe.collect() == pipe.collect() == [(1,), (2,)]
    assert not seen


def test_a_function_that_changes_its_argument_changes_no_field():
    def pieces(text):
        while True:
            return text.split()

    pipe = Rows(["b a"], "text").map(words=pieces).map(last=lambda words: words.pop())
    assert pipe.collect() == pipe.preview().rows == [("b a", ["b", "a"], "a")]


def test_rows_with_no_fields_still_count():
    assert Rows(range(5), "n").discard("n").insert(one=1).group_all().sum("one").collect() == [(5,)]
    assert Rows(range(5), "n").discard("n").limit(2).collect() == [(), ()]


def test_group_all_of_nothing_gives_one_row():
    nothing = Rows([], ["n"]).group_all()
    outputs = {"rows": Count(), "total": Sum("n"), "all": sb.ToList("n"), "ns": Fold("n", 7, max)}
    assert nothing.aggregate(**outputs).collect() == [(0, None, None, 7)]
    assert nothing.take(1).collect() == []


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([2**63 - 1] * 4, 2**65 - 4),
        ([True, True, None], 2),
        ([1, 2.5], 3.5),
        ([[1], [], [2]], [1, 2]),
        ([{1}, {2}, {1}], {1, 2}),
        ([(1, [1]), (2.5, [2])], (3.5, [1, 2])),
        ([{"a": 1}, {"a": 2, "b": [3]}], {"a": 3, "b": [3]}),
        ([Counter("ab"), Counter("b")], Counter("abb")),
        ([Decimal("0.1")] * 3, Decimal("0.3")),
        ([Decimal("1.50"), None, Decimal("-1.50")], Decimal("0.00")),
        ([Decimal(10**28), Decimal(1)], Decimal(10**28) + Decimal(1)),
        ([timedelta(1), timedelta(2)], timedelta(3)),
        ([timedelta(10**8)] * 2, timedelta(2 * 10**8)),
        ([np.array([1, 2]), np.array([3, 4])], np.array([4, 6])),
    ],
)
def test_sum_adds_each_kind_of_value(values, expected):
    ((total,),) = sb.TypedPipe.of(values).to_pipe("x").group_all().sum("x").collect()
    assert repr(total) == repr(expected)


def test_a_sum_is_an_int_until_its_own_group_has_a_float():
    rows = Rows([("a", 2**60), ("a", 1), ("b", 0.5)], ["key", "n"])
    assert repr(sorted(rows.group_by("key").sum("n"))) == repr([("a", 2**60 + 1), ("b", 0.5)])


def test_aggregators_take_functions_and_several_inputs():
    rows = Rows([(2, 3), (4, 0), (1, 1)], ["price", "qty"]).group_all()
    weighted = Aggregator(
        ["price", "qty"],
        lambda price, qty: (price * qty, qty),
        lambda a, b: (a[0] + b[0], a[1] + b[1]),
        lambda sums: sums[0] / sums[1],
    )
    assert rows.aggregate(
        revenue=Sum(lambda price, qty: price * qty),
        sold=Count(where=lambda qty: qty > 0),
        priced=Count(lambda price: price if price > 1 else None, where="qty"),
        best=sb.MaxBy("price", lambda price, qty: price * qty),
        weighted=weighted,
        log=Fold(["price", "qty"], [], lambda log, price, qty: log.append(price - qty) or log),
    ).collect() == [(7, 2, 1, 2, 1.75, [-1, 4, 0])]


def test_statistics_agree_with_duckdb():
    random = np.random.default_rng(0)
    table = pl.DataFrame({"key": random.integers(0, 4, 60), "x": random.normal(1e6, 1, 60)})
    outputs = {"mean": Mean("x"), "sd": sb.Stdev("x"), "q": Quantile("x", 0.3)}
    actual = Rows(table).group_by("key").aggregate(**outputs).sort_by("key").collect()
    query = "select key, avg(x), stddev(x), quantile_cont(x, 0.3) from t group by 1 order by 1"
    with duckdb.connect() as connection:
        expected = connection.register("t", table.to_arrow()).sql(query).fetchall()
    np.testing.assert_allclose(actual, expected, rtol=1e-8)


def test_nan_is_one_key_and_none_joins_nothing():
    keys = Rows([math.nan, None, math.nan, None], "key")
    assert sorted(size for _, size in keys.group_by("key").size()) == [2, 2]
    assert keys.join(keys, "key").count() == 4


@pytest.mark.parametrize("how", ["inner", "left", "right", "outer", "semi", "anti"])
@pytest.mark.parametrize("first", [-2, 2**63 - 7, -(2**63)])
@pytest.mark.parametrize("ids_on_the_left", [False, True])
def test_joins_on_ids_that_lie_close_together(how, first, ids_on_the_left):
    keys = [first, first + 1, first + 6, first, 0, None, 2**63 - 1, -(2**63), first + 3] * 3
    tables = [
        (["id", "n"], [(key, n) for n, key in enumerate([*keys, float(first)])]),
        (
            ["id", "tag"],
            [(None, "no id"), *((first + step, f"tag {step}") for step in (6, 0, 2, 3))],
        ),
    ][:: -1 if ids_on_the_left else 1]
    left, right = (Rows(rows, fields) for fields, rows in tables)
    lists = [Lists(f, [dict(zip(f, row, strict=True)) for row in rows]) for f, rows in tables]
    expected = lists[0].join(lists[1], how, on=["id"]).collect()
    join = left.join_with_larger if ids_on_the_left else left.join_with_tiny
    with sb.configure(partition_bytes=200):
        assert Counter(map(repr, join(right, "id", how))) == Counter(map(repr, expected))


def test_a_suffix_renames_what_clashes():
    left, right = Rows([(1, "a")], ["id", "tag"]), Rows([(1.0, "b")], ["id", "tag"])
    assert left.join(right, "id", suffix="_r").fields == ("id", "tag", "tag_r")
    both = left.join(right, left_on="id", right_on="id", suffix="_r")
    assert repr(both.collect()) == repr([(1, "a", 1.0, "b")])


def test_pivot_undoes_unpivot():
    wide = Rows([("x", 1, None), ("y", 3, 4.5)], ["id", "2023", "2024"])
    long = wide.unpivot(["2023", "2024"], "year", "n").map(year=lambda year: int(year))
    again = long.group_by("id").pivot("year", "n", ["2023", "2024", "2025"], default=0)
    assert repr(sorted(again)) == repr([("x", 1, 0, 0), ("y", 3, 4.5, 0)])


def test_map_stream_passes_tuples_for_a_list_of_names():
    rows = Rows([("a", 2, "x"), ("a", 1, "y")], ["key", "n", "tag"]).group_by("key").sort_by("n")
    swapped = rows.map_stream(["n", "tag"], ["tag", "n"], lambda pairs: [next(pairs)[::-1]])
    assert swapped.collect() == [("a", "y", 1)]


def test_take_while_calls_its_function_on_no_later_row():
    assert Rows([1, -1, 0], "n").group_all().take_while(lambda n: 1 / n > 0).collect() == [(1,)]


def test_map_batches_takes_and_gives_pandas():
    def halves(table):
        return pd.DataFrame({"half": table["n"] / 2})[table["n"].notna()]

    assert Rows([1, None, 4], "n").map_batches(halves, ["half"]).collect() == [(0.5,), (2.0,)]


def test_a_sample_depends_on_the_seed_alone():
    numbers = Rows([n % 3 for n in range(300)], "n").filter(lambda n: n)
    with sb.configure(partition_bytes=2**30):
        whole = numbers.sample(0.5, seed=1).collect()
    assert numbers.sample(0.5, seed=1).collect() == whole != numbers.sample(0.5, seed=2).collect()
    assert 75 < len(whole) < 125
    assert (numbers.sample(0).count(), numbers.sample(1).count()) == (0, 200)


def test_every_way_out_gives_the_same_rows():
    pipe = Rows([(2**60 + 1, "a"), (None, None)], ["id", "tag"])
    expected = {"id": [2**60 + 1, None], "tag": ["a", None]}
    assert pipe.to_arrow().to_pydict() == pipe.to_polars().to_dict(as_series=False) == expected
    assert pipe.to_pandas().to_dict("list") == expected
    assert list(pipe) == pipe.collect() == [(2**60 + 1, "a"), (None, None)]
    assert pipe.count() == 2


def test_only_run_writes(tmp_path):
    first, second = tmp_path / "all.csv", tmp_path / "some.csv"
    pipe = Rows([1, 2], "n").write(sb.Csv(first)).filter(lambda n: n > 1).write(sb.Csv(second))
    assert pipe.collect() == pipe.preview().rows == [(2,)]
    assert list(tmp_path.iterdir()) == []
    assert [written.rows for written in pipe.run().written] == [2, 1]
    assert (first.read_text(), second.read_text()) == ("n\n1\n2\n", "n\n2\n")


def test_no_sink_commits_if_any_task_fails(tmp_path):
    numbers, good = Rows([2, 1, 0], "n"), tmp_path / "good.csv"
    good.write_text("before")
    bad = numbers.map(n=lambda n: 1 / n).write(sb.Csv(tmp_path / "bad"))
    with pytest.raises(sb.StepError):
        sb.run(numbers.write(sb.Csv(good)), bad)
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(good, "before")]

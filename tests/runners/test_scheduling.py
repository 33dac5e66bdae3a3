"""How work is spread: what moves between tasks, and what is never read or run twice."""

import operator
from collections import Counter
from functools import reduce

import numpy as np
import polars as pl
import pytest

import scaldbook as sb
from scaldbook import Null, Rows
from scaldbook.runners.lanes import in_runs, task_count


@pytest.fixture(autouse=True)
def small_partitions():
    with sb.configure(partition_bytes=8000):
        yield


def stages(pipe):
    return pipe.write(Null()).run().progress.stages


def rows_called(report):
    return {count.step: count.compiled_rows + count.python_rows for count in report.progress.steps}


EVENTS = Rows([(n % 5, n) for n in range(5000)], ["key", "n"])


@pytest.mark.parametrize(
    "finish",
    [
        lambda groups: groups.size(),
        lambda groups: groups.aggregate(n=sb.Reduce("n", operator.xor)),
        lambda groups: groups.aggregate(n=sb.Aggregator("n", lambda n: {n % 3}, operator.or_, len)),
        lambda groups: groups.aggregate(n=sb.Sum(lambda n: {n % 3: 1})),
        lambda groups: groups.sort_by("n", reverse=True).take(1),
    ],
)
def test_groups_combine_before_the_shuffle(finish):
    first, second = stages(finish(EVENTS.group_by("key")))
    assert first.total >= 10
    assert (first.rows, second.rows) == (5 * first.total, 5)


def test_combining_gives_up_on_keys_that_hardly_repeat():
    keys = np.random.default_rng(0).integers(0, 10**6, 600_000)
    sizes = Rows(pl.DataFrame({"key": keys})).group_by("key").size()
    with sb.configure(partition_bytes=2 * 10**6):
        first = stages(sizes)[0]
        assert dict(sizes.collect()) == Counter(keys.tolist())
    assert first.rows == len(keys)


def test_a_sort_gives_each_task_a_range():
    ordered = EVENTS.sort_by("key", "n", reverse=[True, False])
    assert stages(ordered)[-1].total >= 10
    assert ordered.collect() == sorted(EVENTS, key=lambda row: (-row[0], row[1]))


def test_a_top_k_moves_k_rows_of_each_partition():
    first, second = stages(EVENTS.sort_by("n", reverse=True).limit(3))
    assert (first.rows, second.rows) == (3 * first.total, 3)


def test_a_limit_stops_reading():
    report = EVENTS.filter(lambda key: key == 0).name("test").limit(150).write(Null()).run()
    assert report.written[0].rows == 150
    assert rows_called(report)["test"] < 2500


NAMES = Rows([(key, f"name {key}") for key in range(5)], ["key", "name"])
FILTERED = EVENTS.filter(lambda n: n < 5).rename(m="n")


@pytest.mark.parametrize(
    ("pipe", "shuffled_rows"),
    [
        (EVENTS.join(NAMES, "key"), 0),
        (NAMES.join(EVENTS, "key"), 0),
        (EVENTS.join_with_smaller(FILTERED, "key"), 0),
        (FILTERED.join_with_larger(EVENTS, "key"), 0),
        (EVENTS.join_with_smaller(EVENTS, "n", suffix="2"), 10_000),
        (EVENTS.join_with_tiny(EVENTS, "n", suffix="2"), 0),
        (EVENTS.join_with_larger(FILTERED, "key"), 5),  # Measuring corrects a wrong hint.
        (EVENTS.join(NAMES, "key", "outer"), 5005),
    ],
)
def test_a_side_that_measures_small_is_broadcast(pipe, shuffled_rows):
    ran = stages(pipe)
    assert sum(stage.rows for stage in ran if stage.label.endswith("shuffle")) == shuffled_rows
    assert ran[-1].rows == 5000
    assert ran[-1].total > 1


def test_a_shared_branch_runs_once_for_several_sinks():
    shared = EVENTS.map(twice=lambda n: 2 * n).name("shared")
    report = sb.run(shared.write(Null()), shared.group_by("key").sum("twice").write(Null()))
    assert rows_called(report) == {"shared": 5000}


def test_only_the_rows_that_trip_a_guard_run_as_python():
    pipe = Rows([1, 2**62, 3], "n").map(n=lambda n: n * 4)
    (count,) = pipe.write(Null()).run().progress.steps
    assert (count.compiled_rows, count.python_rows) == (2, 1)
    assert pipe.collect() == [(4,), (2**64,), (12,)]


def test_tasks_fill_the_slots_in_even_waves():
    megabyte = 2**20
    assert task_count(100, 64 * megabyte, slots=8) == 1
    assert task_count(megabyte, 64 * megabyte, slots=8) == 8
    assert task_count(megabyte, 64 * megabyte, slots=1000) == 12
    assert task_count(9 * 64 * megabyte, 64 * megabyte, slots=8) == 16
    assert in_runs("abcde", [1, 1, 2, 3, 1], 2) == [["a", "b", "c"], ["d", "e"]]
    assert in_runs("ab", [0, 0], 2) == [["a", "b"]]


def test_a_sample_of_rows_in_open_order_is_the_same_in_every_run():
    keys = Rows(pl.DataFrame({"key": np.arange(300_000)})).unique()
    samples = []
    for size in (2**30, 2**30, 2**19):
        with sb.configure(partition_bytes=size):
            samples.append(set(keys.sample(0.5, seed=1)))
    assert samples[0] == samples[1] == samples[2]
    assert 149_000 < len(samples[0]) < 151_000
    assert 2300 < EVENTS.unique().project("key").sample(0.5).count() < 2700


def test_a_sample_of_a_sample_draws_afresh():
    keys = Rows(range(10_000), "key")
    for pipe in keys, keys.unique():
        assert 2300 < pipe.sample(0.5).sample(0.5).count() < 2700


def test_equal_rows_in_many_partitions_draw_apart():
    parts = [Rows(range(500 * part, 500 * part + 500), "key") for part in range(40)]
    same = reduce(operator.add, parts).cross(Rows(["x"], "tag")).project("tag")
    counts = [same.sample(0.002, seed).count() for seed in range(6)]
    assert all(20 < count < 65 for count in counts), counts

"""No task takes much more than a partition, whatever the keys and however wrong a size looked."""

import gzip
import random
from collections import Counter, defaultdict

import duckdb
import numpy as np
import polars as pl
import pytest

import scaldbook as sb
from scaldbook import Count, Last, Rows
from scaldbook.runners import grouping, waves
from tests.oracle.plans import random_plan
from tests.scale.support import Watched

PARTITION, ROWS = 2**14, 12_000


@pytest.fixture(autouse=True)
def small_partitions():
    with sb.configure(partition_bytes=PARTITION):
        yield


def keys(hot, seed=0, rows=ROWS):
    """Half are `hot`, unless it is "even"."""
    pick = random.Random(seed)
    return [
        hot if hot != "even" and pick.random() < 0.5 else pick.randrange(rows) for _ in range(rows)
    ]


def numbered(values, name="n"):
    return Rows(pl.DataFrame({"key": values, name: range(len(values))}))


def bounded(pipe, **options):
    backend = Watched(**options)
    rows = backend.rows_of(pipe)
    assert backend.largest_input <= 2.5 * PARTITION
    assert backend.largest_frame <= 2.5 * PARTITION
    return rows


@pytest.mark.parametrize("seed", range(1002, 1020))
def test_random_plans_agree_with_lists_when_all_is_spilled_and_split_again(seed, monkeypatch):
    for name in ("_MOST_PIECES", "_FAN_OUT", "_LEAST_RESPLIT", "_FEW_PIECES"):
        monkeypatch.setattr(waves, name, 2)
    monkeypatch.setattr(grouping, "_MANY_LANES", 2)
    monkeypatch.setattr(grouping, "_MANY_WAVES", 2)
    twin = random_plan(seed)
    with sb.configure(partition_bytes=200):
        twin.check(Watched(slots=1 + seed % 3, spills=True).rows_of(twin.pipe))


@pytest.mark.parametrize("hot", ["even", 7, None])
def test_an_aggregate(hot):
    values = keys(hot)
    counts, last = Counter(values), {key: n for n, key in enumerate(values)}
    found = bounded(numbered(values).group_by("key").aggregate(c=Count(), n=Last("n")), spills=True)
    assert Counter(found) == Counter((key, counts[key], last[key]) for key in counts)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("hot", ["even", 7, None])
def test_a_sort_is_stable(hot, reverse):
    rows = [(key, n) for n, key in enumerate(keys(hot))]
    present = sorted((r for r in rows if r[0] is not None), key=lambda r: r[0], reverse=reverse)
    found = bounded(numbered(keys(hot)).sort_by("key", reverse=reverse), spills=True)
    assert found == present + [row for row in rows if row[0] is None]


def test_a_sort_by_several_fields_whose_first_is_hot():
    rows = [(key, n % 3, n) for n, key in enumerate(keys(7))]
    found = bounded(Rows(rows, ["key", "m", "n"]).sort_by("key", "m", reverse=[False, True]))
    assert found == sorted(rows, key=lambda row: (row[0], -row[1]))


def test_a_top_k_larger_than_a_partition():
    values = keys("even")
    found = bounded(numbered(values).sort_by("key").limit(5000))
    assert found == sorted(((key, n) for n, key in enumerate(values)), key=lambda r: r[0])[:5000]


def sql_join(how, left, right):
    a = pl.DataFrame({"key": left, "n": range(len(left))})  # noqa: F841 - DuckDB finds both.
    b = pl.DataFrame({"key": right, "m": range(len(right))})  # noqa: F841
    kind = "full" if how == "outer" else how
    return duckdb.sql(f"select * from a {kind} join b using (key)").fetchall()


@pytest.mark.parametrize("hot_side", ["left", "right"])
@pytest.mark.parametrize("hot", [7, None])
@pytest.mark.parametrize("how", ["inner", "left", "right", "outer", "semi", "anti"])
def test_a_join_of_two_large_sides(how, hot, hot_side):
    sides = keys(hot, rows=6000), [7, 7, None, *range(3000, 7000)]  # Too many to index.
    left, right = sides if hot_side == "left" else sides[::-1]
    found = bounded(numbered(left).join(numbered(right, "m"), "key", how))
    assert Counter(found) == Counter(sql_join(how, left, right))


@pytest.mark.parametrize("how", ["semi", "anti"])
def test_a_key_that_is_hot_on_both_sides(how):
    left, right = keys(7, 1), keys(7, 2)
    found = bounded(numbered(left).join(numbered(right, "m"), "key", how))
    assert Counter(found) == Counter(sql_join(how, left, right))


def test_a_limit_does_not_judge_a_joins_key_types_by_the_first_partition():
    text = Rows(["a"], "key")
    with pytest.warns(UserWarning, match="no match for the numbers"):
        assert (Rows([1], "key") + text).join(text, "key").limit(1).collect() == [("a",)]
    with pytest.raises(sb.PlanError, match="can match nothing"):
        (Rows([1], "key") + Rows([2], "key")).join(text, "key").limit(1).collect()


@pytest.mark.parametrize("hot", [7, None])
@pytest.mark.parametrize(
    "job",
    [
        lambda pipe: pipe.sort_by("key"),
        lambda pipe: pipe.group_by("key").size(),
        lambda pipe: pipe.join(numbered(range(10_000), "m"), "key", "outer"),
    ],
)
def test_a_hot_key_that_fits_in_memory_is_still_shared_among_the_slots(job, hot):
    backend = Watched(slots=8)
    with sb.configure(partition_bytes=2**27):
        backend.rows_of(job(numbered(keys(hot, rows=60_000))))
    rows = [rows for _, rows, _ in backend.waves[-1]]
    assert max(rows) < 0.3 * sum(rows)


@pytest.fixture(params=["gzip", "flat_map"])
def one_small_lane(request, tmp_path):
    """The numbers up to `ROWS`, from what a plan takes for one small partition."""
    if request.param == "flat_map":
        return Rows([0, 1, 2], "at").flat_map_to(n=lambda at: range(4000 * at, 4000 * (at + 1)))
    text = "n\n" + "".join(f"{n}\n" for n in range(ROWS))
    (tmp_path / "in.csv.gz").write_bytes(gzip.compress(text.encode()))
    return sb.Csv(tmp_path / "in.csv.gz")


def test_one_lane_that_turns_out_large(one_small_lane):
    pipe, numbers = one_small_lane, range(ROWS)
    assert sorted(bounded(pipe.group_by("n").size())) == [(n, 1) for n in numbers]
    assert bounded(pipe.sort_by("n", reverse=True)) == [(n,) for n in reversed(numbers)]
    shifted = pipe.map(n=lambda n: n + 5)
    assert sorted(bounded(pipe.join(shifted, "n", "outer"))) == [(n,) for n in range(ROWS + 5)]
    assert bounded(shifted + shifted) == [(n + 5,) for n in numbers] * 2


def test_a_group_that_is_split_again_keeps_its_order(monkeypatch):
    monkeypatch.setattr(waves, "_MOST_PIECES", 2)
    values, ids = [key % 500 for key in keys("even")], defaultdict(list)
    for n, key in enumerate(values):
        ids[key].append(n)
    folded = numbered(values).group_by("key").aggregate(ids=sb.Fold("n", [], lambda s, n: [*s, n]))
    assert dict(bounded(folded)) == ids


@pytest.mark.parametrize(
    "job", [lambda pipe: pipe.group_by("key").size(), lambda pipe: pipe.sort_by("key")]
)
def test_the_frames_of_a_wave_grow_with_its_tasks_and_not_their_square(job, monkeypatch):
    monkeypatch.setattr(waves, "_MOST_PIECES", 64)
    monkeypatch.setattr(waves, "_FAN_OUT", 8)
    values, backend = np.random.default_rng(0).permutation(50_000), Watched()
    found = backend.rows_of(job(Rows(pl.DataFrame({"key": values, "n": values}))))
    assert sorted(key for key, _ in found) == list(range(50_000))
    assert max(map(len, backend.waves)) > 45
    assert all(sum(frames for _, _, frames in wave) <= 8 * len(wave) for wave in backend.waves)
    assert backend.largest_input <= 2 * PARTITION


def test_a_shuffle_of_two_waves_makes_as_few_frames_as_it_can(monkeypatch):
    monkeypatch.setattr(waves, "_MOST_PIECES", 64)
    monkeypatch.setattr(waves, "_WORTH_A_PIECE", 1)
    values, backend = np.random.default_rng(0).permutation(100_000), Watched()
    found = backend.rows_of(numbered(values).sort_by("key"))
    assert [key for key, _ in found] == list(range(100_000))
    assert max(map(len, backend.waves)) in range(90, 200)  # So the square root is under 15.
    assert max(frames for wave in backend.waves for _, _, frames in wave) < 15


def test_no_task_takes_very_many_frames(monkeypatch):
    monkeypatch.setattr(waves, "_PIECES_FOR_A_PARTITION", 4)
    monkeypatch.setattr(waves, "_FEW_PIECES", 4)
    values, backend = keys("even", rows=40_000), Watched()
    assert backend.rows_of(numbered(values).group_all().sum("key")) == [(sum(values),)]
    few = numbered(values, "m").filter(lambda m: m % 1000 == 0)
    found = backend.rows_of(numbered(range(40_000)).join_with_smaller(few, "key"))
    assert sorted(row[2] for row in found) == list(range(0, 40_000, 1000))
    assert backend.most_inputs <= 8

"""Window functions in pipes. The random plans of `tests/oracle` have them too."""

import math
import operator
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import accumulate
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

import scaldbook as sb
from scaldbook.engine.analytic import aggregates, sliding
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Groups
from scaldbook.planner import optimize
from tests.oracle.plans import Builder
from tests.oracle.test_random_plans import SEEDS


def column(values, function):
    return [row[1] for row in sb.Rows(values, "x").group_all().annotate(y=function).collect()]


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
def test_every_way_to_aggregate_frames_agrees_with_lists(seed, monkeypatch):
    if seed % 2:  # Take the ways that wide frames and large partitions take.
        monkeypatch.setattr(aggregates, "_NARROW", seed % 4 - 1)
        monkeypatch.setattr(aggregates, "_LISTED_AT_ONCE", 20)
        monkeypatch.setattr(aggregates, "_MERGED_AT_ONCE", 4)
        monkeypatch.setattr(sliding, "_WORTH_A_SCAN", 0)
    builder = Builder(seed)
    twin = builder._verb_annotate(builder.source())
    twin.check(twin.pipe.collect())


def test_ints_do_not_overflow():
    big = 2**63 - 1
    values = [big, big, -big, 1]
    assert column(values, sb.Running(sb.Sum("x"))) == list(accumulate(values))
    assert column(values, sb.Moving(sb.Sum("x"), after=1)) == [2 * big, 0, 1 - big, 1]
    assert column([2**61] * 9, sb.Moving(sb.Sum("x"), before=1)) == [2**61] + [2**62] * 8


def test_decimals_are_exact():
    values = [Decimal("0.10"), None, Decimal("12345678901234567890.21"), Decimal("-0.30")]
    sums = ["0.10", "0.10", "12345678901234567890.31", "12345678901234567890.01"]
    assert list(map(str, column(values, sb.Running(sb.Sum("x"))))) == sums


@pytest.mark.parametrize("spoiler", [1e30, math.inf, math.nan])
def test_a_float_that_has_left_the_frame_leaves_no_trace(spoiler):
    assert column([spoiler, 1.0, 2.0, 4.0], sb.Moving(sb.Sum("x"), before=1))[2:] == [3.0, 6.0]
    assert column([spoiler, 1.0, 3.0, 5.0], sb.Moving(sb.Stdev("x"), before=2))[3] == 2.0


@pytest.mark.parametrize("start", [date(2024, 2, 27), datetime(2024, 2, 27, 12)])
@pytest.mark.parametrize(("reverse", "counts"), [(False, [1, 3, 3, 1]), (True, [1, 2, 2, 3])])
def test_a_timedelta_is_a_distance_in_the_order(start, reverse, counts):
    days = sb.Rows([start + timedelta(days) for days in (0, 2, 2, 5)], "day")
    recent = sb.Moving(sb.Count(), before=timedelta(days=2))
    rows = days.group_all().sort_by("day", reverse=reverse).annotate(n=recent).collect()
    assert [n for _, n in rows] == counts


@pytest.mark.parametrize("dtype", [None, *(pl.Datetime(u, "Europe/Paris") for u in ("ms", "ns"))])
def test_a_timedelta_is_elapsed_time_when_the_clocks_change(dtype):
    moments = [datetime(2024, 10, 27, tzinfo=UTC) + timedelta(minutes=40 * n) for n in range(5)]
    times = [moment.astimezone(ZoneInfo("Europe/Paris")) for moment in moments]
    rows = sb.Rows(pl.DataFrame({"t": moments}).cast(dtype)) if dtype else sb.Rows(times, "t")
    hour = sb.Moving(sb.Count(), before=timedelta(hours=1))
    assert [n for _, n in rows.group_all().sort_by("t").annotate(n=hour).collect()] == [
        1,
        2,
        2,
        2,
        2,
    ]


@pytest.mark.parametrize(
    ("keys", "far"),
    [
        ([2**63 - 3, 2**63 - 2, 2**63 - 1], 1.5),
        ([Decimal("0.10"), Decimal("0.40"), Decimal("0.70")], 0.3),
        ([0.5, 1.0, 1.5], Decimal("0.5")),
        ([1, 1.5, 2], 0.5),
        ([date.min, date(1, 1, 2), date(1, 1, 3)], timedelta(hours=47)),
    ],
)
def test_distances_are_exact_in_each_type(keys, far):
    near = sb.Moving(sb.Count(), before=far, after=far, by_value=True)
    rows = sb.Rows(keys, "key").group_all().sort_by("key").annotate(n=near).collect()
    assert [n for _, n in rows] == [2, 3, 2]


def test_wide_frames_take_no_quadratic_time():
    """Frame by frame, each of these would visit ten billion values."""
    size, width = 200_000, 50_000
    xs = np.random.default_rng(0).integers(0, 30_000, size)
    checks = {
        "sum": (sb.Sum("x"), np.sum),
        "mean": (sb.Mean(lambda x: x / 4), lambda some: some.mean() / 4),
        "least": (sb.Min("x"), np.min),
        "spread": (sb.Stdev("x", population=True), np.std),
        "kinds": (sb.CountDistinct("x"), lambda some: len(set(some))),
        "median": (sb.Quantile("x", 0.5), np.median),
    }
    moving = {name: sb.Moving(made, before=width) for name, (made, _) in checks.items()}
    running = {f"all {name}": sb.Running(made) for name, (made, _) in checks.items()}
    result = sb.Rows(pl.DataFrame({"x": xs})).group_all().annotate(**moving, **running).to_polars()
    for row in (0, 1, width, width + 1, 123_456, size - 1):
        for name, (_, expected) in checks.items():
            frame = xs[max(0, row - width) : row + 1]
            assert result[name][row] == pytest.approx(expected(frame))
            assert result[f"all {name}"][row] == pytest.approx(expected(xs[: row + 1]))


def test_a_users_merge_runs_a_few_times_for_each_row_and_may_change_its_states():
    def merge(a, b):
        sb.counter("merges").add()
        a[0] += b[0]
        return a

    total = sb.Aggregator("x", lambda x: [x], merge, operator.itemgetter(0))
    pipe = sb.Rows(range(2000), "x").group_all().annotate(y=sb.Moving(total, before=500))
    assert pipe.collect() == [(x, sum(range(max(0, x - 500), x + 1))) for x in range(2000)]
    assert 2000 <= pipe.write(sb.Null()).run().counters["merges"] <= 3 * 2000


def test_sketches_move_too():
    distinct = column([n % 50 for n in range(200)], sb.Moving(sb.ApproxDistinct("x"), before=99))
    assert distinct == [min(n + 1, 50) for n in range(200)]


def test_frames_that_must_be_listed_have_a_limit():
    fold = sb.Running(sb.Fold("x", 0, operator.add))
    with pytest.raises(sb.LimitError, match=r"450,015,000 values in all.*use `scan`"):
        column(range(30_000), fold)


def test_an_error_shows_a_row_of_the_frame():
    rows = sb.Rows([("a", 1), ("b", 2), ("b", "three")], ["key", "x"])
    with pytest.raises(sb.StepError, match="Running") as raised:
        rows.group_by("key").annotate(y=sb.Running(sb.Sum("x"))).collect()
    assert raised.value.row == {"key": "b", "x": "three"}


def test_a_trap_takes_the_group_on_which_a_merge_fails():
    rows = sb.Rows([("a", 6), ("b", 1), ("a", 3), ("b", 0)], ["key", "x"])
    ratios = rows.group_by("key").annotate(y=sb.Running(sb.Reduce("x", operator.floordiv)))
    with pytest.warns(UserWarning, match="A trap took 2 of the rows"):
        assert ratios.trap(sb.Null()).collect() == [("a", 6, 6), ("a", 3, 2)]


def test_what_nothing_reads_is_neither_computed_nor_carried():
    rows = sb.Rows([(1, 2, 3, 4)], ["key", "a", "b", "c"]).group_by("key")
    pipe = rows.annotate(x=sb.Lag("a"), y=sb.Lead("b")).project("y")
    (node,) = (node for node in walk(optimize([pipe.node])) if isinstance(node, Groups))
    assert node.fields == ("key", "b", "y")


def test_a_preview_of_part_of_the_input_is_sampled(tmp_path):
    pl.DataFrame({"x": np.arange(2 * 10**6)}).write_csv(tmp_path / "xs.csv")
    ranked = sb.Csv(tmp_path / "xs.csv").group_all().sort_by("x").annotate(place=sb.Rank())
    assert ranked.preview().kind == "sampled"
    step = ranked.plan().steps[-1]
    assert step.label == 'group_all().sort_by("x").annotate(place=Rank())'
    assert (step.added, step.shuffles) == (("place",), True)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (sb.Rank, "Call sort_by on the group first"),
        (lambda: sb.Lag("y"), "There is no field 'y'"),
        (lambda: sb.Lag(3), "Expected a field's name or a function"),
        (lambda: sb.Lead("x", -1), "`Lead` needs a whole number of 0 or more"),
        (lambda: sb.Ntile(0), "1 or more"),
        (lambda: sb.Nth("x", 0), "counts rows from 1"),
        (lambda: sb.Running("x"), "`Running` takes an aggregator"),
        (lambda: sb.Moving(sb.Count(), before=0.5), "`before` needs a whole number"),
        (lambda: sb.Moving(sb.Count(), after=timedelta(-1)), "`after` needs a number or a"),
        (lambda: sb.Moving(sb.Count(), before=1, by_value=True), "needs just one"),
        (lambda: sum, "`y` must be a window function"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(sb.PlanError, match=message):
        sb.Rows([1], "x").group_all().annotate(y=make())

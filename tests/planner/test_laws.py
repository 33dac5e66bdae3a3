"""Cases in which a rewrite could change rows, counts, or what a function sees."""

import math
from datetime import date, time
from decimal import Decimal
from itertools import product

import pytest

import scaldbook as sb
from scaldbook import Rows
from scaldbook.planner import PHASES
from tests.planner.test_join_rules import planned, ran, verbs

MANY = 25_000
SEVEN = Rows(range(99), "k").filter(lambda k: k == 7)


def rows_of(pipe):
    """They and their counts are those of the plan as written."""
    (_, rows, counts), (_, our_rows, our_counts) = ran(pipe, []), ran(pipe, PHASES)
    assert our_rows == rows
    assert our_counts == {node: counts[node] for node in our_counts}
    return sorted(rows.elements())


def test_a_sift_thins_just_one_side_of_a_join_of_a_pipe_with_itself():
    links = Rows([(n, (n + 1) % MANY) for n in range(MANY)], ["x", "y"]).map(x=lambda x: x)
    linked = links.join(links, left_on="x", right_on="y", how="anti").group_by("x").size()
    pipe = SEVEN.rename(x="k").join(linked, "x")
    assert "Sift" in verbs(pipe)
    assert rows_of(pipe) == []


def test_no_function_sees_a_group_that_was_thinned_in_part():
    keys = Rows([*range(MANY), *range(MANY), -1], "k") + Rows([-1.0], "k")
    shares = keys.group_by("k").size().map(share=lambda size: 1 / (size - 1))
    assert rows_of(SEVEN.join(shares, "k")) == [(7, 2, 1.0)]
    checked = shares.join(Rows([7], "k"), "k").filter(lambda k: k == 7)
    assert rows_of(checked) == [(7, 2, 1.0)]
    logs = sb.sql("SELECT k FROM t GROUP BY k HAVING ln(count(*) - 1) = 0", t=keys)
    assert rows_of(logs.join(Rows([7], "k"), "k").filter(lambda k: k == 7)) == [(7,)]


@pytest.mark.parametrize(
    ("where", "passes"),
    [("k || '' = '1'", False), ("typeof(k) = 'BIGINT'", False), ("k IN (1, 5) OR k IS NULL", True)],
)
def test_a_condition_passes_a_grouping_only_if_it_takes_equal_keys_alike(where, passes):
    groups = Rows([1, 1.0, 1.0], "k").group_by("k")
    for grouped in groups.size("n"), groups.annotate(n=sb.RowNumber()).filter(lambda: True):
        assert rows_of(sb.sql(f"SELECT n FROM t WHERE {where}", t=grouped))
    pipe = sb.sql(f"SELECT * FROM t WHERE {where}", t=groups.size())
    assert (verbs(pipe)[0] == "Filter") == passes


def test_a_query_fails_on_no_row_that_a_pipes_join_drops():
    codes, good = Rows([(1, "5"), (2, "n/a"), (3, "6")], ["k", "code"]), Rows([1, 3], "k")
    where = "SELECT * FROM t WHERE code = 5"
    assert rows_of(sb.sql(where, t=codes.join(good, "k"))) == [(1, "5")]
    with pytest.raises(sb.StepError, match="n/a"):
        sb.sql(where, t=codes.join(Rows([2], "k"), "k")).collect()


@pytest.mark.usefixtures("eager")
def test_nor_when_the_joins_are_ordered_anew():
    codes = Rows([(1, "5"), (2, "n/a")] * 20, ["k", "code"])
    fives = sb.sql("FROM t WHERE code = 5", t=codes.join(Rows([1] * 9, "k"), "k"))
    assert len(rows_of(fives.join(Rows([1, 2], "k"), "k"))) == 180


@pytest.mark.parametrize("how", ["left", "outer", "anti"])
@pytest.mark.parametrize("partition_bytes", [200, 2**30])
def test_a_limit_reads_on_before_it_lets_a_join_be_refused(how, partition_bytes):
    text = Rows(["a"], "k")
    late = Rows(range(MANY // 500), "k") + text
    _, rows, _ = ran(late.join(text, "k", how=how).limit(1), PHASES, partition_bytes)
    assert rows.total() == 1
    with pytest.raises(sb.PlanError, match="can match nothing"):
        (Rows([1], "k") + Rows([2], "k")).join(text, "k", how=how).limit(1).collect()


def test_a_join_tells_of_keys_whose_sort_the_other_side_lacks():
    drifting = Rows([490, "490"], "k")
    with pytest.warns(UserWarning, match="the text in 'k' on the left, .* only numbers in 'k' on"):
        assert drifting.join(Rows([490], "k"), "k").collect() == [(490,)]
    assert len(drifting.join(drifting, "k").collect()) == 2


def test_a_filter_in_a_loop_takes_every_rounds_rows():
    more = Rows([1, 2], "k")
    pipe = Rows([5], "k").iterate(lambda state: (state + more).filter(lambda k: k > 1), rounds=3)
    assert rows_of(pipe) == [(2,), (2,), (2,), (5,)]


def test_a_reader_skips_no_row_that_a_traps_share_counts():
    source = Rows([1, 2, 0], "a")
    trapped = source.filter(lambda a: a < 2 and 1 / a).trap(sb.Null(), max_fraction=0.4)
    pipe = trapped + source.filter(lambda a: a < 2)
    assert [len(node.request.conditions) for node in planned(pipe) if not node.inputs] == [0, 1]


SCORES = Rows([(n % 3 or None, n * 7 % 10, n) for n in range(300)], ["k", "v", "n"])
NUMBERED = "SELECT *, row_number() OVER w AS rn, {} AS other FROM t WINDOW w AS ({})"
BY_SCORE = "PARTITION BY k ORDER BY v DESC"


@pytest.mark.parametrize(
    ("other", "window", "where", "first"),
    [
        ("0", BY_SCORE, "rn <= 2", 2),
        ("rank() OVER w", BY_SCORE, "n > 5 AND rn < 4 AND rn <= 9", 3),
        ("0", "ORDER BY v", "rn BETWEEN 2 AND 3", 3),
        ("0", "PARTITION BY k", "1 = rn", 1),
        ("0", BY_SCORE, "rn <= -1", 0),
        ("0", BY_SCORE, "rn > 2", None),
        ("0", BY_SCORE, "rn <= 2 OR n = 50", None),
        ("rank() OVER w", BY_SCORE, "other <= 2", None),
        ("lead(n) OVER w", BY_SCORE, "rn <= 2", None),
        ("cume_dist() OVER w", BY_SCORE, "rn <= 2", None),
    ],
)
def test_a_bound_on_the_row_number_drops_later_rows_early(other, window, where, first):
    numbered = NUMBERED.format(other, window)
    for text in f"{numbered} QUALIFY {where}", f"FROM ({numbered}) WHERE {where}":
        pipe = sb.sql(text, t=SCORES + SCORES)
        assert [x.action.first for x in planned(pipe) if hasattr(x, "action")] == [first]
        rows_of(pipe.project("n", "rn", "other"))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    "pool",
    [
        [1.5, -0.0, 0.0, math.inf, math.nan, None],
        [3, 1, 2**62, None],
        [date(2025, 1, 2), date(2025, 1, 1), None],
        [Decimal("1.5"), Decimal("-1"), None],
        [time(2), time(1), None],
    ],
)
def test_large_groups_give_their_first_rows(pool, reverse):
    """Each group has one value in most rows, and two others once each."""
    groups = ([*others, *[most] * 60] for most, *others in product(pool, repeat=3))
    rows = [(k, v, n) for k, group in enumerate(groups) for n, v in enumerate(reversed(group))]
    ordered = Rows(rows, ["k", "v", "n"]).group_by("k").sort_by("v", reverse=reverse)
    numbered = ordered.annotate(rn=sb.RowNumber()).project("k", "n", "rn")
    expected = sorted((k, n) for k, n, rn in numbered if rn <= 2)
    assert sorted(ordered.take(2).project("k", "n")) == expected


def test_a_pipes_bound_on_the_row_number_does_too():
    numbered = SCORES.group_by("k").sort_by("v").annotate(rn=sb.RowNumber())
    pipe = numbered.filter(lambda rn, n: rn <= 2 and n >= 0)
    assert [x.action.first for x in planned(pipe) if hasattr(x, "action")] == [2]
    assert len(rows_of(pipe.project("n", "rn"))) == 6
    assert len(rows_of((pipe + numbered).project("n", "rn"))) == 306

"""Random joins and filters give the same rows and counts as written, however they are rewritten."""

import os
import random
from collections import Counter

import pytest

import scaldbook as sb
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Join
from scaldbook.plan.sifting import Sift
from scaldbook.planner import PHASES, optimize
from scaldbook.runners.dataflow import Dataflow
from scaldbook.runners.ledger import Ledger
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import execute_plan
from scaldbook.runners.stages import Stages
from scaldbook.values.codec import to_rows

SEEDS = range(*map(int, os.environ.get("SCALDBOOK_SEEDS", "0:60").split(":")))
KEYS = [0, 1, 2, 3, 4, 5, 6, 7, 2**40, None]
IN_PYTHON = [
    lambda a, b: a == 2 and b is not None,
    lambda a, b: a == b,
    lambda a, b: a == b and a != 3,
    lambda a, b: (a or 0) < (b or 4),
]
IN_SQL = ["a < 5", "a >= 2 AND b <> 3", "a = b", "a <= b", "a IS NULL", "a > 1 OR b IS NULL"]
IN_SQL += ["coalesce(a, 0) < 3", "a IN (1, 4, 5)", "a * 2 > b", "b BETWEEN 1 AND 5"]


class Builder:
    def __init__(self, seed):
        self.pick, self.names = random.Random(seed), (f"f{number}" for number in range(10**6))

    def table(self):
        pick, pool = self.pick, self.pick.choice([KEYS, KEYS[:8], [*KEYS[:4], 1.0, 2.0]])
        height = pick.choice([4, 12, 20, 30])
        return sb.Rows([pick.choices(pool, k=2) for _ in range(height)], self.new(2))

    def new(self, count):
        return [next(self.names) for _ in range(count)]

    def pipe(self, size):
        pipe = self.table() if size == 1 else self.joined(size)
        for _ in range(self.pick.choice([0, 0, 0, 1, 1, 2])):
            steps = [self.filtered] * 5 + [self.grouped] * 2 + [self.mapped, self.doubled]
            pipe = self.pick.choice(steps)(pipe)
        return pipe

    def joined(self, size):
        pick, part = self.pick, self.pick.choice([1, 1, self.pick.randint(1, size - 1)])
        left, right = self.pipe(size - part), self.pipe(part)
        how = pick.choice(["inner"] * 8 + ["left", "right", "outer", "semi", "anti"])
        if size == 2 and pick.random() < 0.2:
            return self.filtered(left.cross(right))
        count = min(pick.choice([1, 1, 1, 2]), len(left.fields), len(right.fields))
        left_on, right_on = pick.sample(left.fields, count), pick.sample(right.fields, count)
        if pick.random() < 0.3:
            right = right.rename(**dict(zip(left_on, right_on, strict=True)))
            return left.join(right, left_on, how=how)
        return left.join(right, left_on=left_on, right_on=right_on, how=how)

    def filtered(self, pipe):
        a, b = self.pick.choices(pipe.fields, k=2)
        if self.pick.random() < 0.3:
            return pipe.filter([a, b], self.pick.choice(IN_PYTHON))
        words = self.pick.choice(IN_SQL).replace("(a", "( a").replace("a,", "a ,").split()
        test = " ".join({"a": a, "b": b}.get(word, word) for word in words)
        return sb.sql(f"SELECT * FROM t WHERE {test}", t=pipe)

    def grouped(self, pipe):
        return pipe.group_by(self.pick.choice(pipe.fields)).size(*self.new(1))

    def mapped(self, pipe):
        field = self.pick.choice(pipe.fields)
        return pipe.map(field, self.pick.choice([field, *self.new(1)]), lambda n: n and n % 5)

    def doubled(self, pipe):
        fields = self.pick.sample(pipe.fields, len(pipe.fields))
        other = sb.Rows([self.pick.choices(KEYS, k=len(fields)) for _ in range(4)], fields)
        return pipe + self.pick.choice([pipe, other])


def ran(pipe, phases, partition_bytes=2**30):
    """The plan, its rows, and the counts of the written nodes, by their numbers."""
    ledger = Ledger(Run.collecting(pipe.node).roots)
    ledger.follow(plan := optimize(ledger.roots, phases))
    stages = Stages(LocalBackend(slots=1), True, ledger=ledger)
    rows = to_rows(execute_plan(plan, Dataflow(stages, partition_bytes)).collected[0])
    return plan, Counter(rows), ledger.rows(stages.tally)


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("seed", SEEDS)
def test_rows_and_counts_are_those_of_the_plan_as_written(seed):
    pipe = Builder(seed).pipe(2 + seed % 4)
    _, rows, counts = ran(pipe, [])
    _, our_rows, our_counts = ran(pipe, PHASES, 2**30 if seed % 4 else 2000)
    assert our_rows == rows
    assert our_counts == {node: counts[node] for node in our_counts}
    assert our_counts[pipe.node] == rows.total()


def planned(pipe):
    return walk(optimize(Ledger([pipe.node]).roots))


def steps_of(pipe):
    return [step for node in planned(pipe) for step in getattr(node, "steps", [node])]


def verbs(pipe):
    """Those of the steps that test, join or group rows, in the order in which they run."""
    kinds = (type(step).__name__ for step in steps_of(pipe))
    return [kind for kind in kinds if kind not in ("Read", "Select", "Map")]


LEFT = sb.Rows([(1, 1), (2, 2), (3, None)], ["k", "a"])
RIGHT = sb.Rows([(1, 5), (2, 6)], ["j", "b"])


@pytest.mark.parametrize(
    ("how", "where", "steps", "becomes"),
    [
        ("inner", "a > 1 AND b > 1", ["Filter", "Filter", "Join"], "inner"),
        ("inner", "a < b", ["Join", "Filter"], "inner"),
        ("left", "a > 1", ["Filter", "Join"], "left"),
        ("left", "b IS NULL", ["Join", "Filter"], "left"),
        ("left", "b > 1", ["Filter", "Join"], "inner"),
        ("outer", "a > 1", ["Filter", "Join"], "left"),
        ("anti", "a > 1", ["Filter", "Join"], "anti"),
        ("inner", "CAST(a AS TINYINT) > 1", ["Join", "Filter"], "inner"),
    ],
)
def test_sql_filters_pass_a_join_only_where_that_is_safe(how, where, steps, becomes):
    joined = LEFT.join(RIGHT, left_on="k", right_on="j", how=how)
    pipe = sb.sql(f"SELECT * FROM t WHERE {where}", t=joined)
    copied = steps[: steps.index("Join")]  # The query's own filters stay after a pipe's join.
    assert verbs(pipe) == steps + copied
    assert [node.how for node in planned(pipe) if isinstance(node, Join)] == [becomes]


def test_a_users_filter_stays_after_a_join_and_only_its_comparisons_go_ahead():
    pipe = LEFT.join(RIGHT, left_on="k", right_on="j").filter(lambda a, b: a > 1 and b > 0)
    assert verbs(pipe) == ["Sieve", "Join", "Filter"]
    assert pipe.collect() == [(2, 2, 2, 6)]  # The row on which it would raise has no match.
    with pytest.raises(sb.StepError, match="TypeError"):
        LEFT.join(RIGHT, left_on="k", right_on="j", how="left").filter(lambda a: a > 1).collect()


def test_comparisons_of_keys_pass_an_aggregate_and_reach_the_reader():
    pipe = LEFT.group_by("k").size().filter(lambda k, size: k == 2 and size > 0)
    assert verbs(pipe) == ["Sieve", "Aggregate", "Filter"]
    assert planned(pipe)[0].request.conditions == (("k", "==", 2),)
    assert "Sieve" not in verbs(LEFT.group_all().size().filter(lambda size: size > 0))


def test_a_users_filter_passes_a_union_and_keeps_its_count():
    pipe = (LEFT + LEFT.rename(k="a", a="k").filter(lambda k: k)).filter(lambda k: k > 1)
    assert verbs(pipe) == ["Filter", "Filter", "Filter", "Union"]
    _, rows, counts = ran(pipe, PHASES)
    assert counts[pipe.node] == rows.total() == 3


def test_no_row_is_kept_from_a_counter_or_a_trap():
    seen = sb.counter("seen")

    def counting(a):
        seen.add()
        return a

    counted = LEFT.map(a=counting).join(RIGHT, left_on="k", right_on="j").filter(lambda k: k == 1)
    assert counted.write(sb.Null()).run().counters == {"seen": 3}
    trapped = LEFT.map(a=lambda a: a + 1).trap(sb.Null()).join(RIGHT, left_on="k", right_on="j")
    report = trapped.filter(lambda k: k == 1).write(sb.Null()).run()
    assert [trap.rows for trap in report.trapped] == [1]


VALUES = [None, 1, 1.0, True, 2, float("nan"), "1", 2**70]


@pytest.mark.parametrize("values", [VALUES[:2], [None, 1.0, VALUES[5]], VALUES[:3], VALUES])
def test_a_cross_with_an_equality_keeps_pythons_meaning(values):
    pipe = sb.Rows([(v,) for v in values], ["a"]).cross(sb.Rows([(v,) for v in VALUES[:3]], ["b"]))
    pipe = pipe.filter(lambda a, b: a == b)
    assert [(x.left_on, x.right_on) for x in planned(pipe) if isinstance(x, Join)] == [
        (("a",), ("b",))
    ]
    expected = [(a, b) for a in values for b in VALUES[:3] if a == b]
    assert sorted(map(repr, pipe.collect())) == sorted(map(repr, expected))


def test_a_cross_with_an_equality_does_not_make_every_pair():
    many = sb.Rows(range(200_000), "a")
    pipe = many.cross(many.rename(b="a")).filter(lambda a, b: a == b).group_all().size()
    assert pipe.collect() == [(200_000,)]


def test_the_join_that_keeps_fewest_rows_goes_first():
    lines = sb.Rows([(n % 500, n % 40) for n in range(4000)], ["order", "part"])
    orders = sb.Rows([(n, n % 7) for n in range(500)], ["order", "day"])
    parts = sb.Rows([(n, n) for n in range(40)], ["part", "size"]).filter(lambda size: size == 3)

    def first_keys(pipe):
        return next(node for node in planned(pipe) if isinstance(node, Join)).left_on

    assert first_keys(lines.join(orders, "order").join(parts, "part"))[0].endswith("part")
    assert first_keys(lines.join_with_smaller(orders, "order").join(parts, "part")) == ("order",)


def test_a_chain_of_60_joins_is_ordered_with_no_cross():
    pipe = sb.Rows([(n, n) for n in range(50)], ["k0", "v"])
    for at in range(60):
        pipe = pipe.join(
            sb.Rows([(n, n) for n in range(70 - at)], [f"k{at}", f"k{at + 1}"]), f"k{at}"
        )
    assert all(node.how == "inner" for node in planned(pipe) if isinstance(node, Join))
    assert sorted(pipe.project("v", "k60")) == [(n, n) for n in range(11)]


def test_a_small_side_thins_the_input_of_an_aggregate(tmp_path):
    sb.Rows([(n % 3000, n) for n in range(60_000)], ["k", "v"]).write(sb.Parquet(tmp_path)).run()
    wanted = sb.Rows(range(3000), "k").filter(lambda k: k % 1000 == 7)
    totals = sb.Parquet(tmp_path).group_by("k").sum("v")
    pipe = wanted.join(totals, "k")
    assert verbs(pipe) == ["Filter", "Sift", "Aggregate", "Join"]
    assert sorted(pipe) == [(k, sum(range(k, 60_000, 3000))) for k in (7, 1007, 2007)]
    for unthinned in (wanted.join(totals, "k", how="right"), pipe + totals):
        assert not any(isinstance(node, Sift) for node in planned(unthinned))

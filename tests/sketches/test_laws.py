"""One suite for every aggregator, and the checks that users get of their own."""

import math
import operator
import random
from collections import Counter
from datetime import date

import numpy as np
import pandas as pd
import pytest

import scaldbook as sb
from scaldbook.algebra.alike import alike
from scaldbook.algebra.laws import Algebra
from scaldbook.algebra.sketches.kinds import KINDS
from scaldbook.dsl.aggregators import Aggregation

RNG = random.Random(0)
NUMBERS = [None, 0, 1, 1.0, -7, 2.5, 0.1, 10**6, *(RNG.randrange(50) for _ in range(30))]
ROWS = [(n, RNG.choice([None, "a", "b", "", "tea"]), RNG.randrange(9)) for n in NUMBERS]
FIELDS = ["n", "word", "at"]
# Small enough that a few dozen values outgrow the exact form.
EMPTY = [
    sb.HyperLogLog(error=0.1),
    sb.CountMin(error=0.5, confidence=0.8),
    sb.BloomFilter(capacity=20),
    sb.MinHash(size=8),
    sb.Moments(),
    sb.TopK(k=3),
    sb.Quantiles(error=0.1),
    sb.FrequentItems(error=0.1),
]
IN_ANY_ORDER = [
    sb.Count(),
    sb.Count("n"),
    sb.Count(where=lambda at: at > 3),
    *(each("n") for each in (sb.Sum, sb.Mean, sb.Min, sb.Max, sb.Stdev, sb.All, sb.Any)),
    *(each("n") for each in (sb.CountDistinct, sb.ToSet)),
    sb.Sum(lambda word, at: {word: (at, {at})}),
    sb.Sum(lambda at: sb.MinHash([at], size=4)),
    sb.Quantile("n", 0.3),
    sb.Largest("n", 3),
    sb.Smallest("word", 3),
    sb.Reduce("n", operator.add),
    sb.Aggregator("n", lambda n: (n, 1), lambda a, b: (a[0] + b[0], a[1] + b[1]), max),
    sb.ApproxDistinct("n", error=0.1),
    sb.ApproxQuantile("n", 0.3),
    sb.Histogram("n", [0, 1, 20, math.inf]),
    sb.ToSketch(["n", "at"], sb.Decayed(half_life=2)),
    *(sb.ToSketch("n", empty) for empty in EMPTY),
]
IN_ORDER = [
    *(each("word") for each in (sb.First, sb.Last, sb.ToList, sb.MkString)),
    sb.Sum(lambda word: [word]),
    sb.MinBy("word", "at"),
    sb.MaxBy("word", "at"),
    sb.HeavyHitters("word", 2),  # Ties go to the first seen.
]
FOLD = sb.Fold("at", 0, lambda state, at: state * 2 + at)
ALL = [*IN_ANY_ORDER, *IN_ORDER]


def test_the_suite_leaves_out_no_aggregator_and_no_sketch():
    public = [getattr(sb, name) for name in sb.__all__]
    classes = {each for each in public if isinstance(each, type)}
    assert {cls for cls in classes if issubclass(cls, Aggregation)} == set(map(type, [*ALL, FOLD]))
    sketches = {cls for cls in classes if issubclass(cls, sb.Sketch)} - {sb.Sketch}
    assert sketches == set(KINDS.values()) == {sb.Decayed, *map(type, EMPTY)}


@pytest.mark.parametrize("aggregator", ALL, ids=repr)
def test_laws(aggregator, monkeypatch):
    monkeypatch.setattr("scaldbook.algebra.laws._TRIALS", 40)
    sb.check_laws(aggregator, ROWS, FIELDS, commutative=aggregator in IN_ANY_ORDER)


@pytest.mark.parametrize("partition_bytes", [2**30, 1200])
def test_all_share_a_pass_and_their_column_forms_agree_with_python(partition_bytes):
    rows = [(at % 4 and at % 3, *row) for at, row in enumerate(ROWS * 2)] + [(9, None, None, 1)]
    named = {f"m{place}": each for place, each in enumerate(ALL)}
    with sb.configure(partition_bytes=partition_bytes):
        got = sb.Rows(rows, ["key", *FIELDS]).group_by("key").aggregate(**named).collect(on="local")
    assert len(got) == 4
    for key, *results in got:
        for aggregator, result in zip(ALL, results, strict=True):
            calls, measure = aggregator.lowered("m", tuple(FIELDS))
            group = [dict(zip(FIELDS, row[1:], strict=True)) for row in rows if row[0] == key]
            for row in group:
                for call in calls:
                    row[call.outputs[0]] = call.function.call(*map(row.get, call.inputs))
            algebra = Algebra(measure.combiner)
            expected = algebra.result(algebra.of([row.get(measure.input) for row in group]))
            assert alike(result, expected, 1e6), (key, aggregator)


def test_a_broken_law_is_named_with_a_small_example():
    mean = sb.Reduce("n", lambda a, b: (a + b) / 2)
    with pytest.raises(sb.LawError, match=r"associativity: with a = \d, b = \d, c = \d, merge"):
        sb.check_laws(mean, range(10), "n")
    with pytest.raises(sb.LawError, match=r"commutativity: with a = '.', b = '.', merge"):
        sb.check_laws(sb.Reduce("s", operator.add), list("abc"), "s", commutative=True)


def test_a_pipe_gives_the_rows_and_pandas_states_are_compared():
    def series(merge):
        return sb.Aggregator("n", lambda n: pd.Series({"n": n}), merge)

    with pytest.raises(sb.LawError, match="associativity"):
        sb.check_laws(series(operator.sub), sb.Rows([1, 2], "n"))
    assert warnings_of(FLOATS.rename(n="x").group_all().aggregate(s=series(operator.add))) == []


def test_a_fault_that_needs_many_values_is_shrunk():
    resets = sb.Aggregator("n", lambda n: 1, lambda a, b: a + b if b < 4 else a)
    with pytest.raises(sb.LawError) as raised:
        sb.check_laws(resets, [7], "n")
    assert str(raised.value).split("with")[1].count("7") == 5


def test_what_cannot_be_checked_is_refused():
    with pytest.raises(sb.PlanError, match="no laws"):
        sb.check_laws(FOLD, ROWS, FIELDS)
    with pytest.raises(sb.PlanError, match="no values"):
        sb.check_laws(sb.Sum("n"), [None], "n")
    with pytest.raises(sb.PlanError, match="nn"):
        sb.check_laws(sb.Sum("nn"), [1], "n")


def extend(a, b):
    a.extend(b)
    b.clear()
    return a


class Tally:
    def __init__(self, n):
        self.n = n

    def add(self, other):
        self.n += other.n
        return self


def warnings_of(pipe):
    return [note for note in pipe.preview().notes if "associative" in note]


FLOATS = sb.Rows([(n % 2, x) for n, x in enumerate([1e16, 0.1, 1.0, 0.2, -1e16, 0.3])], ["k", "x"])
LAWFUL = {
    "rounding": sb.Reduce("x", operator.add),
    "product": sb.Reduce("x", operator.mul),
    "single": sb.Aggregator("x", lambda x: np.float32([x, 1 / x]), operator.iadd),
    "in_place": sb.Aggregator("x", lambda x: [x], extend),
    "counter": sb.Aggregator("x", lambda x: Counter({"x": abs(x)}), operator.iadd),
    "bare_object": sb.Aggregator("x", Tally, Tally.add),
    "presented": sb.Aggregator("x", lambda x: [x], lambda a, b: b + a[::-1], sorted),
    "random": sb.Reduce("x", lambda a, b: a + b + random.random() * 1e12),
    "sketch": sb.Aggregator("x", lambda x: sb.Moments([x]), operator.add),
}


@pytest.mark.parametrize("name", LAWFUL)
def test_the_preview_raises_no_false_alarm(name):
    assert warnings_of(FLOATS.group_by("k").aggregate(out=LAWFUL[name])) == []


@pytest.mark.parametrize(
    "merge",
    [
        sb.Reduce("n", lambda a, b: a - b),
        sb.Reduce("n", lambda a, b: (a + b) / 2),
        sb.Reduce("n", lambda a, b: a + 1),
        sb.Aggregator(
            "n", lambda n: {"n": np.array([n, 0.5])}, lambda a, b: {"n": a["n"] - b["n"]}
        ),
        sb.Aggregator("n", lambda n: date(2026, 1, n), lambda a, b: a + (b - a) / 2),
        sb.Reduce(lambda n: str(n), lambda a, b: int(a) + len(b)),
    ],
    ids=repr,
)
def test_the_preview_points_out_a_merge_that_is_not_associative(merge):
    group = sb.Rows([1, 9, 17, 25], "n").group_all()
    [warning] = warnings_of(group.aggregate(rows=sb.Count(), bad=merge))
    assert "the function for `bad` is not associative: with a = " in warning
    assert warnings_of(group.sort_by("n").aggregate(bad=merge)) == []


def test_the_preview_checks_a_typed_reduce():
    pairs = sb.Rows([("k", 1), ("k", 2), ("k", 4)], ["k", "n"]).typed()
    [warning] = warnings_of(pairs.group().reduce(lambda a, b: a - b))
    assert "a = 1, b = 2, c = 4, merge(merge(a, b), c) gives -5, but" in warning

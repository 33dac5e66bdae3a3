"""Sketches as values: made, summed, stored and read back."""

import hashlib
import math
import pickle
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial

import polars as pl
import pytest

import scaldbook as sb
from scaldbook.algebra.alike import alike
from scaldbook.algebra.sketches.hashing import hash_of
from tests.sketches.test_hashing import VALUES

MAKERS = {
    "hll": partial(sb.HyperLogLog, error=0.05),
    "counts": partial(sb.CountMin, error=0.1),
    "bloom": partial(sb.BloomFilter, capacity=100),
    "minhash": partial(sb.MinHash, size=16),
    "moments": sb.Moments,
    "top": partial(sb.TopK, k=3),
    "quantiles": partial(sb.Quantiles, error=0.1),
    "frequent": partial(sb.FrequentItems, error=0.1),
    "decayed": lambda values=(): sb.Decayed([(n, n) for n in values], half_life=100),
}
MEASURES = {
    name: sb.ToSketch(["n", "n"] if name == "decayed" else "n", make())
    for name, make in MAKERS.items()
}


def daily(large, small):
    rows = [("large", n) for n in large] + [("small", n) for n in small] + [("none", None)]
    return sb.Rows(rows, ["key", "n"]).group_by("key").aggregate(**MEASURES)


def check_both_days(rows):
    values = {"large": [*range(300), *range(200, 600)], "small": [1, 2, 2, 3]}
    assert len(rows) == 3
    for key, *sketches in rows:
        expected = [make(values[key]) if key in values else None for make in MAKERS.values()]
        assert list(map(type, sketches)) == list(map(type, expected))
        assert alike(sketches, expected)


@pytest.mark.parametrize("tap", [sb.Parquet, sb.Csv, sb.Tsv, sb.JsonLine, sb.Avro])
def test_a_stored_sketch_merges_with_tomorrows(tap, tmp_path):
    daily(range(300), [1, 2]).write(tap(tmp_path / "monday")).run(on="local")
    stored = tap(tmp_path / "monday")
    for name in MAKERS:
        stored = stored.map(name, name, sb.Sketch.load)
    both = stored.union(daily(range(200, 600), [2, 3]))
    check_both_days(both.group_by("key").sum(*MAKERS).collect(on="local"))


def test_on_ray(cluster):
    blocked = sb.BloomFilter(["nobody"])
    with sb.configure(partition_bytes=2000):
        both = daily(range(300), [1, 2]).union(daily(range(200, 600), [2, 3]))
        both = both.filter(lambda key: key not in blocked)
        check_both_days(both.group_by("key").sum(*MAKERS).collect(on="ray"))


def test_sketches_from_a_lambda_sum_by_key_alone_and_in_tuples():
    numbers = sb.Rows(range(200), "n").typed()
    alone = numbers.map(lambda n: (n % 2, sb.HyperLogLog([n // 4]))).sum_by_key()
    paired = numbers.map(lambda n: (n % 2, (1, sb.TopK([n], k=1)))).sum_by_key()
    with sb.configure(partition_bytes=500):
        assert dict(alone.collect(on="local")) == dict.fromkeys((0, 1), sb.HyperLogLog(range(50)))
        assert dict(paired.collect(on="local"))[1] == (100, sb.TopK([199], k=1))


def test_a_lambda_reads_adds_and_captures_sketches():
    def kept(seen):
        return sb.Rows([1, 2, 3], "n").filter(lambda n: n in seen).preview().rows

    assert (kept(sb.BloomFilter([1])), kept(sb.BloomFilter([2.0]))) == ([(1,)], [(2,)])
    pairs = sb.Rows([(sb.HyperLogLog([1, 2]), sb.HyperLogLog([2, 3]))], ["a", "b"])
    assert pairs.map(n=lambda a, b: (a + b).estimate).collect()[0][2] == 3
    assert "<HyperLogLog of about 2 different values>" in repr(pairs.preview())


@pytest.mark.parametrize("name", MAKERS)
def test_a_sketch_is_a_value(name):
    make = MAKERS[name]
    sketch, empty = make(range(200)), make()
    assert alike(empty + sketch + empty, sketch)
    assert empty + empty == empty != sketch
    assert {sketch} == {pickle.loads(pickle.dumps(sketch)), sb.Sketch.load(str(sketch))}
    assert repr(empty).endswith("of nothing>")
    assert len(repr(sketch)) < 60
    for damaged in (str(sketch)[:-9], str(sketch)[:-5] + "]", str(sketch)[:-3] + "!!]"):
        with pytest.raises(ValueError, match="damaged or cut short"):
            sb.Sketch.load(damaged)


def test_the_stored_form_has_not_changed():
    """If this fails, sketches that users have stored no longer merge: raise the version."""
    exact = [MAKERS[name](range(n)) for name in MAKERS.keys() - {"decayed"} for n in (0, 3)]
    tables = [MAKERS[name](range(500)) for name in ("hll", "counts", "bloom", "minhash")]
    tables.append(sb.Quantiles(range(500), error=0.1))
    text = repr([sorted(map(str, exact + tables)), list(map(hash_of, VALUES))])
    assert str(sb.HyperLogLog(["tea"])) == "HyperLogLog.v1(14)[vlvMCaYDHpU=]"
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "d6df0b02aa775ce4"


def test_the_values_that_a_sketch_keeps_come_back_as_they_were():
    values = [
        *(2**70, 0.5, math.inf, True, "é\ud800", b"\0", Decimal("1.10"), timedelta(1, 2, 3)),
        *(date(2026, 1, 1), datetime(2026, 1, 1, tzinfo=UTC), (1, [None]), {"tuple": (1,)}),
    ]
    back = sb.Sketch.load(str(sb.FrequentItems(values))).most_common(99)
    assert repr(back) == repr([(value, 1) for value in values])


@pytest.mark.parametrize("make", [sb.TopK, sb.FrequentItems])
@pytest.mark.parametrize(
    "values",
    [[3, -1], ["a b", ""], ['"', "a"], ["\\"], ["é"], ["\x7f"], [(1, ("a",))], [(1, None)]],
)
def test_an_aggregator_spells_kept_values_as_a_lambda_does(make, values):
    rows = sb.Rows([(value,) for value in values], ["n"]).group_all()
    assert rows.aggregate(kept=sb.ToSketch("n", make())).collect() == [(make(values),)]


def test_equal_values_count_as_one_whatever_their_batch_holds():
    batches = [[1, 2], [1.0, 2.5], [True], [1, 2.5], [Decimal(1), "1"]]
    first, *rest = (sb.Rows(batch, "n") for batch in batches)
    narrow = sb.Rows(pl.DataFrame({"n": pl.Series([1], dtype=pl.UInt8)}))
    measures = {"n": sb.ApproxDistinct("n"), "top": sb.HeavyHitters("n", 2)}
    counted = first.union(*rest, narrow).group_all().aggregate(**measures)
    assert counted.collect() == [(4, [(1, 6), (2.5, 2)])]


def test_a_decayed_sum_knows_its_latest_time_exactly():
    times = [datetime(2024, 1, 1) + n * timedelta(seconds=7.654321) for n in range(30)]
    groups = sb.Rows([(1, time) for time in times], ["n", "time"]).group_by("time")
    sums = groups.aggregate(sum=sb.ToSketch(["n", "time"], sb.Decayed(half_life=1)))
    assert [total.at(time) for time, total in sums.collect()] == [1.0] * 30


def test_no_rows():
    measures = {
        "distinct": sb.ApproxDistinct("n"),
        "median": sb.ApproxQuantile("n", 0.5),
        "heavy": sb.HeavyHitters("n", 2),
        "bins": sb.Histogram("n", [0, 1, 2]),
        **MEASURES,
    }
    for rows in (sb.Rows([], "n"), sb.Rows([1], "n").filter(lambda n: n > 1)):
        got = rows.group_all().aggregate(**measures).collect()
        assert got == [(0, None, None, [0, 0], *[None] * len(MEASURES))]
        assert rows.map(k=lambda n: n).group_by("k").aggregate(**measures).collect() == []


@pytest.mark.parametrize(
    ("values", "edges", "counts"),
    [
        ([0, 0.5, 1, 2, 2.5, -1, math.nan, None], [0, 1, 2], [2, 2]),
        ([-math.inf, 3.0, math.inf, math.nan], [-math.inf, 0, math.inf], [1, 2]),
        ([2**53, 2**53 + 1], [0.5, 2**53 + 1, 2**54], [1, 1]),
        ([Decimal("0.5"), Decimal("1.0")], [0, 1, 2], [1, 1]),
        (["apple", "pear", "zoo"], ["a", "m", "z"], [1, 1]),
    ],
)
def test_histogram(values, edges, counts):
    rows = sb.Rows(values, "n").group_all()
    assert rows.aggregate(bins=sb.Histogram("n", edges)).collect() == [(counts,)]


@pytest.mark.parametrize(
    ("values", "aggregator", "message"),
    [
        ([1, "two"], sb.ApproxQuantile("n", 0.5), "(?s)real number.*two"),
        (["two"], sb.Histogram("n", [0, 1]), "(?s)not supported.*two"),
        ([1, range(2)], sb.ApproxDistinct("n"), "no lasting hash"),
        ([range(2)], sb.ToSketch("n", sb.FrequentItems()), "cannot store a value of type range"),
        ([1], sb.ToSketch("n", sb.Decayed(half_life=1)), "pairs of an amount and a time"),
        ([sb.MinHash(), sb.MinHash(size=2)], sb.Sum("n"), r"MinHash.v1\(2\) with MinHash.v1\(256"),
        ([sb.MinHash(), sb.Moments()], sb.Sum("n"), "of one kind"),
        ([sb.TopK([1]), sb.TopK(["a"])], sb.Sum("n"), "not supported"),
        ([{"sketch": str(sb.MinHash())}], sb.Sum("n"), "Sketch.load"),
    ],
)
def test_a_value_that_does_not_fit_fails_its_step(values, aggregator, message):
    rows = sb.Rows([(value,) for value in values], ["n"])
    with pytest.raises(sb.StepError, match=message):
        rows.group_all().aggregate(out=aggregator).collect()


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: sb.ApproxDistinct("n", error=0), sb.PlanError, "`error` must be a number from"),
        (lambda: sb.HeavyHitters("n", 1.5), sb.PlanError, "whole number"),
        (lambda: sb.Histogram("n", 10), sb.PlanError, "rising order"),
        (lambda: sb.Histogram("n", [1, 1]), sb.PlanError, "rising order"),
        (lambda: sb.ToSketch("n", sb.MinHash), sb.PlanError, "sketch of no values"),
        (lambda: sb.ToSketch("n", sb.MinHash([1])), sb.PlanError, "sketch of no values"),
        (lambda: sb.HyperLogLog("ann"), TypeError, r"HyperLogLog\(\[value\]\)"),
        (lambda: sb.Sketch.load("tea"), ValueError, "not a stored sketch"),
        (lambda: sb.Sketch.load("MinHash.v2(8)[]"), ValueError, "format 2"),
        (lambda: sb.Sketch.load("HyperLogLog.v1(60)[]"), ValueError, "impossible settings"),
        (lambda: sb.Sketch.load('{"sketch":"MinHash.v1(8)[AA'), ValueError, "cut short"),
        (lambda: sb.Moments.load(str(sb.MinHash())), TypeError, "a stored MinHash"),
    ],
)
def test_bad_arguments(make, error, message):
    with pytest.raises(error, match=message):
        make()

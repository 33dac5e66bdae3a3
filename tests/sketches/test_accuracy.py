"""Each sketch keeps its stated error on skewed data, however that was partitioned."""

import math
from collections import Counter
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

import scaldbook as sb

EDGES = [1, 2, 10, 1000, 10**6]
MEASURES = {
    "distinct": sb.ApproxDistinct("text"),
    "p90": sb.ApproxQuantile("x", 0.9),
    "heavy": sb.HeavyHitters("text", 10, error=0.01),
    "bins": sb.Histogram("n", EDGES),
    "hll": sb.ToSketch("n", sb.HyperLogLog()),
    "counts": sb.ToSketch("n", sb.CountMin()),
    "bloom": sb.ToSketch("n", sb.BloomFilter(capacity=20_000)),
    "minhash": sb.ToSketch("n", sb.MinHash()),
    "moments": sb.ToSketch("x", sb.Moments()),
    "top": sb.ToSketch("n", sb.TopK(k=5)),
    "quantiles": sb.ToSketch("x", sb.Quantiles()),
    "frequent": sb.ToSketch("n", sb.FrequentItems(error=0.01)),
    "decayed": sb.ToSketch(["x", "at"], sb.Decayed(half_life=5000)),
}


@pytest.fixture(scope="module")
def table(skewed):
    """One group has most rows, one is of middling size, and the rest are small."""
    rng = np.random.default_rng(1)
    keys = rng.choice(12, len(skewed), p=[0.95, 0.045, *[0.0005] * 10])
    columns = {"key": keys, "n": skewed, "x": np.log(skewed) + rng.random(len(skewed))}
    return pl.DataFrame(columns).with_row_index("at").with_columns(text=pl.format("user {}", "n"))


@pytest.fixture(scope="module", params=["whole", "split", "sorted"])
def groups(request, table):
    """Sorted, each partition has values that the others lack."""
    rows = table.sort("n", descending=True) if request.param == "sorted" else table
    with sb.configure(partition_bytes=2**30 if request.param == "whole" else 400_000):
        results = sb.Rows(rows).group_by("key").aggregate(**MEASURES).collect(on="local")
    assert len(results) == 12
    return [
        (table.filter(key=key), dict(zip(MEASURES, rest, strict=True))) for key, *rest in results
    ]


def test_distinct_counts(groups):
    for rows, got in groups:
        true = rows["n"].n_unique()
        allowed = 0 if true < 2048 else 0.03 * true
        assert abs(got["distinct"] - true) <= allowed
        assert abs(got["hll"].estimate - true) <= allowed


def test_hashed_sketches_do_not_depend_on_the_partitions(groups):
    for rows, got in groups:
        values = rows["n"].unique().to_list()
        assert got["hll"] == sb.HyperLogLog(values)
        assert got["minhash"] == sb.MinHash(values)
        assert got["bloom"] == sb.BloomFilter(values, capacity=20_000)


def test_quantiles(groups):
    for rows, got in groups:
        numbers, sketch = rows["x"].to_numpy(), got["quantiles"]
        assert (sketch.quantile(0), sketch.quantile(1)) == (numbers.min(), numbers.max())
        assert sketch.count == len(numbers)
        if len(numbers) < 2000:
            assert got["p90"] == pytest.approx(np.quantile(numbers, 0.9))
            continue
        for q, found in [(0.9, got["p90"]), *((q, sketch.quantile(q)) for q in (0.01, 0.5, 0.99))]:
            assert np.mean(numbers <= found) == pytest.approx(q, abs=0.01)
        assert sketch.rank(3) == pytest.approx(np.mean(numbers <= 3), abs=0.01)


def test_heavy_hitters(groups):
    for rows, got in groups:
        slack = 0.01 * len(rows)
        for field, found in (("text", got["heavy"]), ("n", got["frequent"].most_common(10))):
            true = Counter(rows[field])
            assert len(found) == 10
            assert all(true[value] - slack <= count <= true[value] for value, count in found)
            missed = true.keys() - dict(found).keys()
            assert max(map(true.get, missed)) <= found[-1][1] + slack


def test_a_value_that_is_common_overall_but_in_no_partition_is_found():
    values = [
        v for part in range(40) for v in (*[f"local {part}.{n}" for n in range(9)] * 4, *"xxx")
    ]
    parts = [sb.FrequentItems(values[at : at + 39], error=0.05) for at in range(0, len(values), 39)]
    [(value, count)] = sum(parts).most_common(1)
    assert value == "x"
    assert 120 - 0.05 * len(values) <= count <= 120


def test_count_min(groups):
    for rows, got in groups:
        true = list(Counter(rows["n"]).items())[:1000]
        excess = np.array([got["counts"].count(value) - count for value, count in true])
        assert got["counts"].total == len(rows)
        assert excess.min() >= 0
        assert np.mean(excess > 0.001 * len(rows)) <= 0.01


def test_exact_summaries(groups):
    for rows, got in groups:
        numbers, at, moments = rows["x"].to_numpy(), rows["at"].to_numpy() * 1.0, got["moments"]
        assert got["bins"] == np.histogram(rows["n"], EDGES)[0].tolist()
        assert got["top"].values == sorted(rows["n"], reverse=True)[:5]
        assert (
            moments.mean,
            moments.variance,
            moments.skewness,
            moments.kurtosis,
        ) == pytest.approx(
            (numbers.mean(), numbers.var(ddof=1), stats.skew(numbers), stats.kurtosis(numbers))
        )
        assert got["decayed"].at(200_000) == pytest.approx(numbers @ 0.5 ** ((200_000 - at) / 5000))


@pytest.mark.parametrize("size", [70, 600, 1500, 10_000])
def test_hyperloglog_is_unbiased_with_its_standard_error(size):
    rows = pl.DataFrame({"n": np.arange(100 * size)}).with_columns(key=pl.col("n") // size)
    counts = sb.Rows(rows).group_by("key").aggregate(n=sb.ApproxDistinct("n", error=0.05))
    errors = counts.to_polars(on="local")["n"].to_numpy() / size - 1
    assert abs(errors.mean()) < 0.015
    assert 0.01 < math.sqrt(np.mean(errors**2)) < 0.055


@pytest.mark.parametrize(("capacity", "error"), [(50, 0.1), (5000, 0.01)])
def test_a_full_bloom_filter(capacity, error):
    bloom = sb.BloomFilter(range(capacity), capacity=capacity, error=error)
    claimed = np.mean([-n in bloom for n in range(1, 20_001)])
    assert all(float(n) in bloom for n in range(capacity))
    assert bloom.error <= error
    assert claimed == pytest.approx(bloom.error, rel=0.25)


@pytest.mark.parametrize("size", [30, 300, 1500])
def test_minhash(size):
    starts = range(0, 20 * 10**6, 10**6)
    pairs = [[sb.MinHash(range(n, n + size)) for n in (at, at + size // 3)] for at in starts]
    errors = np.array([left.similarity(right) - 0.5 for left, right in pairs])
    assert math.sqrt(np.mean(errors**2)) <= 1.25 * 0.5 / math.sqrt(256)
    shared = [len(set(left.buckets(128)) & set(right.buckets(128))) for left, right in pairs]
    assert np.mean(shared) / 128 == pytest.approx(0.5**2, abs=0.05)
    assert set(pairs[0][0].buckets(128)).isdisjoint(pairs[1][0].buckets(128))


def test_moments_keep_their_precision_far_from_zero():
    moments = sum(sb.Moments([1e12 + n, 1e12 + n + 1]) for n in (0, 2))
    assert moments.variance == pytest.approx(5 / 3, rel=1e-12)
    assert (sb.Moments([0.1] * 7).variance, sb.Moments([0.1] * 7).skewness) == (0, None)


def test_nan_is_the_greatest_in_a_large_group_as_in_a_small():
    for copies in (1, 5000):
        sketch = sb.Quantiles([1, 1, 1] * copies) + sb.Quantiles([math.nan] * copies)
        assert (sketch.count, sketch.quantile(0.5)) == (4 * copies, 1)
        assert sketch.rank(1) == pytest.approx(0.75, abs=0.01)
        assert math.isnan(sketch.quantile(0.9))


@pytest.mark.parametrize("day", [date(2026, 1, 1), datetime(2026, 1, 1)])
def test_times(day):
    week, empty = timedelta(7), sb.Decayed(half_life=timedelta(7))
    rows = sb.Rows([(8, day), (1, day + 2 * week), (None, day), (5, None)], ["n", "at"])
    [(decayed, bins)] = (
        rows.group_all()
        .aggregate(a=sb.ToSketch(["n", "at"], empty), b=sb.Histogram("at", [day, day + week]))
        .collect()
    )
    assert (decayed.at(), decayed.at(day + 3 * week), bins) == (3, 1.5, [2])
    with pytest.raises(ValueError, match="from after"):
        decayed.at(day)

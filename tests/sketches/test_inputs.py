"""What NumPy and pandas hand to a sketch."""

import math
from collections import Counter
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import scaldbook as sb


@pytest.mark.parametrize(
    "given", [Counter("aab"), pd.DataFrame({"n": [1]}), pl.DataFrame({"n": [1]})]
)
def test_keys_do_not_pass_for_values(given):
    with pytest.raises(TypeError, match="only the keys"):
        sb.CountMin(given)


def test_the_missing_values_of_pandas_are_skipped():
    table = sb.Rows([(1, "a", datetime(2026, 1, 1)), (None, None, None)], list("xyz")).to_pandas()
    assert [sb.CountMin(table[name]).total for name in table] == [1, 1, 1]


@pytest.mark.parametrize(
    ("numpy", "python"),
    [
        (np.datetime64("2026-01-02"), date(2026, 1, 2)),
        (np.datetime64("2026-01-02T03", "ns"), datetime(2026, 1, 2, 3)),
        (np.timedelta64(5000, "ns"), timedelta(microseconds=5)),
    ],
)
def test_numpy_times_are_times(numpy, python):
    assert sb.HyperLogLog([numpy]) == sb.HyperLogLog([python])
    assert sb.TopK([numpy]).values == [python]
    bins = sb.Histogram("at", np.array([numpy, numpy + np.timedelta64(1, "D")]))
    assert sb.Rows([python], "at").group_all().aggregate(n=bins).collect() == [([1],)]


def test_nanoseconds_count():
    times = np.array([1, 2], "M8[ns]")
    assert sb.HyperLogLog(times) == sb.HyperLogLog(pd.Series(times))
    assert sb.HyperLogLog(times).estimate == 2


def test_decay_by_numpy_days():
    day = np.datetime64("2026-01-01")
    assert sb.Decayed([(8, day)], half_life=timedelta(1)).at(np.datetime64("2026-01-04")) == 1


@pytest.mark.parametrize("size", [2, 5000])
def test_nan_has_the_top_rank(size):
    assert sb.Quantiles(range(size)).rank(math.nan) == 1

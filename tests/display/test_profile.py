import random
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import scaldbook as sb
from scaldbook.display.profile import profile
from scaldbook.values.codec import to_column
from tests.display.support import HOSTILE, parsed


def test_a_histogram_matches_numpys():
    values = np.random.default_rng(0).normal(size=5000)
    assert profile(pl.Series(values)).counts == np.histogram(values, 16)[0].tolist()


def test_a_few_whole_numbers_get_a_bar_each():
    assert profile(pl.Series([1, 2, 2, 4, 5, 5, 5])).counts == [1, 2, 0, 1, 3]


def test_the_commonest_values_match_a_counters():
    words = random.Random(0).choices("abcdef", weights=range(6), k=2000)
    found = profile(pl.Series("count", words))
    assert (found.counts, found.caption) == (Counter(words).most_common(2), "5 distinct")


@pytest.mark.parametrize(
    ("values", "caption"),
    [
        ([1999, 2005, 2024, None], "1999 to 2024"),
        ([-(2**63), 0, 2**63 - 1], "-9.22e+18 to 9.22e+18"),
        ([2**62, 2**62 + 1, 2**62 + 2], f"{2**62} to {2**62 + 2}"),
        ([1.0001, 1.0002, 1.0003], "1.0001 to 1.0003"),
        ([timedelta(days) for days in (1, 2, 9)], "1 day, 0:00:00 to 9 days, 0:00:00"),
        ([-1.7e308, 0.0, 1.7e308], "-1.7e+308 to 1.7e+308"),
        ([0.5, 1.5, 2.5, float("nan")], "0.5 to 2.5, 25% not finite"),
        ([1, 2.5, 3], "1 to 3"),
        ([Decimal("1.5"), Decimal("2.5"), Decimal("3.5")], "1.5 to 3.5"),
        ([date(2024, 1, day) for day in (1, 2, 9)], "2024-01-01 to 2024-01-09"),
        ([datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (1, 2, 3)], "01:00:00 to 03:00:00"),
        ([time(hour) for hour in (1, 2, 3)], "01:00:00 to 03:00:00"),
        ([timedelta(hours=hours) for hours in (1, 2, 3)], "1:00:00 to 3:00:00"),
        ([[], [1, 2], None], "0 to 2 items"),
        ([True, True, False], "2 distinct"),
        ([b"a", b"b"], "all distinct"),
        ([float("nan")] * 3, "1 distinct"),
    ],
)
def test_captions(values, caption):
    assert profile(to_column(values)).caption == caption


@pytest.mark.parametrize("values", [[None], [{"a": 1}], [(1, 2)], [1, "a"]])
def test_some_columns_have_none(values):
    assert profile(to_column(values)) is None


def test_a_long_columns_range_is_exact():
    assert profile(pl.Series([*range(1, 90_000), -5])).caption == "-5 to 89999"


def test_a_profile_covers_the_rows_that_are_not_shown():
    preview = sb.Rows([(HOSTILE,)] * 150 + [(None,)] * 50, "x").preview()
    (row,) = parsed(preview).of_class("sb-profile")
    assert row["text"] == f"25% None{HOSTILE[:13]}… 75%1 distinct"
    assert repr(preview).endswith("None in: x 25%")


def test_evenly_spread_whole_numbers_look_even():
    assert profile(pl.Series(range(24))).counts == [2] * 12

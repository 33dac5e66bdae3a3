"""Counts and sums by dense ids, which a graph's rounds spend most of their time on."""

import random
from collections import defaultdict

import polars as pl
import pytest

import scaldbook as sb
from scaldbook.algebra.numeric import Total
from scaldbook.engine.binned import binned

ROWS = 220_000  # Two partitions of them are still many.


@pytest.mark.parametrize(
    ("least", "value", "is_binned"),
    [
        (0, lambda rng: rng.randrange(-99, 99), True),
        (-(2**63), lambda rng: rng.randrange(64) / 8, True),
        (2**63 - 2000, lambda rng: 2**40 + rng.randrange(9), False),  # A float would round the sum.
        (7, lambda rng: rng.choice([None, 1.5]), False),
    ],
)
def test_they_are_those_of_plain_python(least, value, is_binned):
    rng, groups = random.Random(0), defaultdict(list)
    rows = [(least + 2 * rng.randrange(1000), value(rng)) for _ in range(ROWS)]
    for key, each in rows:
        groups[key].append(each)
    table = pl.DataFrame(rows, ["key", "value"], orient="row")
    assert (binned([table["key"]], {"sum": (Total(), table["value"], "")}) is not None) == is_binned
    pipe = sb.Rows(table).cache().group_by("key")
    got = pipe.aggregate(rows=sb.Count(), known=sb.Count("value"), total=sb.Sum("value")).collect()
    known = {key: [each for each in values if each is not None] for key, values in groups.items()}
    expected = [(key, len(groups[key]), len(known[key]), sum(known[key])) for key in groups]
    assert repr(sorted(got)) == repr(sorted(expected))

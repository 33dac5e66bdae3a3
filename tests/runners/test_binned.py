"""Counts and sums by dense ids and by short texts, which skip Polars' hash tables."""

import random
from collections import defaultdict

import polars as pl
import pytest

import scaldbook as sb
from scaldbook.algebra.numeric import Total
from scaldbook.engine.binned import binned

ROWS = 220_000  # Two partitions of them are still many.
# Texts that differ only in their length, their last byte, or past the 12 that a view holds.
AWKWARD = ["", "\0", "a", "a\0", "é" * 6, "x" * 11 + "a", "x" * 11 + "b", None]
AWKWARD += ["x" * 12 + "a", "x" * 12 + "b"]


def ids(least):
    return lambda rng: least + 2 * rng.randrange(1000)


def words(rng):
    """So many that some find their slot taken."""
    return rng.choice(AWKWARD) if rng.random() < 0.1 else f"{int(50_000 ** rng.random()):x}"


def ints(rng):
    return rng.randrange(-99, 99)


@pytest.mark.parametrize(
    ("key", "value", "is_binned"),
    [
        (ids(0), ints, True),
        (ids(-(2**63)), lambda rng: rng.randrange(64) / 8, True),
        (ids(2**63 - 2000), lambda rng: 2**40 + rng.randrange(9), False),  # A float would round.
        (lambda rng: rng.choice([None, 2**63 - 1]), lambda rng: rng.choice([None, 1.5]), True),
        (words, lambda rng: rng.choice([None, ints(rng)]), True),
        (lambda rng: f"a long text, number {rng.randrange(9)}", ints, False),
    ],
)
def test_they_are_those_of_plain_python(key, value, is_binned):
    rng, groups = random.Random(0), defaultdict(list)
    rows = [(key(rng), value(rng)) for _ in range(ROWS)]
    for each_key, each in rows:
        groups[each_key].append(each)
    table = pl.DataFrame(rows, ["key", "value"], orient="row")
    assert (binned([table["key"]], {"sum": (Total(), table["value"], "")}) is not None) == is_binned
    pipe = sb.Rows(table).cache().group_by("key")
    got = pipe.aggregate(rows=sb.Count(), known=sb.Count("value"), total=sb.Sum("value")).collect()
    known = {k: [each for each in values if each is not None] for k, values in groups.items()}
    expected = [(k, len(groups[k]), len(v), sum(v) if v else None) for k, v in known.items()]
    assert sorted(map(repr, got)) == sorted(map(repr, expected))

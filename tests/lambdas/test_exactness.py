"""The kernels that reach Python's result by another way than Python does."""

import math
import random
import sys
from collections import namedtuple

import pytest

from tests.lambdas.checks import check

LARGEST = sys.float_info.max
EDGES = [0.0, -0.0, 1.0, -3.0, 5e-324, 1e-160, LARGEST**0.5, LARGEST, math.inf, math.nan]
Pair = namedtuple("Pair", "k n")


def spread_floats(seed, count):
    draw = random.Random(seed)
    return [draw.gauss() * 10.0 ** draw.choice([0, 0, 0, 3, -8]) for _ in range(count)]


def test_lengths():
    xs = [x for x in EDGES for _ in EDGES] + spread_floats(0, 9000)
    ys = EDGES * len(EDGES) + spread_floats(1, 9000)
    assert check(lambda x, y: (math.hypot(x, y), math.dist((x, y, 1), (2, 0.5, x))), xs, ys) == []
    assert check(lambda x: (math.hypot(x), math.hypot(x, 4)), [3, 0, -(2**63), None]) == [3]


def test_lengths_that_are_halfway_between_floats():
    """The long side of each of these right triangles is an odd number of 54 bits."""
    pairs = [(80_000_001 + 2 * n, 60_000_000 + 14 * n) for n in range(300)]
    xs, ys = [float(a * a - b * b) for a, b in pairs], [float(2 * a * b) for a, b in pairs]
    assert check(lambda x, y: math.hypot(x, y), xs, ys) == []


@pytest.mark.parametrize(
    "fn",
    [
        lambda x, y: (math.log2(abs(x)), math.log10(abs(y))),
        lambda x, y: (math.atan2(x, y), math.atan2(1, y), math.copysign(x, y)),
        lambda x, y: (math.expm1(x / 100), math.fmod(x, y)),
    ],
)
def test_the_c_librarys_functions(fn):
    assert check(fn, spread_floats(0, 2000), spread_floats(1, 2000)) == []
    check(fn, [x for x in EDGES for _ in EDGES], EDGES * len(EDGES))


def test_sums_and_extremes_at_the_edges():
    draw = random.Random(0)
    values = [*EDGES, -LARGEST, 2.0**970 * 3, -(2.0**970) * 3, 0.1]
    lists = [draw.choices(values, k=draw.randrange(5)) for _ in range(3000)]
    assert check(lambda xs: sum(xs), lists) == []
    for lists in ([[0.0, -0.0], [-0.0, 0.0]], [[2.0, 0.0, math.inf], [-1.5]]):
        assert check(lambda xs: (min(xs), max(xs)), [*lists, []]) == [2]


@pytest.mark.parametrize(
    "spec", [",", ",d", "12", "<7,", "0>5d", ",.2f", "*>14,.1%", "9.0f", "<<6"]
)
def test_formats(spec):
    def shown(value):
        return format(value, spec)

    ints = [sign * 10**n + step for n in range(12) for sign in (1, -1) for step in (-1, 0, 1)]
    assert check(shown, [*ints, None]) == [len(ints)]
    for values in ([0], [-(2**63), 2**63 - 1], [True], ["é", "", "a" * 20, None], EDGES):
        check(shown, values)
    check(shown, [999.995, -999.999, -0.001, 1234567.5, None])


@pytest.mark.parametrize(
    "table",
    [
        {("a", 1): 1, Pair("b", 2): 2, (None, 1): 3},
        {("a", 1.0): 1, ("b", True): 2, (("a",), 2): 3},
        {("a", 1): 1, ("b",): 2, "ab": 3},
        {("a", 1, 1): 1},
        {(str(n), n): n for n in range(1500)},
        {},
    ],
)
def test_keys_that_are_tuples(table):
    listed = [*table, *table]

    def found(k, n):
        return table.get((k, n)), table.get(("a", n), 0), Pair(k, n) in table, (k, n) in listed

    names = ["a", "b", "a", "b", None, "c", "7"]
    assert check(found, names, [1, 2, 2, 1, 1, None, 7]) == []
    assert check(found, names, [1.0, 2, 2.5, 1, 1, None, 7.0]) == []
    assert check(lambda key: table.get(key), [("a", 1), ("b", 1), ("b", 2)]) == []


def test_tuples_with_too_many_combinations_to_number():
    table = {(n,) * 12: n for n in range(100)}
    assert check(lambda n: table[n, n, n, n, n, n, n, n, n, n, n, n], [0, 99, 100]) == [2]

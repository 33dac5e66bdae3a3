import math
from datetime import date

import pytest

from scaldbook.lambdas.conditions import leading_comparisons
from scaldbook.lambdas.function import capture

LIMIT = 400


def documented(a):
    """Has a docstring."""
    return a <= 2


def reassigned(a):
    a = a + 1
    return a <= 2


@pytest.mark.parametrize(
    ("fn", "expected"),
    [
        (lambda a: a >= LIMIT, [(0, ">=", 400)]),
        (lambda a, b: -1 < b <= 5 and a == "x", [(1, ">", -1), (1, "<=", 5), (0, "==", "x")]),
        (lambda a: a > 1 and (a < 9 and a != 3) and a < 7, [(0, ">", 1), (0, "<", 9)]),
        (lambda a: a >= date(2020, 1, 1), [(0, ">=", date(2020, 1, 1))]),
        (lambda a: a < math.pi, [(0, "<", math.pi)]),
        (lambda a, top=3: a < top, [(0, "<", 3)]),
        (lambda a, top=3: top < 5, []),
        (lambda a, b: a < b and a > 1, []),
        (lambda a: a > 1 or a < 0, []),
        (lambda a: abs(a) > 1 and a < 5, []),
        (lambda a: a == None, []),  # noqa: E711
        (lambda a: a < math.nan, []),
        (lambda a: a < undefined, []),  # noqa: F821
        (lambda a: a > date(2020, 13, 1), []),
        (documented, [(0, "<=", 2)]),
        (reassigned, []),
        (bool, []),
    ],
)
def test_leading_comparisons(fn, expected):
    assert leading_comparisons(capture(fn)) == expected


def test_constants_are_those_that_were_captured():
    low = 1
    function = capture(lambda a: low < a)
    low = 2
    assert leading_comparisons(function) == [(0, ">", 1)]

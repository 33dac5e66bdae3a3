"""Each place where columns and Python differ: exactly which rows go to the real call."""

import decimal
import math
import random
import re
import time
from bisect import bisect, bisect_left
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from scaldbook.lambdas.compiler import Goal
from tests.lambdas.checks import check

BIG = 2**63 - 1
NAN = math.nan
SIZES = {"a": 1, "b": 2}
GROWING = defaultdict(int, a=1)
TALLY = Counter("aab")
WIDE = {f"key{n}": n for n in range(5000)}
CASES = ["o'neil a1b", "A1 B_c", "Ab 1C", "AB", "Ab C", "1", "", "ǆ ÉSSß", "Éa"]


def case(fn, values, falling_back=()):
    return pytest.param(fn, values, list(falling_back), id=f"line {fn.__code__.co_firstlineno}")


NUMBERS = [
    case(lambda x: x + 1, [1, None, BIG, -(2**62)], [1, 2]),
    case(lambda x: x * x, [3, 2**31, 2**32], [2]),
    case(lambda x: -x, [1, -BIG, -BIG - 1], [2]),
    case(lambda x: x // -1, [7, -BIG - 1], [1]),
    case(lambda x: (x // 3, x % 3, x // -3, x % -3), [7, -7, 0]),
    case(lambda x: (x // 0.3, x % -0.3), [7.0, -7.0, -0.0, math.inf, NAN]),
    case(lambda x: 1 / x, [2, 0, -4], [1]),
    case(lambda x: 1 / x if x else 0, [2, 0, None]),
    case(lambda x: x / 3, [5, 2**53, 2**53 + 1], [2]),
    case(lambda x: x / 3.0, [5.0, 0.7, 1e-7]),  # Not a product with the reciprocal.
    case(lambda x: x**2, [3, 2**32], [1]),
    case(lambda x: x**-1, [2, 0], [1]),
    case(lambda x: x**0.5, [4.0, -4.0], [1]),
    case(lambda x: 1 << x, [3, 62, 63, -1], [2, 3]),
    case(lambda x: -8 >> x, [1, 64, 1000]),
    case(lambda x: x == 2.0**53, [2**53, 2**53 + 1, None]),
    case(lambda x: x < 10**30, [BIG, 0]),
    case(lambda x: (x == x, x < 1, x >= 1, x != x, bool(x)), [NAN, 1.0, -0.0]),
    case(lambda x: (max(x, 1), min(1, x)), [NAN, 1.0, 2.5]),
    case(lambda x: min(range(3), key=lambda i: abs(x - i)), [0.5, 1.2, 9.0, NAN], [3]),
    case(lambda x: max("a", "ccc", "bb", key=lambda v: x * len(v)), [1.0, -1.0, 0.0]),
    case(lambda x: max([0, 1, 2], key=lambda i: x * i), [2.0, -2.0, math.inf], [2]),
    case(lambda x: min(range(5), key=lambda i: 1 if i == 2 else x * i), [-1.0, 2.0, math.inf], [2]),
    case(lambda x: round(x), [0.5, 1.5, -2.5, NAN, 1e19], [3, 4]),
    case(lambda x: round(x, 2), [2.675, 0.125, 0.375, 1.005, -0.001, 0.285]),
    case(lambda x: (round(x, -1), round(x, -2)), [15, 25, -15, -25, 26, 250, 351, BIG], [7]),
    case(lambda x: (pd.isna(x), pd.notnull(x)), [1.0, NAN, None, 2]),
    case(lambda s: s.upper() if pd.notna(s) else "", ["a", None]),
    case(lambda x: 0.0 if np.isnan(x) else x, [1.0, NAN, None], [2]),
    case(lambda x: (bisect([0, 2.5, 9], x), bisect_left((0, 9), x)), [-1, 0, 2.5, 9, NAN], [4]),
    case(lambda x: int(x), ["1", " -2 ", "+3", "1_0", "٣", "1.0", "", "9" * 20], range(3, 8)),
    case(lambda x: float(x), ["1e3", "-.5", "inf", "1_0", "nan(1)", "x"], [3, 4, 5]),
    case(lambda x: math.sqrt(x), [4, -1], [1]),
    case(lambda x: math.log(x), [1.0, 0.0], [1]),
    case(lambda x: x * 2 + 1, [1, 2.5, None, BIG], [2, 3]),
    case(lambda x: x & 1, [3, 2.5], [1]),
    case(
        lambda x: x * (1 - x), [Decimal("0.05"), Decimal("1.50"), Decimal(10**18).scaleb(-2)], [2]
    ),
    case(lambda x: x * -1, [Decimal("1.00"), Decimal("0.00")], [1]),
    case(lambda x: x >= 0.05, [Decimal("0.05"), Decimal("0.06")]),
]
TEXT = [
    case(lambda s: s.lower(), ["Ça ÉTÉ", "İ", "ΟΔΟΣ ΟΔΟΣ.", "\U0001fae9", "\ua7cb"]),
    case(lambda s: s.upper(), ["straße", "ǆ", "\u019b"]),
    case(lambda s: s.split(), ["a  b", " a\tb\x1cc\xa0d\u2003é ", "", "a\u200bb"]),
    case(lambda s: s.strip(), ["\x1f a\x85", "\u200b"]),
    case(lambda s: (s.isdigit(), s.isdecimal(), s.isalpha()), ["²", "٣", "é", "e\u0301", ""]),
    case(lambda s: s.split("/")[1], ["/a", "a", "é/ü"], [1]),
    case(lambda s: (s[-2], s[1:-1], s.find("b")), ["éab", "a"], [1]),
    case(lambda s: (s[-2:], s[:-2], s[-9:], s[:-9]), ["aéb", "a", ""]),
    case(lambda s: (s.title(), s.capitalize(), s.swapcase(), s.casefold()), CASES),
    case(lambda s: (s.istitle(), s.isupper(), s.islower()), [*CASES, None], [len(CASES)]),
    case(lambda s: s.replace("a", "$0"), ["banana"]),
    case(lambda x: f"{x} {x:.1f}", [1e-5, 1e16, -0.0, 0.25, -0.04, None], [1, 5]),
    case(lambda x: f"{x}|{x!r}", [None, "it's"]),
    case(lambda x: f"{x:05d}", [-42, 1234567]),
]
PATTERNS = [
    case(lambda s: re.findall(r"\w+", s), ["naïve x² e\u0301 _"]),
    case(lambda s: re.findall(r"\d+|\s", s), ["1٣²\x1c"]),
    case(lambda s: bool(re.match("(?i)[a-z]+$", s)), ["İıſK", "é", "a\n"], [2]),
    case(lambda s: bool(re.search(r"\bx\b", s)), ["é x", "éx", "x²"], [2]),
    case(lambda s: re.match("(a)|(b)", s).groups("-"), ["a", "b", "c"], [2]),
    case(lambda s: re.fullmatch("a|ab", s) is not None, ["ab", "abc"]),
    case(lambda s: re.sub("(?P<v>[ae])", r"$1\g<v>\n", s), ["bead"]),
    case(lambda s: re.sub("x*", "-", s), ["axb"]),
    case(lambda s: re.split(",", s), [",a,", "a\x00b"], [1]),
    case(lambda s: re.findall(r"(\w)=(\d)?", s), ["a=1 b=", ""]),
    case(lambda s: (m := re.search("b+", s)) and m[0], ["abb", "a"]),
]
TIMES = [
    case(
        lambda s: datetime.strptime(s, "%Y-%m-%d"),
        ["2020-2-29", "2021-02-29", "0000-01-01", "2020-01-011"],
        [1, 2, 3],
    ),
    case(lambda s: datetime.strptime(s, "%y %I%p"), ["68 12AM", "69 12PM", "70 1pm"], [2]),
    case(
        lambda s: datetime.strptime(s, "%B %Y %z"),
        ["May 2020 Z", "March 2020 -01:30", "Mar 2020 Z"],
        [2],
    ),
    case(
        lambda s: datetime.fromisoformat(s),
        ["2020-01-05", "2020-01-05T09:30:00.5+01:00", "2020-01-05T23:59:60"],
        [2],
    ),
    case(
        lambda s: datetime.fromisoformat(s) < datetime(2021, 1, 1),
        ["2020-01-05", "2020-01-05T09:30Z"],
        [1],
    ),
    case(lambda d: d + timedelta(days=1), [date(2020, 2, 28), date.max], [1]),
    case(lambda d: d - timedelta(hours=1), [date(2020, 3, 1)]),
    case(lambda d: d.strftime("%Y"), [date(2020, 1, 1), date(999, 1, 1)], [1]),
    case(lambda d: d.replace(year=2021), [date(2020, 2, 28), date(2020, 2, 29)], [1]),
    case(lambda x: datetime.fromtimestamp(x, UTC), [-0.5, 1.0000005, 1e18], [2]),
]
COLLECTIONS = [
    case(lambda k: SIZES[k], ["a", "z", None], [1, 2]),
    case(lambda k: GROWING[k], ["a", "z"], [1]),
    case(lambda k: (TALLY[k], SIZES.get(k), k in SIZES), ["a", "z", None]),
    case(lambda k: (WIDE.get(k, -1), k in WIDE), ["key7", "z"]),
    case(lambda x: x in {1, 2.5}, [1.0, 2.5, 3.0, NAN], [3]),
    case(lambda k: (k in (None, "", "-"), {None: 1, "a": 2}.get(k)), ["a", "", None, "z"]),
    case(
        lambda xs: (min(xs), max(xs, default=0)), [[], [3, -BIG, 9], [1, None], [4], []], [0, 2, 4]
    ),
    case(lambda x: x in {2**70}, [1]),
    case(lambda xs: sum(xs), [[], [0.1] * 10, [1e16, 1.0, -1e16], [None]], [3]),
    case(lambda xs: sum(xs), [[1, 2], [BIG, 1], [1, 0.5]], [1]),
    case(lambda xs: max(xs), [[1.0, 2.0], [], [NAN, 1.0], [0.0, -0.0], [-0.0, 0.0]], [1, 2]),
    case(lambda xs: sorted(xs, key=abs, reverse=True), [[1, -1, 2, -2]]),
    case(lambda xs: sorted(xs), [["é", "z", "Z"], ["a", None]], [1]),
    case(lambda xs: [1 / x for x in xs], [[1, 2], [1, 0], []], [1]),
    case(lambda xs: [1 / x for x in xs if x], [[1, 0, None]]),
    case(lambda n: [i for i in range(n)] if n < 9 else [], [3, 10**15]),  # noqa: C416
    case(lambda n: len(range(n)), [3, 10**15], [1]),
    case(lambda x: x or "none", [1, 0, None]),
    case(lambda x: (x, 1) if x else None, [1, 0]),
]


@pytest.mark.parametrize(
    ("fn", "values", "falling_back"), NUMBERS + TEXT + PATTERNS + TIMES + COLLECTIONS
)
def test_only_these_rows_fall_back(fn, values, falling_back):
    assert check(fn, values) == falling_back


def test_decimals_follow_the_current_precision():
    with decimal.localcontext(prec=3):
        assert check(lambda x: x * x, [Decimal("1.23")]) == [0]


def test_a_numpy_threshold_compiles_in_a_filter():
    mean = np.mean([1, 2])
    assert check(lambda x: x > mean and x != np.pi, [1, 2, None], goal=Goal.TRUTH) == [2]


def test_sums_of_floats_round_as_this_python_does():
    draw = random.Random(0)
    terms = [0.1, -0.0, 1e16, -1e16, 1.0, 1e308, 1e-300, math.pi] * 9 + [math.inf, NAN]
    for least in (0, 3):
        lists = [draw.choices(terms, k=draw.randint(least, 6)) for _ in range(2000)]
        assert check(lambda xs: sum(xs), lists) == []


def test_durations_of_floats_round_half_to_even():
    draw = random.Random(0)
    amounts = [n / 4 for n in range(-12, 12)] + [draw.uniform(-1e4, 1e4) for _ in range(200)]

    def spans(x):
        mixed = timedelta(x, x * 1e-6, x, hours=1)
        return timedelta(microseconds=x), timedelta(0, 0, x, 0.001), timedelta(weeks=x), mixed

    assert check(spans, [NAN, 1e30, *amounts]) == [0, 1]


@pytest.mark.parametrize("zone", ["UTC0", "UTC0BST", "EST5EDT"])
def test_timestamps_in_the_machines_zone(zone, monkeypatch):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            seconds = [0, -0.25, 1.0000005, 1_720_000_000.123456, -62135596800, NAN]
            assert check(lambda x: datetime.fromtimestamp(x), seconds) == [4, 5]
            moments = [datetime(2024, 7, 1, 0, 0, 0, 7), datetime(1969, 1, 1, 0, 0, 0, 1), None]
            assert check(lambda t: t.timestamp(), [*moments, datetime.min]) == [2, 3]
    finally:
        time.tzset()

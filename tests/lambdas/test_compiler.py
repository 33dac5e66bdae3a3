import dataclasses
import enum
import functools
import itertools
import json
import operator
import random
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from http import HTTPMethod, HTTPStatus
from typing import NamedTuple

import polars as pl
import pytest

from scaldbook.lambdas.compiler import Goal, NotCompilable, evaluate
from scaldbook.lambdas.function import capture
from scaldbook.values import dtypes
from scaldbook.values.codec import to_column, to_values
from tests.lambdas.checks import check, refusal


class Level(enum.Enum):
    LOW = 1
    HIGH = 2


class Point(NamedTuple):
    x: int
    y: int = 0

    def norm(self):
        return abs(self.x) + abs(self.y)


@dataclasses.dataclass(slots=True)
class Item:
    name: str
    tags: list = dataclasses.field(default_factory=list)
    unit = "piece"


@dataclasses.dataclass
class Checked:
    n: int

    def __post_init__(self):
        self.n = abs(self.n)


class Scaler:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, x):
        return self.scale(x)

    def scale(self, x):
        return x * self.factor


NARROW = [
    pl.Series([127, -128, None], dtype=pl.Int8),
    pl.Series([2**32 - 1, 0], dtype=pl.UInt32),
    pl.Series([0.1, 3e38], dtype=pl.Float32),
    pl.Series(["a", None, "b"], dtype=pl.Categorical),
    pl.Series(["b", "a"], dtype=pl.Enum(["b", "a"])),
    pl.Series([[1, 2], [127, 4]], dtype=pl.Array(pl.Int8, 2)),
    pl.Series([Decimal("1.10"), Decimal("-2.00")], dtype=pl.Decimal(9, 2)),
    pl.Series([-2000, 2000]).cast(pl.Duration("ns")),
    pl.concat([pl.Series(["a b"]), pl.Series(["x", "c", "é"])[1:]], rechunk=False),
]


@pytest.mark.parametrize("column", NARROW, ids=lambda column: str(column.dtype))
@pytest.mark.parametrize("name", ["*", "^a.*$", ""])
def test_types_and_names_from_files(column, name):
    nulls = column.is_null().arg_true().to_list()
    assert check(lambda x: (x, x + x, x == x, bool(x), str(x)), column.alias(name)) == nulls


def test_ints_beyond_64_bits_fall_back_alone():
    column = pl.Series([1, 2**64 - 1], dtype=pl.UInt64)
    assert check(lambda x: x - 2, column) == [1]
    assert check(lambda xs: sum(xs), column.reshape((2, 1))) == [1]


@pytest.mark.parametrize(("unit", "too_fine"), [("ms", []), ("ns", [0, 1])])
def test_other_units_of_time(unit, too_fine):
    column, first = (
        pl.Series([-1500, 1500, 1000]).cast(pl.Datetime(unit)),
        datetime(1970, 1, 1, 0, 0, 0, 1),
    )
    assert check(lambda t: (t, t.microsecond, t == first), column) == too_fine
    assert check(lambda t: t.microsecond, pl.Series([1500]).cast(pl.Time)) == []


def test_an_empty_slice_of_text():
    assert check(lambda words: [(w, 1) for w in words], to_column([["a"], []])[1:]) == []


def test_fields_named_like_patterns():
    rows = [{"*": 1, "^a$": "x"}, {"*": 2, "^a$": None}]
    assert check(lambda row: {**row, "^a$": row["^a$"] or "?", "n": row["*"] + 1}, rows) == []


def test_opaque_values_pass_through_but_are_not_looked_into():
    values = [{1}, None, "a"]
    assert check(lambda x: (x, x is None), values) == []
    assert "object" in refusal(lambda x: x == 1, values).reason
    zoned = pl.Series([datetime(2020, 1, 1)]).dt.replace_time_zone("Asia/Tokyo")
    assert check(lambda t: [t], zoned) == []
    assert "with a zone" in refusal(lambda t: t.hour, zoned).reason


def test_a_zone_with_a_name_runs_as_python():
    zone = timezone(timedelta(0), "UTC")
    start = datetime(2020, 1, 1, tzinfo=zone)
    assert refusal(lambda days: start + timedelta(days), [1])
    assert refusal(lambda seconds: datetime.fromtimestamp(seconds, zone), [1])


def test_a_column_of_none_trips_only_the_rows_that_use_it():
    assert check(lambda gone, ok: gone.lower() if ok else "-", [None] * 2, [True, False]) == [0]
    assert check(lambda gone: gone or 0, [None]) == []


def test_a_function_of_no_arguments_fills_every_row():
    assert evaluate(capture(lambda: (1, "a")), [], 3, Goal.VALUE).column.len() == 3


def test_ints_mixed_with_floats_stay_in_columns():
    columns = [pl.Series([1, 2]), pl.Series([True, False])]
    result = evaluate(capture(lambda x, ok: x / 2 if ok else 0), columns, 2, Goal.VALUE)
    assert result.column.dtype == dtypes.NUMBER
    assert result.fallback is None


@pytest.mark.parametrize(
    "fn",
    [
        lambda n: range(n),
        lambda n: (n, -n),
        lambda n: (i * n for i in range(3) if i != n),
        lambda n: [n] if n else (),
        lambda n: {"a": n, "b": n}.items(),
        lambda n: itertools.chain([n], range(n)),
        lambda n: dict.fromkeys([n, 1, n]),
    ],
)
def test_items_of_any_iterable(fn):
    assert check(fn, [0, 1, 3], goal=Goal.ITEMS) == []


def test_text_and_none_are_not_items():
    assert refusal(lambda s: s, ["ab"], goal=Goal.ITEMS)
    assert check(lambda n: [n] if n else None, [0, 1], goal=Goal.ITEMS) == [0]


@pytest.mark.parametrize(
    ("fn", "values"),
    [
        (lambda *xs: xs, [1]),
        (lambda x, *, by=2, **rest: (x * by, rest), [1]),
        (Scaler(3), [1]),
        (Scaler(3).scale, [1]),
        ({1: "a"}.get, [1, 2]),
        ("<{}>".format, [1]),
        (re.compile("a+").findall, ["baa"]),
        (functools.partial(round, ndigits=1), [0.25]),
        (operator.methodcaller("split", ","), ["a,b"]),
        (date.fromisoformat, ["2020-01-01"]),
        (Point, [1]),
        (lambda p: (p.norm(), p._asdict(), [*p]), [Point(1, -2)]),
        (lambda name: Item(name), ["a"]),
        (lambda item: (item.unit, dataclasses.replace(item, name="b")), [Item("a", [1])]),
        (lambda x: (Level.HIGH if x else Level.LOW).name, [0, 1]),
        (lambda x: Level.HIGH if x else Level.LOW, [0, 1]),
        (lambda x: (str.upper if x else str.lower)("aB"), [0, 1]),
        (lambda x: isinstance(x, int | None), [1, None]),
        (lambda x: (x == HTTPStatus.OK, x > HTTPStatus.OK), [200, 404]),
        (lambda s: s != HTTPMethod.GET, ["GET", "PUT", None]),
    ],
)
def test_callables_and_classes(fn, values):
    assert check(fn, values) == []


def test_statements():
    def f(s):
        import math
        from datetime import timedelta as span

        def halved(x, by=2):
            return x / by + offset

        offset = 1
        first, *rest = s.split()
        if first == "bad" or not rest:
            raise ValueError(s)
        if first == "late":
            maybe = span(days=len(rest)).days
        try:
            return math.floor(halved(int(rest[0]))) + maybe
        except ValueError:
            return -1

    assert check(f, ["late 7", "bad 1", "alone", "early 7", "late x", ""]) == [1, 2, 3, 4, 5]


def test_generators_keep_their_order():
    def f(xs):
        yield 0
        for x in xs:
            if x < 0:
                continue
            yield x
            yield from range(x)
        if len(xs) > 2:
            return
        yield -1

    assert check(f, [[], [2, -1, 1], [3]], goal=Goal.ITEMS) == []


def aliased(x):
    out = []
    same = out
    out.append(x)
    return same


def aliased_by_a_closure(x):
    out = []

    def peek():
        return out

    same = peek()
    out.append(x)
    return same


def extended_in_place(x):
    out = same = [x]
    out += [x]
    return same


def read_twice(x):
    items = (i for i in range(x))
    return sum(items), sum(items)


def factorial(x):
    return x * factorial(x - 1) if x else 1


def decoded(x):
    return json.loads(str(x))


def last_of_loop(x):
    for i in range(x):  # noqa: B007
        pass
    return i


@pytest.mark.parametrize(
    ("fn", "part", "words"),
    [
        (lambda x: 1 + random.random() * x, "random.random()", "no column form"),
        (lambda x: datetime.now().year - x, "datetime.now()", "no column form"),
        (lambda x: decoded(x) + 1, "json.loads(str(x))", "no column form"),
        (lambda x: [x + "a"], 'x + "a"', "for int and str"),
        (lambda x: re.match(r"(?=1)", str(x)), 're.match(r"(?=1)", str(x))', "looks ahead"),
        (lambda x: list({x, 9}), "list({x, 9})", "order of a set"),
        (lambda x: Checked(x), "Checked(x)", "code of its own"),
        (lambda x: [lambda: i for i in range(x)], "lambda: i", "for later"),  # noqa: B023
        (aliased, "out.append(x)", "no column form"),
        (aliased_by_a_closure, "out.append(x)", "no column form"),
        (extended_in_place, "out += [x]", "in place"),
        (read_twice, "items = (i for i in range(x))", "iterator"),
        (factorial, "factorial(x - 1)", "recursive"),
        (last_of_loop, "i", "loop"),
        (json.dumps, "dumps", "no column form"),
    ],
)
def test_the_reason_quotes_its_cause(fn, part, words):
    error = refusal(fn, [2])
    assert error.part == part
    assert error.reason.startswith(f"`{part}` ")
    assert words in error.reason
    assert error.reason.endswith(".")
    assert "\n" not in error.reason


def test_refusal_does_not_depend_on_which_rows_reach_a_branch():
    function = capture(lambda x: decoded(x) if x > 100 else x)
    for rows in ([], [1]):
        with pytest.raises(NotCompilable):
            evaluate(function, [pl.Series(rows, dtype=pl.Int64)], len(rows), Goal.VALUE)


def test_the_users_code_never_runs():
    calls = []

    class Watched:
        @property
        def rate(self):
            calls.append("rate")

        def __bool__(self):
            return not calls.append("bool")

    watched = Watched()
    for fn in (lambda x: x * watched.rate, lambda x: watched and x, lambda x: calls.append(x)):
        function = capture(fn)
        with pytest.raises(NotCompilable):
            evaluate(function, [pl.Series([1])], 1, Goal.VALUE)
    assert calls == function.call.__closure__[0].cell_contents == []


@pytest.mark.parametrize("goal", Goal)
def test_a_limit_of_polars_sends_the_batch_to_python(goal):
    function = capture(lambda s: re.findall(r"(?:\w{1000}){1000}", s))
    result = evaluate(function, [pl.Series(["a", "b"])], 2, goal)
    assert result.fallback.to_list() == [True, True]
    assert len(result.column) == 2


def test_a_loop_does_not_copy_a_rows_list_for_each_item():
    words = [str(n) for n in range(20_000)]
    assert check(lambda ws: [ws[i : i + 2] for i in range(len(ws) - 1)], [words, ["a"]]) == []
    assert check(lambda kv: [(word, kv[0]) for word in kv[1]], [("doc", words)]) == []


def test_rows_that_would_take_quadratic_memory_fall_back():
    numbers = list(range(20_000))
    assert check(lambda xs: [x for x in xs if x + 1 in xs], [[1, 2], numbers]) == [1]
    assert check(lambda s: [s[i : i + 3] for i in range(len(s))], ["abcd", "é" * 5000]) == [1]
    function = capture(lambda xs: max(xs, key=xs.count))
    assert evaluate(function, [to_column([numbers])], 1, Goal.VALUE).fallback.to_list() == [True]


def test_threads_share_a_function_and_its_columns():
    sizes = {str(n): n for n in range(100)}
    function = capture(lambda s: [sizes.get(word, 0) for word in s.lower().split()])
    column = to_column(["1 É 99"] * 2000)
    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(lambda _: evaluate(function, [column], 2000, Goal.VALUE), range(24))
        )
    for result in results:
        assert result.fallback is None
        assert to_values(result.column) == [[1, 0, 99]] * 2000

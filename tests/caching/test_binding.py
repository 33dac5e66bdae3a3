"""A row that is crossed with every other goes to functions as constants."""

import math
import random

import pytest

import scaldbook as sb

CENTRES = [(0.5, 1.0), (3, 2.5), (1.5, -2.0)]


def listed():
    return (
        sb.Rows(CENTRES, ["x", "y"]).group_all().aggregate(centres=sb.ToList(lambda x, y: (x, y)))
    )


def by_loop(x, centres, y):
    best, least = None, math.inf
    for number, (a, b) in enumerate(centres):
        if (distance := (x - a) ** 2 + (y - b) ** 2) < least:
            best, least = number, distance
    return best


@pytest.mark.parametrize(
    "nearest",
    [
        by_loop,
        lambda x, centres, y: min(centres, key=lambda centre: math.dist(centre, (x, y))),
        lambda x, centres, y: min((math.dist([x, y], c), n) for n, c in enumerate(centres)),
        lambda x, centres, y: min(range(len(centres)), key=lambda n: abs(x - centres[n][0]) + y),
    ],
)
def test_ways_to_find_the_nearest_centre_compile(nearest):
    rng = random.Random(0)
    points = [
        (rng.uniform(-4, 4), rng.choice([rng.randrange(3), rng.random()])) for _ in range(200)
    ]
    pipe = sb.Rows(points, ["x", "y"]).cross(listed()).map_to(cluster=nearest)
    assert repr(pipe.collect()) == repr([(nearest(x, CENTRES, y),) for x, y in points])
    assert {step.python_rows for step in pipe.write(sb.Null()).run().progress.steps} == {0}


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize(
    "steps",
    [
        lambda p: p.map(share=lambda total, n, most: (n / total, most)).project("share", "n"),
        lambda p: p.filter(lambda n, most: n < most).flat_map_to(k=lambda total: range(total)),
        lambda p: p.map(share=lambda n, total: n / total),
        lambda p: p.map(total=lambda total: -total).map_to(x=lambda total, most: total + most),
        lambda p: p.rename(n="total", total="n").map_to(x=lambda n, total: n - total),
        lambda p: p.map_to(total=lambda n, total: n + total).map(x=lambda total: 2 * total),
    ],
)
def test_the_rows_are_those_of_a_plain_cross(steps, compile):
    numbers = sb.Rows([1, 2, 5], "n")
    one = numbers.group_all().aggregate(total=sb.Sum("n"), most=sb.Max("n"))
    with sb.configure(compile=compile):
        plain = steps(sb.Rows([(n, 8, 5) for n in (1, 2, 5)], ["n", "total", "most"]))
        assert steps(numbers.cross(one)).collect() == plain.collect()


def test_an_error_is_the_function_s_own():
    numbers = sb.TypedPipe.of([1, -1])
    with pytest.raises(sb.StepError, match=r"(?s)ZeroDivision.*n / total") as raised:
        numbers.map_with_value(numbers.sum(), lambda n, total: n / total).collect()
    assert next(iter(raised.value.row.values())) == 1


def test_each_row_gets_its_own_list():
    def nearest(n, others):
        others.sort(key=lambda other: abs(other - n))
        return others.pop(0)

    one = sb.Rows([1, 9], "n").group_all().aggregate(others=sb.ToList("n"))
    pipe = sb.Rows([2, 3, 8], "n").cross(one).map_to(nearest=nearest)
    assert pipe.collect() == [(1,), (1,), (9,)]

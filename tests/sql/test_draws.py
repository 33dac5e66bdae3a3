"""`random()` draws once for each row. Each bound is over six deviations from the mean."""

import random
import uuid
from types import SimpleNamespace

import numpy as np
import pytest

import scaldbook as sb

TABLES = {
    "t": sb.Rows([(k, k % 3, 1) for k in range(2000)], ["k", "g", "weight"]),
    "u": sb.Rows([(g, 0.5) for g in range(3)], ["g", "rate"]),
}
DRAW = {"draw": lambda: random.random()}


def answer(text):
    (row,) = sb.sql(text, **TABLES, **DRAW).collect()
    return row


@pytest.mark.parametrize(
    "rows",
    [
        "t where floor(random() * 6) in (select g from u)",
        "t where floor(random() * 6) not in (select g from u)",
        "t where (floor(random() * 6), 0.5) in (select g, rate from u)",
        "t where random() < all (select rate from u)",
        "(select floor(random() * 6) in (select g from u) as hit from t) where hit",
        "t join u using (g) where random() < rate",
        "t join u on t.g = u.g and random() < rate",
        "(select * from t join u using (g)) where random() < rate",
        "t join u on u.g = floor(random() * 6)",
    ],
)
@pytest.mark.parametrize("draw", ["random()", "draw()"])
def test_a_condition_keeps_half_of_the_rows(rows, draw):
    rows = rows.replace("random()", draw)
    assert 820 < answer(f"select count(*) from {rows}")[0] < 1180


@pytest.mark.parametrize("chance", ["0.5", "rate", "rate * weight"])
@pytest.mark.parametrize("join", ["t left join u", "u right join t", "u full join t"])
def test_an_outer_join_draws_for_each_pair_and_loses_no_row(join, chance):
    rows, keys, matched = answer(
        f"select count(*), count(distinct k), count(rate) from {join} "
        f"on t.g = u.g and random() < {chance}"
    )
    assert rows == keys == 2000
    assert 820 < matched < 1180


def test_a_subquery_is_drawn_once_for_its_matches_and_its_nulls():
    query = "select 1 in (select case when random() < 0.5 then 1 end from u where g = 0)"
    assert {answer(query)[0] for _ in range(30)} == {True, None}


@pytest.mark.parametrize("draw", ["random()", "draw()"])
def test_outputs_that_are_written_alike_are_separate_keys(draw):
    rows = sb.sql(f"select {draw} a, {draw} b from t order by b", **TABLES, **DRAW).collect()
    assert [b for _, b in rows] == sorted(b for _, b in rows)
    coins = f"select floor({draw} * 2) a, floor({draw} * 2) b, count(*) from t group by a, b"
    assert sb.sql(coins, **TABLES, **DRAW).count() == 4


RNG, PYTHONS_RNG = np.random.default_rng(1), random.Random(1)


@pytest.mark.parametrize(
    "draw",
    [
        random.random,
        lambda: random.uniform(0, 1),
        lambda: np.random.rand(),
        lambda: RNG.uniform(),
        lambda: PYTHONS_RNG.uniform(0, 1),
        lambda: uuid.uuid4().int % 1000 / 1000,
    ],
)
def test_an_alias_of_a_function_that_draws_is_refused(draw):
    with pytest.raises(sb.PlanError, match="would draw another value"):
        sb.sql("select draw() a from t where a < 0.5", **TABLES, draw=draw)


def test_an_alias_of_a_function_that_only_holds_a_generator_is_used():
    model = SimpleNamespace(weight=2, rng=np.random.RandomState(1))
    query = "select score(k) a from t where a < 4"
    assert sb.sql(query, **TABLES, score=lambda k: k * model.weight).collect() == [(0,), (2,)]


def test_an_alias_of_a_function_that_seeds_from_its_row_is_used():
    query = "select bucket(k) a from t where a < 0.5"
    rows = sb.sql(query, **TABLES, bucket=lambda k: random.Random(k).random()).collect()
    assert rows == [(a,) for k in range(2000) if (a := random.Random(k).random()) < 0.5]

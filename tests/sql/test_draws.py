"""`random()` draws once for each row. Each bound is over six deviations from the mean."""

import pytest

import scaldbook as sb

TABLES = {
    "t": sb.Rows([(k, k % 3, 1) for k in range(2000)], ["k", "g", "weight"]),
    "u": sb.Rows([(g, 0.5) for g in range(3)], ["g", "rate"]),
}


def answer(text):
    (row,) = sb.sql(text, **TABLES).collect()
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
def test_a_condition_keeps_half_of_the_rows(rows):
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

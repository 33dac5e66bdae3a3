"""A rare filter after a join tests one side's rows first, and joins only those that pass."""

import itertools

import polars as pl
import pytest

import scaldbook as sb
from scaldbook import Rows
from scaldbook.runners.preview import further
from tests.previews.support import rows_of, sampled

N = 4000
LEFTS = [(n * 7 % N, n) for n in range(N) if n % 10]
RIGHTS = [(n * 11 % N, -n) for n in range(N) if n % 7] + [(7, None)]
TESTS = {
    "a": lambda a: a in (1, 30, 2501, 3003),
    "b": lambda b: b in (-2, -14, -3010, -3333),
    "k": lambda k: k in (0, 70, 77, 2222),
}


@pytest.fixture(autouse=True)
def small(sizes):
    sizes(sample=1600, chunk=16_000)


@pytest.fixture
def screenings(monkeypatch):
    """The parts that screening has given."""
    parts, screened = [], further.screened

    def recorded(*given):
        if part := screened(*given):
            parts.append(part)
        return part

    monkeypatch.setattr(further, "screened", recorded)
    return parts


def side(rows, name):
    return Rows(pl.DataFrame(rows, ["k", name], orient="row"))


def joined(how):
    lefts, rights = dict(LEFTS), {key for key, _ in RIGHTS}
    rows = [(key, lefts[key], b) for key, b in RIGHTS if key in lefts]
    if how in ("left", "outer"):
        rows += [(key, a, None) for key, a in LEFTS if key not in rights]
    if how in ("right", "outer"):
        rows += [(key, None, b) for key, b in RIGHTS if key not in lefts]
    if how in ("semi", "anti"):
        return [(key, a) for key, a in LEFTS if (key in rights) == (how == "semi")]
    return rows


@pytest.mark.parametrize(
    ("how", "field"),
    [*itertools.product(["inner", "left", "right", "outer"], "ab"), ("semi", "a"), ("anti", "k")],
)
def test_it_finds_every_row(screenings, how, field):
    test = TESTS[field]
    found = sampled(side(LEFTS, "a").join(side(RIGHTS, "b"), "k", how=how).filter(test))
    expected = [row for row in joined(how) if test(row["kab".index(field)])]
    assert expected
    assert (found.kind, set(rows_of(found))) == ("exact", set(expected))
    assert [part.height for part in screenings] == [len(expected)]


def test_rows_that_the_tested_side_lacks_are_not_missed(screenings):
    pipe = side(LEFTS, "a").join(side([(n, -n) for n in range(N) if n != 7], "b"), "k", how="left")
    found = sampled(pipe.filter(lambda b: b is None or b == -21))
    assert (found.kind, set(rows_of(found))) == ("exact", {(7, 1, None), (21, 3, -21)})
    assert not screenings


def test_a_key_is_tested_as_the_join_gives_it():
    floats = side([(float(key), b) for key, b in RIGHTS], "b")
    found = sampled(floats.join(side(LEFTS, "a"), "k").filter(lambda k: str(k) == "22.0"))
    assert (found.kind, rows_of(found)) == ("exact", [(22.0, -2, 1146)])


@pytest.mark.parametrize(("zero", "fails"), [(3101, False), (3102, True)])
def test_only_a_row_that_the_join_keeps_can_fail(screenings, zero, fails):
    others = side([(n * 7 % N, 0) for n in range(N) if n != 3101], "b")
    pipe = side(LEFTS, "a").join(others, "k").filter(lambda a: 1 / (a - zero) > 0.4)
    found = sampled(pipe)
    assert isinstance(found.error, sb.StepError) == fails
    assert [a for _, a, _ in rows_of(found)] == ([] if fails else [3102, 3103])
    assert screenings


def test_it_goes_through_renames_other_joins_and_sql(screenings):
    left, right = side(LEFTS, "a"), side(RIGHTS, "b")
    third = Rows([(n, 2 * n) for n in range(N)], ["a", "c"])
    chain = left.join(right, "k").rename(z="b").join(third, "a").filter_not(lambda z: z != -2)
    query = sb.sql("SELECT a, b FROM pairs WHERE b * 2 = -4", pairs=left.join(right, "k"))
    assert rows_of(sampled(chain)) == [(22, 1146, -2, 2292)]
    assert rows_of(sampled(query)) == [(1146, -2)]
    assert len(screenings) == 2

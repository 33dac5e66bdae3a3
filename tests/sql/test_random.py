"""Random queries give the rows that DuckDB gives, however they are run."""

import os

import pytest

import scaldbook as sb
from tests.sql.comparing import (
    TINY,
    canonical,
    expected_of,
    fault_of,
    pipe_of,
    random_case,
    smallest,
)
from tests.sql.random_queries import Case

SEEDS = range(*map(int, os.environ.get("SCALDBOOK_SEEDS", "0:100").split(":")))


def whole(case):
    return pipe_of(case).collect()


def split(case, on="local"):
    with sb.configure(partition_bytes=TINY):
        return pipe_of(case, typed=False).collect(on=on)


def previewed(case):
    with sb.configure(preview_rows=10**5, preview_seconds=60):
        preview = pipe_of(case).preview()
    assert preview.kind == "exact"
    return preview.rows


def check(case, run):
    assert canonical(case, run(case)) == canonical(case, expected_of(case)), case


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_query_agrees_with_duckdb(seed):
    case = random_case(seed)
    for run in (whole, previewed if seed % 3 == 0 else split):
        if fault_of(case, run):
            check(smallest(seed, run), run)
            pytest.fail(f"It failed only once: {case}")


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize("seed", SEEDS[::20])
def test_a_random_query_agrees_with_duckdb_on_ray(seed):
    check(random_case(seed), lambda case: split(case, on="ray"))


def test_a_fault_shrinks_to_a_small_case():
    def without_outer_joins(case):
        return expected_of(Case(case.text.replace("LEFT JOIN", "JOIN"), case.tables))

    seed = next(seed for seed in range(500) if fault_of(random_case(seed), without_outer_joins))
    case = smallest(seed, without_outer_joins)
    assert fault_of(case, without_outer_joins) == "rows"
    assert len(case.text) < len(random_case(seed).text)
    assert sum(map(len, case.tables.values())) <= 3

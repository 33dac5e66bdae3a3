"""Random queries give the rows that DuckDB gives, however they are run."""

import os
import random
from collections import Counter

import pytest

import scaldbook as sb
from scaldbook.runners.preview import budget, cache, sample_plan
from scaldbook.values.codec import to_rows
from tests.sql.comparing import (
    TINY,
    canonical,
    expected_of,
    fault_of,
    pipe_of,
    random_case,
    smallest,
)
from tests.sql.random_queries import Case, random_tables

SEEDS = range(*map(int, os.environ.get("SCALDBOOK_SEEDS", "0:25").split(":")))

ONCE_WRONG = [
    "SELECT CAST(NULL AS BIGINT) + i FROM t",
    "SELECT t.i FROM t JOIN u ON t.i = u.i GROUP BY t.i",
    "SELECT i FROM t WHERE EXISTS (SELECT u.i FROM u WHERE u.i = t.i GROUP BY ROLLUP (u.i))",
    "SELECT i = ALL ((SELECT j FROM u WHERE u.i = t.i) UNION ALL (SELECT 1)) FROM t",
]


@pytest.fixture(autouse=True)
def _fresh_previews():
    cache.clear()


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


@pytest.mark.parametrize("seed", SEEDS[1::5])
def test_a_preview_of_part_of_the_tables_is_what_it_says(seed, monkeypatch):
    case, pick = random_case(seed), random.Random(seed)
    monkeypatch.setattr(budget, "SAMPLE_BYTES", pick.choice([1, 100, 300]))
    monkeypatch.setattr(budget, "CHUNK_BYTES", pick.choice([40, 150, 10**6]))
    monkeypatch.setattr(budget, "THOROUGH_BYTES", pick.choice([0, 10**6]))
    with sb.configure(preview_rows=pick.choice([1, 3, 20]), preview_seconds=60):
        node = pipe_of(case).node
        sampled = sample_plan([node])[node]
    assert sampled.error is None, case
    rows, expected = (canonical(case, r) for r in (to_rows(sampled.frame), expected_of(case)))
    if sampled.kind == "exact":
        assert rows == expected, case
    elif sampled.kind == "real":
        assert Counter(rows) <= Counter(expected), case


@pytest.mark.parametrize("text", ONCE_WRONG)
def test_a_query_that_once_failed(text):
    for run in (whole, split):
        check(Case(text, random_tables(5)), run)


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

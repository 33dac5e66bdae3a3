"""Seeded random expressions over awkward data. SCALDBOOK_SEEDS=0:5000 searches longer."""

import os
import random
import re

import duckdb
import pytest

from tests.sql.scalar_checks import FAILED, call_for, differences, expected, results, split, table

SEEDS = range(*map(int, os.environ.get("SCALDBOOK_SEEDS", "0:120").split(":")))

LEAVES = {
    "int": "i; j; n; m; n; 2::BIGINT; (-3)::BIGINT; NULL::BIGINT",
    "float": "x; y; u; v; 0.5e0",
    "money": "p; q; 1.5; 0.05",
    "text": "s; t; numeral; 'a'; ''",
    "bool": "b; c; true; NULL::BOOLEAN",
    "date": "d; e; DATE '2020-02-29'",
    "time": "ts; tt",
    "list": "l; k",
}
FORMS = {
    "int": """
        <int> + <int>; <int> - <int>; <int> * <int>; <int> // <int>; <int> % <int>; -<int>
        abs(<int>); length(<text>); strpos(<text>, <text>); <float>::BIGINT; <money>::BIGINT
        TRY_CAST(<text> AS BIGINT); <date> - <date>; year(<date>); minute(<time>); <list>[n]
        date_diff('month', <date>, <time>); len(<list>); <bool>::BIGINT; <int> & <int>
    """,
    "float": """
        <float> + <float>; <float> * <int>; <int> / <int>; <money> / <money>; <float> - <money>
        -<float>; abs(<float>); floor(<float>); round(<float>, 1); sqrt(<float>); <money>::DOUBLE
        TRY_CAST(<text> AS DOUBLE); <float> % <float>; epoch(<time>)
    """,
    "money": """
        <money> + <money>; <money> - n; <money> * <money>; -<money>; round(<money>, 1)
        ceil(<money>); <money> % <money>; <money>::DECIMAL(9, 1); <int>::DECIMAL(22, 2)
        trunc(<money>, 1)
    """,
    "text": """
        <text> || <text>; concat(<text>, <int>); upper(<text>); substring(<text>, n, m)
        trim(<text>); left(<text>, n); replace(<text>, <text>, 'x'); <int>::TEXT; <date>::TEXT
        <time>::TEXT; <bool>::TEXT; <list>::TEXT; split_part(<text>, ',', n); reverse(<text>)
        lpad(<text>, 3, '.')
    """,
    "bool": """
        <bool> AND <bool>; <bool> OR <bool>; NOT <bool>; <any> = <any>; <any> < <any>; <any> IS NULL
        <any> >= <any>; <any> IS DISTINCT FROM <any>; <any> BETWEEN <any> AND <any>; <int> < <money>
        <any> IN (<any>, <any>); <int> NOT IN (0, 1, 3); <float> > <int>; <date> <= <time>
        <text> LIKE <text>; <text> ILIKE '%B_'; contains(<text>, <text>)
        list_contains(<list>, <int>)
    """,
    "date": "<date> + n::INT; <time>::DATE; last_day(<date>); TRY_CAST(stamp AS DATE)",
    "time": """
        <date> + INTERVAL (n) MONTH; <time> - span; date_trunc('week', <time>); <date>::TIMESTAMP
    """,
    "list": "[<int>, <int>]; list_concat(<list>, <list>); list_sort(<list>); <list>[n:m]",
}
OF_ANY_TYPE = """
    CASE WHEN <bool> THEN <same> ELSE <same> END; CASE WHEN <bool> THEN <same> END
    coalesce(<same>, <same>); nullif(<same>, <same>); greatest(<same>, <same>)
"""


def written(chance, kind, depth):
    if not depth or chance.random() < 0.15:
        return chance.choice(split(LEAVES[kind]))
    form = chance.choice(split(OF_ANY_TYPE if chance.random() < 0.25 else FORMS[kind]))
    kinds = {"same": kind, "any": chance.choice(list(LEAVES))}
    return re.sub(
        r"<(\w+)>",
        lambda hole: f"({written(chance, kinds.get(hole[1], hole[1]), depth - 1)})",
        form,
    )


def faults(seed):
    """DuckDB also raises in the half of an AND that no row needs, and on narrow decimals.

    It never computes what is added to a constant NULL.
    """
    chance = random.Random(seed)
    text = written(chance, chance.choice(list(LEAVES)), 3)
    call = call_for(text)
    ours = results(call, table())
    cut = chance.randrange(len(ours))
    parts = [value for part in (table()[:cut], table()[cut:]) for value in results(call, part)]
    assert repr(parts) == repr(ours), text
    try:
        found = differences(call, ours, expected(text))
    except duckdb.Error:
        return None
    raises_more = re.search(r" (AND|OR|IN) |\b[pq]\b|\d\.\d|DECIMAL", text)
    has_null = re.search(r"NULL::|TRY_CAST\(\('", text)
    found = [each for each in found if not (each[2] is FAILED and raises_more)]
    return [(text, *each) for each in found if not (each[1:] == (FAILED, None) and has_null)]


@pytest.mark.parametrize("part", range(4))
def test_random_expressions_agree_with_duckdb(part):
    found = {seed: faults(seed) for seed in SEEDS[part::4]}
    assert not {seed: fault[0] for seed, fault in found.items() if fault}
    assert list(found.values()).count(None) <= len(found) // 20

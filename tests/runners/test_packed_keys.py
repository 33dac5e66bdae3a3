"""Groups by several keys, at the edges of what packs."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

import scaldbook as sb
from scaldbook.engine.packed_keys import PackedKeys


@pytest.mark.parametrize(
    ("choices", "packs"),
    [
        ([range(-5, 5), range(100), [7]], True),
        ([[-(2**63), 1 - 2**63], [2**63 - 2, 2**63 - 1]], True),
        ([[0, 2**31 - 1], [-(2**31), 2**31 - 1]], True),
        ([[0, 2**63 - 1], [3]], True),
        ([[0, 2**31], [-(2**31), 2**31 - 1]], False),
        ([[-(2**63), 2**63 - 1], [3]], False),
        ([[0, 1], [0, None]], False),
    ],
)
def test_groups_by_several_ints(choices, packs):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        pl.Series(f"k{n}", list(values), pl.Int64).gather(rng.integers(len(values), size=12_000))
        for n, values in enumerate(choices)
    )
    assert (PackedKeys.of(table.get_columns()) is not None) == packs
    counts = sb.Rows(table).group_by(*table.columns).size().collect()
    assert Counter(counts) == Counter((*key, n) for key, n in Counter(table.rows()).items())


WORDS = [f"w{n}" for n in range(3000)]


@pytest.mark.parametrize(
    ("choices", "packs"),
    [
        ([range(-300, 300), range(200)], True),
        ([WORDS, range(-20, 20)], True),
        ([[*WORDS, None, "", "é", "\0", "longer than twelve bytes"], [*"abcdefg", None]], True),
        ([["a", "b"], range(3)], False),
        ([[f"longer than twelve bytes {n}" for n in range(3000)], range(9)], False),
        ([WORDS, [0, 2**55]], False),
    ],
)
def test_many_rows_by_ints_and_texts(choices, packs):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            name: pl.Series(list(values)).gather(rng.integers(len(values), size=250_000))
            for name, values in zip("tk", choices, strict=True)
        }
    )
    assert (PackedKeys.of(table.get_columns()) is not None) == packs
    pipe, expected = sb.Rows(table), Counter(table.rows())
    with sb.configure(partition_bytes=2**30):
        assert Counter(pipe.unique().collect()) == Counter(list(expected))
        counts = pipe.group_by("t", "k").size().collect()
    assert Counter(counts) == Counter((*key, n) for key, n in expected.items())

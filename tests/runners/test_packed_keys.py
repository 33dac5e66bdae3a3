"""Groups by several int keys, which a product's sums are, at the edges of what packs."""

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

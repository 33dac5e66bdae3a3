import statistics

import pytest

from tests.lambdas.random_functions import try_seed

BATCH = 250


@pytest.mark.parametrize("first", range(0, 6 * BATCH, BATCH))
def test_random_functions_are_python_on_awkward_values(first):
    outcomes = [try_seed(seed) for seed in range(first, first + BATCH)]
    kept = [share for share in outcomes if isinstance(share, float)]
    assert len(kept) > 0.9 * BATCH
    # Python raises on a good part of these rows, and all of those must fall back.
    assert statistics.mean(kept) > 0.6

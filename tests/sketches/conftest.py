import numpy as np
import pytest


@pytest.fixture(scope="session")
def skewed():
    """Zipf's law: one value fills a sixth of the rows, and most appear once."""
    return np.random.default_rng(0).zipf(1.2, 120_000)

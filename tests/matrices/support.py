import numpy as np
from scipy import sparse

import scaldbook as sb


def matrix(*cells):
    return sb.Rows(cells, ["x", "y", "n"]).to_matrix("x", "y", "n")


def vector(*cells):
    return sb.Rows(cells, ["x", "n"]).to_vector("x", "n")


def cells(sparse_thing, on=None):
    """By labels. None may repeat, and none may be zero."""
    rows = sparse_thing.to_pipe().collect(on)
    found = {row[0] if len(row) == 2 else row[:2]: row[-1] for row in rows}
    assert len(found) == len(rows)
    assert all(found.values())
    return found


def random_array(rng, shape, density):
    """Small ints, with repeated cells and explicit zeros, so that sums are exact and may cancel."""
    count = int(density * np.prod(shape))
    coords = tuple(rng.integers(length, size=count) for length in shape)
    return sparse.coo_array((rng.integers(-2, 4, size=count), coords), shape=shape)

"""Seeded random expressions give what SciPy and scikit-learn give."""

import math
import os
from datetime import date, timedelta

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize

import scaldbook as sb
from scaldbook.engine.products import multiply
from tests.matrices.support import cells, random_array

pytestmark = pytest.mark.filterwarnings("ignore:.* found no match")  # Some labels are mixed.

SIDE = 7
SEEDS = range(*map(int, os.environ.get("SCALDBOOK_SEEDS", "0:18").split(":")))
LABELS = {
    "ints": list(range(SIDE)),
    "text": [None, "", "None", *"abcd"],
    "floats": [None, math.nan, math.inf, -1.5, 0.0, 1.0, 2.5],
    "dates": [date(2025, 1, 1) + timedelta(days) for days in range(SIDE)],
    "tuples": [(n // 2, None if n % 2 else "a") for n in range(SIDE)],
    "mixed": [None, math.nan, 1, "1", (1,), frozenset([1]), 2**70],
}


class Expressions:
    """Each method gives ours and SciPy's. Values stay whole or dyadic, so they compare exactly."""

    def __init__(self, seed, labels):
        self.rng, self.labels = np.random.default_rng(seed), labels

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def leaf(self, *sides):
        array = random_array(self.rng, (SIDE,) * len(sides), self.pick(0, 0.3, 0.6, 1, 1, 1.5))
        columns = [[self.labels[place] for place in places] for places in array.coords]
        pipe = sb.Rows(list(zip(*columns, array.data.tolist(), strict=True)), [*sides, "n"])
        ours = pipe.to_matrix(*sides, "n") if len(sides) == 2 else pipe.to_vector(*sides, "n")
        return ours, array.tocsr() if len(sides) == 2 else array.toarray()

    def arithmetic(self, make, depth):
        (a, x), (b, y) = make(depth - 1), make(depth - 1)
        return self.pick(
            lambda: (a + b, x + y),
            lambda: (a - b, x - y),
            lambda: (a * b, x * y),
            lambda: (a * 3 - a, x * 2),
            lambda: (-0.5 * a / 2, x / -4),
            lambda: (abs(-a), abs(x)),
            lambda: (a.binarize(), (x != 0) * 1),
            lambda: (a.map_values(lambda value: max(value, 0)), x * (x > 0)),
        )()

    def matrix(self, depth):
        if not depth:
            return self.leaf("x", "y")
        if self.rng.random() < 0.4:
            return self.arithmetic(self.matrix, depth)
        (a, x), (b, y), (v, w) = self.matrix(depth - 1), self.matrix(depth - 1), self.vector(0)
        return self.pick(
            lambda: (a @ b, x @ y),
            lambda: (a.T @ b @ a, x.T @ y @ x),
            lambda: (a @ v.to_diagonal(), x @ sparse.diags_array(w * 1.0)),
            lambda: (a + v.outer(v), x + sparse.csr_array(np.outer(w, w))),
            lambda: (a.without_diagonal(), x - sparse.diags_array(x.diagonal() * 1.0)),
        )()

    def vector(self, depth):
        if not depth:
            return self.leaf("x")
        if self.rng.random() < 0.3:
            return self.arithmetic(self.vector, depth)
        (a, x), (v, w) = self.matrix(depth - 1), self.vector(depth - 1)
        place = self.rng.integers(SIDE)
        return self.pick(
            lambda: (a @ v, x @ w),
            lambda: (v @ a, w @ x),
            lambda: (a @ a.T @ v, x @ x.T @ w),
            lambda: (a.row_sums(), x.sum(axis=1)),
            lambda: (a.col_sums(), x.sum(axis=0)),
            lambda: (a.diagonal(), x.diagonal()),
            lambda: (a.row(self.labels[place]), x.toarray()[place]),
            lambda: (a.col(self.labels[place]), x.toarray()[:, place]),
        )()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_expression(seed):
    labels = list(LABELS.values())[seed % len(LABELS)]
    make = Expressions(seed, labels)
    (a, x), (v, w) = make.matrix(2), make.vector(2)
    settings = make.pick({}, {}, {"compile": False}, {"partition_bytes": 400})
    with sb.configure(**settings):
        ours = a.to_scipy(labels, labels)[0]
        assert (ours != x).nnz == 0
        assert ours.nnz == x.count_nonzero()
        assert v.to_scipy(labels)[0].toarray().tolist() == w.tolist()


@pytest.fixture
def by_rows(monkeypatch):
    """Gains the outer side of each task that multiplies row by row, a few terms at a time."""
    sides = []
    monkeypatch.setattr("scaldbook.engine.products._CACHED_TERMS", 50)
    monkeypatch.setattr(
        "scaldbook.runners.products.multiply",
        lambda join, outer, *rest: sides.append(outer) or multiply(join, outer, *rest),
    )
    return sides


@pytest.mark.parametrize(
    "label", [lambda n: n - 9, lambda n: n << 50, str], ids=["near", "far", "text"]
)
@pytest.mark.parametrize(
    ("shape", "density", "scale", "outer"),
    [
        ((300, 20, 9), 0.5, 1, "row"),
        ((9, 20, 300), 0.5, 0.5, "col"),
        ((900, 200, 300), 0.01, 1, "row"),
    ],
)
def test_a_small_side_is_multiplied_row_by_row(shape, density, scale, outer, label, by_rows):
    rng, (rows, inner, cols) = np.random.default_rng(6), ([*map(label, range(n))] for n in shape)
    x, y = random_array(rng, shape[:2], density), random_array(rng, shape[1:], density) * scale
    product = sb.Matrix.from_scipy(x, rows, inner) @ sb.Matrix.from_scipy(y, inner, cols)
    with sb.configure(partition_bytes=50_000):
        got = product.to_scipy(rows, cols)[0]
    assert ((got != x @ y).nnz, got.nnz, got.dtype) == (0, (x @ y).count_nonzero(), y.dtype)
    assert set(by_rows) == {outer}


def test_a_row_too_long_for_a_task_is_joined(by_rows):
    rng = np.random.default_rng(7)
    x = sparse.vstack([np.ones((1, 900), int), random_array(rng, (50, 900), 0.005)])
    y = random_array(rng, (900, 3), 0.05)
    with sb.configure(partition_bytes=5000):
        got = (sb.Matrix.from_scipy(x) @ sb.Matrix.from_scipy(y)).to_scipy(range(51), range(3))[0]
    assert by_rows
    assert (got != x @ y).nnz == 0


@pytest.mark.parametrize("name", LABELS)
def test_scalars_and_every_line(name):
    make = Expressions(3, LABELS[name])
    array = sparse.csr_array(np.arange(SIDE * SIDE).reshape(SIDE, SIDE))
    ours = sb.Matrix.from_scipy(array, make.labels, make.labels)
    assert ours.trace().collect() == [array.trace()]
    assert ours.sum().collect() == [array.sum()]
    assert (ours.diagonal() @ ours.row_sums()).collect() == [array.diagonal() @ array.sum(axis=1)]
    for label, row in zip(make.labels, array.toarray().tolist(), strict=True):
        assert ours.row(label).to_scipy(make.labels)[0].toarray().tolist() == row


@pytest.mark.parametrize(("norm", "name"), [(1, "l1"), (2, "l2"), (math.inf, "max")])
def test_norms(norm, name):
    labels, array = LABELS["text"], random_array(np.random.default_rng(1), (SIDE, SIDE), 0.5)
    ours, dense = sb.Matrix.from_scipy(array, labels, labels), array.toarray()
    for axis, normalized in enumerate([ours.normalize_cols(norm), ours.normalize_rows(norm)]):
        got = normalized.to_scipy(labels, labels)[0].toarray()
        assert got == pytest.approx(normalize(dense, name, axis=axis))
    got = ours.row_sums().normalize(norm).to_scipy(labels)[0].toarray()
    assert got == pytest.approx(normalize([dense.sum(axis=1)], name)[0])


def test_cosine_similarity():
    rng = np.random.default_rng(2)
    x, y = random_array(rng, (30, 12), 0.15), random_array(rng, (9, 12), 0.3)
    a, b = sb.Matrix.from_scipy(x), sb.Matrix.from_scipy(y)
    assert not x.toarray().any(axis=1).all()
    got = a.cosine_similarity().to_scipy(range(30), range(30))[0]
    assert got.toarray() == pytest.approx(cosine_similarity(x))
    got = a.cosine_similarity(b).to_scipy(range(30), range(9))[0]
    assert got.toarray() == pytest.approx(cosine_similarity(x, y))


@pytest.mark.parametrize("partition_bytes", [1000, 2**20])
def test_the_top_of_each_row_breaks_ties_by_label(partition_bytes):
    array = random_array(np.random.default_rng(4), (15, 15), 0.8)
    expected = {
        (row, col): values[col]
        for row, values in enumerate(array.toarray())
        for col in sorted(np.flatnonzero(values), key=lambda col: -values[col])[:3]
    }
    with sb.configure(partition_bytes=partition_bytes):
        assert cells(sb.Matrix.from_scipy(array).top_per_row(3)) == expected


@pytest.mark.usefixtures("cluster")
def test_on_ray():
    labels = [None, *range(1, 200)]
    x = random_array(np.random.default_rng(5), (200, 200), 0.05).tocsr()
    a = sb.Matrix.from_scipy(x, labels, labels)
    with sb.configure(partition_bytes=30_000):
        got = (a @ a.T - 2 * a).normalize_rows(2).to_scipy(labels, labels, on="ray")[0]
    assert abs(got - normalize(x @ x.T - 2 * x)).max() < 1e-12

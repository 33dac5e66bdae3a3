"""Awkward values, and mistakes."""

import math
import sys
from datetime import datetime
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import scaldbook as sb
from tests.matrices.support import cells, matrix, vector

A = matrix(("a", "x", 1), ("a", "y", 2), ("b", "y", 3))


def test_repeats_add_and_zeros_and_none_are_no_cells():
    given = matrix((1, 1, 2), (1.0, True, 3), (2, 2, 4), (2, 2, -4), (3, 3, None), (4, 4, -0.0))
    assert cells(given) == {(1, 1): 5}
    assert cells(given.binarize()) == {(1, 1): 1}
    assert cells(given.map_values(lambda value: value + 1)) == {(1, 1): 6}
    assert cells(A.map_values(lambda value: value if value > 2 else None)) == {("b", "y"): 3}


def test_a_cancelled_cell_is_gone_for_the_next_step():
    product = matrix((0, 0, 1), (0, 1, 1)) @ matrix((0, 0, 1), (1, 0, -1))
    assert product.binarize().count() == (A - A).binarize().count() == (0 * A).count() == 0
    assert cells((A - A).normalize_rows(2)) == {}
    assert cells(matrix((0, 0, 1e-200)) * 1e-200) == {}


def test_one_field_may_serve_twice_and_names_may_clash():
    pipe = sb.Rows([(2, 3, 4)], ["col", "value", "row"])
    assert cells(pipe.to_matrix("col", "value", "row")) == {(2, 3): 4}
    assert cells(pipe.to_matrix("col", "col", "col")) == {(2, 2): 2}


def test_an_empty_matrix():
    empty = matrix()
    for result in (
        empty @ A,
        A @ empty,
        empty * A,
        empty.cosine_similarity(),
        empty.top_per_row(1),
    ):
        assert cells(result) == {}
    for norm in (1, 2, math.inf):
        assert cells(vector().normalize(norm)) == {}
    assert cells(empty + A) == cells(A)
    assert (
        empty.trace().collect() == empty.sum().collect() == (vector() @ vector()).collect() == [0]
    )
    assert empty.to_scipy()[0].shape == (0, 0)
    assert empty.to_scipy(range(2), ["a", "b", "c"])[0].shape == (2, 3)
    assert cells(sb.Matrix.from_scipy(sparse.csr_array((3, 2)), [1, 2, 3])) == {}


def test_ints_never_overflow():
    big = matrix((0, 0, 2**62), (0, 1, 2**62), (1, 0, -(2**63)))
    assert cells(big @ big)[0, 0] == 2**124 - 2**125
    for size in 2**30, 2**31, 2**32:
        assert cells(matrix((0, 0, size), (0, 1, size)) @ matrix((0, 0, size), (1, 0, size))) == {
            (0, 0): 2 * size**2
        }
    assert cells(big.row_sums())[0] == cells(-big)[1, 0] == cells(big + big)[0, 0] == 2**63
    assert cells(big.normalize_rows())[1, 0] == -1
    assert cells(sb.Matrix.from_scipy(np.array([[100]], np.int8)) * 100) == {(0, 0): 10_000}
    assert cells(sb.Vector.from_scipy(np.array([2**64 - 1], np.uint64))) == {0: 2**64 - 1}
    with pytest.raises(sb.PlanError, match=r"map_values\(float\)"):
        (big @ big).to_scipy()
    assert (big @ big).map_values(float).to_scipy()[0][0, 0] == -(2.0**124)


@pytest.mark.parametrize("number", [Decimal, Fraction])
def test_exact_numbers_stay_exact(number):
    tenths = vector(("a", number("0.1")), ("b", number("0.3")))
    assert (tenths @ tenths).collect() == [number("0.1")]
    assert cells(tenths.normalize()) == {"a": number("0.25"), "b": number("0.75")}
    assert cells(tenths.normalize(2))["a"] == pytest.approx(0.1**0.5)


@pytest.mark.parametrize("scale", [5e-324, 1e-200, 1e-160, 1e-141, 1e153, 1e200, 1e307])
def test_a_length_neither_overflows_nor_vanishes(scale):
    unit = matrix((0, 0, 3 * scale), (0, 1, 4 * scale)).normalize_rows(2)
    assert cells(unit) == pytest.approx({(0, 0): 0.6, (0, 1): 0.8}, rel=1e-14)


def test_nan_spreads_only_through_cells_that_are_there():
    odd = matrix((0, 0, math.nan), (0, 1, -5.0), (1, 1, math.inf))
    assert cells(odd @ vector((1, 2))) == {0: -10, 1: math.inf}
    assert cells(odd @ matrix((1, 7, 1e308))) == {(0, 7): -math.inf, (1, 7): math.inf}
    assert math.isnan(cells(odd.row_sums())[0])
    assert cells(odd.top_per_row(1)) == {(0, 1): -5, (1, 1): math.inf}
    for norm in (1, 2, math.inf):
        unit = cells(odd.normalize_rows(norm))
        assert len(unit) == 3
        assert all(map(math.isnan, unit.values()))


def test_ties_among_labels_with_no_order():
    tied = vector(("b", 1), (10, 1), ((1,), 1), (9, 1), (None, 2))
    assert set(cells(tied.top(2))) == {None, 9}


@pytest.mark.parametrize("number", [Decimal, Fraction, np.int32])
def test_ties_among_numbers_go_by_size(number):
    assert set(cells(vector((number(10), 1), (number(9), 1)).top(1))) == {9}


def test_a_pipe_of_one_value_scales():
    assert cells(A.row("a") / A.sum()) == {"x": 1 / 6, "y": 2 / 6}
    assert cells(A.sum() * A) == cells(A * 6)
    assert cells(A * A.trace()) == {}
    with pytest.raises(sb.StepError, match="one value, but it has more"):
        (A * sb.TypedPipe.of([1, 2])).collect()


def test_no_cosine_is_past_one():
    ones = sb.Matrix.from_scipy(np.array([[1, 1, 1], [-1, -1, -1]]))
    assert sorted(cells(ones.cosine_similarity()).values()) == [-1, -1, 1, 1]


def test_numpy_arrays_keep_their_meaning():
    days = np.array(["2026-01-01", "2026-01-02"], "M8[ns]")
    masked = sb.Vector.from_scipy(np.ma.masked_equal(np.float16([1.5, 2]), 2), days)
    assert cells(masked) == {datetime(2026, 1, 1): 1.5}
    assert cells(masked.to_diagonal().row(days[0])) == cells(masked)


def test_numpy_numbers_and_sum():
    assert cells(np.float64(2) * A) == cells(A * np.int32(2)) == cells(sum([A, A]))
    small = matrix((0, 0, np.int8(100)), (0, 0, np.int8(100)))
    assert cells(small) == cells(small.map_values(np.uint8) * 2 - small) == {(0, 0): 200}
    assert [type(value) for value in cells(small.map_values(np.log)).values()] == [float]
    assert A.map_values(lambda value: value + 1).plan().steps[-1].compiled
    assert cells(matrix((1, 2, 3)).row(np.int64(1))) == {2: 3}


def test_scipy_round_trip_is_a_copy():
    array = sparse.coo_array(np.array([[0, 1.5], [2.5, 0]]))
    taken = sb.Matrix.from_scipy(array, ["b", "a"])
    array.data[:] = 9
    back, rows, cols = taken.to_scipy()
    assert (back.toarray().tolist(), rows, cols) == ([[2.5, 0], [0, 1.5]], ["a", "b"], [0, 1])
    assert cells(sb.Matrix.from_scipy(*taken.to_scipy())) == cells(taken)
    assert cells(sb.Matrix.from_scipy(sparse.csc_matrix([[False, True]]))) == {(0, 1): 1}


def test_without_scipy(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy", None)
    with pytest.raises(sb.PlanError, match=r"scaldbook\[scipy\]"):
        A.to_scipy()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: A + 1, "takes another matrix, not int. To change each cell"),
        (lambda: 1 - A, "takes another matrix, not int"),
        (lambda: A - A.row_sums(), "takes another matrix, not Vector"),
        (lambda: A * "2", "takes a number, not str"),
        (lambda: A / 0, "by zero"),
        (lambda: A @ 2, r"use `\*`"),
        (lambda: A @ A.to_pipe(), "not Pipe"),
        (lambda: A.normalize_rows("l2"), "must be 1, 2 or math.inf"),
        (lambda: A.top_per_row(-1), "whole number"),
        (lambda: A.to_pipe().to_matrix("row", "cols", "value"), "Did you mean 'col'"),
        (lambda: A.to_pipe().to_vector(["row", "col"], "value"), "one field for each"),
        (lambda: (matrix((1, 2, 3)) @ A).collect(), "holds numbers.*holds text"),
        (lambda: (matrix((1, 2, 3)) * A).collect(), "'row label' on the left holds numbers"),
        (lambda: np.ones(2) @ A, "takes a matrix or a vector, not ndarray"),
        (lambda: sb.Matrix([[1, 2]]), "to_matrix, or from an array with Matrix.from_scipy"),
        (lambda: sb.Vector(A.to_pipe()), "to_vector"),
        (lambda: sb.Matrix.from_scipy(np.eye(2), {"a", "b"}), "not a set"),
        (lambda: A.to_scipy(rows=["a"]), 'row label "b"'),
        (lambda: A.to_scipy(rows=["a", "b", "a"]), "must all differ"),
        (lambda: sb.Matrix.from_scipy(np.eye(2), cols=[1]), "needs 2 col labels, not 1"),
        (lambda: sb.Matrix.from_scipy(np.ones(2)), "2-D"),
        (lambda: sb.Matrix.from_scipy([[1]]), "got a list"),
    ],
)
def test_a_mistake_is_explained(mistake, message):
    with pytest.raises(sb.PlanError, match=message):
        mistake()


@pytest.mark.parametrize("value", ["1", "", [1], (1, 2)])
def test_a_value_that_is_no_number_fails_its_step(value):
    with pytest.raises(sb.StepError, match="to_matrix"):
        matrix((0, 0, value)).collect()
    with pytest.raises(sb.StepError, match="map_values"):
        A.map_values(lambda _: value).collect()

"""How matrices are planned, and how they show."""

import inspect
import math
from datetime import date
from decimal import Decimal

import numpy as np
import pytest

import scaldbook as sb
from scaldbook.lambdas.compiler import Goal, interpret
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Aggregate, Join, PerRow
from scaldbook.plan.steps import Filter, calls_of
from scaldbook.planner import optimize
from scaldbook.runners import products
from scaldbook.runners.preview import sample_plan
from tests.matrices.support import cells, matrix, random_array


def every_operation(a, label):
    v = a.row_sums()
    return [
        *(a @ a, a @ v, v @ a, v @ v, a + a, a - a, a * a, 2 * a, a / 2, -a, abs(a), a.T),
        *(a.binarize(), a.col_sums(), a.normalize_rows(), a.normalize_cols(2), a.sum()),
        *(a.normalize_rows(math.inf), a.top_per_row(1), a.cosine_similarity(), a.to_pipe()),
        *(a.row(label), a.col(label), a.diagonal(), a.without_diagonal(), a.trace()),
        *(v.normalize(2), v.top(1), v.outer(v), v.to_diagonal()),
    ]


def test_each_operation_is_one_step_on_the_users_line():
    a = matrix((1, 2, 3), (2, 2, 4))
    lines, first = inspect.getsourcelines(every_operation)
    for result in every_operation(a, 2):
        *before, last = result.plan().steps
        assert [step.verb for step in before if step.verb != "row_sums"] == ["Rows", "to_matrix"]
        assert first < last.place.line < first + len(lines)


@pytest.mark.parametrize(
    ("one", "two", "value"),
    [(1, 2, 3), ("a", None, 0.5), (date(2025, 1, 1), date(2025, 1, 2), 2), (0.5, math.nan, 1.5)],
)
def test_every_function_of_ours_compiles(one, two, value):
    a = matrix((one, two, value), (two, two, 2 * value), (one, one, value))
    with sb.configure(preview_seconds=60):
        samples = sample_plan([result.node for result in every_operation(a, two)])
    maps = [node for node in samples if isinstance(node, PerRow) and calls_of(node.steps[0])]
    assert len(maps) > 50
    for node in maps:
        frame = samples[node.input].frame
        goal = Goal.TRUTH if isinstance(node.steps[0], Filter) else Goal.VALUE
        for call in calls_of(node.steps[0]):
            columns = [frame[name] for name in call.inputs]
            done = interpret(call.function, columns, frame.height, goal)
            assert done.fallback is None, (node, call.function.text)


def joins_in(result):
    return sum(isinstance(node, Join) for node in walk([result.node]))


@pytest.fixture
def orders(monkeypatch):
    """Gains the order that a run picks for each chain."""
    picked, cheapest = [], products.cheapest

    def spy(sizes, written):
        picked.append(cheapest(sizes, written))
        return picked[-1]

    monkeypatch.setattr(products, "cheapest", spy)
    return picked


X = random_array(np.random.default_rng(0), (60, 3), 1).tocsr()
TALL = sb.Matrix.from_scipy(X)


@pytest.mark.parametrize(
    ("chain", "order"),
    [
        (lambda x: x @ x.T @ x, (0, (1, 2))),
        (lambda x: x.T @ (x @ x.T), ((0, 1), 2)),
        (lambda x: x.T @ x @ x.T, ((0, 1), 2)),
        (lambda x: (x.T @ x) @ (x.T @ x), ((0, 1), (2, 3))),
        (lambda x: x.T @ (x @ x.T) @ x, ((0, 1), (2, 3))),
    ],
)
def test_a_run_brackets_a_chain_by_size(chain, order, orders):
    ours, expected = chain(TALL), cells(sb.Matrix.from_scipy(chain(X)))
    with sb.configure(partition_bytes=1000):
        assert cells(ours) == expected
    assert orders == [order]
    assert ours.count() == ours.plan().steps[-1].rows == len(expected)


def test_a_chain_on_ray(cluster):
    assert cells(TALL @ TALL.T @ TALL, "ray") == cells(sb.Matrix.from_scipy(X @ X.T @ X))


def test_a_chain_takes_any_labels_and_no_cells(orders):
    odd = matrix((None, 1j, 2), (1j, math.nan, 3), (math.nan, "x", 5))
    assert cells(odd @ odd @ odd) == {(None, "x"): 30}
    assert cells(odd @ matrix() @ odd) == {}
    assert len(orders) == 2


def test_building_a_chain_computes_nothing(capsys):
    a = matrix((0, 0, 1)).map_values(lambda value: print("computed") or value)
    chain = a @ a @ a
    assert capsys.readouterr().out == ""
    assert chain.collect() == [(0, 0, 1)]
    assert capsys.readouterr().out == "computed\n"


def test_a_vector_meets_a_chain_one_factor_at_a_time():
    ones = sb.Vector.from_scipy(np.ones(60))
    for ours, label in [
        (TALL @ TALL.T @ ones, "matrix @ (matrix @ vector)"),
        (ones @ (TALL @ TALL.T), "(vector @ matrix) @ matrix"),
    ]:
        assert [step.label for step in ours.plan().steps if step.verb == "@"] == [label]
        assert cells(ours) == cells(sb.Vector.from_scipy(X @ X.T @ np.ones(60)))


def test_a_named_or_shared_product_is_one_factor(orders):
    gram = TALL @ TALL.T
    assert cells(gram.name("gram") @ TALL) == cells(sb.Matrix.from_scipy(X @ X.T @ X))
    power = matrix((0, 0, 1), (0, 1, 1), (1, 0, 1))
    for _ in range(6):
        power = power @ power
    assert joins_in(power) == 6
    assert joins_in(power @ power.row_sums()) < 12
    assert cells(power)[0, 1] == 10_610_209_857_723  # The 64th Fibonacci number.
    assert orders == []


def test_a_failure_in_a_chain_names_its_step():
    a = matrix((0, 0, 1.5))
    with pytest.raises(sb.StepError, match=r"(?s)ZeroDivisionError.*map_values"):
        (a @ a.map_values(lambda value: value / 0) @ a).collect()
    with pytest.raises(sb.StepError, match=r"(?s)Decimal.*matrix @ matrix"):
        (a @ a @ matrix((0, 0, Decimal(1)))).collect()
    with pytest.raises(sb.PlanError, match="can match nothing"):
        (a @ matrix(("x", "x", 1)) @ a).collect()


def test_row_sums_take_one_shuffle_unless_the_cells_are_wanted():
    def sums_in(*results):
        return sum(isinstance(n, Aggregate) for n in walk(optimize([r.node for r in results])))

    a = matrix((0, 0, 1), (0, 0, -1), (1, 0, 2), (1, 0, 3), (1, 1, None), (2, 2, None))
    assert (sums_in(a.row_sums()), sums_in(a.col_sums()), sums_in(a.row_sums(), a)) == (1, 1, 2)
    assert (cells(a.row_sums()), cells(a.col_sums())) == ({1: 5}, {0: 5})
    assert cells(a.binarize().row_sums()) == {1: 1}
    with pytest.raises(sb.StepError, match="must be a number"):
        matrix((0, 0, [1])).row_sums().collect()


def test_the_grid_is_a_corner():
    preview = sb.Matrix.from_scipy(np.triu(np.ones((20, 20))) / 3).preview()
    heading, head, _, *rows, footer = str(preview).splitlines()
    assert heading.startswith("Preview [exact] 210 cells")
    assert head.split() == list("012345")
    assert rows[2].split() == ["2", "·", "·", *["0.3333"] * 4]
    assert (len(rows), footer) == (10, "A corner of 20 rows and 20 columns")
    assert "0 rows and 0 columns" in matrix().preview().to_html()


def test_labels_stay_text_and_apart():
    odd = matrix(("<b>x</b>", 1, 1), ("\x1b[31m", "1", 2), (None, None, 3), ("None", math.nan, 4))
    page, text = odd.preview().to_html(), str(odd.preview())
    assert "<b>x" not in page
    assert "&lt;b&gt;x" in page
    assert "\x1b" not in page + text
    assert text.splitlines()[1].split() == ["1", "'1'", "nan", "None"]


RATINGS = 'Csv("sample_data/ratings.csv").to_matrix("user", "movie", "rating")'


def test_a_cell_shows_grids(cell):
    ran = cell(f'%%scald\nstars = {RATINGS}.debug("stars")\nstars.T @ stars')
    debug, result = ran.texts[:2]
    assert "A corner of 200 rows and 24 columns" in debug
    assert "A corner of 24 rows and 24 columns" in result
    assert "matrix @ matrix" in result
    assert "multiplies rows" not in result
    assert 'scope="row"' in cell("stars").value._repr_mimebundle_()["text/html"]
    assert "A corner" not in cell("%%scald\nstars.to_pipe()").texts[0]

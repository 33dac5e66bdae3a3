"""Arithmetic on cells, as plan nodes.

A node of cells has its labels (`ROW` and `COL`, or `INDEX`) and then `VALUE`. No labels repeat, and
no value is zero or None.
"""

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from numbers import Number

import numpy as np

from scaldbook.algebra import numeric, picking
from scaldbook.dsl.arguments import Fn, our_call, shown
from scaldbook.dsl.base import with_steps
from scaldbook.errors import PlanError
from scaldbook.plan import fields
from scaldbook.plan.actions import Take
from scaldbook.plan.fields import Fields, hidden
from scaldbook.plan.nodes import Aggregate, Groups, Join, Measure, Node, Order, Union
from scaldbook.plan.origin import Origin
from scaldbook.plan.products import COL as COL
from scaldbook.plan.products import INNER
from scaldbook.plan.products import ROW as ROW
from scaldbook.plan.products import VALUE as VALUE
from scaldbook.plan.steps import Filter, Map, Select
from scaldbook.values.scalars import python_scalar

INDEX = "index"
_OTHER = "other"
_NONE = hidden("None")  # Stands for the label None in a join, where None matches nothing.
_VALUES = Number, type(None)
_REAL = int, float, Decimal, Fraction, np.integer, np.floating
_SCALE = 2.0**600  # Brings the square of any float into range, one way or the other.


def labels_of(cells: Node) -> Fields:
    return tuple(field for field in cells.fields if field != VALUE)


def selected(made: Origin, node: Node, **sources: str) -> Node:
    return with_steps(node, Select(made, tuple(sources), tuple(sources.values())))


def transposed(made: Origin, cells: Node) -> Node:
    return selected(made, cells, row=COL, col=ROW, value=VALUE)


def kept(made: Origin, node: Node, test: Fn, *inputs: str) -> Node:
    return with_steps(node, Filter(made, our_call(test, inputs, ())))


def computed(made: Origin, node: Node, inputs: Sequence[str], **outputs: Fn) -> Node:
    calls = tuple(our_call(fn, inputs, name) for name, fn in outputs.items())
    return with_steps(node, Map(made, calls))


def unboxed(value: object) -> object:
    """NumPy's numbers would overflow, and travel as pickles. This much compiles."""
    return python_scalar(value) if isinstance(value, np.generic) else value


def without_zeros(made: Origin, node: Node) -> Node:
    def is_cell(value: object) -> bool:
        if not isinstance(value, _VALUES):
            raise TypeError("the value of a cell must be a number")
        return bool(value)

    return kept(made, node, is_cell, VALUE)


def mapped(made: Origin, cells: Node, fn: Fn) -> Node:
    return without_zeros(made, computed(made, cells, [VALUE], value=fn))


def _sums(made: Origin, node: Node, labels: Fields, *names: str) -> Node:
    return Aggregate(made, (node,), labels, tuple(Measure(n, n, numeric.SUM) for n in names))


def summed(made: Origin, node: Node, labels: Fields) -> Node:
    """Cells, from rows whose labels may repeat."""
    return without_zeros(made, _sums(made, node, labels, VALUE))


def total(made: Origin, node: Node) -> Node:
    """The sum of the values, as a typed pipe's node."""
    call = our_call(lambda value: 0 if value is None else value, [VALUE], fields.VALUE)
    steps = Map(made, (call,)), Select.only(made, (fields.VALUE,))
    return with_steps(_sums(made, node, (), VALUE), *steps)


def added(made: Origin, left: Node, right: Node) -> Node:
    return summed(made, Union(made, (left, right)), labels_of(left))


def _joinable(made: Origin, node: Node, labels: Fields, keys: Fields) -> Node:
    """The keys are not hidden, so a join refuses labels of types that can never meet."""
    calls = tuple(
        our_call(lambda label: _NONE if label is None else label, [label], key)
        for label, key in zip(labels, keys, strict=True)
    )
    return with_steps(node, Map(made, calls)) if calls else node


def _combined(made: Origin, left: Node, right: Node, on: Fields, fn: Fn) -> Node:
    """The left cells, as `fn` of each and of the right one that has the same labels `on`."""
    keys = tuple(f"{side} label" for side in on)
    right = _joinable(made, right, on, keys)
    right = with_steps(right, Select(made, (*keys, _OTHER), (*keys, VALUE)))
    sides = _joinable(made, left, on, keys), right
    joined = Join(made, sides, "inner" if on else "cross", keys, keys)
    result = computed(made, joined, [VALUE, _OTHER], value=fn)
    return without_zeros(made, with_steps(result, Select.only(made, left.fields)))


def multiplied(made: Origin, left: Node, right: Node) -> Node:
    return _combined(made, left, right, labels_of(left), lambda value, other: value * other)


def scaled(made: Origin, cells: Node, one: Node, fn: Fn) -> Node:
    """`fn` of each value and of that of a typed pipe's only row."""
    return _combined(made, cells, selected(made, one, value=fields.VALUE), (), fn)


def product(made: Origin, left: Node, right: Node) -> Node:
    """`left @ right`. The left cells may lack `ROW`, and the right `COL`. So does the result.

    `planner.products` knows a product by these steps.
    """
    rows = (ROW,) if ROW in left.fields else ()
    cols = (COL,) if COL in right.fields else ()
    key = (INNER,)
    left = with_steps(_joinable(made, left, (COL,), key), Select.only(made, (*rows, *key, VALUE)))
    right = _joinable(made, right, (ROW,), key)
    right = with_steps(right, Select(made, (*key, *cols, _OTHER), (*key, *cols, VALUE)))
    terms = _terms(made, Join(made, (left, right), "inner", key, key))
    return summed(made, terms, rows + cols) if rows or cols else total(made, terms)


def times_vector(made: Origin, matrices: Sequence[Node], vector: Node) -> Node:
    """From the vector outwards, so that no product has more terms than its matrix has cells."""
    cells = selected(made, vector, row=INDEX, value=VALUE)
    for matrix in reversed(matrices):
        cells = product(made, matrix, cells)
    return selected(made, cells, index=ROW, value=VALUE)


def vector_times(made: Origin, vector: Node, matrices: Sequence[Node]) -> Node:
    cells = selected(made, vector, col=INDEX, value=VALUE)
    for matrix in matrices:
        cells = product(made, cells, matrix)
    return selected(made, cells, index=COL, value=VALUE)


def dot(made: Origin, left: Node, right: Node) -> Node:
    row = selected(made, left, col=INDEX, value=VALUE)
    return product(made, row, selected(made, right, row=INDEX, value=VALUE))


def cosines(made: Origin, left: Node, right: Node) -> Node:
    """Rounding takes none past 1, where `math.acos` would fail."""
    own = normalized(made, left, (ROW,), 2)
    theirs = own if right is left else normalized(made, right, (ROW,), 2)
    sums = product(made, own, transposed(made, theirs))
    return computed(made, sums, [VALUE], value=lambda x: 1.0 if x > 1 else -1.0 if x < -1 else x)


def outer(made: Origin, left: Node, right: Node) -> Node:
    sides = (
        selected(made, left, row=INDEX, value=VALUE),
        selected(made, right, col=INDEX, other=VALUE),
    )
    terms = _terms(made, Join(made, sides, "cross", (), ()))
    return without_zeros(made, with_steps(terms, Select.only(made, (ROW, COL, VALUE))))


def _terms(made: Origin, pairs: Node) -> Node:
    return computed(made, pairs, [VALUE, _OTHER], value=lambda value, other: value * other)


def normalized(made: Origin, cells: Node, by: Fields, norm: float) -> Node:
    """No norm is zero, since no cell is."""
    if isinstance(norm, bool) or norm not in (1, 2, math.inf):
        raise PlanError(f"`norm` must be 1, 2 or math.inf, not {shown(norm)}.")
    if norm == 2:
        lengths = _lengths(made, cells, by)
        return _combined(made, cells, lengths, by, lambda value, length: float(value) / length)
    sizes = computed(made, cells, [VALUE], value=lambda value: abs(value))
    measure = Measure(VALUE, VALUE, numeric.SUM if norm == 1 else picking.MAX)
    norms = Aggregate(made, (sizes,), by, (measure,))
    return _combined(made, cells, norms, by, lambda value, norm: value / norm)


def _lengths(made: Origin, cells: Node, by: Fields) -> Node:
    """Euclidean norms. As in Blue's algorithm, squares are summed at three scales in one pass."""
    sizes = computed(made, cells, [VALUE], value=lambda value: float(value))
    squares = computed(
        made,
        sizes,
        [VALUE],
        plain=lambda x: x * x,
        shrunk=lambda x: (x / _SCALE) * (x / _SCALE),
        grown=lambda x: (x * _SCALE) * (x * _SCALE),
    )

    def length(plain: float | None, shrunk: float, grown: float) -> float | None:
        if plain is None:  # An empty vector's.
            return None
        if plain == math.inf:
            return math.sqrt(shrunk) * _SCALE
        return math.sqrt(grown) / _SCALE if plain < 1e-280 else math.sqrt(plain)

    sums = "plain", "shrunk", "grown"
    return computed(made, _sums(made, squares, by, *sums), sums, value=length)


def largest(made: Origin, cells: Node, by: Fields, k: int) -> Node:
    """NaN comes last. Ties go to the first label, numbers before text, in every run alike."""
    [label] = set(labels_of(cells)) - set(by)
    ranked = computed(made, cells, [VALUE], rank=lambda value: value if value == value else None)
    ranked = computed(
        made,
        ranked,
        [label],
        number=lambda label: label if isinstance(label, _REAL) else None,
        text=lambda label: None if isinstance(label, _REAL) else str(label),
    )
    order = Order(("rank", "number", "text"), (True, False, False))
    return with_steps(Groups(made, (ranked,), by, order, Take(k)), Select.only(made, cells.fields))

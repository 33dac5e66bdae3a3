"""`sum` and `math.fsum`."""

import math
import operator
import sys
from typing import Any

import numpy as np

from scaldbook.lambdas.kernels import numbers
from scaldbook.lambdas.kernels.base import (
    REAL,
    WHOLE,
    Kernel,
    array,
    column,
    each,
    series,
    unsupported,
)
from scaldbook.lambdas.kernels.iteration import items_of
from scaldbook.lambdas.vectors.merging import choose
from scaldbook.lambdas.vectors.operands import ZERO, Absent, Ints, Items, Mixed, Operand
from scaldbook.lambdas.vectors.rows import Rows

_WORTH_A_PASS = 500  # Items.


def _sum(rows: Rows, operand: Operand, /, start: Operand = ZERO) -> Operand:
    items = items_of(rows, operand)
    inner, flat = rows.inside(items), items.flat
    if isinstance(flat, Absent) and start.kind in REAL:
        inner.trip()
        return choose(items.lengths == 0, start, flat)
    cases = flat.cases if isinstance(flat, Mixed) else [(np.ones(items.total, bool), flat)]
    if start.kind not in (int, float) or any(case.kind not in REAL for _, case in cases):
        raise unsupported(flat, start)
    rows.need(start)
    floating, whole = np.zeros(rows.count, bool), np.broadcast_to(np.int64(0), items.total)
    for mask, case in cases:
        if case.kind is float:
            floating |= (items.lengths if case is flat else items.counts(mask)) > 0
        else:
            whole = np.where(mask, array(inner.where(mask), case, *WHOLE), whole)
    if start.kind is float:
        return _float_sum(rows, items, start)
    total = start
    if flat.kind is not float:
        total = numbers.arithmetic(rows, operator.add, start, _int_sum(rows, items, whole))
    if all(case.kind in WHOLE for _, case in cases):
        return total
    return choose(floating, _float_sum(rows.where(floating), items, start), total)


def _int_sum(rows: Rows, items: Items, values: Ints) -> Operand:
    longest = int(items.lengths.max(initial=1)) or 1
    numbers.trip_beyond(rows.inside(items), values, (2**63 - 1) // longest)
    running = np.concatenate([[0], values.cumsum()])  # It may wrap around; differences hold.
    return column(rows, running[items.starts + items.lengths] - running[items.starts])


def _float_sum(rows: Rows, items: Items, start: Operand) -> Operand:
    if items.flat.kind is float and start is ZERO:
        values = np.broadcast_to(numbers.floats(rows.inside(items), items.flat), items.total)
        if sys.version_info < (3, 12):
            return column(rows, np.bincount(items.owners, values, rows.count).astype(np.float64))
        if items.total >= _WORTH_A_PASS * items.lengths.max(initial=0):
            return column(rows, _compensated_sums(items, values))
    return each(rows, sum, float, items.of_kind(list), start)


def _compensated_sums(items: Items, values: Any) -> Any:
    """Neumaier's sums, as in Python from 3.12 on. Each pass adds one item of every row."""
    totals, errors = np.zeros((2, len(items.lengths)))
    left = np.arange(len(items.lengths))
    for place in range(items.lengths.max(initial=0)):
        left = left[items.lengths[left] > place]
        some = slice(None) if len(left) == len(totals) else left
        before, item = totals[some], values.take(items.starts[some] + place)
        after = before + item
        errors[some] += np.where(
            abs(before) >= abs(item), (before - after) + item, (item - after) + before
        )
        totals[some] = after
    return np.where(np.isfinite(errors), totals + errors, totals)


def _exact_sum(rows: Rows, operand: Operand, /) -> Operand:
    items = items_of(rows, operand, any_order=True)
    series(rows.inside(items), items.flat, *REAL)
    return each(rows, math.fsum, float, items.of_kind(list))


FUNCTIONS: dict[Any, Kernel] = {sum: _sum, math.fsum: _exact_sum}

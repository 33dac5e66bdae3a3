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
from scaldbook.lambdas.vectors.operands import ZERO, Absent, Column, Ints, Items, Mixed, Operand
from scaldbook.lambdas.vectors.rows import Rows

_WORTH_A_PASS = 500  # Items.


def _sum(rows: Rows, operand: Operand, /, start: Operand = ZERO) -> Operand:
    items = items_of(rows, operand)
    inner, flat = rows.inside(items), items.flat
    if isinstance(flat, Absent) and start.kind in REAL:
        inner.trip()
        return choose(items.lengths == 0, start, flat)
    if isinstance(flat, Column) and flat.kind is bool and start is ZERO:
        inner.need(flat)
        return column(rows, items.counts(flat.array))
    cases = flat.cases if isinstance(flat, Mixed) else [(np.ones(items.total, bool), flat)]
    if start.kind not in (int, float) or any(case.kind not in REAL for _, case in cases):
        raise unsupported(flat, start)
    rows.need(start)
    floating, whole = np.zeros(rows.count, bool), np.broadcast_to(np.int64(0), items.total)
    for mask, case in cases:
        if case.kind is float:
            floating |= (items.lengths if case is flat else items.counts(mask)) > 0
        else:
            values = np.broadcast_to(array(inner.where(mask), case, *WHOLE), items.total)
            whole = values if case is flat else np.where(mask, values, whole)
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
    return column(rows, items.sums(values))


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
    order = items.lengths.astype(np.min_scalar_type(items.lengths.max(initial=0))).argsort(
        kind="stable"
    )
    places = items.starts.take(order)
    totals, errors = np.zeros((2, len(order)))
    for done in np.bincount(items.lengths).cumsum()[:-1]:  # The rows with no more items lead.
        before, item = totals[done:], values.take(places[done:])
        after = before + item
        errors[done:] += _rounding_error(before, item, after)
        totals[done:] = after
        places[done:] += 1
    sums = np.empty_like(totals)
    sums[order] = np.where(np.isfinite(errors), totals + errors, totals)
    return sums


def _rounding_error(a: Any, b: Any, total: Any) -> Any:
    """What `total` lacks of `a + b`. Knuth's way has no branch, but may overflow."""
    seen = total - a
    error = (a - (total - seen)) + (b - seen)
    if np.isfinite(error).all():
        return error
    return np.where(abs(a) >= abs(b), (a - total) + b, (b - total) + a)


def _exact_sum(rows: Rows, operand: Operand, /) -> Operand:
    items = items_of(rows, operand, any_order=True)
    series(rows.inside(items), items.flat, *REAL)
    return each(rows, math.fsum, float, items.of_kind(list))


FUNCTIONS: dict[Any, Kernel] = {sum: _sum, math.fsum: _exact_sum}

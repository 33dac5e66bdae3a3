"""Arithmetic on bools, ints and floats.

It runs on NumPy, which keeps IEEE results. Polars would divide by a constant's reciprocal.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels.base import REAL, WHOLE, array, column, constant, each, series
from scaldbook.lambdas.vectors.operands import Column, Constant, Operand
from scaldbook.lambdas.vectors.rows import Rows
from scaldbook.values.dtypes import EXACT_IN_FLOAT

Operator = Callable[[Any, Any], Any]

_SAFE_INT = 2.0**63 * (1 - 2**-40)  # Leaves room for the error of an estimate in floats.
_CHUNK_ROWS = 2**13
_SMALLEST_INT = -(2**63)
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod)
_BITWISE = (operator.and_, operator.or_, operator.xor)
OPERATORS = (operator.add, operator.sub, operator.mul, operator.pow, *_DIVISIONS)
WHOLE_OPERATORS = (*OPERATORS, *_BITWISE, operator.lshift, operator.rshift)


def chunks(count: int) -> list[slice]:
    """Runs of rows whose arrays fit the processor's cache, for work that takes many passes."""
    return [slice(start, start + _CHUNK_ROWS) for start in range(0, count, _CHUNK_ROWS)]


def magnitude(values: Any) -> int:
    """The largest absolute value among some ints."""
    return max(int(values.max(initial=0)), -int(values.min(initial=0)))


def trip_beyond(rows: Rows, values: Any, limit: int) -> None:
    if magnitude(values) > limit:
        rows.trip((values > limit) | (values < -limit))


def floats(rows: Rows, operand: Operand) -> Any:
    """`float(operand)`, as an array or a scalar."""
    if isinstance(operand, Constant) and operand.kind is int and abs(operand.value) < 2**1023:
        return np.float64(float(operand.value))
    return array(rows, operand, *REAL).astype(np.float64, copy=False)


def exact_floats(rows: Rows, operand: Operand) -> Any:
    """The numbers as floats. An int that would round, trips."""
    values = array(rows, operand, *REAL)
    if operand.kind is int:
        trip_beyond(rows, values, EXACT_IN_FLOAT)
    return values.astype(np.float64, copy=False)


def to_ints(rows: Rows, values: Any) -> Column:
    """Whole floats as ints."""
    rows.trip(~(abs(values) < 2.0**63))
    return column(rows, values.astype(np.int64))


def arithmetic(rows: Rows, op: Operator, left: Operand, right: Operand) -> Column:
    if left.kind is bool and right.kind is bool and op in _BITWISE:
        return Column(op(series(rows, left, bool), series(rows, right, bool)))
    negative_power = op is operator.pow and isinstance(right, Constant) and right.value < 0
    if left.kind is float or right.kind is float or negative_power:
        a, b = floats(rows, left), floats(rows, right)
    elif op is operator.truediv:
        a, b = exact_floats(rows, left), exact_floats(rows, right)
    else:
        return column(rows, whole(rows, op, array(rows, left, *WHOLE), array(rows, right, *WHOLE)))
    if op is operator.pow:
        result = np.float_power(a, b)  # The C library's `pow`, which `np.power` may not be.
        rows.trip(~np.isfinite(result))
        return column(rows, result)
    if op in _DIVISIONS:
        rows.trip(b == 0)
    return column(rows, op(a, b))


def whole(rows: Rows, op: Operator, a: Any, b: Any) -> Any:
    """Arithmetic on arrays of ints. Rows that would overflow or raise, trip."""
    if op in _DIVISIONS:
        rows.trip(b == 0)
        if np.any(b == -1):
            rows.trip((b == -1) & (a == _SMALLEST_INT))
    elif op in (operator.pow, operator.lshift, operator.rshift):
        rows.trip(b < 0)
        b = np.maximum(b, 0)
        if op is not operator.rshift:
            estimate = np.float_power(a, b) if op is operator.pow else a * np.exp2(b)
            rows.trip(~(abs(estimate) < _SAFE_INT))
    elif op not in _BITWISE:
        bound = operator.mul if op is operator.mul else operator.add
        if bound(magnitude(a), magnitude(b)) >= 2**63:
            rows.trip(abs(op(a.astype(np.float64), b)) >= _SAFE_INT)
    return op(a, b)


def unary(rows: Rows, op: Callable[[Any], Any], operand: Operand) -> Column:
    """`-x`, `+x`, `~x` and `abs(x)`."""
    values = array(rows, operand, *((int,) if op is operator.invert else REAL))
    if operand.kind is int:
        trip_beyond(rows, values, 2**63 - 1)
    return column(rows, op(values))


def rounding(by: Callable[[Any], Any]) -> Callable[[Rows, Operand], Operand]:
    """The kernel for a function that takes a number to an int."""

    def kernel(rows: Rows, operand: Operand, /) -> Operand:
        values = array(rows, operand, *REAL)
        return to_ints(rows, by(values)) if operand.kind is float else column(rows, values)

    return kernel


def round_to(rows: Rows, number: Operand, digits: Operand) -> Operand:
    if number.kind in WHOLE and isinstance(digits, Constant) and constant(digits, int) >= 0:
        return column(rows, array(rows, number, *WHOLE))
    if number.kind is int and isinstance(digits, Constant) and digits.value >= -18:
        values, unit = array(rows, number, int), 10**-digits.value
        trip_beyond(rows, values, 2**63 - 1 - unit)
        units, rest = np.divmod(values, unit)
        return column(rows, (units + (rest + (units & 1) > unit // 2)) * unit)  # Half to even.
    if number.kind is float and isinstance(digits, Constant) and 0 <= constant(digits, int) <= 15:
        return column(rows, scaled(rows, floats(rows, number), digits.value) / 10.0**digits.value)
    series(rows, number, *REAL)
    return each(rows, round, float if number.kind is float else int, number, digits)


def scaled(rows: Rows, values: Any, digits: int) -> Any:
    """`values * 10**digits`, rounded half to even as if the product were exact."""
    factor = 10.0**digits
    product = np.atleast_1d(values * factor)
    rows.trip(~(abs(product) < 2.0**52))
    result = np.rint(product)
    ties = np.flatnonzero(abs(product - result) == 0.5)
    if len(ties):  # The product's rounding error, by Dekker's method, says which way to go.
        (a, b), (c, d) = _halves(np.atleast_1d(values)[ties]), _halves(factor)
        error = ((a * c - product[ties]) + a * d + b * c) + b * d
        leaning = np.copysign(product[ties] + 0.5 * np.sign(error), product[ties])
        result[ties] = np.where(error == 0, result[ties], leaning)
    return np.broadcast_to(result, rows.count)


def _halves(values: Any) -> tuple[Any, Any]:
    """Two floats of 26 bits each that add up to the value."""
    spread = values * (2.0**27 + 1)
    high = spread - (spread - values)
    return high, values - high


def parse(rows: Rows, text: Operand, dtype: type[pl.DataType]) -> Column:
    """`int(text)` or `float(text)`. Polars reads a subset of what Python does; the rest trips."""
    strings = series(rows, text, str)
    numbers = strings.cast(dtype, strict=False)
    if numbers.null_count() > strings.null_count():
        numbers = strings.str.strip_chars(" \t\n\r").cast(dtype, strict=False)
    rows.need(Column(numbers))
    return Column(numbers)

"""Decimals, as ints with a scale. An int of 64 bits never has digits enough for Python to round."""

import decimal
import operator
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels import numbers
from scaldbook.lambdas.kernels.base import WHOLE, array, column, series, unsupported
from scaldbook.lambdas.vectors.operands import Column, Constant, Operand
from scaldbook.lambdas.vectors.rows import Rows
from scaldbook.values.dtypes import EXACT_IN_FLOAT

_DIGITS = 19
OPERATORS = (operator.add, operator.sub, operator.mul)


def unscaled(rows: Rows, operand: Operand) -> tuple[Any, int]:
    """The digits of decimals or ints, and how many of them follow the point."""
    if operand.kind in WHOLE:
        return array(rows, operand, *WHOLE), 0
    values = series(rows, operand, Decimal, length=1)
    assert isinstance(values.dtype, pl.Decimal)
    if values.dtype.scale >= _DIGITS:
        raise unsupported(operand)
    wide = values.rechunk().to_arrow()
    words = np.frombuffer(wide.buffers()[1] or b"", np.int64)[2 * wide.offset :][: 2 * len(wide)]
    low, high = words[::2].copy(), words[1::2]
    rows.trip(high != low >> 63)
    return low[0] if isinstance(operand, Constant) else low, values.dtype.scale


def aligned(rows: Rows, left: Operand, right: Operand) -> tuple[Any, Any, int]:
    """The digits of both sides at one scale."""
    sides = unscaled(rows, left), unscaled(rows, right)
    scale = max(own for _, own in sides)
    a, b = (
        numbers.whole(rows, operator.mul, digits, np.int64(10 ** (scale - own)))
        if own < scale
        else digits
        for digits, own in sides
    )
    return a, b, scale


def arithmetic(rows: Rows, op: numbers.Operator, left: Operand, right: Operand) -> Operand:
    if op is operator.mul:
        (a, a_scale), (b, b_scale) = unscaled(rows, left), unscaled(rows, right)
        scale = a_scale + b_scale
        if a.min(initial=0) < 0 or b.min(initial=0) < 0:
            rows.trip(((a == 0) & (b < 0)) | ((b == 0) & (a < 0)))  # A negative zero.
    else:
        a, b, scale = aligned(rows, left, right)
    return _decimals(rows, numbers.whole(rows, op, a, b), scale)


def unary(rows: Rows, op: Any, operand: Operand) -> Operand:
    digits, scale = unscaled(rows, operand)
    numbers.trip_beyond(rows, digits, 2**63 - 1)
    return _decimals(rows, op(digits), scale)


def to_float(rows: Rows, operand: Operand) -> Operand:
    digits, scale = unscaled(rows, operand)
    numbers.trip_beyond(rows, digits, EXACT_IN_FLOAT)
    return column(rows, digits / 10.0**scale)


def to_int(rows: Rows, operand: Operand) -> Operand:
    digits, scale = unscaled(rows, operand)
    return column(rows, digits // 10**scale + ((digits < 0) & (digits % 10**scale > 0)))


def _decimals(rows: Rows, digits: Any, scale: int) -> Column:
    import pyarrow as pa

    context = decimal.getcontext()
    rows.trip(context.prec < _DIGITS or context.rounding == decimal.ROUND_FLOOR)
    words = np.empty((rows.count, 2), np.int64)
    words[:, 0], words[:, 1] = digits, digits >> 63
    buffers = [None, pa.py_buffer(words)]
    return Column(pl.Series(pa.Array.from_buffers(pa.decimal128(38, scale), rows.count, buffers)))

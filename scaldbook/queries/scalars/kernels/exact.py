"""Integers and decimals. A decimal is its digits, as an integer of 128 bits, and a scale."""

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import numpy as np
import polars as pl

from scaldbook.queries.scalars.columns import either, length_of, only, spread
from scaldbook.queries.scalars.kinds import BIGINT, DIGITS, DOUBLE, scale_of
from scaldbook.queries.scalars.table import check, refusal
from scaldbook.values.dtypes import EXACT_IN_FLOAT, magnitude

Operator = Callable[[Any, Any], Any]
Rounding = Literal["half", "even", "floor", "ceil", "trunc"]
WIDE = pl.Int128()
_LIMIT = 10**DIGITS
_SHORT_DIGITS = 18


def wide(value: int) -> pl.Series:
    return pl.Series([value], dtype=WIDE)


def _reach(op: Operator, a: int, b: int) -> int:
    return a * b if op is operator.mul else a + b


def within(ints: pl.Series, low: int, high: int, what: str) -> pl.Series:
    """As BIGINT, which the bounds must fit."""
    if magnitude(ints) > min(-low, high):
        check((ints < low) | (ints > high), f"is out of the range of {what}", OverflowError)
    return ints.cast(BIGINT)


def bigint(ints: pl.Series) -> pl.Series:
    return within(ints, -(2**63), 2**63 - 1, "BIGINT")


def whole(op: Operator, a: pl.Series, b: pl.Series) -> pl.Series:
    """`+`, `-` or `*` of BIGINTs."""
    if _reach(op, magnitude(a), magnitude(b)) < 2**63:
        result: pl.Series = op(a, b)
        return result
    return bigint(op(a.cast(WIDE), b.cast(WIDE)))


def digits_of(column: pl.Series) -> pl.Series:
    """Of decimals or integers."""
    return column.to_physical() if column.dtype.is_decimal() else column.cast(WIDE)


def decimal_of(digits: pl.Series, scale: int) -> pl.Series:
    if scale > DIGITS:
        raise refusal(f"needs more than {DIGITS} digits after the point")
    return digits.reinterpret(dtype=pl.Decimal(DIGITS, scale))


def _checked(op: Operator, a: pl.Series, b: pl.Series) -> pl.Series:
    """An operation on digits, whose result must have at most 38."""
    if _reach(op, magnitude(a), magnitude(b)) >= _LIMIT:
        count = length_of([a, b])
        a, b = spread(a, count), spread(b, count)
        roughly = op(a.cast(DOUBLE), b.cast(DOUBLE)).abs()
        # Below 1.7e38 nothing has wrapped around, so the result itself can tell.
        too_long = (roughly > 1.5 * _LIMIT) | (op(a, b).abs() >= wide(_LIMIT))
        check(too_long, f"needs more than {DIGITS} digits", OverflowError)
    result: pl.Series = op(a, b)
    return result


def at_scale(column: pl.Series, scale: int, rounding: Rounding = "half") -> pl.Series:
    """The digits of decimals or integers at another scale."""
    digits, gain = digits_of(column), scale - scale_of(column.dtype)
    if gain > 0:
        return _checked(operator.mul, digits, wide(10 ** min(gain, DIGITS)))
    if gain < -DIGITS:
        return digits * wide(0)
    return divided(digits, wide(10**-gain), rounding) if gain else digits


def divided(ints: pl.Series, divisor: pl.Series, rounding: Rounding) -> pl.Series:
    """By a positive divisor. `half` rounds a half away from zero."""
    floor, rest = ints // divisor, ints % divisor
    match rounding:
        case "floor":
            return floor
        case "ceil":
            up = rest > 0
        case "trunc":
            up = (rest > 0) & (ints < 0)
        case _:
            tie_goes_up = ints > 0 if rounding == "half" else floor % wide(2) == 1
            up = (rest > divisor - rest) | ((rest == divisor - rest) & tie_goes_up)
    return floor + up.cast(floor.dtype)


def remainder(a: pl.Series, b: pl.Series) -> pl.Series:
    """Of integers, with the sign of `a`. NULL where `b` is 0."""
    rest = a % b
    return either((rest != 0) & ((a < 0) != (b < 0)), rest - b, rest)


def upscaled(column: pl.Series, scale: int) -> pl.Series:
    """Decimals or integers at a scale that is no less than their own."""
    with suppress(pl.exceptions.PolarsError):
        return column.cast(pl.Decimal(DIGITS, scale))
    return decimal_of(at_scale(column, scale), scale)  # It finds the rows that overflow.


def decimal(op: Operator, a: pl.Series, b: pl.Series) -> pl.Series:
    """`+`, `-` or `*` of decimals, one of which may be an integer."""
    scales = scale_of(a.dtype), scale_of(b.dtype)
    if op is operator.mul:
        if sum(scales) <= DIGITS and (product := _short_product(a, b, sum(scales))) is not None:
            return product
        return decimal_of(_checked(op, digits_of(a), digits_of(b)), sum(scales))
    a, b = upscaled(a, max(scales)), upscaled(b, max(scales))
    with suppress(pl.exceptions.ComputeError):
        result: pl.Series = op(a, b)
        return result
    return decimal_of(_checked(op, digits_of(a), digits_of(b)), max(scales))


def _short_digits(column: pl.Series) -> tuple[np.ndarray, int]:
    """The low 64 bits of the digits, without a copy, and a bound that says if those are all."""
    dtype = column.dtype
    if not isinstance(dtype, pl.Decimal):
        return (column.fill_null(0) if column.has_nulls() else column).to_numpy(), magnitude(column)
    array = column.rechunk().to_arrow()
    words = np.frombuffer(array.buffers()[1], np.int64, 2 * len(array), 16 * array.offset)
    low, high, least = words[::2], words[1::2], int(words.min())
    is_short = dtype.precision <= _SHORT_DIGITS or (
        np.array_equal(low >> 63, high) if least < 0 else not high.max()
    )
    return low, max(-least, int(words.max())) if is_short else _LIMIT


def _short_product(a: pl.Series, b: pl.Series, scale: int) -> pl.Series | None:
    """In 64 bits, if it fits. Polars would round it to one side's scale, and far more slowly."""
    import pyarrow as pa

    if not (count := length_of([a, b])):
        return None
    (x, x_bound), (y, y_bound) = _short_digits(a), _short_digits(b)
    if x_bound * y_bound >= 2**63:
        return None
    data = pa.allocate_buffer(16 * count)  # Arrow reuses its pages, where NumPy asks for new ones.
    words = np.frombuffer(data, np.int64)
    np.right_shift(np.multiply(x, y, out=words[::2]), 63, out=words[1::2])
    product = pl.Series(pa.Array.from_buffers(pa.decimal128(DIGITS, scale), count, [None, data]))
    has_nulls = a.has_nulls() or b.has_nulls()
    return only(a.is_not_null() & b.is_not_null(), product) if has_nulls else product


def to_double(column: pl.Series) -> pl.Series:
    """Of decimals. Polars would multiply by the reciprocal of a constant, which rounds twice."""
    digits, unit = digits_of(column), 10 ** scale_of(column.dtype)
    units = spread(pl.Series([float(unit)]), len(column))
    if magnitude(digits) <= EXACT_IN_FLOAT:
        return digits.cast(BIGINT, wrap_numerical=True).cast(DOUBLE) / units
    before = divided(digits, wide(unit), "trunc")
    apart = before.cast(DOUBLE) + (digits - before * wide(unit)).cast(DOUBLE) / units
    return either(digits.abs() <= EXACT_IN_FLOAT, digits.cast(DOUBLE) / units, apart)

"""Integers and decimals. A decimal is its digits, as an integer of 128 bits, and a scale."""

import operator
from collections.abc import Callable
from typing import Any, Literal

import polars as pl

from scaldbook.sql.scalars.columns import either, length_of, spread
from scaldbook.sql.scalars.kinds import BIGINT, DIGITS, DOUBLE, scale_of
from scaldbook.sql.scalars.table import check, refusal
from scaldbook.values.dtypes import EXACT_IN_FLOAT

Operator = Callable[[Any, Any], Any]
Rounding = Literal["half", "even", "floor", "ceil", "trunc"]
WIDE = pl.Int128()
_LIMIT = 10**DIGITS


def wide(value: int) -> pl.Series:
    return pl.Series([value], dtype=WIDE)


def magnitude(ints: pl.Series) -> int:
    """The greatest absolute value."""
    low, high = ints.min() or 0, ints.max() or 0
    assert isinstance(low, int)
    assert isinstance(high, int)
    return max(-low, high)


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


def decimal(op: Operator, a: pl.Series, b: pl.Series) -> pl.Series:
    """`+`, `-` or `*` of decimals, one of which may be an integer."""
    scales = scale_of(a.dtype), scale_of(b.dtype)
    if op is operator.mul:
        return decimal_of(_checked(op, digits_of(a), digits_of(b)), sum(scales))
    scale = max(scales)
    return decimal_of(_checked(op, at_scale(a, scale), at_scale(b, scale)), scale)


def to_double(column: pl.Series) -> pl.Series:
    """Of decimals. Polars would multiply by the reciprocal of a constant, which rounds twice."""
    digits, unit = digits_of(column), 10 ** scale_of(column.dtype)
    units = spread(pl.Series([float(unit)]), len(column))
    if magnitude(digits) <= EXACT_IN_FLOAT:
        return digits.cast(BIGINT, wrap_numerical=True).cast(DOUBLE) / units
    before = divided(digits, wide(unit), "trunc")
    apart = before.cast(DOUBLE) + (digits - before * wide(unit)).cast(DOUBLE) / units
    return either(digits.abs() <= EXACT_IN_FLOAT, digits.cast(DOUBLE) / units, apart)

"""The arithmetic and bitwise operators."""

import operator

import numpy as np
import polars as pl

from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.columns import either, filled, only
from scaldbook.queries.scalars.kernels import exact, times
from scaldbook.queries.scalars.kernels.casts import alike, cast
from scaldbook.queries.scalars.kernels.exact import Operator
from scaldbook.queries.scalars.kernels.parameters import INT, NUMBER
from scaldbook.queries.scalars.kinds import (
    BIGINT,
    DATE,
    DOUBLE,
    DURATION,
    INTERVALS,
    MOMENTS,
    TIME,
    MismatchError,
    is_number,
)
from scaldbook.queries.scalars.table import ANY, check, define


def _numbers(op: Operator, a: pl.Series, b: pl.Series) -> pl.Series:
    if not (is_number(a.dtype) and is_number(b.dtype)):
        raise MismatchError
    if DOUBLE in (a.dtype, b.dtype):
        result: pl.Series = op(cast(a, DOUBLE), cast(b, DOUBLE))
        return result
    return (exact.whole if a.dtype == b.dtype == BIGINT else exact.decimal)(op, a, b)


def _intervals(op: Operator, a: pl.Series, b: pl.Series) -> pl.Series:
    months, micros = (
        exact.whole(op, *pair) for pair in zip(times.parts_of(a), times.parts_of(b), strict=True)
    )
    return times.interval_of(None if a.dtype == b.dtype == DURATION else months, micros)


@define(":+ add", ANY, broadcasts=True)
def add(a: pl.Series, b: pl.Series) -> pl.Series:
    if b.dtype in MOMENTS or (a.dtype in INTERVALS and b.dtype == TIME):
        a, b = b, a
    if a.dtype == DATE and b.dtype == BIGINT:
        return times.date_of(exact.whole(operator.add, times.days_of(a), b))
    if a.dtype == DATE and b.dtype == TIME:
        return times.moment_of(times.micros_of(a) + times.micros_of(b))
    if b.dtype in INTERVALS:
        if a.dtype in INTERVALS:
            return _intervals(operator.add, a, b)
        if a.dtype == TIME:
            return times.time_of(times.micros_of(a) + times.parts_of(b)[1] % times.DAY)
        if a.dtype in MOMENTS:
            return times.shifted(a, b)
    return _numbers(operator.add, a, b)


@define(":- subtract", ANY, broadcasts=True)
def subtract(a: pl.Series, b: pl.Series) -> pl.Series:
    if a.dtype == b.dtype == DATE:
        return times.days_of(a) - times.days_of(b)
    if a.dtype in MOMENTS and b.dtype in MOMENTS:
        return (times.micros_of(a) - times.micros_of(b)).cast(DURATION)
    if b.dtype in INTERVALS or (a.dtype == DATE and b.dtype == BIGINT):
        return add(a, negate(b))
    return _numbers(operator.sub, a, b)


@define(":negate", ANY)
def negate(a: pl.Series) -> pl.Series:
    if a.dtype in INTERVALS:
        return _intervals(operator.sub, pl.Series([0]).cast(DURATION), a)
    return -a if a.dtype == DOUBLE else _numbers(operator.sub, pl.Series([0]), a)


@define(":* multiply", ANY, broadcasts=True)
def multiply(a: pl.Series, b: pl.Series) -> pl.Series:
    if b.dtype in INTERVALS:
        a, b = b, a
    if a.dtype in INTERVALS and b.dtype == BIGINT:
        months, micros = (exact.whole(operator.mul, part, b) for part in times.parts_of(a))
        return times.interval_of(None if a.dtype == DURATION else months, micros)
    if a.dtype in INTERVALS and is_number(b.dtype):
        return _scaled(a, operator.mul, cast(b, DOUBLE))
    return _numbers(operator.mul, a, b)


def _scaled(intervals: pl.Series, op: Operator, by: pl.Series) -> pl.Series:
    """A part of a month becomes days."""
    months, micros = (op(part.cast(DOUBLE), by) for part in times.parts_of(intervals))
    whole = months.truncate()
    micros += (months - whole) * times.MONTH
    micros = cast(micros.truncate() if op is operator.truediv else micros, BIGINT)
    return times.interval_of(None if intervals.dtype == DURATION else cast(whole, BIGINT), micros)


@define(":/", ANY, total=True)
def divide(a: pl.Series, b: pl.Series, safe: bool = False, typed: bool = False) -> pl.Series:
    """In some dialects it is `safe`, giving NULL for a zero, or keeps integers `typed`."""
    if not is_number(b.dtype) or not (is_number(a.dtype) or a.dtype in INTERVALS):
        raise MismatchError
    if typed and a.dtype == b.dtype == BIGINT:
        return divide_whole(a, b)
    b = cast(b, DOUBLE)
    if a.dtype in INTERVALS:
        return _scaled(a, operator.truediv, only(b != 0, b))
    return _quotient(cast(a, DOUBLE), only(b != 0, b) if safe else b)


def _quotient(a: pl.Series, b: pl.Series) -> pl.Series:
    """Polars multiplies by the reciprocal of a single divisor, which rounds twice."""
    if len(b) != 1:
        return a / b
    return (pl.concat([a, a]) / pl.concat([b, b]))[:1]


@define(":// divide", NUMBER)
def divide_whole(a: pl.Series, b: pl.Series) -> pl.Series:
    if not a.dtype == b.dtype == BIGINT:
        return divide(a, b, safe=True)
    check((a == -(2**63)) & (b == -1), "is out of the range of BIGINT", OverflowError)
    return (a - exact.remainder(a, b)) // b


@define(":% mod", NUMBER, total=True)
def modulo(a: pl.Series, b: pl.Series, safe: bool = False) -> pl.Series:
    a, b = alike([a, b])
    if a.dtype == DOUBLE:
        with np.errstate(invalid="ignore"):
            rest = pl.Series(np.fmod(a.to_numpy(), b.to_numpy()))
        return only(a.is_not_null() & (b != 0 if safe else b.is_not_null()), rest)
    rest = exact.remainder(a.to_physical(), b.to_physical())
    return rest if a.dtype == BIGINT else exact.decimal_of(rest, kinds.scale_of(a.dtype))


define(":&", INT, total=True, broadcasts=True)(lambda a, b: a & b)
define(":|", INT, total=True, broadcasts=True)(lambda a, b: a | b)
define("xor", INT, total=True, broadcasts=True)(lambda a, b: a ^ b)
define(":~", INT, total=True)(lambda a: -1 - a)
define("bit_count", INT, total=True)(lambda a: a.bitwise_count_ones().cast(BIGINT))


def _power_of_two(exponents: pl.Series) -> pl.Series:
    return pl.Series([2**each for each in range(65)], dtype=exact.WIDE).gather(
        exponents.clip(0, 64)
    )


@define(":<<", INT)
def shift_left(a: pl.Series, by: pl.Series) -> pl.Series:
    check((a < 0) | (by < 0), "cannot take a negative number")
    return exact.bigint(a.cast(exact.WIDE) * _power_of_two(by))


@define(":>>", INT, total=True)
def shift_right(a: pl.Series, by: pl.Series) -> pl.Series:
    shifted = (a.cast(exact.WIDE) // _power_of_two(by)).cast(BIGINT)
    return either(a.is_not_null() & ((by < 0) | (by > 63)), filled(0, a), shifted)

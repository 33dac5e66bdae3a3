"""Functions of numbers."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.columns import either, filled, only
from scaldbook.queries.scalars.kernels import arithmetic, exact
from scaldbook.queries.scalars.kernels.exact import Rounding
from scaldbook.queries.scalars.kernels.parameters import FLOAT, INT, NUMBER
from scaldbook.queries.scalars.kinds import BIGINT, DOUBLE
from scaldbook.queries.scalars.table import check, define

Domain = Callable[[pl.Series], pl.Series]


def by_numpy(function: Callable[..., Any], *columns: pl.Series) -> pl.Series:
    """NumPy has the C library's answers, for a constant as for a column."""
    with np.errstate(all="ignore"):
        result = pl.Series(function(*(column.fill_null(0).to_numpy() for column in columns)))
    for column in columns:
        result = only(column.is_not_null(), result) if column.has_nulls() else result
    return result


def _define(names: str, function: Callable[..., Any], undefined: Domain | None = None) -> None:
    def compute(x: pl.Series) -> pl.Series:
        if undefined:
            check(undefined(x) & x.is_not_nan(), "is not defined there")
        return by_numpy(function, x)

    define(names, FLOAT, total=not undefined)(compute)


_define("sqrt", np.sqrt, lambda x: x < 0)
_define("cbrt", np.cbrt)
_define("exp", np.exp)
_define("ln", np.log, lambda x: x <= 0)
_define("log2", np.log2, lambda x: x <= 0)
_define("log10", np.log10, lambda x: x <= 0)
_define("sin", np.sin, pl.Series.is_infinite)
_define("cos", np.cos, pl.Series.is_infinite)
_define("tan", np.tan, pl.Series.is_infinite)
_define("cot", lambda x: 1 / np.tan(x), lambda x: x.is_infinite() | (x == 0))
_define("asin", np.arcsin, lambda x: x.abs() > 1)
_define("acos", np.arccos, lambda x: x.abs() > 1)
_define("atan", np.arctan)
_define("sinh", np.sinh)
_define("cosh", np.cosh)
_define("tanh", np.tanh)
_define("asinh", np.arcsinh)
_define("acosh", np.arccosh)
_define("atanh", np.arctanh, lambda x: x.abs() > 1)
_define("degrees", np.degrees)
_define("radians", np.radians)
_define("isnan", np.isnan)
_define("isinf", np.isinf)
_define("isfinite", np.isfinite)
define("atan2", FLOAT, total=True)(lambda y, x: by_numpy(np.arctan2, y, x))
define("pow power", FLOAT, total=True)(lambda x, y: by_numpy(np.power, x, y))
define("pi", total=True)(lambda: pl.Series([math.pi]))
define(":double", FLOAT, total=True)(lambda x: x)


@define("log", FLOAT)
def log(first: pl.Series, x: pl.Series | None = None) -> pl.Series:
    """Of one argument to base 10. Of two, to the first as the base."""
    if x is None:
        first, x = filled(10.0, first), first
    check((first <= 0) | (first == 1) | (x <= 0), "is not defined there")
    return by_numpy(lambda base, x: np.log10(x) / np.log10(base), first, x)


@define("abs", NUMBER)
def absolute(x: pl.Series) -> pl.Series:
    return either(x < 0, arithmetic.negate(x), x) if x.dtype == BIGINT else x.abs()


@define("sign", NUMBER, total=True)
def sign(x: pl.Series) -> pl.Series:
    x = x.fill_nan(0) if x.dtype == DOUBLE else x.to_physical()
    return (x > 0).cast(BIGINT) - (x < 0).cast(BIGINT)


def _half_away(x: Any) -> Any:
    whole = np.trunc(x)
    return np.copysign(whole + np.copysign(np.abs(x - whole) >= 0.5, x), x)


_ROUNDINGS: dict[Rounding, Callable[[Any], Any]] = {
    "half": _half_away,
    "even": np.rint,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
}


def rounded(x: pl.Series, digits: int = 0, *, rounding: Rounding) -> pl.Series:
    if x.dtype == DOUBLE:
        return by_numpy(partial(_rounded_floats, _ROUNDINGS[rounding], digits), x)
    if digits >= kinds.scale_of(x.dtype):
        return x
    kept = exact.decimal_of(exact.at_scale(x, digits, rounding), max(0, digits))
    if digits < 0:
        kept = exact.decimal_of(exact.at_scale(kept, -digits), 0)
    return exact.bigint(kept.to_physical()) if x.dtype == BIGINT else kept


def _rounded_floats(whole: Callable[[Any], Any], digits: int, x: Any) -> Any:
    unit = np.float64(10) ** abs(digits)
    result = whole(x * unit) / unit if digits >= 0 else whole(x / unit) * unit
    return np.where(np.isfinite(result), result, x if digits >= 0 else 0.0)


def _to_whole(x: pl.Series, *, rounding: Rounding) -> pl.Series:
    return x.cast(DOUBLE) if x.dtype == BIGINT else rounded(x, rounding=rounding)


define("round", NUMBER, INT.setting)(partial(rounded, rounding="half"))
define("round_even roundbankers", NUMBER, INT.setting)(partial(rounded, rounding="even"))
define("trunc", NUMBER, INT.setting, total=True)(partial(rounded, rounding="trunc"))
define("floor", NUMBER, total=True)(partial(_to_whole, rounding="floor"))
define("ceil ceiling", NUMBER, total=True)(partial(_to_whole, rounding="ceil"))


@define("gcd greatest_common_divisor", INT)
def gcd(a: pl.Series, b: pl.Series) -> pl.Series:
    return absolute(by_numpy(np.gcd, a, b))


@define("lcm least_common_multiple", INT)
def lcm(a: pl.Series, b: pl.Series) -> pl.Series:
    return absolute(arithmetic.multiply(a // gcd(a, b).clip(1), b))


@define("factorial", INT)
def factorial(n: pl.Series) -> pl.Series:
    check(n > 20, "is out of the range of BIGINT", OverflowError)
    return pl.Series(map(math.factorial, range(21))).gather(n.clip(0))

"""The `math` module."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels.base import REAL, Kernel, apply, column, each, mapped, unsupported
from scaldbook.lambdas.kernels.iteration import parts_of
from scaldbook.lambdas.kernels.numbers import floats, rounding
from scaldbook.lambdas.vectors.operands import Operand
from scaldbook.lambdas.vectors.rows import Rows

_IN_POLARS = {
    math.exp: "exp",
    math.log: "log",
    math.log1p: "log1p",
    math.sin: "sin",
    math.cos: "cos",
    math.tan: "tan",
    math.asin: "arcsin",
    math.acos: "arccos",
    math.atan: "arctan",
    math.sinh: "sinh",
    math.cosh: "cosh",
    math.tanh: "tanh",
}


@functools.cache
def _shares_c_library(function: Callable[..., float]) -> bool:
    """Whether Polars and Python get the function from one library, and so agree to the last bit."""
    probes = np.geomspace(1e-3, 1 if function in (math.asin, math.acos) else 300, 4000)
    results: list[float] = getattr(pl.Series(probes), _IN_POLARS[function])().to_list()
    return results == list(map(function, probes.tolist()))


def _finite(rows: Rows, results: Any) -> Operand:
    """Python raises where most results are not finite."""
    rows.trip(~np.isfinite(results))
    return column(rows, results)


def _transcendental(function: Callable[..., float]) -> Kernel:
    def kernel(rows: Rows, number: Operand, /) -> Operand:
        values = column(rows, floats(rows, number))
        if not _shares_c_library(function):
            return each(rows, function, float, values)
        return _finite(rows, getattr(values.series, _IN_POLARS[function])().to_numpy())

    return kernel


def _log(rows: Rows, number: Operand, base: Operand | None = None, /) -> Operand:
    natural = _transcendental(math.log)
    if base is None:
        return natural(rows, number)
    return _finite(rows, floats(rows, natural(rows, number)) / floats(rows, natural(rows, base)))


def _dist(rows: Rows, one: Operand, other: Operand, /) -> Operand:
    """CPython takes the differences as floats, and goes on as `hypot` does."""
    some, others = parts_of(rows, one), parts_of(rows, other)
    if not some or not others or len(some) != len(others):
        raise unsupported(one, other)
    gaps = [apply(rows, _gap, a, b) for a, b in zip(some, others, strict=True)]
    return each(rows, math.hypot, float, *gaps)


def _gap(rows: Rows, a: Operand, b: Operand) -> Operand:
    return column(rows, floats(rows, a) - floats(rows, b))


def _total(function: Callable[[Any], Any]) -> Kernel:
    """For a function that never raises."""
    return lambda rows, number, /: column(rows, function(floats(rows, number)))


FUNCTIONS: dict[Any, Kernel] = {
    **{function: _transcendental(function) for function in _IN_POLARS},
    **{
        function: mapped(function, float, *REAL)
        for function in (
            *(math.log2, math.log10, math.expm1, math.exp2, math.cbrt, math.atan2, math.hypot),
            *(math.erf, math.erfc, math.gamma, math.lgamma, math.fmod, math.copysign),
        )
    },
    **{f: mapped(f, int, bool, int) for f in (math.gcd, math.lcm, math.isqrt)},
    math.isclose: mapped(math.isclose, bool, *REAL),
    math.dist: _dist,
    math.log: _log,
    math.sqrt: lambda rows, x, /: _finite(rows, np.sqrt(floats(rows, x))),
    math.pow: lambda rows, x, y, /: _finite(rows, np.float_power(floats(rows, x), floats(rows, y))),
    math.fabs: _total(np.abs),
    math.isnan: _total(np.isnan),
    math.isinf: _total(np.isinf),
    math.isfinite: _total(np.isfinite),
    math.radians: _total(lambda x: x * (math.pi / 180)),
    math.degrees: _total(lambda x: x * (180 / math.pi)),
    math.floor: rounding(np.floor),
    math.ceil: rounding(np.ceil),
    math.trunc: rounding(np.trunc),
}

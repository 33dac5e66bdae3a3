"""The `math` module."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels.base import REAL, Kernel, apply, column, each, mapped, unsupported
from scaldbook.lambdas.kernels.iteration import parts_of
from scaldbook.lambdas.kernels.numbers import chunks, floats, rounding
from scaldbook.lambdas.vectors.merging import choose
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
_IN_ARROW: list[Callable[..., float]] = [math.log2, math.log10, math.expm1, math.atan2]


def _on_columns(function: Callable[..., float], *columns: pl.Series) -> Any:
    if function in _IN_POLARS:
        return getattr(columns[0], _IN_POLARS[function])().to_numpy()
    import pyarrow.compute as pc

    return pc.call_function(function.__name__, [one.to_arrow() for one in columns]).to_numpy()


@functools.cache
def _shares_c_library(function: Callable[..., float]) -> bool:
    """Whether columns and Python get the function from one library, and so agree to the bit."""
    probes = np.geomspace(1e-3, 1 if function in (math.asin, math.acos) else 300, 4000)
    columns = [pl.Series(probes), pl.Series(1 - probes)][: _arity(function)]
    return bool(_on_columns(function, *columns).tolist() == list(map(function, *columns)))


def _arity(function: Callable[..., float]) -> int:
    return 2 if function is math.atan2 else 1


def _finite(rows: Rows, results: Any) -> Operand:
    """Python raises where most results are not finite."""
    rows.trip(~np.isfinite(results))
    return column(rows, results)


def _transcendental(function: Callable[..., float]) -> Kernel:
    def kernel(rows: Rows, /, *numbers: Operand) -> Operand:
        if len(numbers) != _arity(function):
            raise unsupported(*numbers)
        values = [column(rows, floats(rows, number)) for number in numbers]
        if not _shares_c_library(function):
            return each(rows, function, float, *values)
        return _finite(rows, _on_columns(function, *(value.series for value in values)))

    return kernel


def _log(rows: Rows, number: Operand, base: Operand | None = None, /) -> Operand:
    natural = _transcendental(math.log)
    if base is None:
        return natural(rows, number)
    return _finite(rows, floats(rows, natural(rows, number)) / floats(rows, natural(rows, base)))


def _hypot(rows: Rows, /, *numbers: Operand) -> Operand:
    """CPython rounds the true root, unless that is all but halfway between two floats.

    So this corrects an estimate by some 20 more bits, and asks CPython where they leave a doubt.
    """
    if not numbers:
        raise unsupported()
    sides = [column(rows, floats(rows, number)) for number in numbers]
    lengths, doubtful = np.empty(rows.count), np.empty(rows.count, bool)
    for some in chunks(rows.count):
        values = [side.array[some] for side in sides]
        root = np.sqrt(functools.reduce(np.add, map(np.square, values)))
        grid = root * 2.0**29
        exact, rest = _square(root, grid)
        for value in values:
            high, low = _square(value, grid)
            exact -= high
            rest -= low
        excess, margin = (exact + rest) / (2 * root), root * (len(sides) ** 2 * 2.0**-68)
        lengths[some] = root - (excess + margin)
        is_extreme = (root < 1e-130) | (root > 1e130)  # Squares would leave the range of floats.
        doubtful[some] = (lengths[some] != root - (excess - margin)) | is_extreme
    if not doubtful.any():
        return column(rows, lengths)
    asked = each(rows.where(doubtful), math.hypot, float, *sides)
    return choose(doubtful, asked, column(rows, lengths))


def _square(values: Any, grid: Any) -> tuple[Any, Any]:
    """Squares as a part that is coarse enough to add up exactly, and a small rest."""
    high = (values + grid) - grid
    return high * high, (values - high) * (values + high)


def _dist(rows: Rows, one: Operand, other: Operand, /) -> Operand:
    """CPython takes the differences as floats, and goes on as `hypot` does."""
    some, others = parts_of(rows, one), parts_of(rows, other)
    if not some or not others or len(some) != len(others):
        raise unsupported(one, other)
    gaps = [apply(rows, _gap, a, b) for a, b in zip(some, others, strict=True)]
    return _hypot(rows, *gaps)


def _gap(rows: Rows, a: Operand, b: Operand) -> Operand:
    return column(rows, floats(rows, a) - floats(rows, b))


def _total(function: Callable[[Any], Any]) -> Kernel:
    """For a function that never raises."""
    return lambda rows, number, /: column(rows, function(floats(rows, number)))


FUNCTIONS: dict[Any, Kernel] = {
    **{function: _transcendental(function) for function in (*_IN_POLARS, *_IN_ARROW)},
    **{
        function: mapped(function, float, *REAL)
        for function in (math.exp2, math.cbrt, math.erf, math.erfc, math.gamma, math.lgamma)
    },
    **{f: mapped(f, int, bool, int) for f in (math.gcd, math.lcm, math.isqrt)},
    math.isclose: mapped(math.isclose, bool, *REAL),
    math.hypot: _hypot,
    math.dist: _dist,
    math.log: _log,
    math.sqrt: lambda rows, x, /: _finite(rows, np.sqrt(floats(rows, x))),
    math.pow: lambda rows, x, y, /: _finite(rows, np.float_power(floats(rows, x), floats(rows, y))),
    math.fmod: lambda rows, x, y, /: _finite(rows, np.fmod(floats(rows, x), floats(rows, y))),
    math.copysign: lambda rows, x, y, /: column(
        rows, np.copysign(floats(rows, x), floats(rows, y))
    ),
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

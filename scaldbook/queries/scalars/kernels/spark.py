"""The functions whose meaning in Spark is not DuckDB's."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import partial

import numpy as np
import polars as pl

from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.columns import either, mended, only
from scaldbook.queries.scalars.kernels import arithmetic, exact, maths, patterns, text
from scaldbook.queries.scalars.kernels.casts import alike, cast
from scaldbook.queries.scalars.kernels.parameters import FLOAT, INT, NUMBER, TEXT
from scaldbook.queries.scalars.kinds import BIGINT, DATE, DOUBLE, VARCHAR, MismatchError
from scaldbook.queries.scalars.table import ANY, KERNELS, define

_WIDE = Context(prec=400, rounding=ROUND_HALF_UP)


def _as_java(number: float) -> str:
    if not np.isfinite(number):
        return "NaN" if number != number else "Infinity" if number > 0 else "-Infinity"
    digits, exponent = np.format_float_scientific(number, trim="0").split("e")
    return f"{digits}E{int(exponent)}"


@define(":spark_text", ANY)
def spelled(column: pl.Series) -> pl.Series:
    """Lists stay as they are, for `concat`."""
    if column.dtype == DOUBLE:
        odd = (column != 0) & ((column.abs() < 1e-3) | (column.abs() >= 1e7))
        return mended(column.cast(VARCHAR), odd, _as_java, column)
    if isinstance(column.dtype, pl.List):
        return column
    if column.dtype.is_nested() or column.dtype in (kinds.DURATION, kinds.BLOB):
        raise MismatchError
    return cast(cast(column, kinds.TIMESTAMP) if column.dtype == kinds.ZONED else column, VARCHAR)


@define(":spark_cast", ANY, strict=False)
def spark_cast(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    source = column.dtype
    if source in (dtype, pl.Null):
        return cast(column, dtype)
    if source.is_nested() or dtype.is_nested() or kinds.BLOB in (source, dtype):
        raise MismatchError
    if dtype == VARCHAR:
        return spelled(column)
    if source == VARCHAR:
        column = column.str.strip_chars()
        column = only(~column.str.contains("[_/]"), column)
        if dtype.is_integer():
            column = column.str.replace(r"^([+-]?)\.", "${1}0.").str.extract(
                r"^([+-]?\d+)(\.\d*)?$"
            )
    elif source == DOUBLE and dtype.is_decimal():
        column = column.cast(VARCHAR)
    elif kinds.is_number(source) and dtype.is_integer():
        column = maths.rounded(column, rounding="trunc")
    elif source in kinds.MOMENTS[1:] and dtype.is_integer():
        column = column.to_physical() // 1_000_000
    return cast(column, dtype)


@define(":spark_seconds", ANY, TEXT.setting)
def seconds(column: pl.Series, form: str) -> pl.Series:
    if column.dtype == VARCHAR:
        column = KERNELS["try_strptime"].compute(column, form)
    return spark_cast(cast(column, kinds.ZONED), BIGINT)


@define(":spark_shift", ANY, broadcasts=True)
def shift(moments: pl.Series, by: pl.Series) -> pl.Series:
    """By whole days or months, which leave a date a date."""
    result = arithmetic.add(moments, by)
    return cast(result, DATE) if moments.dtype == DATE else result


@define(":spark_subtract", ANY, broadcasts=True)
def subtract(a: pl.Series, b: pl.Series) -> pl.Series:
    return arithmetic.subtract(cast(a, kinds.TIMESTAMP) if a.dtype == b.dtype == DATE else a, b)


@define(":spark_div", NUMBER)
def divide_whole(a: pl.Series, b: pl.Series) -> pl.Series:
    a, b = alike([a, b])
    if a.dtype == DOUBLE:
        raise MismatchError
    a, b = exact.digits_of(a), exact.digits_of(b)
    return exact.bigint((a - exact.remainder(a, b)) // b)


@define(":spark_pmod", NUMBER)
def positive_modulo(a: pl.Series, b: pl.Series) -> pl.Series:
    rest = arithmetic.modulo(a, b, safe=True)
    return either(rest < 0, arithmetic.modulo(arithmetic.add(rest, b), b, safe=True), rest)


@define(":spark_round", NUMBER, INT.setting)
def rounded(x: pl.Series, digits: int = 0) -> pl.Series:
    """A double rounds as it is written, not as it is stored."""

    def as_written(number: float) -> float:
        return float(Decimal(repr(number)).quantize(Decimal(1).scaleb(-digits), context=_WIDE))

    result = maths.rounded(x, digits, rounding="half")
    if x.dtype != DOUBLE or abs(digits) > 20:
        return result
    return mended(result, ((x.abs() * 10.0**digits) % 1 - 0.5).abs() < 1e-3, as_written, x)


def _to_whole(x: pl.Series, *, rounding: exact.Rounding) -> pl.Series:
    whole = maths.rounded(x, rounding=rounding)
    return cast(whole, BIGINT) if x.dtype == DOUBLE else whole


define(":spark_floor", NUMBER)(partial(_to_whole, rounding="floor"))
define(":spark_ceil", NUMBER)(partial(_to_whole, rounding="ceil"))
for _name, _function in {
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "sign": np.sign,
}.items():
    define(f":spark_{_name}", FLOAT, total=True)(partial(maths.by_numpy, _function))

define(":spark_upper", TEXT, total=True)(lambda s: s.str.to_uppercase())
define(":spark_lower", TEXT, total=True)(lambda s: s.str.to_lowercase())
define(":spark_left", TEXT, INT, total=True)(lambda s, n: text.left(s, n.clip(0)))
define(":spark_right", TEXT, INT, total=True)(lambda s, n: text.right(s, n.clip(0)))


@define(":spark_substring", TEXT, INT, total=True, broadcasts=True)
def substring(whole: pl.Series, first: pl.Series, size: pl.Series | None = None) -> pl.Series:
    return text.substring(whole, first.replace(0, 1), None if size is None else size.clip(0))


@define(":spark_regexp_replace", TEXT, TEXT.setting)
def replace(whole: pl.Series, pattern: str, replacement: str) -> pl.Series:
    def part(found: re.Match[str]) -> str:
        return f"\\{found[1]}" if found[1] else found[2].replace("\\", "\\\\")

    return patterns.replace(whole, pattern, re.sub(r"\$(\d)|\\(.)", part, replacement), "g")

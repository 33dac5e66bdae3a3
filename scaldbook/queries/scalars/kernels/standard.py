"""Where PostgreSQL, Trino, BigQuery or Snowflake depart from DuckDB."""

import polars as pl

from scaldbook.queries.scalars.kernels import maths
from scaldbook.queries.scalars.kernels.casts import cast
from scaldbook.queries.scalars.kernels.parameters import INT, NUMBER
from scaldbook.queries.scalars.kinds import BIGINT, DOUBLE, is_number
from scaldbook.queries.scalars.table import ANY, check, define


@define(":divisor", ANY)
def divisor(b: pl.Series) -> pl.Series:
    if is_number(b.dtype):
        check(b == 0, "divides by zero", ZeroDivisionError)
    return b


@define(":position", INT)
def position(n: pl.Series, *, least: int) -> pl.Series:
    check(n < least, f"takes no number below {least} in this dialect")
    return n


@define(":cast_half_away", ANY, strict=False)
def cast_half_away(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    is_rounded = column.dtype == DOUBLE and dtype.is_integer()
    return cast(maths.rounded(column, rounding="half") if is_rounded else column, dtype)


@define(":round_floats_even", NUMBER, INT.setting)
def round_floats_even(x: pl.Series, digits: int = 0) -> pl.Series:
    return maths.rounded(x, digits, rounding="even" if x.dtype == DOUBLE else "half")


@define(":whole_like", NUMBER)
def whole_like(result: pl.Series, argument: pl.Series) -> pl.Series:
    """For `floor` and `ceil`, where an integer stays one."""
    return argument if argument.dtype == BIGINT else result

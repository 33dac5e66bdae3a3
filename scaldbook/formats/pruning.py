"""Which rows a filter is sure to drop, from their bounds or from their values."""

import operator
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import polars as pl

from scaldbook.formats.base import Condition
from scaldbook.lambdas.forms import Readings
from scaldbook.values.dtypes import EXACT_IN_FLOAT

_COMPARE = {"<": operator.lt, "<=": operator.le, ">=": operator.ge, ">": operator.gt}
_MOST_DIGITS = 18


class Bounds(NamedTuple):
    """Every value is of the type of `low`, and from `low` to `high`, unless it is None or NaN."""

    low: Any
    high: Any
    has_none: bool = False


def drops_all(conditions: Sequence[Condition], bounds_of: Callable[[str], Bounds | None]) -> bool:
    """Whether one test is false for every row, and neither it nor one before it can raise."""
    for field, op, value in conditions:
        bounds = bounds_of(field)
        if isinstance(value, Readings):  # SQL's tests drop None, and may come in any order.
            if bounds and _fails_in_sql(op, value, bounds):
                return True
            continue
        if bounds is None or _family(bounds.low) != _family(value) or _family(value) is None:
            return False
        if isinstance(getattr(value, "tzinfo", None), ZoneInfo):
            return False  # Times in one zone compare by its clock, which runs back once a year.
        if op == "==":  # None equals nothing, and NaN fails every test.
            if value < bounds.low or value > bounds.high:
                return True
        elif bounds.has_none:
            return False
        elif not any(_COMPARE[op](end, value) for end in (bounds.low, bounds.high)):
            return True
    return False


def _fails_in_sql(op: str, readings: Readings, bounds: Bounds) -> bool:
    value = reading_like(readings, bounds.low)
    if value is None or (type(value) is float and op.startswith(">")):  # Bounds leave out NaN.
        return False
    return drops_all([Condition("", op, value)], lambda _: bounds._replace(has_none=False))


def reading_like(constant: Any, example: object) -> Any:
    """A Python constant as it is, or one of SQL's in the example's type, or else None."""
    if not isinstance(constant, Readings):
        return constant
    return next((value for value in constant if type(value) is type(example)), None)


def _family(value: object) -> str | None:
    """Values of one family compare with each other."""
    if type(value) is datetime:
        return "naive" if value.tzinfo is None else "aware"
    if type(value) in (int, float, Decimal):
        return "number"
    return {str: "text", date: "date"}.get(type(value))


def survivors(
    conditions: Sequence[Condition], schema: pl.Schema, may_be_none: Callable[[str], bool]
) -> pl.Expr | None:
    """False only for rows that fail a test before any can raise. None if no test can be made."""
    places, tests = {name: place for place, name in enumerate(schema)}, []
    for field, op, value in conditions:
        in_sql = isinstance(value, Readings)
        values = (value if in_sql else [value]) if field in schema else []
        literals = (_literal(each, schema[field]) for each in values)
        if (constant := next((each for each in literals if each is not None), None)) is None:
            if in_sql:
                continue
            break
        column = pl.nth(places[field])
        test = column == constant if op == "==" else _COMPARE[op](column, constant)
        tests.append((test, in_sql or op == "==", may_be_none(field)))
    kept = None
    for test, drops_none, nullable in reversed(tests):
        both = test if kept is None else test & kept
        if nullable:
            both = test.is_not_null() & both if drops_none else test.is_null() | both
        kept = both
    return kept


def _literal(value: Any, dtype: pl.DataType) -> pl.Expr | None:
    """The value in the column's type, if that holds it exactly and compares as Python does."""
    kind = type(value)
    if isinstance(dtype, pl.Decimal) and kind in (int, Decimal):
        digits = Fraction(value) * 10**dtype.scale if abs(value) < 10**_MOST_DIGITS else None
        fits = digits is not None and digits.denominator == 1 and abs(digits) < 10**dtype.precision
        value = Decimal(value)
    elif kind is int:
        narrow = dtype == pl.Int32 and abs(value) < 2**31
        fits = narrow or (dtype in (pl.Int64, pl.Float64) and abs(value) <= EXACT_IN_FLOAT)
    elif kind is datetime:
        fits = value.tzinfo is None and dtype == pl.Datetime("us", None)
    elif kind is str:
        fits = dtype == pl.String and value.isprintable()  # Polars takes no lone surrogate.
    else:
        fits = dtype == {float: pl.Float64, date: pl.Date}.get(kind)
    return pl.lit(value, dtype) if fits else None

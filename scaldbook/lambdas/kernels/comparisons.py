"""`==`, `<` and their kin."""

import math
import operator
import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from typing import Any

import numpy as np

from scaldbook.lambdas.kernels import decimals, numbers, times
from scaldbook.lambdas.kernels.base import (
    REAL,
    AlwaysRaisesError,
    apply,
    column,
    is_none,
    mask_of,
    series,
    unsupported,
)
from scaldbook.lambdas.kernels.iteration import is_sequence, is_tuple, items_of, parts_of
from scaldbook.lambdas.kernels.truth import holds, is_missing, negation
from scaldbook.lambdas.vectors.columns import write
from scaldbook.lambdas.vectors.merging import choose
from scaldbook.lambdas.vectors.operands import (
    FALSE,
    TRUE,
    Aware,
    Bundle,
    Column,
    Constant,
    Mask,
    Operand,
)
from scaldbook.lambdas.vectors.rows import Rows

_NUMBERS = (*REAL, Decimal)
_OTHERS = (str, bytes, date, datetime, Aware, time, timedelta, list, dict, re.Match)
_NUMPY = (np.float64, np.int64)
_ENUM_BASES: dict[type, Any] = {str: str.__str__, int: int.__index__}
_MIRRORED: dict[Any, Any] = {
    operator.eq: operator.eq,
    operator.lt: operator.gt,
    operator.le: operator.ge,
    operator.gt: operator.lt,
    operator.ge: operator.le,
}


def compare(rows: Rows, op: numbers.Operator, left: Operand, right: Operand) -> Operand:
    return apply(rows, lambda rows, a, b: _compare(rows, op, a, b), left, right)


def same_item(rows: Rows, left: Operand, right: Operand) -> Mask:
    """Equality as containers test it. For them one NaN object equals itself, so NaN trips."""

    def kernel(rows: Rows, a: Operand, b: Operand) -> Operand:
        if a.kind is float and b.kind is float:
            rows.trip(write(a, rows.count).is_nan() & write(b, rows.count).is_nan())
        return _compare(rows, operator.eq, a, b)

    return holds(rows, apply(rows, kernel, left, right))


def _missing(rows: Rows, operand: Operand) -> Mask:
    return mask_of(rows, is_missing(rows, operand))


def _family(kind: type) -> type | None:
    """Values of two families are never equal, and have no order."""
    if kind in _NUMBERS:
        return float
    return tuple if is_tuple(kind) else kind if kind in _OTHERS else None


def _without_enum(operand: Operand) -> Operand:
    """A member of an enum of strs or ints compares as the str or int that it is."""
    if isinstance(operand, Constant) and isinstance(member := operand.value, Enum):
        for base, plain in _ENUM_BASES.items():
            names = (f"__{op.__name__}__" for op in (*_MIRRORED, operator.ne))
            if all(getattr(type(member), name) is getattr(base, name) for name in names):
                return Constant(plain(member))
    return operand


def _compare(rows: Rows, op: numbers.Operator, left: Operand, right: Operand) -> Operand:
    left, right = _without_enum(left), _without_enum(right)
    if left.kind in _NUMPY or right.kind in _NUMPY:
        return _compare_with_numpy(rows, op, left, right)
    if op is operator.ne:
        return negation(rows, _compare(rows, operator.eq, left, right))
    if op is not operator.eq:
        if {left.kind, right.kind} == {datetime, Aware}:
            raise AlwaysRaisesError
        if _family(left.kind) is None or _family(left.kind) is not _family(right.kind):
            raise unsupported(left, right)
        return _compare_present(rows, op, left, right)
    if not all(is_none(side) or _family(side.kind) for side in (left, right)):
        raise unsupported(left, right)
    if is_none(left) or is_none(right):
        return is_missing(rows, right if is_none(left) else left)
    nullable = any(isinstance(side, Column) and side.series.has_nulls() for side in (left, right))
    if _family(left.kind) is not _family(right.kind):
        if isinstance(left, Column) and isinstance(right, Column):
            return Column(left.series.is_null() & right.series.is_null())
        return FALSE
    if not nullable:
        return _as_column(rows, _compare_present(rows, op, left, right), left, right)
    a, b = _missing(rows, left), _missing(rows, right)
    present = ~(a | b)
    equal = mask_of(rows, _compare_present(rows.where(present), op, left, right))
    return column(rows, (equal & present) | (a & b))


def _as_column(rows: Rows, flags: Operand, *sides: Operand) -> Operand:
    """A result must not be constant just because this batch has no None."""
    if isinstance(flags, Constant) and any(isinstance(side, Column) for side in sides):
        return column(rows, flags.value)
    return flags


def _compare_present(rows: Rows, op: numbers.Operator, left: Operand, right: Operand) -> Operand:
    """Compare values of one family. Rows with None trip."""
    kind = left.kind
    if kind in _NUMBERS:
        if isinstance(left, Constant) and isinstance(right, Constant):
            return Constant(op(left.value, right.value))
        if isinstance(left, Constant):
            return _compare_numbers(rows, _MIRRORED[op], right, left)
        return _compare_numbers(rows, op, left, right)
    if is_sequence(kind):
        return _compare_sequences(rows, op, left, right)
    if kind is Aware:
        return column(rows, op(times.ticks(rows, left), times.ticks(rows, right)))
    if kind in (dict, re.Match):
        raise unsupported(left, right)
    both_constant = isinstance(left, Constant) and isinstance(right, Constant)
    a = series(rows, left, kind, length=None if both_constant else 1)
    return Column(op(a, series(rows, right, kind, length=1)))


def _compare_numbers(rows: Rows, op: numbers.Operator, left: Operand, right: Operand) -> Operand:
    """`left` is not a constant."""
    if isinstance(right, Constant) and left.kind is not float:
        if left.kind is int and right.kind is int and abs(right.value) < 2**63:
            return Column(op(series(rows, left, int), right.value))
        return column(rows, _compare_exactly(op, *decimals.unscaled(rows, left), right))
    if left.kind is float or right.kind is float:
        return column(rows, op(numbers.exact_floats(rows, left), numbers.exact_floats(rows, right)))
    a, b, _ = decimals.aligned(rows, left, right)
    return column(rows, op(a, b))


def _compare_exactly(op: numbers.Operator, digits: Any, scale: int, other: Constant) -> Any:
    """Compare ints or decimals with any constant number, by way of the ints around it."""
    if other.kind is float and not math.isfinite(other.value):
        return op(0.0, other.value)
    if other.kind is Decimal and not other.value.is_finite():
        raise unsupported(other)
    bound = Fraction(other.value) * 10**scale
    if op is operator.eq:
        return digits == bound.numerator if bound.denominator == 1 else False
    return op(digits, math.ceil(bound) if op in (operator.lt, operator.ge) else math.floor(bound))


def _compare_with_numpy(rows: Rows, op: numbers.Operator, left: Operand, right: Operand) -> Operand:
    """A threshold from pandas is a NumPy scalar, and gives a NumPy bool: good for tests only."""
    plain = [
        Constant(side.value.item()) if isinstance(side, Constant) and side.kind in _NUMPY else side
        for side in (left, right)
    ]
    flags = column(rows, op(*(numbers.exact_floats(rows, side) for side in plain)))
    return Bundle(np.bool_, (flags,))


def _compare_sequences(rows: Rows, op: numbers.Operator, left: Operand, right: Operand) -> Operand:
    a, b = parts_of(rows, left), parts_of(rows, right)
    if a is not None and b is not None:
        return _compare_parts(rows, op, a, b)
    if op is not operator.eq:
        raise unsupported(left, right)
    ours, theirs = items_of(rows, left), items_of(rows, right)
    alike = ours.lengths == theirs.lengths
    ours, theirs = (side.cut(0, side.lengths * alike) for side in (ours, theirs))
    differences = ours.counts(~same_item(rows.inside(ours), ours.flat, theirs.flat))
    return column(rows, alike & (differences == 0))


def _compare_parts(
    rows: Rows, op: numbers.Operator, left: tuple[Operand, ...], right: tuple[Operand, ...]
) -> Operand:
    """The first place that differs decides."""
    if not left or not right:
        return TRUE if op(len(left), len(right)) else FALSE
    same = same_item(rows, left[0], right[0])
    rest = _compare_parts(rows.where(same), op, left[1:], right[1:])
    here = FALSE if op is operator.eq else compare(rows.where(~same), op, left[0], right[0])
    return choose(same, rest, here)

"""Truthiness, and `is`."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from types import FunctionType

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels.base import apply, column, is_none, mask_of, series, unsupported
from scaldbook.lambdas.kernels.matches import Matches
from scaldbook.lambdas.vectors.operands import (
    ABSENT,
    FALSE,
    TRUE,
    Aware,
    Bundle,
    Column,
    Constant,
    Items,
    Mask,
    Operand,
)
from scaldbook.lambdas.vectors.rows import Rows

_NEVER_FALSE = (date, datetime, time, Aware, re.Match)


def truth(rows: Rows, operand: Operand) -> Operand:
    """`bool(operand)`"""
    return apply(rows, _truth, operand)


def holds(rows: Rows, operand: Operand) -> Mask:
    return mask_of(rows, truth(rows, operand))


def _truth(rows: Rows, operand: Operand) -> Operand:
    if isinstance(operand, Column) and operand.kind is bool and not operand.has_nulls:
        return operand
    tests = (
        vars(cls).get(name) for cls in operand.kind.__mro__ for name in ("__bool__", "__len__")
    )
    if any(isinstance(test, FunctionType) for test in tests):
        raise unsupported(operand)
    match operand:
        case Constant(value) if not isinstance(value, np.ndarray):
            return Constant(bool(value))
        case Matches():
            return Column(operand.found)
        case Items(cls, lengths):
            return TRUE if cls is Iterator else column(rows, lengths > 0)
        case Bundle(cls, parts):
            return parts[0] if cls is np.bool_ else Constant(bool(parts))
        case Column(values) if operand.kind is not object:
            flags = _nonzero(values, operand.kind)
            return Column(flags.fill_null(False) if flags.has_nulls() else flags)
    raise unsupported(operand)


def _nonzero(values: pl.Series, kind: type) -> pl.Series:
    if kind is bool:
        return values
    if kind in (int, float, Decimal, timedelta):
        return values.to_physical() != 0
    if kind is str:
        return values != ""
    if kind is bytes:  # Polars would take b"" for a sequence.
        return values.bin.size() > 0
    if kind is list:
        return values.list.len() > 0
    return values.is_not_null() & (kind is not dict or bool(values.struct.fields))


def negation(rows: Rows, operand: Operand) -> Operand:
    """`not operand`"""
    flags = truth(rows, operand)
    if isinstance(flags, Constant):
        return Constant(not flags.value)
    return Column(~series(rows, flags, bool))


def when_false(rows: Rows, operand: Operand) -> Operand:
    """What the operand is on the rows where it is false."""
    return apply(rows, lambda _, case: ABSENT if case.kind in _NEVER_FALSE else case, operand)


def is_missing(rows: Rows, operand: Operand) -> Operand:
    """`operand is None`"""
    match operand:
        case Column(values):
            return Column(values.is_null())
        case Matches():
            return Column(~operand.found)
    return Constant(is_none(operand))


def identical(rows: Rows, left: Operand, right: Operand) -> Operand:
    """`left is right`, for objects of which there is only one."""
    for one, other in [(left, right), (right, left)]:
        if not isinstance(one, Constant):
            continue
        if one.value is None:
            return is_missing(rows, other)
        if isinstance(one.value, bool | type | Enum):
            if isinstance(other, Constant):
                return Constant(one.value is other.value)
            if isinstance(other, Column) and other.kind is bool and one.kind is bool:
                return Column(other.series.eq_missing(one.value))
            if other.kind is not object:
                return FALSE
    raise unsupported(left, right)

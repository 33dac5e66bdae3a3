"""The tests for a missing value that pandas and NumPy have."""

from decimal import Decimal
from types import NoneType
from typing import Any

import numpy as np

from scaldbook.lambdas.kernels import numbers, truth
from scaldbook.lambdas.kernels.base import Kernel, column, mask_of, unsupported
from scaldbook.lambdas.vectors.operands import SCALARS, Aware, Bundle, Column, Operand
from scaldbook.lambdas.vectors.rows import Rows


def _isna(rows: Rows, value: Operand, /) -> Operand:
    if value.kind not in (*SCALARS, Aware, Decimal, NoneType):
        raise unsupported(value)
    absent = mask_of(rows, truth.is_missing(rows, value))
    if isinstance(value, Column) and value.kind is float:
        absent |= np.isnan(value.array)
    return column(rows, absent)


def _isnan(rows: Rows, number: Operand, /) -> Operand:
    """It gives a NumPy bool, which is good for tests only."""
    return Bundle(np.bool_, (column(rows, np.isnan(numbers.exact_floats(rows, number))),))


FUNCTIONS: dict[Any, Kernel] = {np.isnan: _isnan}
OF_PANDAS: dict[str, Kernel] = {
    "isna": _isna,
    "notna": lambda rows, value, /: truth.negation(rows, _isna(rows, value)),
}

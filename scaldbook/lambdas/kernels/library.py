"""Every function, method and attribute that has a kernel."""

import dataclasses
import operator
import os.path
import re
import unicodedata
import urllib.parse
from collections.abc import Iterator
from datetime import timezone
from decimal import Decimal
from types import FunctionType, MethodType, NoneType, UnionType
from typing import Any, get_args

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels import (
    calendars,
    containers,
    copies,
    decimals,
    formatting,
    lookups,
    matches,
    maths,
    missing,
    numbers,
    operators,
    patterns,
    records,
    reductions,
    splitting,
    sums,
    text,
    truth,
)
from scaldbook.lambdas.kernels.base import (
    REAL,
    WHOLE,
    Kernel,
    column,
    constant,
    is_none,
    mapped,
    mask_of,
    unsupported,
)
from scaldbook.lambdas.kernels.iteration import KEYS
from scaldbook.lambdas.vectors.merging import choose
from scaldbook.lambdas.vectors.operands import (
    NONE,
    Bundle,
    Column,
    Constant,
    Operand,
    python_type,
)
from scaldbook.lambdas.vectors.rows import Rows


def _int(rows: Rows, value: Operand, base: Operand | None = None, /) -> Operand:
    if base is not None:
        return mapped(int, int, str, int)(rows, value, base)
    if value.kind is str:
        return numbers.parse(rows, value, pl.Int64)
    if value.kind is Decimal:
        return decimals.to_int(rows, value)
    return numbers.rounding(np.trunc)(rows, value)


def _float(rows: Rows, value: Operand, /) -> Operand:
    if value.kind is str:
        return numbers.parse(rows, value, pl.Float64)
    if value.kind is Decimal:
        return decimals.to_float(rows, value)
    return column(rows, numbers.floats(rows, value))


def _round(rows: Rows, /, number: Operand, ndigits: Operand = NONE) -> Operand:
    if is_none(ndigits):
        return numbers.rounding(np.rint)(rows, number)
    return numbers.round_to(rows, number, ndigits)


def _divmod(rows: Rows, left: Operand, right: Operand, /) -> Operand:
    if left.kind not in REAL or right.kind not in REAL:
        raise unsupported(left, right)
    parts = (numbers.arithmetic(rows, op, left, right) for op in (operator.floordiv, operator.mod))
    return Bundle(tuple, tuple(parts))


def _type(rows: Rows, value: Operand, /) -> Operand:
    if not isinstance(value, Constant) and value.kind in (object, Iterator, KEYS, MethodType):
        raise unsupported(value)  # These kinds each stand for several types.
    if not isinstance(value, Column | matches.Matches):
        return Constant(python_type(value))
    is_absent = mask_of(rows, truth.is_missing(rows, value))
    return choose(is_absent, Constant(NoneType), Constant(python_type(value)))


def _isinstance(rows: Rows, value: Operand, classes: Operand, /) -> Operand:
    wanted: Any = constant(classes, type, tuple, UnionType)
    options = wanted if isinstance(wanted, tuple) else get_args(wanted) or (wanted,)
    if not all(isinstance(option, type) for option in options):
        raise unsupported(classes)
    _type(rows, value)
    present, absent = issubclass(python_type(value), wanted), isinstance(None, wanted)
    if present == absent:
        return Constant(present)
    is_absent = truth.is_missing(rows, value)
    return is_absent if absent else truth.negation(rows, is_absent)


_TEXT_ROUTINES = (
    *(os.path.basename, os.path.dirname, unicodedata.normalize, re.escape),
    *(urllib.parse.quote, urllib.parse.unquote, urllib.parse.unquote_plus),
)

FUNCTIONS: dict[Any, Kernel] = {
    **operators.KERNELS,
    **maths.FUNCTIONS,
    **patterns.FUNCTIONS,
    **calendars.FUNCTIONS,
    **containers.FUNCTIONS,
    **copies.FUNCTIONS,
    **reductions.FUNCTIONS,
    **sums.FUNCTIONS,
    **missing.FUNCTIONS,
    **lookups.FUNCTIONS,
    **{routine: mapped(routine, str, str) for routine in _TEXT_ROUTINES},
    **{routine: mapped(routine, str, *WHOLE) for routine in (chr, hex, bin, oct)},
    ord: text.code_point,
    int: _int,
    float: _float,
    bool: lambda rows, value, /: truth.truth(rows, value),
    str: formatting.to_str,
    repr: formatting.to_repr,
    format: formatting.formatted,
    round: _round,
    pow: operators.KERNELS[operator.pow],
    divmod: _divmod,
    type: _type,
    isinstance: _isinstance,
    dataclasses.replace: records.replace_in_dataclass,
}

METHODS: dict[tuple[type, str], Kernel] = {
    **text.METHODS,
    **splitting.METHODS,
    **patterns.METHODS,
    **matches.METHODS,
    **calendars.METHODS,
    **containers.METHODS,
    **lookups.METHODS,
    (str, "format"): formatting.format_method,
    (bytes, "decode"): mapped(bytes.decode, str, bytes, str),
    (float, "is_integer"): mapped(float.is_integer, bool, float),
}


def kernel_of(function: Any) -> Kernel | None:
    if isinstance(function, FunctionType) and function.__module__ == "pandas":
        return missing.OF_PANDAS.get(function.__name__)  # By name, as pandas is slow to import.
    return FUNCTIONS.get(function)


ATTRIBUTES = calendars.ATTRIBUTES

ONLY_ON_CONSTANTS: set[Any] = {
    *(re.compile, str.maketrans, Decimal, timezone, frozenset, slice),
    *(operator.itemgetter, operator.attrgetter, operator.methodcaller),
}
"""Pure functions with no kernel."""

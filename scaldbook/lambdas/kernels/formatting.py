"""Values as text: `str`, `format`, f-strings, `str.format` and `%`."""

import itertools
import operator
import re
import string
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import NoneType

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.lambdas.kernels import numbers, text, time_text
from scaldbook.lambdas.kernels.base import (
    AlwaysRaisesError,
    apply,
    array,
    column,
    constant,
    each,
    series,
    unsupported,
)
from scaldbook.lambdas.kernels.encoded import Encoded, strings_of
from scaldbook.lambdas.kernels.iteration import parts_of
from scaldbook.lambdas.refusal import UnsupportedError
from scaldbook.lambdas.vectors.merging import choose
from scaldbook.lambdas.vectors.operands import (
    SCALARS,
    Aware,
    Column,
    Constant,
    Mask,
    Mixed,
    Operand,
    within,
)
from scaldbook.lambdas.vectors.rows import Rows, to_mask
from scaldbook.values import dtypes

EMPTY = Constant("")
_PRINTABLE = (*SCALARS, Aware, Decimal, NoneType, list, tuple, dict)
_MOMENTS = (date, datetime, Aware, time)
_PADDED = re.compile(r"(?:([ -~])?([<>]))?([1-9][0-9]?)(,?(?:d|\.[0-9][f%])?)")
_GROUPS = np.array([f",{n:03}" for n in range(1000)], "S4").view(np.uint32)


def _check_printable(operand: Operand) -> None:
    """Any other class would bring its own code into it."""
    for part in within(operand):
        if isinstance(part, Column) and not _prints_plainly(part.series.dtype):
            raise unsupported(operand)
        if part.kind not in _PRINTABLE and not isinstance(part, Mixed):
            raise unsupported(operand)


def _prints_plainly(dtype: pl.DataType) -> bool:
    foreign = dtypes.shape_of(dtype) in (dtypes.Shape.RECORD, dtypes.Shape.OBJECT)
    return not foreign and all(map(_prints_plainly, dtypes.inner_types(dtype)))


def _in_python(rows: Rows, routine: Callable[..., str], *operands: Operand) -> Operand:
    for operand in operands:
        _check_printable(operand)
    return each(rows, routine, str, *operands)


def to_str(rows: Rows, operand: Operand, /) -> Operand:
    if isinstance(operand, Column) and operand.series.has_nulls():
        present = to_mask(operand.series.is_not_null())
        return choose(present, _present_to_str(rows.where(present), operand), Constant("None"))
    return _present_to_str(rows, operand)


def _present_to_str(rows: Rows, operand: Operand) -> Operand:
    kind = operand.kind
    if kind is str:
        return operand
    if not isinstance(operand, Column) or kind in (timedelta, bytes):
        return _in_python(rows, str, operand)
    if kind is bool:
        return choose(to_mask(operand.series), Constant("True"), Constant("False"))
    if kind is int:
        return Column(operand.series.cast(pl.String))
    if kind is float:
        size = abs(numbers.floats(rows, operand))
        plain = (size == 0) | ((size >= 1e-4) & (size < 1e15))
        digits = Column(operand.series.cast(pl.String))
        return (
            digits
            if plain.all()
            else choose(plain, digits, _in_python(rows.where(~plain), str, operand))
        )
    if kind in _MOMENTS:
        return time_text.isoformat(rows, operand, " ")
    return _in_python(rows, str, operand)


def to_repr(rows: Rows, operand: Operand, /) -> Operand:
    return _in_python(rows, repr, operand)


def formatted(rows: Rows, operand: Operand, spec: Operand = EMPTY, /) -> Operand:
    """`format(operand, spec)`"""
    form = spec.value if isinstance(spec, Constant) and spec.kind is str else None
    if form == "":
        return to_str(rows, operand)
    if form and isinstance(operand, Column):
        if operand.kind in (str, int, float) and (match := _PADDED.fullmatch(form)):
            fill, align, width, rest = match.groups()
            rows.need(operand)
            leans_left = align == "<" if align else operand.kind is str
            pad = text.METHODS[str, "ljust" if leans_left else "rjust"]
            bare = formatted(rows, operand, Constant(rest))
            return pad(rows, bare, Constant(int(width)), Constant(fill or " "))
        if operand.kind is int and (match := re.fullmatch(r"(?:0([0-9]{1,2}))?d?", form)):
            digits = Column(series(rows, operand, int).cast(pl.String))
            return text.zfill(rows, digits, Constant(int(match[1] or 0)))
        if operand.kind is int and form in (",", ",d"):
            values = array(rows, operand, int)
            return _signed(rows, values < 0, [_with_commas(abs(values).view(np.uint64))])
        if operand.kind in (int, float) and (match := re.fullmatch(r"(,?)\.([0-9])([f%])", form)):
            return _fixed_point(rows, operand, bool(match[1]), int(match[2]), match[3] == "%")
    if form and operand.kind in _MOMENTS:
        return time_text.strftime(rows, operand, spec)
    return _in_python(rows, format, operand, spec)


def _with_commas(sizes: NDArray[np.uint64]) -> Operand:
    """Every row gets as many groups of digits as the largest, and loses the zeros that lead."""
    import pyarrow.compute as pc

    width = len(f"{sizes.max(initial=0):,}") // 4 + 1
    groups, rest = np.empty((len(sizes), width), np.uint32), sizes
    for place in reversed(range(width)):
        higher = rest // 1000
        groups[:, place], rest = _GROUPS.take((rest - higher * 1000).view(np.int64)), higher
    padded = strings_of(groups.view(np.uint8).ravel(), np.arange(0, groups.nbytes + 1, 4 * width))
    digits: Operand = Encoded(pc.ascii_ltrim(padded, "0,"))
    return digits if sizes.all() else choose(sizes == 0, Constant("0"), digits)


def _fixed_point(rows: Rows, operand: Operand, commas: bool, places: int, percent: bool) -> Operand:
    values = numbers.floats(rows, operand) * (100 if percent else 1)
    whole, fraction = np.divmod(
        abs(numbers.scaled(rows, values, places)).astype(np.int64), 10**places
    )
    pieces = [_with_commas(whole.view(np.uint64)) if commas else to_str(rows, column(rows, whole))]
    if places:
        pieces += [Constant("."), formatted(rows, column(rows, fraction), Constant(f"0{places}"))]
    return _signed(rows, np.signbit(values), pieces + [Constant("%")] * percent)


def _signed(rows: Rows, negative: Mask, pieces: list[Operand]) -> Operand:
    if negative.any():
        pieces = [choose(negative, Constant("-"), EMPTY), *pieces]
    return text.concatenate(rows, pieces)


def field(rows: Rows, operand: Operand, conversion: str | None, spec: Operand) -> Operand:
    """One `{operand!conversion:spec}`."""
    if conversion not in (None, "s", "r"):
        raise UnsupportedError(f"uses the conversion !{conversion}, which has no column form")
    if conversion:
        operand = apply(rows, to_str if conversion == "s" else to_repr, operand)
    return apply(rows, formatted, operand, spec)


def format_method(rows: Rows, template: Operand, /, *given: Operand, **named: Operand) -> Operand:
    """`template.format(...)`"""
    try:
        fields = list(string.Formatter().parse(constant(template, str)))
    except ValueError:
        raise AlwaysRaisesError from None
    names = [name for _, name, _, _ in fields if name is not None]
    if "" in names and any(map(str.isdigit, names)):
        raise AlwaysRaisesError
    arguments = named | {str(place): operand for place, operand in enumerate(given)}
    automatic = map(str, itertools.count())
    pieces: list[Operand] = []
    for before, name, spec, conversion in fields:
        pieces.append(Constant(before))
        if name is not None:
            if (key := name or next(automatic)) not in arguments or "{" in (spec or ""):
                raise UnsupportedError(f"has the field {{{name}}}, which has no column form")
            pieces.append(field(rows, arguments[key], conversion, Constant(spec)))
    return text.concatenate(rows, pieces)


def percent(rows: Rows, template: Operand, values: Operand) -> Operand:
    """`template % values`"""
    form = template.value if isinstance(template, Constant) else "%"
    literals, specs = (re.split(r"%(s|d|\.[0-9]f)", form)[start::2] for start in (0, 1))
    parts = parts_of(rows, values) if values.kind is tuple else None
    if values.kind in SCALARS:
        parts = (values,)
    if parts is None or len(parts) != len(specs) or "%" in "".join(literals):
        return _in_python(rows, operator.mod, template, values)
    pieces: list[Operand] = [Constant(literals[0])]
    for spec, part, after in zip(specs, parts, literals[1:], strict=True):
        pieces += [apply(rows, _percent_field, part, Constant(spec)), Constant(after)]
    return text.concatenate(rows, pieces)


def _percent_field(rows: Rows, operand: Operand, spec: Constant) -> Operand:
    if spec.value == "s":
        return to_str(rows, operand)
    if operand.kind is int or (operand.kind is float and spec.value != "d"):
        return formatted(rows, operand, spec)
    return _in_python(rows, lambda form, value: f"%{form}" % (value,), spec, operand)

"""`x[i]` and `x[a:b:c]`."""

import operator
import re

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels import lookups, matches, text
from scaldbook.lambdas.kernels.base import (
    WHOLE,
    AlwaysRaisesError,
    constant,
    each,
    ints,
    is_none,
    mask_of,
    series,
    unsupported,
)
from scaldbook.lambdas.kernels.iteration import MAPPINGS, is_sequence, parts_of, runs_of, table_of
from scaldbook.lambdas.kernels.truth import is_missing
from scaldbook.lambdas.vectors.operands import Bundle, Column, Constant, Ints, Operand
from scaldbook.lambdas.vectors.rows import Rows

_FAR = 2**31 - 1  # Beyond the end of any string or list.


def item(rows: Rows, container: Operand, key: Operand, /) -> Operand:
    kind = container.kind
    if kind in MAPPINGS:
        return lookups.item_of_mapping(rows, container, key)
    if kind is re.Match:
        return matches.group(rows, container, key)
    if kind is str:
        strings = series(rows, container, str)
        places = _places(rows, key, text.lengths_of(strings))
        return Column(strings.str.slice(_offsets(key, places), 1))
    if not is_sequence(kind):
        raise unsupported(container, key)
    if isinstance(container, Constant):
        places = _places(rows, key, np.full(rows.count, len(container.value)))
        return table_of(rows, container.value).take(places)
    if isinstance(key, Constant) and (parts := parts_of(rows, container)) is not None:
        if not -len(parts) <= (place := constant(key, *WHOLE)) < len(parts):
            raise AlwaysRaisesError
        return parts[place]
    items = runs_of(rows, container)
    return items.at(_places(rows, key, items.lengths))


def _offsets(key: Operand, places: Ints) -> int | pl.Series:
    return max(-_FAR, min(key.value, _FAR)) if isinstance(key, Constant) else pl.Series(places)


def _places(rows: Rows, key: Operand, lengths: Ints) -> Ints:
    """An index counted from the start. One that is out of range trips."""
    if key.kind not in WHOLE:
        raise AlwaysRaisesError if key.kind is float else unsupported(key)
    index = ints(rows, key)
    places = np.where(index < 0, index + lengths, index)
    rows.trip((places < 0) | (places >= lengths))
    return places.clip(0, _FAR)


def sliced(rows: Rows, container: Operand, start: Operand, stop: Operand, step: Operand) -> Operand:
    stride = 1 if is_none(step) else int(constant(step, *WHOLE))
    if not stride:
        raise AlwaysRaisesError
    stride = max(-_FAR, min(stride, _FAR))
    if container.kind is str:
        return _substrings(rows, container, start, stop, stride)
    if not is_sequence(container.kind):
        raise unsupported(container)
    kind = list if container.kind is list else tuple
    ends = [end.value for end in (start, stop) if isinstance(end, Constant)]
    fixed = len(ends) == 2 and all(end is None or type(end) in WHOLE for end in ends)
    if fixed and (parts := parts_of(rows, container)) is not None:
        return Bundle(kind, parts[ends[0] : ends[1] : stride])
    items = runs_of(rows, container)
    first, lengths = _span(rows, start, stop, stride, items.lengths)
    return items.cut(first, lengths, stride).of_kind(kind)


def _substrings(
    rows: Rows, strings: Operand, start: Operand, stop: Operand, stride: int
) -> Operand:
    values = series(rows, strings, str)
    if stride == -1 and is_none(start) and is_none(stop):
        return text.backwards(rows, strings)
    if stride != 1:
        if not all(is_none(end) or end.kind in WHOLE for end in (start, stop)):
            raise unsupported(start, stop)
        return each(
            rows,
            lambda s, a, b: operator.getitem(s, slice(a, b, stride)),
            str,
            strings,
            start,
            stop,
        )
    match start, stop:
        case Constant(None | int() as a), Constant(None | int() as b) if (a or 0) >= 0 <= (b or 0):
            first, last = min(a or 0, _FAR), _FAR if b is None else min(b, _FAR)
            return Column(values.str.slice(int(first), max(last - first, 0)))
        case Constant(int() as a), Constant(None):
            return Column(values.str.tail(min(-a, _FAR)))
        case Constant(None), Constant(int() as b):
            return Column(values.str.head(max(b, -_FAR)))
    firsts, lengths = _span(rows, start, stop, 1, text.lengths_of(values))
    return Column(values.str.slice(pl.Series(firsts), pl.Series(lengths)))


def _span(rows: Rows, start: Operand, stop: Operand, step: int, lengths: Ints) -> tuple[Ints, Ints]:
    """The first place and the length of a slice, as `slice.indices` has them."""
    low, high = (
        (np.zeros_like(lengths), lengths) if step > 0 else (np.full_like(lengths, -1), lengths - 1)
    )

    def bound(end: Operand, default: Ints) -> Ints:
        if is_none(end):
            return default
        if end.kind is float:
            raise AlwaysRaisesError
        missing = mask_of(rows, is_missing(rows, end))
        index = ints(rows.where(~missing), end)
        return np.where(
            missing, default, np.where(index < 0, index + lengths, index).clip(low, high)
        )

    first, last = bound(start, low if step > 0 else high), bound(stop, high if step > 0 else low)
    return first, np.maximum(-((first - last) // step), 0)

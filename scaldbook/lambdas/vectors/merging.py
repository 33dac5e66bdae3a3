"""Operands made from others: one for several branches, or several end to end."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from decimal import Decimal
from functools import reduce

import numpy as np
import polars as pl

from scaldbook.lambdas.refusal import UnsupportedError
from scaldbook.lambdas.vectors.operands import (
    ABSENT,
    NO_ITEM,
    SCALARS,
    Bundle,
    Column,
    Constant,
    Items,
    Mask,
    Mixed,
    Operand,
    runs,
)
from scaldbook.values.codec import to_column

Case = tuple[Mask, Operand]

MOST_PARTS = 64  # Longer constants are tables to look things up in, rather than bundles.
_MOST_CASES = 64


def merge(cases: Sequence[Case]) -> Operand:
    """The operand that equals each case on its mask. Cases of one type become one."""
    first = cases[0][1]
    if all(case is first for _, case in cases):
        return first
    families: dict[Hashable, list[Case]] = defaultdict(list)
    for outer, operand in cases:
        inner = operand.cases if isinstance(operand, Mixed) else [(outer, operand)]
        for mask, case in inner:
            case = _mergeable(case, len(mask))
            families[_family(case)].append((mask & outer, case))
    columns = [key for key in families if isinstance(key, pl.DataType)]
    if columns and None in families:
        families[columns[0]] += families.pop(None)
    if len(families) > _MOST_CASES:
        raise UnsupportedError("gives values of too many types")
    merged = [_merge_family(key, members) for key, members in families.items()]
    if len(merged) == 1:
        return merged[0]
    masks = [reduce(np.logical_or, [mask for mask, _ in each]) for each in families.values()]
    return Mixed(tuple(zip(masks, merged, strict=True)))


def choose(mask: Mask, chosen: Operand, other: Operand) -> Operand:
    return merge([(mask, chosen), (~mask, other)])


def as_bundle(operand: Operand) -> Operand:
    """A short constant tuple, list or dict as a bundle; anything else as it is."""
    if not isinstance(operand, Constant) or operand.kind not in (tuple, list, dict):
        return operand
    value = operand.value
    if len(value) > MOST_PARTS:
        return operand
    if operand.kind is dict:
        named = all(type(key) is str for key in value)
        return (
            Bundle(dict, tuple(map(Constant, value.values())), tuple(value)) if named else operand
        )
    return Bundle(operand.kind, tuple(map(Constant, value)))


def _mergeable(operand: Operand, count: int) -> Operand:
    operand = as_bundle(operand)
    if isinstance(operand, Bundle) and operand.kind is list:
        return listed(list, operand.parts, count)
    return operand


def _family(operand: Operand) -> Hashable:
    match operand:
        case Column(series):
            return series.dtype
        case Constant(None):
            return None
        case Constant(value):
            if operand.kind in SCALARS or operand.kind is Decimal:
                dtype = to_column([value]).dtype
                if not isinstance(dtype, pl.Struct):
                    return dtype
            return id(type(operand)), id(value)
        case Bundle(cls, parts, names):
            return cls, len(parts), names
        case Items(cls):
            return cls
    return id(operand)


def _merge_family(key: Hashable, cases: list[Case]) -> Operand:
    first = cases[0][1]
    if key is None:
        return NO_ITEM if all(case is NO_ITEM for _, case in cases) else ABSENT
    if len(cases) == 1:
        return first
    if isinstance(key, pl.DataType):
        return _merge_columns(key, cases)
    if isinstance(first, Bundle):
        rows = [[(mask, part) for part in b.parts] for mask, b in cases if isinstance(b, Bundle)]
        return Bundle(first.cls, tuple(map(merge, zip(*rows, strict=True))), first.names)
    if isinstance(first, Items):
        own = [each.cut(0, each.lengths * mask) for mask, each in cases if isinstance(each, Items)]
        return chained(first.cls, own)
    return first


def _merge_columns(dtype: pl.DataType, cases: list[Case]) -> Column:
    def series_of(case: Operand) -> pl.Series:
        if isinstance(case, Column):
            return case.series
        assert isinstance(case, Constant)
        return pl.Series(dtype=dtype).clear(1) if case.value is None else to_column([case.value])

    result = series_of(cases[0][1])
    for mask, case in cases[1:]:
        result = series_of(case).zip_with(pl.Series(mask), result)
    return Column(result)


def listed(cls: type, parts: Sequence[Operand], count: int) -> Items:
    """`[a, b, c]` on each row."""
    if not parts:
        return Items(cls, np.zeros(count, np.int64), NO_ITEM)
    return chained(cls, [Items(cls, np.ones(count, np.int64), part) for part in parts])


def chained(cls: type, pieces: Sequence[Items]) -> Items:
    """`a + b + c` on each row."""
    pieces = [piece for piece in pieces if piece.store is not NO_ITEM] or pieces[:1]
    if len(pieces) == 1:
        return pieces[0].of_kind(cls)
    sizes = np.array([piece.total for piece in pieces])
    bases = sizes.cumsum() - sizes
    starts = np.stack([piece.starts for piece in pieces], axis=1) + bases
    lengths = np.stack([piece.lengths for piece in pieces], axis=1)
    order = runs(starts.ravel(), lengths.ravel())
    columns = [piece.flat.series for piece in pieces if isinstance(piece.flat, Column)]
    if len(columns) == len(pieces) and len({column.dtype for column in columns}) == 1:
        flat: Operand = Column(pl.concat(columns, rechunk=True)).take(order)
    else:
        flat = merge(
            [
                ((base <= order) & (order < base + piece.total), piece.flat.take(order - base))
                for base, piece in zip(bases, pieces, strict=True)
            ]
        )
    return Items(cls, lengths.sum(axis=1), flat)

"""`in`, and look-ups in captured sets, dicts and lists."""

import bisect
import math
import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import repeat
from types import NoneType
from typing import Any, Literal

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels import numbers
from scaldbook.lambdas.kernels.base import (
    WHOLE,
    Kernel,
    array,
    column,
    constant,
    is_none,
    series,
    unsupported,
)
from scaldbook.lambdas.kernels.characters import Characters
from scaldbook.lambdas.kernels.comparisons import same_item
from scaldbook.lambdas.kernels.iteration import (
    COLLECTIONS,
    KEYS,
    MAPPINGS,
    is_tuple,
    items_of,
    parts_of,
    table_of,
)
from scaldbook.lambdas.kernels.text import text_of
from scaldbook.lambdas.refusal import UnsupportedError
from scaldbook.lambdas.vectors.columns import opened, write
from scaldbook.lambdas.vectors.merging import choose
from scaldbook.lambdas.vectors.operands import (
    NONE,
    SCALARS,
    ZERO,
    Aware,
    Bundle,
    Column,
    Constant,
    Ints,
    Mixed,
    Operand,
)
from scaldbook.lambdas.vectors.rows import Rows
from scaldbook.values.codec import to_column, to_values
from scaldbook.values.dtypes import EXACT_IN_FLOAT, OBJECT

_ALWAYS_IN_POLARS = 1000  # Keys. Polars hashes a table anew for each batch, so size matters.


@dataclass(frozen=True)
class _Keys:
    """The place of each key; and the keys as a column, if they are None or of one simple type."""

    places: dict[Any, int]
    column: pl.Series | None

    @staticmethod
    def of(keys: Any) -> "_Keys":
        try:
            places = {key: place for place, key in enumerate(keys)}
        except TypeError:
            raise UnsupportedError("searches among values that cannot be hashed") from None
        if set(map(type, places)) - {NoneType} not in ({str}, {int}, {date}):
            return _Keys(places, None)
        keys = to_column(list(places))
        return _Keys(places, None if keys.dtype == OBJECT else keys)

    def column_for(self, key: Operand) -> pl.Series | None:
        if self.column is None or not isinstance(key, Column):
            return None
        small = len(self.column) <= max(len(key.series), _ALWAYS_IN_POLARS)
        return self.column.clone() if small and self.column.dtype == key.series.dtype else None


@dataclass(frozen=True)
class _Tuples:
    """Keys that are tuples of one length, as numbers. Each part is a digit, and zero is unknown."""

    digits: list[dict[Any, int]]
    numbers: list[int]

    @staticmethod
    def of(keys: Any) -> "_Tuples | None":
        if not all(map(is_tuple, set(map(type, keys)))) or len(set(map(len, keys))) != 1:
            return None
        digits, numbers = [], [0] * len(keys)
        for parts in zip(*keys, strict=True):
            digit = {part: place for place, part in enumerate(dict.fromkeys(parts), 1)}
            numbers = [n * (len(digit) + 1) + digit[p] for n, p in zip(numbers, parts, strict=True)]
            digits.append(digit)
        fits = math.prod(len(digit) + 1 for digit in digits) < 2**63
        return _Tuples(digits, numbers) if fits else None

    def places(self, rows: Rows, parts: Sequence[Operand]) -> Ints:
        if len(parts) != len(self.digits):
            return np.full(rows.count, -1)
        numbers = np.zeros(rows.count, np.int64)
        for digit, part in zip(self.digits, parts, strict=True):
            numbers = numbers * (len(digit) + 1) + (_places(rows, digit, part) + 1)
        return _places(rows, self.numbers, column(rows, numbers))


def _check_key(rows: Rows, key: Operand) -> None:
    """Keys must be hashable. NaN is found by identity, so it trips."""
    if isinstance(key, Mixed):
        for mask, case in key.cases:
            _check_key(rows.where(mask), case)
    elif is_tuple(key.kind) and (parts := parts_of(rows, key)) is not None:
        for part in parts:
            _check_key(rows, part)
    elif key.kind is float:
        rows.trip(write(key, rows.count).is_nan())
    elif key.kind not in (*SCALARS, Decimal, Aware) and not is_none(key):
        raise unsupported(key)


def _places(rows: Rows, table: Any, key: Operand) -> Ints:
    """Where each key is in the table, or -1."""
    _check_key(rows, key)
    keys = rows.run.remember(_Keys.of, table)
    parts = parts_of(rows, key) if is_tuple(key.kind) else None
    if parts and (tuples := rows.run.remember(_Tuples.of, keys.places)):
        return tuples.places(rows, parts)
    wanted = write(key, rows.count)
    if (known := keys.column_for(key)) is not None:
        places = pl.int_range(len(known), eager=True)
        found = wanted.replace_strict(known, places, default=-1, return_dtype=pl.Int64)
        return found.to_numpy()
    return np.fromiter(map(keys.places.get, to_values(wanted), repeat(-1)), np.int64, rows.count)


def contains(rows: Rows, container: Operand, item: Operand) -> Operand:
    """`item in container`"""
    if isinstance(item, Characters) and isinstance(container, Constant) and container.kind is str:
        return item.tested(container.value.__contains__)
    if container.kind is str:
        part = pl.lit(series(rows, item, str, length=1))
        return Column(text_of(rows, container).str.contains(part, literal=True))
    if isinstance(container, Constant):
        return _in_constant(rows, container, item)
    if container.kind in (set, dict, KEYS):
        _check_key(rows, item)
    if (parts := parts_of(rows, container, any_order=True)) is not None:
        return column(rows, np.any([same_item(rows, part, item) for part in parts], axis=0))
    items = items_of(rows, container, any_order=True)
    wanted = item if isinstance(item, Constant) else item.take(items.owners)
    return column(rows, items.counts(same_item(rows.inside(items), items.flat, wanted)) > 0)


def _in_constant(rows: Rows, container: Constant, item: Operand) -> Operand:
    table = container.value
    if container.kind is range:
        if item.kind not in WHOLE or max(map(abs, (table.start, table.stop, table.step))) > 2**61:
            raise unsupported(item, container)
        steps, rest = np.divmod(
            array(rows, item, *WHOLE).clip(-(2**62), 2**62) - table.start, table.step
        )
        return column(rows, (rest == 0) & (steps >= 0) & (steps < len(table)))
    if container.kind not in COLLECTIONS and not is_tuple(container.kind):
        raise unsupported(container)
    known = rows.run.remember(_Keys.of, table).column_for(item)
    if known is not None and isinstance(item, Column):
        return Column(item.series.is_in(known.implode(), nulls_equal=True))
    return column(rows, _places(rows, table, item) >= 0)


def _values_at(rows: Rows, table: Any, places: Ints) -> Operand:
    return table_of(rows, rows.run.remember(_values, table)).take(places)


_values = operator.methodcaller("values")


def item_of_mapping(rows: Rows, mapping: Operand, key: Operand) -> Operand:
    """`mapping[key]`"""
    if mapping.kind is Counter:
        return get(rows, mapping, key, ZERO)
    if isinstance(mapping, Constant):
        places = _places(rows, mapping.value, key)
        found = _values_at(rows, mapping.value, places)
        rows.trip(places < 0)
        return found
    return _field(rows, mapping, key, None)


def get(rows: Rows, mapping: Operand, key: Operand, default: Operand = NONE, /) -> Operand:
    if not isinstance(mapping, Constant):
        return _field(rows, mapping, key, default)
    places = _places(rows, mapping.value, key)
    return choose(places >= 0, _values_at(rows, mapping.value, places), default)


def _field(rows: Rows, mapping: Operand, key: Operand, default: Operand | None) -> Operand:
    """One field of dicts that have the same keys on every row."""
    fields = opened(rows, mapping)
    if not isinstance(fields, Bundle):
        raise unsupported(mapping)
    _check_key(rows, key)
    if isinstance(key, Constant) and key.value in fields.names:
        return fields.parts[fields.names.index(key.value)]
    result, missing = default or NONE, np.ones(rows.count, bool)
    if not isinstance(key, Constant):
        for name, part in zip(fields.names, fields.parts, strict=True):
            found = same_item(rows, key, Constant(name))
            result, missing = choose(found, part, result), missing & ~found
    if default is None:
        rows.trip(missing)
    return result


def _bisect(side: Literal["left", "right"]) -> Kernel:
    def kernel(rows: Rows, edges: Operand, number: Operand, /) -> Operand:
        if edges.kind not in (list, tuple):
            raise unsupported(edges)
        table = rows.run.remember(_edges, constant(edges, list, tuple))
        values = numbers.exact_floats(rows, number)
        rows.trip(np.isnan(values))
        return column(rows, table.searchsorted(values, side))

    return kernel


def _edges(table: Sequence[Any]) -> Any:
    exact = all(type(x) is float or (type(x) is int and abs(x) <= EXACT_IN_FLOAT) for x in table)
    if not exact or not all(map(operator.le, [-np.inf, *table], table)):
        raise UnsupportedError("needs a sorted list of numbers")
    return np.array(table, np.float64)


FUNCTIONS: dict[Any, Kernel] = {
    bisect.bisect_left: _bisect("left"),
    bisect.bisect_right: _bisect("right"),
}
METHODS: dict[tuple[type, str], Kernel] = {(kind, "get"): get for kind in MAPPINGS}

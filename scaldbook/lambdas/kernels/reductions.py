"""`len`, `sum`, `min`, `max`, `any`, `all`, `sorted` and distinct items."""

import math
import operator
import sys
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, TypeGuard

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels import numbers, text
from scaldbook.lambdas.kernels.base import (
    REAL,
    WHOLE,
    Kernel,
    apply,
    array,
    column,
    constant,
    each,
    is_none,
    series,
    unsupported,
)
from scaldbook.lambdas.kernels.comparisons import compare
from scaldbook.lambdas.kernels.iteration import COLLECTIONS, is_tuple, items_of, parts_of
from scaldbook.lambdas.kernels.truth import holds
from scaldbook.lambdas.vectors.columns import opened, write
from scaldbook.lambdas.vectors.merging import choose, merge
from scaldbook.lambdas.vectors.operands import (
    FALSE,
    NONE,
    ZERO,
    Absent,
    Bundle,
    Column,
    Constant,
    Ints,
    Items,
    Mixed,
    Operand,
)
from scaldbook.lambdas.vectors.rows import Rows, to_mask

_ORDERED = (bool, int, str, bytes, date, datetime, time, timedelta, Decimal)


def length(rows: Rows, operand: Operand, /) -> Operand:
    kind = operand.kind
    if kind is str:
        return column(rows, text.lengths_of(series(rows, operand, str)))
    if kind is bytes:
        return Column(series(rows, operand, bytes).bin.size().cast(pl.Int64))
    if kind in COLLECTIONS or is_tuple(kind):
        match opened(rows, operand):
            case Items(lengths=lengths):
                return column(rows, lengths)
            case Bundle(parts=sized) | Constant(sized):
                return Constant(len(sized))
    raise unsupported(operand)


def _quantifier(wanted: bool) -> Kernel:
    """`any` looks for a true item, and `all` for a false one."""

    def kernel(rows: Rows, operand: Operand, /) -> Operand:
        if (parts := parts_of(rows, operand, any_order=True)) is not None:
            found = np.any([holds(rows, part) == wanted for part in parts], axis=0)
        else:
            items = items_of(rows, operand, any_order=True)
            found = items.counts(holds(rows.inside(items), items.flat) == wanted) > 0
        return column(rows, found == wanted)

    return kernel


def _sum(rows: Rows, operand: Operand, /, start: Operand = ZERO) -> Operand:
    items = items_of(rows, operand)
    inner, flat = rows.inside(items), items.flat
    if isinstance(flat, Absent) and start.kind in REAL:
        inner.trip()
        return choose(items.lengths == 0, start, flat)
    cases = flat.cases if isinstance(flat, Mixed) else [(np.ones(items.total, bool), flat)]
    if start.kind not in (int, float) or any(case.kind not in REAL for _, case in cases):
        raise unsupported(flat, start)
    rows.need(start)
    floating = np.full(rows.count, start.kind is float)
    whole = np.zeros(items.total, np.int64)
    for mask, case in cases:
        if case.kind is float:
            floating |= items.counts(mask) > 0
        else:
            whole = np.where(mask, array(inner.where(mask), case, *WHOLE), whole)
    if start.kind is float:
        return _float_sum(rows, items, start)
    total = numbers.arithmetic(rows, operator.add, start, _int_sum(rows, items, whole))
    if all(case.kind in WHOLE for _, case in cases):
        return total
    return choose(floating, _float_sum(rows.where(floating), items, start), total)


def _int_sum(rows: Rows, items: Items, values: Ints) -> Operand:
    longest = int(items.lengths.max(initial=1)) or 1
    numbers.trip_beyond(rows.inside(items), values, (2**63 - 1) // longest)
    running = np.concatenate([[0], values.cumsum()])  # It may wrap around; differences hold.
    return column(rows, running[items.starts + items.lengths] - running[items.starts])


def _float_sum(rows: Rows, items: Items, start: Operand) -> Operand:
    one_by_one = sys.version_info < (3, 12)  # Later versions carry the rounding errors along.
    if one_by_one and items.flat.kind is float and start is ZERO:
        values = np.broadcast_to(numbers.floats(rows.inside(items), items.flat), items.total)
        return column(rows, np.bincount(items.owners, values, rows.count).astype(np.float64))
    return each(rows, sum, float, items.of_kind(list), start)


def _sort_keys(rows: Rows, key: Operand) -> list[pl.Series]:
    """Columns that Polars orders and tells apart as Python does the key. None and NaN trip."""
    if isinstance(key, Absent):
        rows.trip()
        return []
    if key.kind is float or isinstance(key, Mixed):
        exact = apply(rows, lambda rows, case: column(rows, numbers.exact_floats(rows, case)), key)
        values = numbers.floats(rows, exact) + 0.0  # Turns -0.0 into 0.0.
        rows.trip(np.isnan(values))
        return [column(rows, values).series]
    if is_tuple(key.kind) and (parts := parts_of(rows, key)) is not None:
        return [each for part in parts for each in _sort_keys(rows, part)]
    return [series(rows, key, *_ORDERED)]


def _keyed(rows: Rows, items: Items, key: Operand) -> pl.DataFrame:
    """Each item's row, and then its keys."""
    inner = rows.inside(items)
    keys = items.flat if is_none(key) else rows.run.call(inner, key.take(items.owners), items.flat)
    columns = [pl.Series(items.owners), *_sort_keys(inner, keys)]
    return pl.DataFrame({str(place): each for place, each in enumerate(columns)})


def _simple_lists(rows: Rows, items: Items) -> pl.Series | None:
    """The items as a list column, if equal ones are alike. Polars' own list kernels then do."""
    if not isinstance(items.flat, Column) or items.flat.kind not in (str, int):
        return None
    rows.inside(items).need(items.flat)
    return write(items.of_kind(list), rows.count)


def _order(keyed: pl.DataFrame, reverse: bool) -> Ints:
    descending = [False] + [reverse] * (keyed.width - 1)
    ordered = keyed.with_row_index().sort(keyed.columns, descending=descending, maintain_order=True)
    return ordered.to_series().to_numpy().astype(np.int64)


def _sorted(
    rows: Rows, operand: Operand, /, *, key: Operand = NONE, reverse: Operand = FALSE
) -> Operand:
    items = items_of(rows, operand, any_order=is_none(key))
    descending = bool(constant(reverse, int))
    if is_none(key) and (lists := _simple_lists(rows, items)) is not None:
        return items_of(rows, Column(lists.list.sort(descending=descending)))
    order = _order(_keyed(rows, items, key), descending)
    return Items(list, items.lengths, items.flat.take(order))


def _extreme(largest: bool) -> Kernel:
    def kernel(
        rows: Rows,
        first: Operand,
        /,
        *others: Operand,
        key: Operand = NONE,
        default: Operand | None = None,
    ) -> Operand:
        if others and default:
            raise unsupported(default)
        if parts := (first, *others) if others else parts_of(rows, first):
            return _best_of(rows, parts, key, largest)
        items = items_of(rows, first, any_order=is_none(key))
        best = items.flat.take(_best_places(items, _keyed(rows, items, key), largest))
        if default is not None:
            return choose(items.lengths > 0, best, default)
        rows.trip(items.lengths == 0)
        return best

    return kernel


def _best_of(rows: Rows, parts: tuple[Operand, ...], key: Operand, largest: bool) -> Operand:
    beats, extreme = (operator.gt, np.maximum) if largest else (operator.lt, np.minimum)
    keys = (part if is_none(key) else rows.run.call(rows, key, part) for part in parts)
    best_key = next(keys)  # One at a time, so that each reuses the last's memory.
    winners = np.zeros(rows.count, np.min_scalar_type(len(parts)))
    for place, part_key in enumerate(keys, 1):
        if not is_none(key) and _are_floats(part_key) and _are_floats(best_key):  # No branches.
            better = beats(part_key.array, best_key.array)
            best_key = column(rows, extreme(part_key.array, best_key.array))
            rows.trip(np.isnan(best_key.array))
        else:
            better = holds(rows, compare(rows, beats, part_key, best_key))
            best_key = choose(better, part_key, best_key)
        np.maximum(winners, better * winners.dtype.type(place), out=winners)
    if is_none(key):
        return best_key
    values = [part.value for part in parts if isinstance(part, Constant) and part.kind is int]
    if len(values) == len(parts) and max(map(abs, values)) < 2**63:
        return column(rows, np.array(values, np.int64).take(winners))
    return merge([(winners == place, part) for place, part in enumerate(parts)])


def _are_floats(operand: Operand) -> TypeGuard[Column]:
    return isinstance(operand, Column) and operand.kind is float and not operand.has_nulls


def _best_places(items: Items, keyed: pl.DataFrame, largest: bool) -> Ints:
    """Where the first of each row's best items is."""
    if not items.total:
        return items.starts
    if keyed.dtypes[1:] not in ([pl.Int64()], [pl.Float64()]):
        return _order(keyed, largest).take(items.starts, mode="clip")
    keys, filled = keyed.to_series(1).fill_null(0).to_numpy(), items.lengths > 0
    best = (np.fmax if largest else np.fmin).reduceat(keys, items.starts[filled])
    hits = np.append(np.flatnonzero(keys == best.repeat(items.lengths[filled])), 0)
    return hits[hits[:-1].searchsorted(items.starts)]


def distinct(rows: Rows, items: Items) -> Items:
    """The first of each row's equal items."""
    if (lists := _simple_lists(rows, items)) is not None:
        return items_of(rows, Column(lists.list.unique(maintain_order=True))).of_kind(items.cls)
    return items.keep(to_mask(_keyed(rows, items, NONE).to_struct().is_first_distinct()))


def _next(rows: Rows, iterator: Operand, default: Operand | None = None, /) -> Operand:
    if iterator.kind is not Iterator:
        raise unsupported(iterator)
    items = items_of(rows, iterator)
    first = items.at(0)
    if default is None:
        rows.trip(items.lengths == 0)
    return first if default is None else choose(items.lengths > 0, first, default)


def _exact_sum(rows: Rows, operand: Operand, /) -> Operand:
    items = items_of(rows, operand, any_order=True)
    series(rows.inside(items), items.flat, *REAL)
    return each(rows, math.fsum, float, items.of_kind(list))


FUNCTIONS: dict[Any, Kernel] = {
    len: length,
    any: _quantifier(True),
    all: _quantifier(False),
    sum: _sum,
    math.fsum: _exact_sum,
    min: _extreme(largest=False),
    max: _extreme(largest=True),
    sorted: _sorted,
    next: _next,
}

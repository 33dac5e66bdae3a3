"""`len`, `min`, `max`, `any`, `all`, `sorted` and distinct items."""

import operator
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, TypeGuard

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels import numbers, text
from scaldbook.lambdas.kernels.base import (
    Kernel,
    apply,
    column,
    constant,
    ints,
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


def _order(keyed: pl.DataFrame, reverse: bool) -> Ints:
    """One sort of all items. Polars' `list.sort` takes microseconds for each list."""
    descending = [False] + [reverse] * (keyed.width - 1)
    ordered = keyed.with_row_index().sort(keyed.columns, descending=descending, maintain_order=True)
    return ordered.to_series().to_numpy().astype(np.int64)


def _sorted(
    rows: Rows, operand: Operand, /, *, key: Operand = NONE, reverse: Operand = FALSE
) -> Operand:
    items = items_of(rows, operand, any_order=is_none(key))
    order = _order(_keyed(rows, items, key), bool(constant(reverse, int)))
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
        if is_none(key) and items.flat.kind is int:
            best: Operand = column(
                rows, _best(items, ints(rows.inside(items), items.flat), largest)
            )
        elif is_none(key) and _are_floats(items.flat) and _are_plain(items.flat.array):
            best = column(rows, _best(items, items.flat.array, largest))
        else:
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
    extremes = np.zeros(0)
    for place, part_key in enumerate(keys, 1):
        if not is_none(key) and _are_floats(part_key) and _are_floats(best_key):  # No branches.
            better = beats(part_key.array, best_key.array)
            reused = extremes if best_key.array is extremes else None
            extremes = extreme(part_key.array, best_key.array, out=reused)
            best_key = column(rows, extremes)
        else:
            better = holds(rows, compare(rows, beats, part_key, best_key))
            best_key = choose(better, part_key, best_key)
        np.maximum(winners, better * winners.dtype.type(place), out=winners)
    rows.trip(np.isnan(extremes))  # A NaN stays to the end.
    if is_none(key):
        return best_key
    values = [part.value for part in parts if isinstance(part, Constant) and part.kind is int]
    if len(values) == len(parts) and max(map(abs, values)) < 2**63:
        return column(rows, np.array(values, np.int64).take(winners))
    return merge([(winners == place, part) for place, part in enumerate(parts)])


def _are_floats(operand: Operand) -> TypeGuard[Column]:
    return isinstance(operand, Column) and operand.kind is float and not operand.has_nulls


def _are_plain(values: Any) -> bool:
    """Whether floats have no NaN and no -0.0, so that their order in a list does not matter."""
    return not np.isnan(values).any() and not np.signbit(values[values == 0]).any()


def _best(items: Items, numbers: Any, largest: bool) -> Any:
    """Each row's best number, or zero."""
    best, filled = np.zeros(len(items.lengths), numbers.dtype), items.lengths > 0
    best[filled] = (np.fmax if largest else np.fmin).reduceat(numbers, items.starts[filled])
    return best


def _best_places(items: Items, keyed: pl.DataFrame, largest: bool) -> Ints:
    """Where the first of each row's best items is."""
    if not items.total:
        return items.starts
    if keyed.dtypes[1:] not in ([pl.Int64()], [pl.Float64()]):
        return _order(keyed, largest).take(items.starts, mode="clip")
    keys = keyed.to_series(1).fill_null(0).to_numpy()
    hits = np.append(np.flatnonzero(keys == _best(items, keys, largest).repeat(items.lengths)), 0)
    return hits[hits[:-1].searchsorted(items.starts)]


def distinct(rows: Rows, items: Items) -> Items:
    """The first of each row's equal items."""
    if isinstance(items.flat, Column) and items.flat.kind in (str, int):  # Equal ones are alike.
        rows.inside(items).need(items.flat)
        lists = write(items.of_kind(list), rows.count)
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


FUNCTIONS: dict[Any, Kernel] = {
    len: length,
    any: _quantifier(True),
    all: _quantifier(False),
    min: _extreme(largest=False),
    max: _extreme(largest=True),
    sorted: _sorted,
    next: _next,
}

"""What iterating over an operand gives."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from scaldbook.lambdas.kernels.base import AlwaysRaisesError, series, unsupported
from scaldbook.lambdas.kernels.characters import Characters
from scaldbook.lambdas.kernels.encoded import Encoded
from scaldbook.lambdas.refusal import UnsupportedError
from scaldbook.lambdas.vectors.columns import opened, read
from scaldbook.lambdas.vectors.merging import MOST_PARTS, listed, merge
from scaldbook.lambdas.vectors.operands import (
    MOST_ITEMS,
    NO_ITEM,
    Absent,
    Bundle,
    Column,
    Constant,
    Items,
    Mixed,
    Operand,
    SetDisplay,
    runs,
)
from scaldbook.lambdas.vectors.rows import Rows
from scaldbook.values.codec import to_column

KEYS: type = type({}.keys())
VALUES: type = type({}.values())
PAIRS: type = type({}.items())
SETS = (set, frozenset)
MAPPINGS = (dict, Counter, OrderedDict, defaultdict)
COLLECTIONS = (list, tuple, range, *SETS, *MAPPINGS, KEYS, VALUES, PAIRS)

_TUPLE_METHODS = [
    f"__{name}__"
    for name in "iter len getitem contains eq ne lt le gt ge add mul hash getattribute".split()  # noqa: SIM905
]


def is_tuple(kind: type) -> bool:
    """Whether it is `tuple`, or a named tuple that leaves a tuple's behaviour alone."""
    return kind is tuple or (
        issubclass(kind, tuple)
        and all(getattr(kind, name) is getattr(tuple, name) for name in _TUPLE_METHODS)
    )


def is_sequence(kind: type) -> bool:
    return kind is list or is_tuple(kind)


def _check_order(operand: Operand) -> None:
    if isinstance(operand, SetDisplay) or (isinstance(operand, Items) and operand.cls in SETS):
        raise UnsupportedError(
            "depends on the order of a set; `sorted` or `dict.fromkeys` would give it one"
        )


def parts_of(rows: Rows, operand: Operand, any_order: bool = False) -> tuple[Operand, ...] | None:
    """The items, if there are a few and every row has as many."""
    if not any_order:
        _check_order(operand)
    kind = operand.kind
    match operand if kind is list else opened(rows, operand):
        case Bundle(parts=parts) if is_sequence(kind) or kind in (Iterator, KEYS, VALUES, PAIRS):
            return parts
        case Bundle(names=names) if kind is dict:
            return tuple(map(Constant, names))
        case Constant(value) if _is_collection(kind) and len(value) <= MOST_PARTS:
            return tuple(map(Constant, value))
    return None


def _is_collection(kind: type) -> bool:
    return kind in COLLECTIONS or kind is str or is_tuple(kind)


def items_of(rows: Rows, operand: Operand, any_order: bool = False) -> Items:
    """The items, for a kernel that reads them all."""
    items = runs_of(rows, operand, any_order)
    if items.shared_at is not None and items.total > MOST_ITEMS:
        return items.cut(0, rows.room_for(items.lengths))
    return items


def runs_of(rows: Rows, operand: Operand, any_order: bool = False) -> Items:
    """The items, for a kernel that picks some of them."""
    if not any_order:
        _check_order(operand)
    match operand := opened(rows, operand):
        case Items():
            return operand
        case Mixed(cases):
            lists = [
                (mask, items_of(rows.where(mask), case, any_order).of_kind(list))
                for mask, case in cases
            ]
            return items_of(rows, merge(lists))
        case Absent():
            rows.trip()
            return listed(list, (), rows.count)
        case Column() if operand.kind is str:
            text = series(rows, operand, str)
            text = text.fill_null("") if text.has_nulls() else text
            lengths = text.str.len_chars().to_numpy().astype(np.int64)
            return Items(list, lengths, Characters.of(Encoded.of(text)))
        case Constant(value) if _is_collection(operand.kind):
            lengths = rows.room_for(np.full(rows.count, len(value)))
            flat = table_of(rows, value).take(runs(np.zeros_like(lengths), lengths))
            return Items(operand.kind, lengths, flat)
    if (parts := parts_of(rows, operand, any_order)) is not None:
        return listed(operand.kind, parts, rows.count)
    raise unsupported(operand)


def table_of(rows: Rows, values: Any) -> Operand:
    """A constant collection's items, with one row for each."""
    if not len(values):
        return NO_ITEM
    return read(rows, rows.run.remember(_to_column, values))


def _to_column(values: Any) -> Any:
    return to_column(list(values))


def unpack(rows: Rows, operand: Operand, count: int, star: int | None = None) -> Bundle:
    """The values for `a, b, c = operand`. The target at `star` takes a list of the rest."""
    fixed = count - (star is not None)
    if (parts := parts_of(rows, operand)) is not None:
        if len(parts) < fixed or (star is None and len(parts) > fixed):
            raise AlwaysRaisesError
        if star is None:
            return Bundle(tuple, parts)
        end = star + len(parts) - fixed
        return Bundle(tuple, (*parts[:star], Bundle(list, parts[star:end]), *parts[end:]))
    items = items_of(rows, operand)
    spare = items.lengths - fixed
    rows.trip(spare != 0 if star is None else spare < 0)

    def target(place: int) -> Operand:
        if star is None or place < star:
            return items.at(place)
        if place == star:
            return items.cut(place, spare.clip(0)).of_kind(list)
        return items.at(spare + (place - 1))

    return Bundle(tuple, tuple(map(target, range(count))))

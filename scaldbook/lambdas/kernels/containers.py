"""Making and combining lists, tuples, sets, dicts and iterators."""

import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from scaldbook.lambdas.kernels import lookups, numbers
from scaldbook.lambdas.kernels.base import (
    AlwaysRaisesError,
    Kernel,
    apply,
    column,
    constant,
    ints,
    is_none,
    unsupported,
)
from scaldbook.lambdas.kernels.comparisons import same_item
from scaldbook.lambdas.kernels.iteration import (
    KEYS,
    PAIRS,
    SETS,
    VALUES,
    is_sequence,
    items_of,
    parts_of,
)
from scaldbook.lambdas.kernels.reductions import distinct
from scaldbook.lambdas.kernels.truth import holds
from scaldbook.lambdas.vectors.columns import opened
from scaldbook.lambdas.vectors.merging import MOST_PARTS, as_bundle, chained
from scaldbook.lambdas.vectors.operands import (
    FALSE,
    ONE,
    ZERO,
    Bundle,
    Constant,
    Items,
    Mixed,
    Operand,
    runs,
)
from scaldbook.lambdas.vectors.rows import Rows

_NOTHING = Bundle(tuple, ())


def joined(rows: Rows, kind: type, pieces: Sequence[Operand]) -> Operand:
    """`kind([*a, *b, ...])`"""
    fixed = [parts_of(rows, piece) for piece in pieces]
    if all(parts is not None for parts in fixed):
        return Bundle(kind, tuple(part for parts in fixed for part in parts or ()))
    return chained(kind, [items_of(rows, piece) for piece in pieces])


def repeated(rows: Rows, sequence: Operand, times: Operand) -> Operand:
    """`sequence * times`"""
    kind = list if sequence.kind is list else tuple
    counts, items = ints(rows, times).clip(0, 2**31), items_of(rows, sequence)
    if isinstance(times, Constant) and times.value <= MOST_PARTS:
        return joined(rows, kind, [sequence] * times.value)
    lengths = rows.room_for(items.lengths * counts)
    places = runs(np.zeros_like(lengths), lengths) % items.lengths.repeat(lengths)
    return Items(kind, lengths, items.flat.take(items.starts.repeat(lengths) + places))


def to_set(rows: Rows, operand: Operand = _NOTHING, /) -> Items:
    items = items_of(rows, operand, any_order=True)
    return (items if operand.kind in SETS else distinct(rows, items)).of_kind(set)


def set_operation(rows: Rows, op: numbers.Operator, left: Operand, right: Operand) -> Operand:
    """`left & right`, `left - right` or `left | right`."""
    if op is operator.or_:
        both = [items_of(rows, side, any_order=True) for side in (left, right)]
        return distinct(rows, chained(set, both))
    if op is operator.and_ and isinstance(left, Constant):
        left, right = right, left
    ours = to_set(rows, left)
    inner = rows.inside(ours)
    if isinstance(ours.flat, Mixed) or (
        op is operator.and_ and not _holds_only(rows, right, ours.flat)
    ):
        raise unsupported(left, right)  # Which of 1 and 1.0 is kept depends on the sets' sizes.
    shared = holds(inner, apply(inner, lookups.contains, right.take(ours.owners), ours.flat))
    return ours.keep(shared if op is operator.and_ else ~shared)


def _holds_only(rows: Rows, container: Operand, like: Operand) -> bool:
    """Whether the container's items are equal to items like these only if they are the same."""
    if like.kind not in (str, int):
        return False
    if isinstance(container, Constant):
        return rows.run.remember(_types_in, container.value) <= {like.kind}
    return items_of(rows, container, any_order=True).flat.kind is like.kind


def _types_in(values: Any) -> set[type]:
    return set(map(type, values))


def _range(
    rows: Rows, first: Operand, second: Operand | None = None, step: Operand = ONE, /
) -> Operand:
    start, stop, stride = (
        ints(rows, n) for n in ((first, second, step) if second else (ZERO, first, step))
    )
    gap = numbers.whole(rows, operator.sub, start, stop)
    lengths = rows.room_for(-numbers.whole(rows, operator.floordiv, gap, stride))
    inner = Items(range, lengths, ZERO)
    return Items(range, lengths, column(rows.inside(inner), runs(start, lengths, stride)))


def _enumerate(rows: Rows, /, iterable: Operand, start: Operand = ZERO) -> Operand:
    first = constant(start, int)
    if (parts := parts_of(rows, iterable)) is not None:
        return Bundle(
            Iterator, tuple(Bundle(tuple, (Constant(n), p)) for n, p in enumerate(parts, first))
        )
    items = items_of(rows, iterable)
    inner = rows.inside(items)
    places = numbers.arithmetic(inner, operator.add, column(inner, items.places()), start)
    return Items(Iterator, items.lengths, Bundle(tuple, (places, items.flat)))


def _zip(rows: Rows, first: Operand, /, *others: Operand, strict: Operand = FALSE) -> Operand:
    exact = bool(constant(strict, int))
    fixed = [parts for each in (first, *others) if (parts := parts_of(rows, each)) is not None]
    if len(fixed) > len(others):
        if exact and len(set(map(len, fixed))) > 1:
            raise AlwaysRaisesError
        return Bundle(Iterator, tuple(Bundle(tuple, row) for row in zip(*fixed, strict=False)))
    lists = [items_of(rows, each) for each in (first, *others)]
    lengths = np.min([items.lengths for items in lists], axis=0)
    for items in lists if exact else ():
        rows.trip(items.lengths != lengths)
    return Items(
        Iterator, lengths, Bundle(tuple, tuple(items.cut(0, lengths).flat for items in lists))
    )


def _pairwise(rows: Rows, iterable: Operand, /) -> Operand:
    items = items_of(rows, iterable)
    lengths = np.maximum(items.lengths - 1, 0)
    return Items(
        Iterator, lengths, Bundle(tuple, tuple(items.cut(n, lengths).flat for n in (0, 1)))
    )


def _combinations(rows: Rows, iterable: Operand, size: Operand, /) -> Operand:
    if constant(size, int) != 2:
        raise unsupported(iterable, size)
    items = items_of(rows, iterable)
    lengths = rows.room_for(items.lengths * (items.lengths - 1) // 2)
    later = (items.lengths * (lengths > 0)).repeat(items.lengths) - items.places() - 1
    everywhere, later = np.arange(items.total), later.clip(0)
    pair = items.flat.take(everywhere.repeat(later)), items.flat.take(runs(everywhere + 1, later))
    return Items(Iterator, lengths, Bundle(tuple, pair))


def _reversed(rows: Rows, sequence: Operand, /) -> Operand:
    if not is_sequence(sequence.kind) and sequence.kind not in (str, range):
        raise unsupported(sequence)
    if (parts := parts_of(rows, sequence)) is not None:
        return Bundle(Iterator, parts[::-1])
    items = items_of(rows, sequence)
    return items.cut(items.lengths - 1, items.lengths, -1).of_kind(Iterator)


def _map(rows: Rows, function: Operand, iterable: Operand, /) -> Operand:
    if (parts := parts_of(rows, iterable)) is not None:
        return Bundle(Iterator, tuple(rows.run.call(rows, function, part) for part in parts))
    items = items_of(rows, iterable)
    results = rows.run.call(rows.inside(items), function.take(items.owners), items.flat)
    return Items(Iterator, items.lengths, results)


def _filter(rows: Rows, function: Operand, iterable: Operand, /) -> Operand:
    items = items_of(rows, iterable).of_kind(Iterator)
    tests = items if is_none(function) else items_of(rows, _map(rows, function, items))
    return items.keep(holds(rows.inside(items), tests.flat))


def _count(rows: Rows, sequence: Operand, wanted: Operand, /) -> Operand:
    items = items_of(rows, sequence)
    return column(
        rows, items.counts(same_item(rows.inside(items), items.flat, wanted.take(items.owners)))
    )


def _index(rows: Rows, sequence: Operand, wanted: Operand, /) -> Operand:
    items = items_of(rows, sequence)
    inner = rows.inside(items)
    places = Items(list, items.lengths, column(inner, items.places()))
    found = places.keep(same_item(inner, items.flat, wanted.take(items.owners)))
    rows.trip(found.lengths == 0)
    return found.at(0)


def fields_of(rows: Rows, mapping: Operand) -> dict[str, Operand]:
    """The entries of dicts that have the same text keys on every row."""
    match as_bundle(opened(rows, mapping)):
        case Bundle(cls, parts, names) if cls is dict:
            return dict(zip(names, parts, strict=True))
    raise unsupported(mapping)


def dict_of(fields: dict[str, Operand]) -> Bundle:
    return Bundle(dict, tuple(fields.values()), tuple(fields))


def _dict(rows: Rows, source: Operand = _NOTHING, /, **named: Operand) -> Operand:
    if source.kind is dict:
        return dict_of(fields_of(rows, source) | named)
    if (pairs := parts_of(rows, source)) is None:
        raise unsupported(source)
    fields = {}
    for pair in pairs:
        if len(parts := parts_of(rows, pair) or ()) != 2 or parts[0].kind is not str:
            raise unsupported(pair)
        fields[constant(parts[0], str)] = parts[1]
    return dict_of(fields | named)


def _view(kind: type) -> Kernel:
    def kernel(rows: Rows, mapping: Operand, /) -> Operand:
        fields = fields_of(rows, mapping)
        keys, values = tuple(map(Constant, fields)), tuple(fields.values())
        pairs = tuple(Bundle(tuple, pair) for pair in zip(keys, values, strict=True))
        return Bundle(kind, {KEYS: keys, VALUES: values, PAIRS: pairs}[kind])

    return kernel


def _set_method(op: numbers.Operator) -> Kernel:
    return lambda rows, ours, theirs, /: set_operation(
        rows, op, ours, theirs if theirs.kind in SETS else to_set(rows, theirs)
    )


FUNCTIONS: dict[Any, Kernel] = {
    list: lambda rows, iterable, /: joined(rows, list, [iterable]),
    tuple: lambda rows, iterable, /: joined(rows, tuple, [iterable]),
    iter: lambda rows, iterable, /: joined(rows, Iterator, [iterable]),
    itertools.chain: lambda rows, /, *iterables: joined(rows, Iterator, iterables),
    set: to_set,
    dict: _dict,
    dict.fromkeys: lambda rows, keys, /: distinct(rows, items_of(rows, keys)).of_kind(KEYS),
    range: _range,
    enumerate: _enumerate,
    zip: _zip,
    itertools.pairwise: _pairwise,
    itertools.combinations: _combinations,
    reversed: _reversed,
    map: _map,
    filter: _filter,
}
METHODS: dict[tuple[type, str], Kernel] = {
    **{(kind, "count"): _count for kind in (list, tuple)},
    **{(kind, "index"): _index for kind in (list, tuple)},
    (dict, "keys"): _view(KEYS),
    (dict, "values"): _view(VALUES),
    (dict, "items"): _view(PAIRS),
    (set, "intersection"): _set_method(operator.and_),
    (set, "difference"): _set_method(operator.sub),
    (set, "union"): _set_method(operator.or_),
}

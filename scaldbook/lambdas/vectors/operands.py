"""The forms that a value takes while a function runs on a batch."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from types import NoneType
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.values import dtypes
from scaldbook.values.cached import cached_property
from scaldbook.values.dtypes import Shape

Mask = NDArray[np.bool_]
Ints = NDArray[np.int64]


MOST_ITEMS = 2**24
"""How many items a batch may make out of nothing, or by copying."""


class Aware:
    """The kind of a datetime with a fixed offset. As a `Bundle` it is (local time, offset)."""


def is_plain_offset(zone: object) -> bool:
    """Whether a time zone is just a fixed offset, with no name that a column would lose."""
    return type(zone) is timezone and repr(zone) == repr(timezone(zone.utcoffset(None)))


class Operand:
    """One Python value for each row. As an `ABC`, it would slow every `isinstance` and `match`."""

    @property
    @abstractmethod
    def kind(self) -> type:
        """The exact type of the values; `object` where kernels cannot look inside them."""

    @abstractmethod
    def take(self, index: Ints) -> "Operand":
        """The rows at `index`. A place that is out of range gives an arbitrary value."""


@dataclass(frozen=True, eq=False)
class Constant(Operand):
    """The same object on every row."""

    value: Any

    @property
    def kind(self) -> type:
        kind = type(self.value)
        if kind is datetime and is_plain_offset(self.value.tzinfo) and not self.value.fold:
            return Aware
        if kind in (datetime, time) and (self.value.tzinfo or self.value.fold):
            return object
        return kind

    def take(self, index: Ints) -> Operand:
        return self


class Absent(Constant):
    """A None that comes from the data. Using it trips rows; it never refuses the function."""


class SetDisplay(Constant):
    """A set written in the function, whose order depends on how CPython builds it."""


NONE, TRUE, FALSE, ZERO, ONE = map(Constant, (None, True, False, 0, 1))
ABSENT = Absent(None)
NO_ITEM = Absent(None)  # What lists that are all empty hold.

SCALARS: dict[type, pl.DataType] = {
    bool: pl.Boolean(),
    int: pl.Int64(),
    float: pl.Float64(),
    str: pl.String(),
    bytes: pl.Binary(),
    date: pl.Date(),
    datetime: pl.Datetime("us"),
    time: pl.Time(),
    timedelta: pl.Duration("us"),
}
_KINDS = {dtype: kind for kind, dtype in SCALARS.items()} | {pl.Datetime("us", "UTC"): Aware}


@dataclass(frozen=True, eq=False)
class Column(Operand):
    """A series in the types of `scaldbook.values`. It alone can hold None among other values."""

    series: pl.Series

    @cached_property
    def kind(self) -> type:
        dtype = self.series.dtype
        match dtypes.shape_of(dtype):
            case Shape.SCALAR:
                return Decimal if isinstance(dtype, pl.Decimal) else _KINDS.get(dtype, object)
            case Shape.RECORD:
                return dtypes.record_class(dtype)
            case shape:
                return {Shape.LIST: list, Shape.DICT: dict, Shape.TUPLE: tuple}.get(shape, object)

    @cached_property
    def has_nulls(self) -> bool:
        return self.series.has_nulls()

    @cached_property
    def array(self) -> Any:
        """Its bools, ints or floats in NumPy, with zero for None."""
        return (
            self.series.fill_null(strategy="zero") if self.has_nulls else self.series
        ).to_numpy()

    def take(self, index: Ints) -> "Column":
        if not (length := len(self.series)):
            return Column(self.series.clear(len(index)))
        places = index.clip(0, length - 1).astype(np.uint32)
        if len(index) > length and self.kind is list:
            _check_size(int(self.series.list.len()[places].cast(pl.Int64).sum()))
        return Column(self.series[places])


class Computed(Column):
    """Bools, ints or floats from NumPy. Most go straight back to it, and never need a series."""

    def __init__(self, array: Any, kind: type) -> None:
        vars(self).update(array=array, kind=kind, has_nulls=False)

    @cached_property
    def series(self) -> pl.Series:
        return pl.Series(self.array)


@dataclass(frozen=True, eq=False)
class Bundle(Operand):
    """Tuples, lists, dicts or records that have the same places on every row."""

    cls: type
    parts: tuple[Operand, ...]
    names: tuple[Any, ...] = ()  # A dict's keys, or a record's fields.

    @property
    def kind(self) -> type:
        return self.cls

    def take(self, index: Ints) -> "Bundle":
        return Bundle(self.cls, tuple(part.take(index) for part in self.parts), self.names)


@dataclass(frozen=True, eq=False)
class Items(Operand):
    """Collections of any length. Each row's items are a run in `store`.

    Rows may share their runs, so that slicing a list or seeing it from a loop copies nothing.
    """

    cls: type
    lengths: Ints
    store: Operand
    shared_at: Ints | None = None  # Where each run starts, unless they lie end to end.
    whole: pl.Series | None = None  # The list column that these came from, if any.

    @property
    def kind(self) -> type:
        return self.cls

    @cached_property
    def flat(self) -> Operand:
        """The items of all rows, end to end."""
        if self.shared_at is None:
            return self.store
        _check_size(self.total)
        return self.store.take(runs(self.shared_at, self.lengths))

    @property
    def _offsets(self) -> Ints:
        return self.starts if self.shared_at is None else self.shared_at

    def at(self, places: Ints | int) -> Operand:
        """One item of each row."""
        return self.store.take(self._offsets + places)

    @cached_property
    def starts(self) -> Ints:
        """Where each row starts in `flat`."""
        return _starts(self.lengths)

    @cached_property
    def total(self) -> int:
        return int(self.lengths.sum())

    @cached_property
    def owners(self) -> Ints:
        """Each item's row."""
        if self.lengths.max(initial=0) <= 1:
            return np.flatnonzero(self.lengths > 0)
        return np.arange(len(self.lengths)).repeat(self.lengths)

    def places(self) -> Ints:
        """Each item's place in its row."""
        return runs(np.zeros_like(self.lengths), self.lengths)

    def counts(self, mask: Mask) -> Ints:
        """How many of each row's items are in the mask."""
        return np.diff(count_before(mask, np.append(self.starts, self.total)))

    def sums(self, values: Ints) -> Ints:
        """For each row, the sum of its items' values."""
        running = np.zeros(len(values) + 1, np.int64)
        values.cumsum(out=running[1:])  # It may wrap around; differences hold.
        return np.diff(running.take(np.append(self.starts, self.total)))

    def keep(self, mask: Mask) -> "Items":
        if mask.all():
            return self
        lengths = self.counts(mask)
        if isinstance(self.flat, Column):
            return Items(self.cls, lengths, Column(self.flat.series.filter(pl.Series(mask))))
        return Items(self.cls, lengths, self.flat.take(np.flatnonzero(mask)))

    def cut(self, first: Ints | int, lengths: Ints, step: int = 1) -> "Items":
        """For each row, `lengths` items from its place `first`."""
        if step == 1:
            return Items(self.cls, lengths, self.store, self._offsets + first)
        _check_size(int(lengths.sum()))
        return Items(self.cls, lengths, self.store.take(runs(self._offsets + first, lengths, step)))

    def of_kind(self, cls: type) -> "Items":
        return replace(self, cls=cls)

    def take(self, index: Ints) -> "Items":
        if not len(self.lengths):
            return Items(self.cls, np.zeros_like(index), self.store, np.zeros_like(index))
        offsets, lengths = (each.take(index, mode="clip") for each in (self._offsets, self.lengths))
        return Items(self.cls, lengths, self.store, offsets)


@dataclass(frozen=True, eq=False)
class Mixed(Operand):
    """Values whose type differs from row to row: a case of one type for each disjoint mask."""

    cases: tuple[tuple[Mask, Operand], ...]

    @property
    def kind(self) -> type:
        return object

    def take(self, index: Ints) -> "Mixed":
        def taken(mask: Mask) -> Mask:
            return mask.take(index, mode="clip") if len(mask) else np.zeros(len(index), bool)

        return Mixed(tuple((taken(mask), case.take(index)) for mask, case in self.cases))


def _check_size(items: int) -> None:
    """A last resort, which leaves the whole batch to Python. Guards usually act before it."""
    if items > 4 * MOST_ITEMS:
        raise MemoryError(f"{items} items are too many to copy.")


def runs(starts: Ints, lengths: Ints, step: Ints | int = 1) -> Ints:
    """`start, start + step, ...` for each start and length, end to end."""
    result: Ints = np.arange(lengths.sum())
    result *= step if isinstance(step, int) else step.repeat(lengths)
    result += (starts - _starts(lengths) * step).repeat(lengths)
    return result


def count_before(flags: Mask, places: Ints) -> Ints:
    """`[flags[:place].sum() for place in places]`, from 64 flags at a time."""
    packed = np.packbits(flags, bitorder="little")
    groups = np.append(packed, np.zeros(8 - len(packed) % 8, np.uint8)).view("<u8")
    through = np.bitwise_count(groups).cumsum(dtype=np.int64)
    later = np.bitwise_count(groups.take(places >> 6) >> (places & 63).view(np.uint64))
    counts: Ints = through.take(places >> 6) - later
    return counts


def _starts(lengths: Ints) -> Ints:
    starts: Ints = lengths.cumsum() - lengths
    return starts


def cases_of(operand: Operand) -> list[Operand]:
    return [case for _, case in operand.cases] if isinstance(operand, Mixed) else [operand]


def within(operand: Operand) -> Iterator[Operand]:
    """The operand, and all that it is made of."""
    yield operand
    match operand:
        case Bundle(parts=parts):
            for part in parts:
                yield from within(part)
        case Items(store=store):
            yield from within(store)
        case Mixed(cases):
            for _, case in cases:
                yield from within(case)


def python_type(operand: Operand) -> type:
    if isinstance(operand, Constant):
        return type(operand.value)
    return datetime if operand.kind is Aware else operand.kind


def type_name(operand: Operand) -> str:
    if isinstance(operand, Mixed):
        return " | ".join(dict.fromkeys(type_name(case) for _, case in operand.cases))
    if isinstance(operand, Column) and getattr(operand.series.dtype, "time_zone", None):
        return "datetime with a zone"
    return "None" if operand.kind is NoneType else python_type(operand).__name__

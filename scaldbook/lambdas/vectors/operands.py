"""The forms that a value takes while a function runs on a batch."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from functools import cached_property
from types import NoneType
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.values import dtypes
from scaldbook.values.dtypes import Shape

Mask = NDArray[np.bool_]
Ints = NDArray[np.int64]


class Aware:
    """The kind of a datetime with a fixed offset. As a `Bundle` it is (local time, offset)."""


class Operand(ABC):
    """One Python value for each row."""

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
        if kind is datetime and type(self.value.tzinfo) is timezone and not self.value.fold:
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

    def take(self, index: Ints) -> "Column":
        if not (length := len(self.series)):
            return Column(self.series.clear(len(index)))
        return Column(self.series[index.clip(0, length - 1).astype(np.uint32)])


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
    """Collections of any length. `flat` holds the items of all rows, end to end."""

    cls: type
    lengths: Ints
    flat: Operand
    whole: pl.Series | None = None  # The list column that these came from, if any.

    @property
    def kind(self) -> type:
        return self.cls

    @cached_property
    def starts(self) -> Ints:
        return _starts(self.lengths)

    @cached_property
    def total(self) -> int:
        return int(self.lengths.sum())

    @cached_property
    def owners(self) -> Ints:
        """Each item's row."""
        return np.arange(len(self.lengths)).repeat(self.lengths)

    def places(self) -> Ints:
        """Each item's place in its row."""
        return runs(np.zeros_like(self.lengths), self.lengths)

    def counts(self, mask: Mask) -> Ints:
        """How many of each row's items are in the mask."""
        return np.bincount(self.owners[mask], minlength=len(self.lengths))

    def keep(self, mask: Mask) -> "Items":
        if mask.all():
            return self
        dropped = np.flatnonzero(~mask)
        owners = (self.starts + self.lengths).searchsorted(dropped, side="right")
        lengths = self.lengths - np.bincount(owners, minlength=len(self.lengths))
        if isinstance(self.flat, Column):
            return Items(self.cls, lengths, Column(self.flat.series.filter(pl.Series(mask))))
        return Items(self.cls, lengths, self.flat.take(np.flatnonzero(mask)))

    def cut(self, first: Ints | int, lengths: Ints, step: int = 1) -> "Items":
        """For each row, `lengths` items from its place `first`."""
        return Items(self.cls, lengths, self.flat.take(runs(self.starts + first, lengths, step)))

    def of_kind(self, cls: type) -> "Items":
        return Items(cls, self.lengths, self.flat, self.whole)

    def take(self, index: Ints) -> "Items":
        if not len(self.lengths):
            return Items(self.cls, np.zeros_like(index), self.flat)
        starts, lengths = (each.take(index, mode="clip") for each in (self.starts, self.lengths))
        return Items(self.cls, lengths, self.flat.take(runs(starts, lengths)))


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


def runs(starts: Ints, lengths: Ints, step: Ints | int = 1) -> Ints:
    """`start, start + step, ...` for each start and length, end to end."""
    result: Ints = np.arange(lengths.sum())
    result *= step if isinstance(step, int) else step.repeat(lengths)
    result += (starts - _starts(lengths) * step).repeat(lengths)
    return result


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
        case Items(flat=flat):
            yield from within(flat)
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

"""The one type that a column has in a set operation or in VALUES."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from scaldbook.errors import PlanError
from scaldbook.plan.meeting import Meeting, Offer
from scaldbook.plan.origin import Origin
from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.kernels.casts import cast_any
from scaldbook.queries.scalars.kinds import BIGINT, DOUBLE, NULL, VARCHAR, MismatchError
from scaldbook.queries.scalars.table import RowsError
from scaldbook.values import dtypes
from scaldbook.values.codec import to_column, to_values


@dataclass(frozen=True)
class SetTypes(Meeting):
    """Text meets only text, so that no value's meaning changes."""

    names: tuple[str, ...]  # Of the fields, for errors.
    origin: Origin

    def offers(self, column: pl.Series) -> set[Offer]:
        return {Offer(dtype, bool(column.count())) for dtype in _types_of(column)}

    def is_told(self, offers: Collection[Offer]) -> bool:
        return any(each.has_values and not _is_vague(each.dtype) for each in offers)

    def chosen(self, field: str, offers: Collection[Offer]) -> pl.DataType:
        """A column of NULLs widens the type if it can, and is no obstacle if it cannot."""
        dtype = self._common(field, [each.dtype for each in offers if each.has_values])
        for other in sorted((each.dtype for each in offers if not each.has_values), key=str):
            with suppress(MismatchError):
                dtype = dtype if dtype == NULL else _common([dtype, other], reads_text=False)
        return dtype

    def converted(self, column: pl.Series, dtype: pl.DataType) -> pl.Series:
        if column.dtype == dtype or dtype == dtypes.OBJECT:
            return column
        if not column.count():
            return column if dtype == NULL else cast_any(dtypes.nulls(len(column)), dtype)
        wider = self._common(column.name, [dtype, *(own := _types_of(column))])
        if not all(_compare_alike(*pair) for pair in _leaves(dtype, wider)):
            found = f"starts as {kinds.name_of(dtype)}, but later holds {kinds.name_of(wider)}"
            raise self._refusal(column.name, found)
        try:
            return column if own == {wider} else cast_any(column, wider, rounds=False)
        except RowsError as error:
            raise self._refusal(column.name, f"has a value that {error.reason}") from None

    def _common(self, field: str, types: Sequence[pl.DataType]) -> pl.DataType:
        try:
            return _common(types, reads_text=False)
        except MismatchError:
            raise self._refusal(field, f"holds {_listed(types)}") from None

    def _refusal(self, field: str, found: str) -> PlanError:
        name = self.names[self.fields.index(field)]
        return PlanError(
            f"The column {name!r} of this {self.origin.verb} {found}. CAST it to one type.",
            self.origin.place,
        )


@dataclass(frozen=True)
class NullTypes(Meeting):
    """Gives a batch of NULLs the type of the field's other rows, and changes no value."""

    searches: bool
    """Whether to read on past an input's first partition, for a value."""

    def is_told(self, offers: Collection[Offer]) -> bool:
        return any(each.has_values or each.dtype != NULL or not self.searches for each in offers)

    def offers(self, column: pl.Series) -> set[Offer]:
        return {Offer(column.dtype, bool(column.count()))}

    def chosen(self, field: str, offers: Collection[Offer]) -> pl.DataType:
        types = {each.dtype for each in offers} - {NULL}
        return types.pop() if len(types) == 1 else NULL

    def converted(self, column: pl.Series, dtype: pl.DataType) -> pl.Series:
        return pl.Series(dtype=dtype).clear(len(column)) if column.dtype == NULL else column


def in_one_type(values: Sequence[Any]) -> list[Any]:
    """A column of VALUES, in which text is read as what it meets. Raises a `ValueError`."""
    types = _types_of(column := to_column(list(values)))
    try:
        return to_values(cast_any(column, _common(types, reads_text=True), rounds=False))
    except (MismatchError, RowsError):
        raise ValueError(f"holds {_listed(types)}") from None


def _types_of(column: pl.Series) -> set[pl.DataType]:
    """Those of its rows."""
    if isinstance(column.dtype, pl.List):
        return set(map(pl.List, _types_of(dtypes.items_of(column)[0])))
    if not kinds.is_mixed((column := kinds.standard(column)).dtype, deeply=True):
        return {column.dtype}
    firsts = kinds.type_codes(column, deeply=True).arg_unique()
    return {kinds.unmixed(column.slice(row, 1)).dtype for row in firsts} or {NULL}


def _common(types: Collection[pl.DataType], reads_text: bool) -> pl.DataType:
    """Python's objects, and structs of several shapes, stay as they are."""
    types = sorted(set(types) - {NULL}, key=str)
    try:
        dtype = kinds.common(types)
    except MismatchError:
        if all(kinds.is_struct(_item_of(each)) or _is_vague(each) for each in types):
            return dtypes.OBJECT
        raise
    leaves = (pair for each in types for pair in _leaves(each, dtype))
    if not reads_text and any(own == VARCHAR != to for own, to in leaves):
        raise MismatchError
    return dtype


def _item_of(dtype: pl.DataType) -> pl.DataType:
    return _item_of(dtypes.inner_types(dtype)[0]) if isinstance(dtype, pl.List) else dtype


def _leaves(own: pl.DataType, to: pl.DataType) -> Iterator[tuple[pl.DataType, pl.DataType]]:
    """The flat types that a conversion changes."""
    if own == to or kinds.is_mixed(to):
        return
    if not own.is_nested():
        yield own, to
    for pair in zip(dtypes.inner_types(own), dtypes.inner_types(to), strict=False):
        yield from _leaves(*pair)


def _compare_alike(narrow: pl.DataType, wide: pl.DataType) -> bool:
    """Whether values that have one of the types are equal to themselves in the other."""
    return narrow in (NULL, BIGINT) or (narrow.is_decimal() and wide != DOUBLE)


def _is_vague(dtype: pl.DataType) -> bool:
    return dtype == NULL or any(map(_is_vague, dtypes.inner_types(dtype)))


def _listed(types: Collection[pl.DataType]) -> str:
    return " and ".join(sorted({kinds.name_of(each) for each in types if each != NULL}))

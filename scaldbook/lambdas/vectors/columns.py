"""Series to operands, and back."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timezone
from typing import Any

import numpy as np
import polars as pl

from scaldbook.lambdas.refusal import UnsupportedError
from scaldbook.lambdas.vectors.merging import listed
from scaldbook.lambdas.vectors.operands import (
    ABSENT,
    Aware,
    Bundle,
    Column,
    Constant,
    Items,
    Mask,
    Mixed,
    Operand,
    SetDisplay,
    type_name,
)
from scaldbook.lambdas.vectors.rows import Rows, to_mask
from scaldbook.values import classes, dtypes
from scaldbook.values.codec import to_column, to_values
from scaldbook.values.merge import concat_columns

_LONG_TEXT = 1024  # Bytes.
_FEW_ITEMS = 16


def read(rows: Rows, series: pl.Series) -> Operand:
    """A column from outside, in the one type that kernels know for its values."""
    series = dtypes.widened(series.alias("").rechunk())  # Polars reads some names as patterns.
    dtype = series.dtype
    if dtype == pl.Null:
        return ABSENT
    if dtype == dtypes.NUMBER:
        ints, floats = dtypes.parts_of(series)
        is_float = to_mask(floats.is_not_null())
        return Mixed(((~is_float, Column(ints)), (is_float, Column(floats))))
    if dtype.is_integer() and dtype != pl.Int64:
        narrow = series.cast(pl.Int64, strict=False)
        rows.trip(narrow.is_null() & series.is_not_null())
        return Column(narrow)
    if isinstance(dtype, pl.Datetime | pl.Duration) and dtype.time_unit != "us":
        if (finer := dtypes.finer_than_python(series)) is not None:
            rows.trip(finer)
        return Column(series.dt.cast_time_unit("us"))
    if isinstance(dtype, pl.Decimal):
        return Column(series.cast(pl.Decimal(38, dtype.scale)))
    if dtype == pl.Time:
        return Column((series.to_physical() // 1000 * 1000).cast(pl.Time))
    return Column(series)


def opened(rows: Rows, operand: Operand) -> Operand:
    """A column of lists as `Items`, and one of structs as a `Bundle`. Rows with None trip."""
    if not isinstance(operand, Column) or operand.kind is object:
        return operand
    series, kind = operand.series, operand.kind
    if kind is list:
        rows.need(operand)
        flat, sizes = dtypes.items_of(series)
        lengths = (sizes.fill_null(0) if sizes.has_nulls() else sizes).to_numpy().astype(np.int64)
        inner = rows.inside(Items(list, lengths, ABSENT))
        items = read(inner, flat)
        unchanged = isinstance(items, Column) and items.series.dtype == flat.dtype != pl.Time
        return Items(list, lengths, items, whole=series if unchanged else None)
    if isinstance(series.dtype, pl.Struct):
        rows.need(operand)
        names = series.struct.fields if kind is dict else classes.record_fields(kind)
        parts = [read(rows, part) for part in dtypes.parts_of(series)]
        return Bundle(kind, tuple(parts), tuple(names))
    return operand


def spread(rows: Rows, items: Items, operand: Operand) -> Operand:
    """Each row's value, once for each of its items, at a cost that does not grow with its size."""
    match operand:
        case Constant():
            return operand
        case Column() if operand.kind is str and items.lengths.max(initial=0) <= 1:
            pass  # A filter, which reads no text twice.
        case Bundle(cls, parts, names):
            return Bundle(cls, tuple(spread(rows, items, part) for part in parts), names)
        case Column(series) if operand.kind is not object and _holds_lists(series.dtype):
            present = to_mask(series.is_not_null())
            value = spread(rows, items, opened(rows.where(present), operand))
            present = present.repeat(items.lengths)
            return Mixed(((present, value), (~present, ABSENT)))
        case Column(series) if operand.kind is str:  # Kernels would read all of it for each item.
            sizes = series.str.len_bytes().fill_null(0).to_numpy()
            rows.trip((sizes > _LONG_TEXT) & (items.lengths > _FEW_ITEMS))
            rows.room_for(sizes * items.lengths // _FEW_ITEMS)
            operand = Column(blanked(series, rows.live()))
    return operand.take(items.owners)


def _holds_lists(dtype: pl.DataType) -> bool:
    return dtypes.shape_of(dtype) is dtypes.Shape.LIST or any(
        map(_holds_lists, dtypes.inner_types(dtype))
    )


def blanked(series: pl.Series, keep: Mask | None) -> pl.Series:
    """The series with None outside the mask."""
    if keep is None or keep.all():
        return series
    if series.dtype.is_nested():
        return dtypes.keep_where(pl.Series(keep), series)
    return series.zip_with(pl.Series(keep), pl.Series(values=[None], dtype=series.dtype))


def write(operand: Operand, count: int) -> pl.Series:
    """The column that `to_values` reads as these values."""
    match operand:
        case Column(series):
            return series
        case Constant(value) if _is_data(operand):
            return to_column([value]).new_from_index(0, count)
        case Mixed(cases):
            return _write_mixed(cases, count)
        case Items(cls, whole=pl.Series() as whole) if cls is list:
            return whole
        case Items(cls, lengths) if cls is list:
            return dtypes.list_of(write(operand.flat, operand.total), pl.Series(lengths))
        case Items(cls) if cls is tuple:
            return _write_tuples(operand, count)
        case Bundle(cls, parts) if cls is list:
            return write(listed(list, parts, count), count)
        case Bundle(cls, parts, names):
            return _write_bundle(cls, [write(part, count) for part in parts], names, count)
    raise _no_column(type_name(operand))


def _no_column(name: str) -> UnsupportedError:
    return UnsupportedError(f"gives a value of type {name}, which has no column form")


def _is_data(constant: Constant) -> bool:
    return not isinstance(constant, SetDisplay) and not isinstance(constant.value, Iterator)


def _write_bundle(cls: type, parts: list[pl.Series], names: Sequence[Any], count: int) -> pl.Series:
    if cls in (tuple, dict) and not parts:
        return write(Constant(cls()), count)
    if cls is tuple:
        return dtypes.tuple_of(parts)
    if cls is dict:
        if all(name.isprintable() for name in names):
            return dtypes.struct_of(names, parts)
        raise UnsupportedError("gives a dict with a key that cannot name a field")
    if cls is Aware:
        return _write_aware(*parts)
    if names and classes.id_of(cls):
        return dtypes.record_of(cls, parts)
    raise _no_column(cls.__name__)


def _write_aware(local: pl.Series, offsets: pl.Series) -> pl.Series:
    if not offsets.to_physical().cast(pl.Boolean).any():
        return local.to_physical().cast(pl.Datetime("us", "UTC"))
    pairs: Iterator[tuple[datetime | None, Any]] = zip(local, offsets, strict=True)
    return to_column(
        [None if t is None or by is None else t.replace(tzinfo=timezone(by)) for t, by in pairs]
    )


def _write_tuples(items: Items, count: int) -> pl.Series:
    flat = write(items.flat, items.total)
    width = int(items.lengths[0]) if count else 0
    if width and (items.lengths == width).all():
        return dtypes.tuple_of([flat.gather_every(width, place) for place in range(width)])
    return to_column(list(map(tuple, to_values(dtypes.list_of(flat, pl.Series(items.lengths))))))


def _write_mixed(cases: Sequence[tuple[Mask, Operand]], count: int) -> pl.Series:
    written = [(mask, write(case, count)) for mask, case in cases]
    filled = [(mask, column) for mask, column in written if column.dtype != pl.Null and mask.any()]
    if len(filled) <= 1:
        mask, column = (filled or written)[0]
        return blanked(column, mask)
    by_type = {column.dtype: (column, mask) for mask, column in filled}
    if len(filled) == 2 and by_type.keys() == {pl.Int64(), pl.Float64()}:
        return dtypes.number_of(blanked(*by_type[pl.Int64()]), blanked(*by_type[pl.Float64()]))
    pieces = [column.filter(pl.Series(mask)) for mask, column in filled]
    places = np.concatenate([np.flatnonzero(mask) for mask, _ in filled])
    order = np.full(count, len(places))
    order[places] = np.arange(len(places))
    return concat_columns([*pieces, pieces[0].clear(1)]).gather(order)

"""Python values to a column and back.

Law: `to_values(to_column(values))` equals `values`, with the same types at every depth.
"""

import io
import pickle
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import accumulate, chain, pairwise, repeat
from operator import attrgetter, itemgetter
from types import NoneType
from typing import Any

import cloudpickle
import numpy as np
import polars as pl

from scaldbook.values import classes, dtypes
from scaldbook.values.dtypes import Shape
from scaldbook.values.frames import views_of

_DEEPEST = 12  # Values nested deeper are pickled, which also handles cycles.
_WIDEST = 256  # Longer tuples and dicts are data rather than records.
_FEW = 8
_LARGE_BYTES = 1024
_SIMPLE: dict[type, type[pl.DataType]] = {
    bool: pl.Boolean,
    int: pl.Int64,
    float: pl.Float64,
    str: pl.String,
    bytes: pl.Binary,
}
_WORTH_PYARROW = 10_000
_LONGEST_DURATION = timedelta(microseconds=2**63 - 1)


def to_column(values: Sequence[Any], _depth: int = 0) -> pl.Series:
    """A column of the narrowest type that holds every value as it is."""
    types = set(map(type, values))
    has_none = NoneType in types
    types.discard(NoneType)
    if not types:
        return dtypes.nulls(len(values))
    column = None
    if types == {int, float}:
        column = _numbers(values)
    elif len(types) == 1 and (cls := types.pop()) in _SIMPLE:
        column = _simple(values, _SIMPLE[cls])
    elif not types and _depth < _DEEPEST:
        present = [value for value in values if value is not None] if has_none else values
        column = _compound(cls, present, _depth + 1)
        if column is not None and has_none:
            mask = pl.Series([value is not None for value in values])
            column = column.gather(dtypes.keep_where(mask, mask.cum_sum().cast(pl.Int64) - 1))
    return _objects(values) if column is None else column


def _simple(values: Sequence[Any], dtype: type[pl.DataType]) -> pl.Series | None:
    try:
        return pl.Series(values=values, dtype=dtype)
    except (OverflowError, TypeError, UnicodeError):  # An int past 64 bits; a lone surrogate.
        return None


def _numbers(values: Sequence[Any]) -> pl.Series | None:
    ints = _simple([value if type(value) is int else None for value in values], pl.Int64)
    floats = pl.Series([v if type(v) is float else None for v in values], dtype=pl.Float64)
    return None if ints is None else dtypes.number_of(ints, floats)


def _compound(cls: type, values: Sequence[Any], depth: int) -> pl.Series | None:
    """A column for values of one class, with no None among them, if some type fits them all."""

    def parts(
        getter: Callable[[Any], Callable[[Any], Any]], keys: Sequence[Any]
    ) -> list[pl.Series]:
        return [to_column(list(map(getter(key), values)), depth) for key in keys]

    first = values[0]
    if cls is list:
        items = to_column(list(chain.from_iterable(values)), depth)
        return dtypes.list_of(items, pl.Series(list(map(len, values))))
    if cls is tuple:
        regular = 0 < len(first) <= _WIDEST and len(set(map(len, values))) == 1
        return dtypes.tuple_of(parts(itemgetter, range(len(first)))) if regular else None
    if cls is dict:
        keys = tuple(first)
        regular = 0 < len(keys) <= _WIDEST and all(map(_is_field_name, keys))
        regular = regular and all(map(keys.__eq__, map(tuple, values)))
        return dtypes.struct_of(keys, parts(itemgetter, keys)) if regular else None
    if (names := classes.record_fields(cls)) and classes.id_of(cls):
        regular = _holds_only(names, values)
        return dtypes.record_of(cls, parts(attrgetter, names)) if regular else None
    return _scalars(cls, values)


def _is_field_name(key: object) -> bool:
    return type(key) is str and key.isprintable()


def _holds_only(names: Sequence[str], records: Sequence[Any]) -> bool:
    """Whether the records' fields are all of their state."""
    cls = type(records[0])
    if issubclass(cls, tuple):
        return not any(map(getattr, records, repeat("__dict__"), repeat(None)))
    if any(base.__module__ == "builtins" for base in cls.__mro__[:-1]):
        return False
    if hasattr(records[0], "__dict__"):
        expected = set(names)
        return all(vars(record).keys() == expected for record in records)
    slots = {slot for base in cls.__mro__ for slot in vars(base).get("__slots__", ())}
    return slots == set(names) and all(hasattr(r, name) for r in records for name in names)


def _temporal(values: Sequence[Any], dtype: pl.DataType) -> pl.Series:
    """pyarrow converts these several times as fast as Polars, but first imports pandas."""
    if len(values) < _WORTH_PYARROW:
        return pl.Series(values=values, dtype=dtype)
    import pyarrow as pa

    arrow_type = pa.time64("us") if dtype == pl.Time else pl.Series(dtype=dtype).to_arrow().type
    return pl.Series(pa.array(values, arrow_type))


def _scalars(cls: type, values: Sequence[Any]) -> pl.Series | None:
    if cls is date:
        return _temporal(values, pl.Date())
    if cls is datetime or cls is time:
        zones = set(map(id, map(attrgetter("tzinfo"), values)))
        if any(map(attrgetter("fold"), values)):
            return None
        if zones == {id(None)}:
            return _temporal(values, pl.Time() if cls is time else pl.Datetime("us"))
        if zones == {id(UTC)} and cls is datetime:
            return _temporal(values, pl.Datetime("us", "UTC"))
    if cls is timedelta and max(map(abs, (min(values), max(values)))) <= _LONGEST_DURATION:
        return pl.Series(values=values, dtype=pl.Duration("us"))
    if cls is Decimal:
        forms = [value.as_tuple() for value in values]
        exponent = forms[0].exponent
        if (
            isinstance(exponent, int)
            and -38 <= exponent <= 0
            and all(
                form.exponent == exponent and len(form.digits) <= 38 and (value or not form.sign)
                for form, value in zip(forms, values, strict=True)
            )
        ):
            return pl.Series(values=values, dtype=pl.Decimal(38, -exponent))
    return None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes a cell's class as its name, so that no row carries a class's code."""

    def reducer_override(self, obj: object) -> Any:
        if isinstance(obj, type) and classes.is_registered(obj):
            return classes.by_id, (classes.id_of(obj),)
        return super().reducer_override(obj)


def pickled(value: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


def _objects(values: Sequence[Any]) -> pl.Series:
    buffer = io.BytesIO()
    pickler = _Pickler(buffer)

    def dumps(value: object) -> bytes:
        buffer.seek(0)
        buffer.truncate()
        pickler.clear_memo()
        pickler.dump(value)
        return buffer.getvalue()

    data = pl.Series([None if v is None else dumps(v) for v in values], dtype=pl.Binary)
    return dtypes.struct_of([dtypes.PICKLE], [data], data.is_not_null())


def to_values(column: pl.Series) -> list[Any]:
    """The column's values as Python objects, made anew at each call."""
    column = column.alias("")  # A Series method takes a name such as "^a$" for a pattern.
    shape = dtypes.shape_of(column.dtype)
    if shape is Shape.SCALAR:
        return _scalar_values(column)
    if not column.has_nulls():
        return _present_values(shape, column)
    values = iter(_present_values(shape, column.drop_nulls()))
    return [next(values) if present else None for present in column.is_not_null().to_list()]


def _scalar_values(column: pl.Series) -> list[Any]:
    dtype = column.dtype
    if (finer := dtypes.finer_than_python(column)) is not None:
        coarse = _scalar_values(column.dt.cast_time_unit("us"))
        exact = iter(column.filter(finer).to_arrow().to_pylist())  # As pandas' types.
        return [next(exact) if fine else value for value, fine in zip(coarse, finer, strict=True)]
    if isinstance(dtype, pl.Datetime) and dtype.time_zone == "UTC":
        naive = _scalar_values(column.dt.replace_time_zone(None))
        return [value and value.replace(tzinfo=UTC) for value in naive]
    if dtype in (pl.Date, pl.Datetime("us")) and len(column) > _FEW:
        # NumPy is several times as fast, but gives an int for a year that Python lacks.
        values: list[Any] = column.to_numpy().tolist()
        if int not in set(map(type, values)):
            return values
    return column.to_list()


def _present_values(shape: Shape, column: pl.Series) -> list[Any]:
    if shape is Shape.LIST:
        flat, lengths = dtypes.items_of(column)
        items = to_values(flat)
        return [items[a:b] for a, b in pairwise(accumulate(lengths.to_list(), initial=0))]
    if shape is Shape.OBJECT:
        return _unpickled(dtypes.parts_of(column)[0])
    parts = [to_values(part) for part in dtypes.parts_of(column)]
    rows = zip(*parts, strict=True) if parts else repeat((), len(column))
    match shape:
        case Shape.NUMBER:
            return [real if whole is None else whole for whole, real in zip(*parts, strict=True)]
        case Shape.TUPLE:
            return list(rows)
        case Shape.RECORD:
            return list(map(_record_maker(dtypes.record_class(column.dtype)), rows))
        case _:
            return list(map(dict, map(zip, repeat(column.struct.fields), rows)))


def _unpickled(pickles: pl.Series) -> list[Any]:
    """Rows that were repeated from one large object share it again, as they would in Python."""
    if pickles.estimated_size() <= _LARGE_BYTES * len(pickles):
        return list(map(pickle.loads, pickles.to_list()))
    views = views_of(pickles.rechunk()).view("V16").ravel()
    _, firsts, owners = np.unique(views, return_index=True, return_inverse=True)
    objects = list(map(pickle.loads, pickles.gather(firsts).to_list()))
    return [objects[owner] for owner in owners.tolist()]


def cheap_to_repeat(column: pl.Series) -> pl.Series:
    """A large list or record as an object, which repeats without being copied."""
    large = column.estimated_size() > _LARGE_BYTES * len(column) and column.dtype.is_nested()
    return _objects(to_values(column)) if large and column.dtype != dtypes.OBJECT else column


def _record_maker(cls: type) -> Callable[[tuple[Any, ...]], Any]:
    """Rebuilds a record as pickle does: its `__init__` ran once already."""
    if issubclass(cls, tuple):
        return lambda row: tuple.__new__(cls, row)
    names = classes.record_fields(cls)

    def make(row: tuple[Any, ...]) -> Any:
        record: object = object.__new__(cls)
        for name, value in zip(names, row, strict=True):
            object.__setattr__(record, name, value)
        return record

    return make


def to_rows(frame: pl.DataFrame) -> list[tuple[Any, ...]]:
    if not frame.width:
        return [()] * frame.height
    return list(zip(*map(to_values, frame.get_columns()), strict=True))

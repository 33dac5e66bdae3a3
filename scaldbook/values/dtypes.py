"""The column types for Python values that Arrow has no type for.

Each is a struct whose field names start with a mark, so the dtype alone says how to read a column,
at any depth and in any process. A plain struct holds dicts. A null is None in every type.
"""

from collections.abc import Sequence
from enum import Enum, auto

import polars as pl

from scaldbook.values import classes
from scaldbook.values.frames import NEWEST

MARK = "\x01"
EXACT_IN_FLOAT = 2**53
"""A float holds every int up to this."""

PICKLE = MARK + "pickle"
OBJECT = pl.Struct({PICKLE: pl.Binary})
"""Any picklable value."""

INT, FLOAT = MARK + "int", MARK + "float"
NUMBER = pl.Struct({INT: pl.Int64, FLOAT: pl.Float64})
"""Ints mixed with floats. A row holds one of the two fields."""


class Shape(Enum):
    """What the values of a column are."""

    SCALAR = auto()
    LIST = auto()
    DICT = auto()
    TUPLE = auto()
    RECORD = auto()  # Instances of one named tuple or dataclass.
    NUMBER = auto()
    OBJECT = auto()


def shape_of(dtype: pl.DataType) -> Shape:
    if isinstance(dtype, pl.List | pl.Array):
        return Shape.LIST
    if not isinstance(dtype, pl.Struct):
        return Shape.SCALAR
    first = dtype.fields[0].name if dtype.fields else ""
    if not first.startswith(MARK):
        return Shape.DICT
    marked = {PICKLE: Shape.OBJECT, INT: Shape.NUMBER, place_name(0): Shape.TUPLE}
    return marked.get(first, Shape.RECORD)


def inner_types(dtype: pl.DataType) -> list[pl.DataType]:
    """The types directly inside a nested type."""
    if isinstance(dtype, pl.List | pl.Array):
        return [pl.Schema({"": dtype.inner})[""]]
    return pl.Schema(dtype.to_schema()).dtypes() if isinstance(dtype, pl.Struct) else []


def is_pattern(name: str) -> bool:
    """Polars takes such a name for a regular expression, even in a method of a series."""
    return name.startswith("^") and name.endswith("$")


def is_plain(dtype: pl.DataType) -> bool:
    """Whether the type means the same to any Arrow reader."""
    return shape_of(dtype) in (Shape.SCALAR, Shape.LIST, Shape.DICT) and all(
        map(is_plain, inner_types(dtype))
    )


def struct_of(
    names: Sequence[str], parts: Sequence[pl.Series], present: pl.Series | None = None
) -> pl.Series:
    """A struct column that is None where `present` is false."""
    column = pl.DataFrame(dict(zip(names, parts, strict=True))).to_struct()
    return column if present is None else keep_where(present, column)


def keep_where(present: pl.Series, column: pl.Series) -> pl.Series:
    """The column, with None where `present` is false."""
    return column if present.all() else pl.select(pl.when(present).then(column)).to_series()


def parts_of(column: pl.Series) -> list[pl.Series]:
    """The fields of a struct column, in order."""
    parts = column.struct.unnest().get_columns()
    return [part.alias("") if is_pattern(part.name) else part for part in parts]


def place_name(place: int) -> str:
    """The name of a tuple's place in its struct."""
    return f"{MARK}{place}"


def tuple_of(parts: Sequence[pl.Series], present: pl.Series | None = None) -> pl.Series:
    """A column of tuples with one or more places."""
    return struct_of(list(map(place_name, range(len(parts)))), parts, present)


def record_of(cls: type, parts: Sequence[pl.Series], present: pl.Series | None = None) -> pl.Series:
    """A column of `cls`, from one part for each of `classes.record_fields(cls)`."""
    tag = f"{MARK}{classes.id_of(cls)}{MARK}"
    return struct_of([tag + name for name in classes.record_fields(cls)], parts, present)


def record_class(dtype: pl.DataType) -> type:
    assert isinstance(dtype, pl.Struct)
    return classes.by_id(dtype.fields[0].name.split(MARK)[1])


def number_of(ints: pl.Series, floats: pl.Series) -> pl.Series:
    """A column of ints and floats, from two columns of which at most one holds each row."""
    if floats.null_count() == len(floats):
        return ints
    if ints.null_count() == len(ints):
        return floats
    return struct_of([INT, FLOAT], [ints, floats], ints.is_not_null() | floats.is_not_null())


def list_of(items: pl.Series, lengths: pl.Series) -> pl.Series:
    """A list column that deals `items` out by `lengths`. A null length gives None."""
    import pyarrow as pa

    if items.is_empty():  # Arrow rejects an empty slice that has an offset.
        items = pl.Series(dtype=items.dtype)
    offsets = pl.concat([pl.Series([0]), lengths.cast(pl.Int64).fill_null(0).cum_sum()])
    lists = pa.LargeListArray.from_arrays(
        offsets.to_arrow(),
        items.to_arrow(compat_level=NEWEST),
        mask=lengths.is_null().to_arrow() if lengths.has_nulls() else None,
    )
    return pl.Series(lists)


def items_of(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The inverse of `list_of`: a list column's items, and its lengths."""
    if isinstance(column.dtype, pl.Array):
        column = column.arr.to_list()
    return column.explode(empty_as_null=False, keep_nulls=False), column.list.len()


def nulls(length: int) -> pl.Series:
    return pl.Series(dtype=pl.Null).clear(length)


def widened(column: pl.Series) -> pl.Series:
    """The same values in the type that `to_column` would give them, for computing with.

    Files bring narrow numbers and categories. They keep those types until a step computes.
    """
    dtype = column.dtype
    if dtype == pl.Int64 or dtype == pl.Float64 or dtype == pl.String:
        return column
    if dtype.is_float():
        return column.cast(pl.Float64)
    if isinstance(dtype, pl.Categorical | pl.Enum):
        return column.cast(pl.String)
    if dtype.is_integer():
        narrow = column.cast(pl.Int64, strict=False)
        return narrow if narrow.null_count() == column.null_count() else column
    return column.arr.to_list() if isinstance(dtype, pl.Array) else column


def finer_than_python(column: pl.Series) -> pl.Series | None:
    """Which times have nanoseconds that a `datetime` or `timedelta` would lose, if any do."""
    if getattr(column.dtype, "time_unit", None) != "ns":
        return None
    finer = (column.to_physical() % 1000 != 0).fill_null(False)
    return finer if finer.any() else None


def type_name(dtype: pl.DataType) -> str:
    """The type as a Python programmer would write it."""
    inner = [type_name(each) for each in inner_types(dtype)]
    match shape_of(dtype):
        case Shape.LIST:
            return f"list[{inner[0]}]"
        case Shape.TUPLE:
            return f"tuple[{', '.join(inner)}]"
        case Shape.RECORD:
            return record_class(dtype).__name__
        case Shape.NUMBER:
            return "int | float"
        case Shape.OBJECT:
            return "object"
        case _:
            return "None" if dtype == pl.Null else dtype.to_python().__name__


def ends(ints: pl.Series) -> tuple[int, int]:
    """The least and the greatest value, or zeros if there is none."""
    least, most = ints.min() or 0, ints.max() or 0
    assert isinstance(least, int)
    assert isinstance(most, int)
    return least, most


def magnitude(ints: pl.Series) -> int:
    """The greatest absolute value."""
    return max(map(abs, ends(ints)))


def exact_floats(column: pl.Series) -> pl.Series | None:
    """A `NUMBER` column as floats, unless that would round an int or it is another column."""
    if column.dtype != NUMBER:
        return None
    exact = parts_of(column)[0].is_between(-EXACT_IN_FLOAT, EXACT_IN_FLOAT).all()
    return rounded_floats(column) if exact else None


def rounded_floats(numbers: pl.Series) -> pl.Series:
    """A column of plain numbers, or a `NUMBER` column, as floats."""
    if numbers.dtype != NUMBER:
        return numbers.cast(pl.Float64)
    ints, floats = parts_of(numbers)
    return floats.fill_null(ints.cast(pl.Float64))

"""Columns in the plain types that other software reads. Ints mixed with floats widen here."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import polars as pl

from scaldbook.errors import WriteError
from scaldbook.values import classes, dtypes
from scaldbook.values.codec import to_column, to_values
from scaldbook.values.dtypes import Shape

if TYPE_CHECKING:
    import pandas as pd

_ALIKE = {"Timestamp": "datetime", "Timedelta": "timedelta"}  # pandas' types, and Python's.


def plain_frame(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame in plain Arrow types, or a `WriteError` that names the field that has none."""
    if all(map(dtypes.is_plain, frame.dtypes)):
        return frame
    return pl.DataFrame({column.name: plain_column(column, column.name) for column in frame})


def plain_column(column: pl.Series, field: str) -> pl.Series:
    """Tuples become structs with the fields `_1`, `_2`, ..., and records keep their names."""
    if dtypes.is_plain(column.dtype):
        return column
    match dtypes.shape_of(column.dtype):
        case Shape.LIST:
            items, lengths = dtypes.items_of(column)
            return dtypes.list_of(plain_column(items, field), lengths)
        case Shape.NUMBER:
            if (floats := dtypes.exact_floats(column)) is None:
                raise WriteError(f"`{field}` mixes floats with ints that a float would round.")
            return floats
        case Shape.OBJECT:
            return _plain_objects(column, field)
        case Shape.TUPLE:
            names = [f"_{place + 1}" for place in range(len(column.struct.fields))]
        case Shape.RECORD:
            names = list(classes.record_fields(dtypes.record_class(column.dtype)))
        case _:
            names = column.struct.fields
    parts = [plain_column(part, field) for part in dtypes.parts_of(column)]
    return dtypes.struct_of(names, parts, column.is_not_null())


def _plain_objects(column: pl.Series, field: str) -> pl.Series:
    """Sets, NumPy values, zoned times and the like, as Arrow reads them."""
    import pyarrow as pa

    values = to_values(column)
    if (typed := to_column(values)).dtype != dtypes.OBJECT:  # The odd rows were filtered out.
        return plain_column(typed, field)
    present = [value for value in values if value is not None]
    kinds = {
        _ALIKE.get(name := type(v).__name__, name)
        + (" with a zone" if getattr(v, "tzinfo", None) else "")
        for v in present
    }
    if kinds == {"time with a zone"}:  # Arrow would drop the zone.
        raise WriteError(
            f"`{field}` holds times of day with a zone, which no column type keeps. "
            f"Convert them first, as in {step_to_text(field)}."
        )
    # Arrow would turn a str into bytes, a bool into a number or a time into a date to make a fit.
    if len(kinds) == 1 or all(_is_number(value) for value in present):
        with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
            if any(getattr(v, "nanosecond", 0) or getattr(v, "nanoseconds", 0) for v in present):
                return _nanosecond_times(values)
            if "decimal256" in str((array := pa.array(values)).type):  # Polars would panic.
                raise WriteError(f"`{field}` holds Decimals that need over 38 digits. Round them.")
            return pl.Series(array)
    raise WriteError(mixed_types(field, kinds))


def mixed_types(field: str, names: Iterable[str]) -> str:
    """Why a field with values of these types cannot be written."""
    return (
        f"`{field}` holds values of type {', '.join(sorted(names))} that no one column type fits. "
        f"Convert them first, as in {step_to_text(field)}."
    )


def step_to_text(field: str) -> str:
    """For an error to suggest. Plain `str` would make None the text "None"."""
    return f"map({field!r}, {field!r}, lambda x: None if x is None else str(x))"


def _nanosecond_times(values: list[object]) -> pl.Series:
    import pandas as pd
    import pyarrow as pa

    return pl.Series(pa.array(pd.Series(values)))


def _is_number(value: object) -> bool:
    from numbers import Real

    return isinstance(value, Real) and not isinstance(value, bool)


def to_pandas(frame: pl.DataFrame) -> "pd.DataFrame":
    """Numbers, booleans and text get nullable types. Nested values stay the Python objects."""
    import pandas as pd

    return pd.DataFrame(
        {column.name: _pandas_column(column) for column in frame}, index=pd.RangeIndex(frame.height)
    )


def _pandas_column(column: pl.Series) -> "pd.Series":
    import pandas as pd
    import pyarrow as pa

    floats = dtypes.exact_floats(column)
    column = dtypes.widened(column) if floats is None else floats
    if column.dtype == pl.Float64:  # Arrow's conversion would make a missing value of NaN.
        numbers, missing = column.to_numpy(writable=True), column.is_null().to_numpy(writable=True)
        return pd.Series(pd.arrays.FloatingArray(numbers, missing))
    nullable = {
        pa.bool_(): pd.BooleanDtype(),
        pa.int64(): pd.Int64Dtype(),
        pa.uint64(): pd.UInt64Dtype(),
        pa.large_string(): pd.StringDtype(),
    }
    if column.dtype in (pl.Boolean, pl.Int64, pl.UInt64, pl.String) or isinstance(
        column.dtype, pl.Datetime | pl.Duration
    ):
        series: pd.Series = column.to_arrow().to_pandas(types_mapper=nullable.get)
        return series
    return pd.Series(to_values(column), dtype=object)


def from_pandas(table: "pd.DataFrame") -> pl.DataFrame:
    """The table's columns without its index. What pandas calls missing becomes None."""
    import pandas as pd
    import pyarrow as pa

    def column(series: "pd.Series") -> pl.Series:
        exotic = (
            isinstance(series.dtype, pd.PeriodDtype | pd.IntervalDtype) or series.dtype.kind == "c"
        )
        if isinstance(series.dtype, pd.CategoricalDtype) and series.cat.categories.dtype != "str":
            return column(series.astype(object))
        if series.dtype != object and not exotic:
            return pl.Series(pa.array(series, from_pandas=True))
        missing = pd.isna(series).tolist()
        return to_column([None if gone else v for v, gone in zip(series, missing, strict=True)])

    columns = {str(name): column(series) for name, series in table.items()}
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=len(table))

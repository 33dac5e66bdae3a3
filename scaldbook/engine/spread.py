"""A typed pipe's values as the columns of a table, for sinks, data frames and previews."""

import polars as pl

from scaldbook.engine.batch import Arrow, Batch
from scaldbook.engine.calls import unpacked
from scaldbook.engine.context import Batches, Context
from scaldbook.plan.fields import VALUE, Fields, visible
from scaldbook.plan.origin import Origin
from scaldbook.values import classes, dtypes
from scaldbook.values.dtypes import Shape
from scaldbook.values.frames import frame_of


def is_typed(fields: Fields) -> bool:
    return fields == (VALUE,)


def part_names(values: pl.Series) -> Fields:
    """A record's fields, or `_1`, `_2` and so on for a tuple. Other values have no parts."""
    match None if values.has_nulls() else dtypes.shape_of(values.dtype):
        case Shape.RECORD:
            return classes.record_fields(dtypes.record_class(values.dtype))
        case Shape.TUPLE:
            return tuple(f"_{place + 1}" for place in range(len(values.struct.fields)))
    return ()


def as_table(frame: pl.DataFrame) -> pl.DataFrame:
    """A field pipe's frame is a table already."""
    if not is_typed(tuple(frame.columns)):
        return frame
    values = frame.to_series()
    names = part_names(values)
    columns = dtypes.parts_of(values) if names else [values]
    return frame_of(dict(zip(names or visible([VALUE]), columns, strict=True)), frame.height)


def spread(
    origin: Origin, names: Fields, unpack: bool, batches: Batches, context: Context
) -> Batches:
    for frame in batches:
        values = Arrow(frame.to_series())
        columns = (
            unpacked(origin, names, values, Batch.of(frame).row) if unpack else {names[0]: values}
        )
        yield Batch(columns, frame.height).frame()

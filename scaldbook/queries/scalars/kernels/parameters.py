"""The sorts of argument that functions take."""

from collections.abc import Callable

import polars as pl

from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.kernels.casts import cast
from scaldbook.queries.scalars.kinds import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    TIMESTAMP,
    VARCHAR,
    MismatchError,
)
from scaldbook.queries.scalars.table import Parameter

Test = Callable[[pl.DataType], bool]


def _taking(dtype: pl.DataType, converts: Test, keeps: Test = lambda _: False) -> Parameter:
    """NULL, and the types that it converts, become `dtype`."""

    def convert(column: pl.Series) -> pl.Series:
        given = column.dtype
        if given == dtype or keeps(given):
            return column
        if given == pl.Null or converts(given):
            return cast(column, dtype, rounds=False)
        raise MismatchError

    return Parameter(convert)


def is_temporal(dtype: pl.DataType) -> bool:
    return dtype.is_temporal() or dtype == kinds.INTERVAL


TEXT = _taking(VARCHAR, lambda _: False)
SPELLED = _taking(VARCHAR, lambda _: True)
BYTES = _taking(kinds.BLOB, lambda given: given == VARCHAR)
TRUTH = _taking(BOOLEAN, lambda given: given == VARCHAR or kinds.is_number(given))
INT = _taking(BIGINT, lambda given: given == VARCHAR)
FLOAT = _taking(DOUBLE, lambda given: given == VARCHAR or kinds.is_number(given))
NUMBER = _taking(kinds.NULL, lambda _: False, kinds.is_number)
MOMENT = _taking(TIMESTAMP, lambda given: given == VARCHAR, kinds.MOMENTS.__contains__)
TEMPORAL = _taking(TIMESTAMP, lambda given: given == VARCHAR, is_temporal)
SPAN = _taking(kinds.INTERVAL, lambda given: given == VARCHAR, kinds.INTERVALS.__contains__)
LIST = _taking(pl.List(pl.Null), lambda _: False, lambda given: isinstance(given, pl.List))

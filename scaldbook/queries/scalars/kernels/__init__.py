"""SQL's functions and operators, by subject. Importing this fills the table."""

from scaldbook.queries.scalars.kernels import (  # noqa: F401
    arithmetic,
    calendars,
    comparisons,
    documents,
    encodings,
    formats,
    lists,
    maths,
    patterns,
    quantiles,
    ranges,
    searches,
    spark,
    standard,
    structs,
    summaries,
    text,
)
from scaldbook.queries.scalars.table import KERNELS

__all__ = ["KERNELS"]

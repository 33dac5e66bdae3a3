"""Values as text, as DuckDB casts them."""

import re
from datetime import timedelta
from typing import Any

import polars as pl

from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.calling import Result, by_type
from scaldbook.queries.scalars.columns import computed, either, in_python, mended, only
from scaldbook.queries.scalars.kernels import times
from scaldbook.queries.scalars.kinds import VARCHAR, Interval, MismatchError
from scaldbook.values import dtypes

_NEEDS_QUOTES = r"""^$|^\s|\s$|[\[\]{}(),:='"]|^(?i:null)$"""


def to_text(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if dtype == kinds.DOUBLE:
        size = column.abs()
        odd = (size != 0) & ((size < 1e-4) | (size >= 1e16))
        return mended(column.cast(VARCHAR), odd, repr, column)
    if dtype in (kinds.TIMESTAMP, kinds.ZONED, kinds.TIME):
        clock = column.dt.to_string("%H:%M:%S%.6f" if dtype == kinds.TIME else "%F %H:%M:%S%.6f")
        short = clock.str.strip_chars_end("0").str.strip_suffix(".")
        return short + "+00" if dtype == kinds.ZONED else short
    if dtype in kinds.INTERVALS:
        return in_python(_interval, VARCHAR, column)
    if dtype == kinds.BLOB:
        return in_python(_blob, VARCHAR, column)
    if isinstance(dtype, pl.List):
        items, lengths = dtypes.items_of(column)
        return "[" + dtypes.list_of(_inner(items), lengths).list.join(", ") + "]"
    if kinds.is_struct(dtype):
        return only(column.is_not_null(), _struct(column))
    if dtype.is_nested():
        raise MismatchError
    return column.cast(VARCHAR)


def _inner(column: pl.Series) -> pl.Series:
    """A value inside a list or a struct."""

    def spelled(typed: pl.Series) -> pl.Series:
        text = to_text(typed)
        if typed.dtype.is_nested() and typed.dtype != kinds.INTERVAL:
            return text
        return either(text.str.contains(_NEEDS_QUOTES), _quoted(text), text)

    result = by_type([kinds.standard(column)], lambda part: Result(spelled(part[0])))
    return result.column.fill_null("NULL")


def _quoted(text: pl.Series) -> pl.Series:
    return "'" + text.str.replace_all(r"['\\]", r"\$0") + "'"


def _struct(column: pl.Series) -> pl.Series:
    parts = list(map(_inner, dtypes.parts_of(column)))
    if names := kinds.field_names(column.dtype):
        parts = [
            f"{key}: " + part for key, part in zip(_quoted(pl.Series(names)), parts, strict=True)
        ]
    opening, closing = "{}" if names else "()"
    return opening + computed(lambda *each: pl.concat_str(each, separator=", "), *parts) + closing


def _blob(data: bytes) -> str:
    return re.sub(rb"""[^ -~]|['"\\]""", lambda odd: b"\\x%02X" % odd[0][0], data).decode()


def _interval(value: Any) -> str:
    months, rest = value if isinstance(value, Interval) else (0, value)
    micros = rest // timedelta(microseconds=1)
    days, clock = divmod(abs(micros), times.DAY)
    years = int(months / 12)
    counts = {"year": years, "month": months - 12 * years, "day": -days if micros < 0 else days}
    words = [f"{count} {unit}{'s' * (abs(count) != 1)}" for unit, count in counts.items() if count]
    if clock or not words:
        spelled = f"{timedelta(microseconds=clock)!s}"
        spelled = spelled.rstrip("0") if "." in spelled else spelled
        words.append("-" * (micros < 0) + "0" * (spelled[1] == ":") + spelled)
    return " ".join(words)

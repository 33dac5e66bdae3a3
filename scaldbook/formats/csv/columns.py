"""A block's fields as text or, where Polars is sure to read them as their kinds do, as numbers."""

from collections.abc import Mapping, Sequence
from typing import cast

import polars as pl

from scaldbook.formats import kinds
from scaldbook.formats.csv.records import Records
from scaldbook.formats.kinds import Kind
from scaldbook.formats.lines import LF, RecordError, raise_first

Types = dict[int, type[pl.DataType]]

_NATIVE: dict[Kind, type[pl.DataType]] = {kinds.INT: pl.Int64, kinds.FLOAT: pl.Float64}
_COLUMN_COST, _VALUE_COST = 2**18, 128  # To check text, as bytes that could be searched instead.
_UNNAMED = "The row has a value after the last named column. Name all the columns in `fields`."


def columns_of(
    block: Records, wanted: Mapping[str, Kind], nulls: Sequence[str]
) -> tuple[dict[str, pl.Series], int]:
    """Those of the wanted fields that the block has, and its number of rows."""
    names = block.layout.names
    places = {at: wanted[name] for at, name in enumerate(names) if name in wanted}
    spare = range(len(names), block.layout.width)
    named = list(places) or [len(names) - 1]
    as_text: Types = dict.fromkeys([*named, *spare], pl.String)
    numbers = {at: _NATIVE[kind] for at, kind in places.items() if kind in _NATIVE and not nulls}
    frame = _with_numbers(block, as_text, numbers) if _are_many(numbers, block) else None
    if frame is None or not all(kinds.are_small(c) for c in frame if c.dtype == pl.Float64):
        frame = block.read(as_text)
    if frame is None:
        raise RecordError(block.offset, "The rows from here on are not valid CSV.")
    for column in frame.get_columns()[len(named) :]:
        stray = column.str.strip_chars().str.len_bytes() > 0
        raise_first((block.start_of(row), _UNNAMED) for row in stray.arg_true())
    columns = {names[at]: column for at, column in zip(places, frame, strict=False)}
    if nulls:
        columns = {name: text.replace(list(nulls), None) for name, text in columns.items()}
    return columns, frame.height


def _are_many(numbers: Types, block: Records) -> bool:
    """Whether it is quicker to search the whole block for codes than to check these as text."""
    size = len(block.data)
    rows = size // (block.data.find(LF) + 1 or 1)
    return len(numbers) * (_COLUMN_COST + rows * _VALUE_COST) > size


def _with_numbers(block: Records, as_text: Types, as_numbers: Types) -> pl.DataFrame | None:
    """Reads as numbers those of the columns in which nothing is spelled like a code."""
    frame = block.read(as_text | as_numbers)
    if frame is None:
        return None
    signed = any(cast(float, c.min() or 0) <= 0 for c in frame if c.dtype.is_numeric())
    if odd := block.with_odd_numbers(set(as_numbers), signed):
        return block.read(as_text | as_numbers | dict.fromkeys(odd, pl.String))
    return frame


def is_quoted(block: Records, name: str, text: pl.Series) -> bool:
    """Whether quotes mark every value in the column as text."""
    layout = block.layout
    starts_blank = not len(text) or not (text[0] or "").strip()
    if starts_blank and kinds.BLANK.read(text) is not None:
        return True
    return layout.quotes_mark_text and block.count_quoted(layout.names.index(name)) >= text.count()

"""Decoding values that a server gives as text or ints, since its driver would change them."""

import json
from collections.abc import Callable
from decimal import Decimal

import polars as pl

from scaldbook.values import dtypes
from scaldbook.values.codec import to_column

_DECIMAL_DIGITS = 38


def parsed(parse: Callable[[str], object], texts: pl.Series) -> pl.Series:
    """Text that does not parse stays text."""

    def value(text: str) -> object:
        try:
            return parse(text)
        except (ArithmeticError, RecursionError, ValueError):
            return text

    return to_column([None if text is None else value(text) for text in texts.to_list()])


def from_json(texts: pl.Series) -> pl.Series:
    return parsed(json.loads, texts)


def decimals(texts: pl.Series) -> pl.Series:
    if not texts.count():
        return dtypes.nulls(len(texts))
    scale = len(texts.drop_nulls()[0].partition(".")[2])
    if scale < _DECIMAL_DIGITS:
        column = texts.cast(pl.Decimal(_DECIMAL_DIGITS, scale), strict=False)
        if column.cast(pl.String).equals(texts):
            return column
    return parsed(Decimal, texts)


def durations(micros: pl.Series) -> pl.Series:
    return micros.cast(pl.Duration("us"))


def each_item(decode: Callable[[pl.Series], pl.Series], lists: pl.Series) -> pl.Series:
    items, lengths = dtypes.items_of(lists)
    return dtypes.list_of(decode(items), lengths)

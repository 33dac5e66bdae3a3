"""Rows as a table in which no two different values look alike."""

import re
from collections.abc import Sequence
from datetime import date, time, timedelta
from decimal import Decimal

import polars as pl

from scaldbook.display.markup import Markup, View, joined, tag
from scaldbook.display.text import aligned, counted, cut, printable
from scaldbook.values import dtypes
from scaldbook.values.codec import to_values

_MOST_FIELDS = 60
_MOST_CHARACTERS = 72
_MOST_IN_TOOLTIP = 600
_STRAY_SPACES = re.compile(r"""((?<=^['"]) +| +(?=['"]$)| {2,})""")
_MISTAKABLE = re.compile(r"""|None| .*|.* |.*  .*|(['"]).*\1""")


def spelled(value: object) -> str:
    """A value as Python writes it, without the quotes where nothing depends on them.

    >>> for value in ("word", "word ", "", None, "None", [1, "a"]):
    ...     print(spelled(value))
    word
    'word '
    ''
    None
    'None'
    [1, 'a']
    """
    if type(value) is str:
        return value if value.isprintable() and not _MISTAKABLE.fullmatch(value) else repr(value)
    return str(value) if isinstance(value, date | time | timedelta | Decimal) else _repr(value)


def _repr(value: object) -> str:
    try:
        return printable(repr(value))
    except Exception:  # A user's `__repr__`, or an int with thousands of digits.
        return f"<{type(value).__name__}>"


class _Column:
    def __init__(self, column: pl.Series) -> None:
        self.name, self.type = spelled(column.name), printable(dtypes.type_name(column.dtype))
        self.is_numeric = column.dtype.is_numeric() or column.dtype == dtypes.NUMBER
        self.values = to_values(column)
        spell = _repr if column.dtype == dtypes.OBJECT else spelled  # There 1 may stand by "1".
        self.texts = list(map(spell, self.values))

    def header(self) -> Markup:
        name = cut(self.name, _MOST_CHARACTERS)
        type_name = tag("small", cut(self.type, _MOST_CHARACTERS))
        return tag("th", name, " ", type_name, css="sb-number" if self.is_numeric else None)

    def cell(self, row: int) -> Markup:
        value, text = self.values[row], self.texts[row]
        shown = cut(text, _MOST_CHARACTERS)
        if value is None:
            shown = tag("i", shown)
        elif isinstance(value, str) and text != value:
            parts = enumerate(_STRAY_SPACES.split(shown))
            shown = joined(*(tag("u", part) if index % 2 else part for index, part in parts))
        tooltip = cut(text, _MOST_IN_TOOLTIP) if len(text) > _MOST_CHARACTERS else None
        return tag("td", shown, css="sb-number" if self.is_numeric else None, title=tooltip)


class Table(View):
    """The first rows of `total`. In HTML, those past `unfolded` show on a click."""

    def __init__(self, head: pl.DataFrame, total: int, unfolded: int) -> None:
        self._columns = list(map(_Column, head.get_columns()[:_MOST_FIELDS]))
        self._height, self._unfolded = head.height, unfolded
        self._left_out = [
            f"… and {counted(more, noun)}"
            for more, noun in [
                (total - head.height, "more row"),
                (head.width - _MOST_FIELDS, "more field"),
            ]
            if more > 0
        ]

    def markup(self) -> Markup:
        folded = self._height - self._unfolded
        rows = [
            tag(
                "tr",
                *(column.cell(row) for column in self._columns),
                css="sb-folded" if folded > 1 and row >= self._unfolded else None,
            )
            for row in range(self._height)
        ]
        footer: Sequence[str] = [tag("div", line, css="sb-quiet") for line in self._left_out]
        if folded > 1:
            footer = [tag("details", tag("summary", f"Show {self._height:,} rows"), *footer)]
        headers = [column.header() for column in self._columns]
        return tag("div", html_table(headers, rows), *footer, css="sb-table")

    def lines(self) -> list[str]:
        columns = [
            [cut(text, _MOST_CHARACTERS) for text in (column.name, column.type, *column.texts)]
            for column in self._columns
        ]
        if not columns:
            return self._left_out
        to_right = [column.is_numeric for column in self._columns]
        lines = aligned(list(zip(*columns, strict=True)), to_right)
        return [*lines[:2], "─" * max(map(len, lines)), *lines[2:], *self._left_out]


def html_table(headers: Sequence[Markup], rows: Sequence[Markup]) -> Markup:
    """A table that scrolls sideways when it is wider than the page."""
    table = tag("table", tag("thead", tag("tr", *headers)), tag("tbody", *rows))
    return tag("div", table, css="sb-scroll")

"""A sink's rows, a page at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from scaldbook.display.download import MOST_ROWS
from scaldbook.display.markup import Markup, View, section
from scaldbook.display.report import sink_title
from scaldbook.display.table import Table, shown
from scaldbook.display.text import counted
from scaldbook.runners.outcome import Written

_ROWS = 10
_LAST_PAGE = MOST_ROWS // _ROWS - 1  # A text file is read from its start to reach a page.


class Page(NamedTuple):
    number: int
    """From 0."""

    last: int
    range: str
    html: str


def page_of(sink: Written, number: int, read: Callable[[int, int], pl.DataFrame]) -> Page:
    """`read` takes a start and a count. A sink that was appended to holds more than was written."""
    number = min(max(number, 0), _LAST_PAGE)
    start = number * _ROWS
    rows = read(start, _ROWS + 1)
    known = max(sink.rows, start + rows.height)
    end, last = start + min(rows.height, _ROWS), (known - 1) // _ROWS
    words = f"Rows {start + 1:,}–{end:,}" if rows.height else "These rows are no longer there"
    if known > sink.rows:
        words += "; it also holds rows from before this job"
    elif last > _LAST_PAGE:
        words += f"; pages stop at {MOST_ROWS:,}"
    view = _Rows(sink, Table(shown(rows.head(_ROWS)), 0, _ROWS))
    return Page(number, min(max(last, 0), _LAST_PAGE), words, view.to_html())


@dataclass(repr=False)
class _Rows(View):
    sink: Written
    table: Table

    def markup(self) -> Markup:
        written = counted(self.sink.rows, "row")
        return section(sink_title(self.sink), self.table.markup(), beside=written)

    def lines(self) -> list[str]:
        return self.table.lines()

"""A plot as users hold it."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import polars as pl

from scaldbook.display.chart import Chart
from scaldbook.display.kind import kind_markup
from scaldbook.display.markup import Markup, View, picture, section
from scaldbook.display.notes import notes_lines, notes_markup
from scaldbook.display.text import aligned
from scaldbook.plan.nodes import Node
from scaldbook.runners.kinds import Kind

_MOST_LINES = 60


class Plot(View):
    """A chart. `rows` has its (x, y) pairs, and `kind` says how true they are, as in a preview.

    >>> plot = Rows("a b a".split(), "word").plot("bar", "word")
    >>> plot.rows, plot.kind
    ([('a', 2), ('b', 1)], 'exact')
    """

    of_stream: Node | None = None
    """Its pipe, if that has no end. `of_rows` then draws the same of a stream's result."""

    of_rows: Callable[[pl.DataFrame], "Plot"]

    def __init__(self, chart: Chart, kind: Kind, meaning: str, notes: Sequence[str]) -> None:
        self.chart, self._meaning = chart, meaning
        self.title = f"{chart.y_title[:1].upper()}{chart.y_title[1:]} by {chart.x_title}"
        self.rows, self.kind, self.notes = list(chart.points), kind, list(notes)

    @cached_property
    def svg(self) -> str:
        """The chart as a picture that stands alone.

        >>> ">apple<" in Rows(["apple"], "word").plot("bar", "word").svg
        True
        """
        return self.chart.svg()

    def markup(self) -> Markup:
        alt = f"A {self.chart.shape} chart: {self.title}"
        image = picture(self.svg, alt, css="sb-plot") if self.rows else None
        beside = kind_markup(self.kind, self._meaning)
        return section(self.title, image, notes_markup(self.notes), beside=beside)

    def lines(self) -> list[str]:
        rows = self.chart.text_rows()
        gap = max(1, math.ceil(len(rows) / _MOST_LINES)) if self.chart.shape == "line" else 1
        notes = [*self.notes, *[f"This text shows one point in {gap}."] * (gap > 1)]
        return [
            f"{self.title} [{self.kind}] {self._meaning}",
            *aligned(rows[::gap], [False, True, False]),
            *notes_lines(notes),
        ]

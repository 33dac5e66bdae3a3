"""A matrix's preview, as a corner of its grid."""

from collections.abc import Collection
from functools import cached_property
from weakref import WeakSet

import polars as pl

from scaldbook.display.cells import literal, spelled, value_markup
from scaldbook.display.markup import Markup, View, tag
from scaldbook.display.preview import Preview
from scaldbook.display.table import html_table
from scaldbook.display.text import aligned, counted, cut, width
from scaldbook.plan.nodes import Node
from scaldbook.runners.preview import Sampled
from scaldbook.runners.preview.remarks import refusals
from scaldbook.values import dtypes
from scaldbook.values.codec import to_rows, to_values
from scaldbook.values.labels import positions, sorted_labels

_COLS, _ROW_ROOM, _ROOM = 6, 24, 14
_ZERO = "·"

matrix_nodes: WeakSet[Node] = WeakSet()
"""The nodes that users hold as matrices. To a plan they are rows like any others."""


def preview_of(
    node: Node,
    sampled: Sampled,
    title: str = "Preview",
    unfolded: int = 10,
    added: Collection[str] = (),
) -> Preview:
    """A grid for a matrix, and a table for anything else."""
    preview = (GridPreview if node in matrix_nodes else Preview)(sampled, title, unfolded, added)
    preview.notes += refusals(node, sampled.frame, sampled.kind)
    return preview


class GridPreview(Preview):
    _NOUN = "cell"

    @cached_property
    def _table(self) -> View:
        return Grid(self._frame, self._unfolded, is_whole=self.kind == "exact")


class Grid(View):
    """The first rows by label, and the first columns in which those have cells."""

    def __init__(self, cells: pl.DataFrame, height: int, is_whole: bool) -> None:
        all_rows, all_cols = sorted_labels(cells["row"]), sorted_labels(cells["col"])
        rows = all_rows.head(height)
        near = cells.filter(positions(cells["row"], rows).is_not_null())
        cols = sorted_labels(near["col"]).head(_COLS)
        placed = near.with_columns(
            row=positions(near["row"], rows), col=positions(near["col"], cols)
        ).drop_nulls("col")
        self._values = [[_ZERO] * len(cols) for _ in range(len(rows))]
        for row, col, value in to_rows(placed):
            self._values[row][col] = _number(value)
        self._rows, self._cols = _spelled(rows), _spelled(cols)
        shape = f"{counted(len(all_rows), 'row')} and {counted(len(all_cols), 'column')}"
        is_corner = len(placed) < len(cells)
        self._footer = f"A corner of {shape}" if is_corner else shape
        if not is_whole:
            self._footer += f" in the sample. A full run may fill a {_ZERO} in."

    def markup(self) -> Markup:
        heads = (
            tag("th", value_markup(*col, _ROOM), css="sb-number", scope="col") for col in self._cols
        )
        rows = [
            tag(
                "tr",
                tag("th", value_markup(*label, _ROW_ROOM), scope="row", style="white-space: pre"),
                *(tag("td", value_markup(text, text, _ROOM), css="sb-number") for text in values),
            )
            for label, values in zip(self._rows, self._values, strict=True)
        ]
        grid = html_table([tag("tr", tag("th"), *heads)], rows) if rows else None
        return tag("div", grid, tag("div", self._footer, css="sb-quiet"), css="sb-table")

    def lines(self) -> list[str]:
        if not self._rows:
            return [self._footer]
        heads = ["", *(cut(text, _ROOM) for _, text in self._cols)]
        rows = (
            [cut(label, _ROW_ROOM), *(cut(text, _ROOM) for text in values)]
            for (_, label), values in zip(self._rows, self._values, strict=True)
        )
        head, *body = aligned([heads, *rows], [False, *[True] * len(self._cols)])
        return [head, "─" * width(head), *body, self._footer]


def _spelled(labels: pl.Series) -> list[tuple[object, str]]:
    spell = literal if labels.dtype == dtypes.OBJECT else spelled
    return [(label, spell(label)) for label in to_values(labels)]


def _number(value: object) -> str:
    """A float has four digits, or all those before its point."""
    if isinstance(value, float):
        return f"{value:.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
    return spelled(value)

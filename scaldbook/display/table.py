"""Rows as a table, under each field's name, type and profile."""

import shutil
from collections.abc import Collection, Iterator, Sequence

import polars as pl

from scaldbook.display.cells import literal, spelled, value_markup
from scaldbook.display.markup import Markup, View, only_if_styled, tag
from scaldbook.display.profile import profile
from scaldbook.display.text import aligned, counted, cut, printable, share, width
from scaldbook.engine.spread import as_table
from scaldbook.plan.fields import shown_names
from scaldbook.values import dtypes
from scaldbook.values.codec import to_values

_MOST_FIELDS, _MOST_NAMED, _MOST_TYPED = 60, 12, 1000
_ROOM, _ROOM_IF_WIDE, _WIDE = 72, 32, 6

# An untrusted notebook strips the stylesheet and keeps `style` attributes, so those hold the least
# that a table needs.
_FOLDED = {"css": "sb-folded", "style": "display: none"}
_UNBROKEN = "white-space: pre"


class _Column:
    """`whole` is the column from which these values are the first, if it is at hand."""

    def __init__(self, head: pl.Series, whole: pl.Series | None, added: bool, room: int) -> None:
        self.name = cut(spelled(head.name), _ROOM)
        self.type = cut(printable(_type_of(head if whole is None else whole)), room)
        self.is_numeric = head.dtype.is_numeric() or head.dtype == dtypes.NUMBER
        self.added, self.room, self.whole = added, room, whole
        self.values = to_values(head)
        self.texts = list(map(literal if head.dtype == dtypes.OBJECT else spelled, self.values))
        self.css = " ".join(["sb-number"] * self.is_numeric + ["sb-added"] * added) or None
        nones = 0 if whole is None else whole.null_count()
        self.missing = share(nones, len(whole)) if whole is not None and nones else ""

    def header(self) -> Markup:
        mark = (
            tag("span", "+", css="sb-plus", title="This step added the field")
            if self.added
            else None
        )
        return tag("th", mark, self.name, " ", tag("small", self.type), css=self.css, scope="col")

    def summary(self) -> Markup:
        found = None if self.whole is None else profile(self.whole)
        missing = self.missing and tag("div", f"{self.missing} None", css="sb-missing")
        words = tag(
            "small",
            missing,
            found.markup() if found else None,
            style=f"font-weight: 400; {_UNBROKEN}",
        )
        return tag("th", words, css=self.css)

    def cell(self, row: int) -> Markup:
        text = self.texts[row]
        style = _UNBROKEN if " " in text or "-" in text else None
        return tag("td", value_markup(self.values[row], text, self.room), css=self.css, style=style)

    def lines(self) -> list[str]:
        values = (cut(text, self.room) for text in self.texts)
        return ["+" * self.added + self.name, self.type, *values]


class Table(View):
    """The first rows of `total`. In HTML, those past `unfolded` show on a click.

    The `added` fields are marked. With the `whole` frame, each field has a profile.
    """

    def __init__(
        self,
        head: pl.DataFrame,
        total: int,
        unfolded: int,
        added: Collection[str] = (),
        whole: pl.DataFrame | None = None,
        most_fields: int = _MOST_FIELDS,
        narrow: bool = False,
    ) -> None:
        added = set(added)
        kept = set(sorted(head.columns, key=lambda name: name not in added)[:most_fields])
        room = _ROOM_IF_WIDE if narrow or head.width >= _WIDE else _ROOM
        self._profiled = whole is not None and total > unfolded
        self._columns = [
            _Column(
                column,
                whole.to_series(place) if whole is not None and self._profiled else None,
                column.name in added,
                room,
            )
            for place, column in enumerate(head.get_columns())
            if column.name in kept
        ]
        self._height, self._unfolded = head.height, unfolded
        more = total - head.height
        self._more_rows = f"… and {counted(more, 'more row')}" if more > 0 else ""
        left_out = [name for name in head.columns if name not in kept]
        self._more_fields = f"… and {_named(left_out, 'more field')}" if left_out else ""
        new = [name for name in head.columns if name in added]
        may_scroll = head.width >= _WIDE and 0 < len(new) < head.width and whole is not None
        self._new_fields = f"+ {_named(new, 'new field')}" if may_scroll else ""

    def markup(self) -> Markup:
        folds = self._height > self._unfolded + 1
        rows = [
            tag(
                "tr",
                *(column.cell(row) for column in self._columns),
                **(_FOLDED if folds and row >= self._unfolded else {}),
            )
            for row in range(self._height)
        ]
        heads = [tag("tr", *(column.header() for column in self._columns))]
        if self._profiled:
            heads.append(tag("tr", *(c.summary() for c in self._columns), css="sb-profile"))
        unfold = tag("details", tag("summary", f"Show {self._height:,} rows"), css="sb-unfold")
        return tag(
            "div",
            html_table(heads, rows),
            only_if_styled(unfold) if folds else None,
            self._more_rows
            and tag(
                "div", tag("div", self._more_rows, css="sb-quiet"), **(_FOLDED if folds else {})
            ),
            *(
                tag("div", line, css="sb-quiet")
                for line in (self._more_fields, self._new_fields)
                if line
            ),
            css="sb-table",
        )

    def lines(self) -> list[str]:
        lines: list[str] = []
        for block in _blocks(self._columns, shutil.get_terminal_size((120, 24)).columns):
            rows = list(zip(*(column.lines() for column in block), strict=True))
            text = aligned(rows, [column.is_numeric for column in block])
            lines += ["", *text[:2], "─" * max(map(width, text)), *text[2:]]
        missing = ", ".join(f"{c.name} {c.missing}" for c in self._columns if c.missing)
        footer = [self._more_rows, self._more_fields, missing and f"None in: {missing}"]
        return [*lines[1:], *filter(None, footer)]


def shown(frame: pl.DataFrame) -> pl.DataFrame:
    """Any step's rows, without the fields that a verb keeps to itself."""
    table = as_table(frame)
    names = shown_names(table.columns)
    if list(names.values()) == table.columns:
        return table
    return pl.DataFrame({name: table[field] for field, name in names.items()})


def _type_of(column: pl.Series) -> str:
    """Python objects of several types are told by those, since 7 and "7" are different keys."""
    if column.dtype == dtypes.OBJECT:
        some = to_values(column.gather_every(1 + len(column) // _MOST_TYPED))
        if len(names := {type(value).__name__ for value in some if value is not None}) > 1:
            return " | ".join(sorted(names))
    return dtypes.type_name(column.dtype)


def _named(names: Sequence[str], noun: str) -> str:
    listed = [cut(spelled(name), _ROOM_IF_WIDE) for name in names[:_MOST_NAMED]]
    listed += ["…"] * (len(names) > _MOST_NAMED)
    return f"{counted(len(names), noun)}: {', '.join(listed)}"


def _blocks(columns: Sequence[_Column], room: int) -> Iterator[list[_Column]]:
    """Runs of columns that fit on a line."""
    block: list[_Column] = []
    used = 0
    for column in columns:
        needed = max(map(width, column.lines()))
        if block and used + needed > room:
            yield block
            block, used = [], 0
        block.append(column)
        used += needed + 2
    if block:
        yield block


def html_table(heads: Sequence[Markup], rows: Sequence[Markup]) -> Markup:
    """A table that scrolls sideways when it is wider than the page."""
    table = tag("table", tag("thead", *heads), tag("tbody", *rows), style="margin: 0")
    return tag("div", table, css="sb-scroll", style="overflow: auto")

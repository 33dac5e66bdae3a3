"""A few rows of a delimited file as Python objects, to look at its top and its end."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from scaldbook.formats import kinds
from scaldbook.formats.csv.records import Layout
from scaldbook.formats.files import MOST_FIELDS
from scaldbook.formats.lines import RecordError

_YEAR_AND_MARK = re.compile(r"[0-9]{4}[-/]|[-/. ]\w+[-/. ][0-9]{4}")


class Cell(NamedTuple):
    text: str
    quoted: bool

    @property
    def is_empty(self) -> bool:
        return not self.quoted and not self.text.strip()

    @property
    def is_value(self) -> bool:
        """Whether it looks like a number, a date or a bool."""
        return bool(_values().fullmatch(self.text))

    @property
    def look(self) -> str:
        if not self.is_value:
            return "word"
        return "date" if _YEAR_AND_MARK.search(self.text) else "number"


@cache
def _values() -> re.Pattern[str]:
    return re.compile(kinds.spelled_values(".,"))


class Row(NamedTuple):
    cells: list[Cell]
    start: int
    stop: int
    filled: int


def scan(data: bytes, offset: int, layout: Layout, whole: bool = True) -> Iterator[Row]:
    """Unless the data is `whole`, its last row may have been cut, and is left out."""
    separator, quote = re.escape(layout.separator), layout.quote or b""
    field = rb"(%b)?([^%b\r\n]*)(%b|\r\n?|\n|\Z)" % (layout.quoted_field, separator, separator)
    cells: list[Cell] = []
    start = filled = 0
    for match in re.finditer(b" *" * layout.padded + field, data):
        quoted, rest, end = match.groups()
        if start == len(data) or (match.end() == len(data) and not whole):
            return
        content = quoted[1:-1].replace(quote * 2, quote) if quoted else rest
        cells.append(Cell(content.decode(errors="replace"), bool(quoted)))
        filled += bool(quoted or rest.strip())
        if len(cells) > MOST_FIELDS:
            cause = f"The row has more than the limit of {MOST_FIELDS:,} fields."
            raise RecordError(offset + start, cause)
        if end != layout.separator:
            yield Row(cells, offset + start, offset + match.end(), filled)
            cells, start, filled = [], match.end(), 0


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest width, and how many rows have it."""
    return Counter(len(row.cells) for row in rows).most_common(1)[0]


def columns_below(row: Row, below: Sequence[Row]) -> Iterator[tuple[Cell, list[Cell]]]:
    """Each of a row's cells, with the filled cells under it."""
    columns = zip(*(each.cells for each in below if len(each.cells) == len(row.cells)), strict=True)
    for top, column in zip(row.cells, columns, strict=False):
        yield top, [cell for cell in column if not cell.is_empty]


def stands_out(header: Row, below: Sequence[Row]) -> bool:
    """Whether a cell is unlike all of those under it, as a date over numbers is."""
    for name, cells in columns_below(header, below):
        looks = {cell.look for cell in cells}
        if len(looks) == 1 and not name.is_empty and name.look not in looks:
            return True
    return False


def names_values(header: Row, below: Sequence[Row]) -> bool:
    """Whether a word in the row stands over a column of numbers or dates."""
    return any(
        cells and not name.is_empty and not name.is_value and all(c.is_value for c in cells)
        for name, cells in columns_below(header, below)
    )

"""Rows that a spreadsheet adds around its data: units under the header, and totals at the end."""

import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice

from scaldbook.formats.blocks import Body, TextFile
from scaldbook.formats.csv.cells import Cell, Row, columns_below, scan
from scaldbook.formats.csv.records import Layout, Records
from scaldbook.formats.lines import Fault, RecordError

TOTAL = r"(?i:(?:grand |sub-?)?totals?|totale|sum|summe|gesamt):?"
"""The label of a row of totals."""

_TAIL_BYTES = 2**16
_LAST_ROW_BYTES = 2**10
_MISSING = re.compile(r"(?i) *(#?n/?a|null|none|nil|missing|unknown|\\N|[-?.]+) *")
_TOTAL_ROW = re.compile(rb"[\r\n][^\w\r\n]*%b[^\w\r\n][^\r\n]*\W*\Z" % TOTAL.encode())


def check_units(rows: Sequence[Row], layout: Layout, null_values: Sequence[str]) -> None:
    """Refuses a first row that has no value, but labels over columns of values."""
    if len(rows) < 4 or any(cell.is_value for cell in rows[0].cells):
        return
    labels, lacks_text = [], False
    for top, cells in columns_below(rows[0], rows[1:]):
        if cells and all(c.is_value and not (c.quoted and layout.quotes_mark_text) for c in cells):
            labels += [top.text] * (not top.is_empty and top.text not in null_values)
        elif len(cells) == len(rows) - 1:
            lacks_text |= top.is_empty
    words = {label for label in labels if not _MISSING.fullmatch(label)}
    bracketed = any(word.strip()[:1] in ("(", "[") for word in words)
    if (labels and lacks_text) or len(words) > 1 or bracketed:
        raise RecordError(
            rows[0].start,
            "This looks like a row of units, not data. Pass over it with skip_first=1, "
            "or keep it with skip_first=0.",
        )


def footer_start(text: TextFile, layout: Layout, start: int, count: int) -> int:
    """Where the last `count` rows begin. Empty ones do not count."""
    length = _TAIL_BYTES
    while True:
        rows, whole = _tail(text, layout, start, length)
        if len(rows) >= count or whole:
            return rows[-count].start if len(rows) >= count else start
        length *= 8


@lru_cache(maxsize=16)
def _tail(text: TextFile, layout: Layout, start: int, length: int) -> tuple[list[Row], bool]:
    """The filled rows in about the last `length` bytes, and whether they are all the rows."""
    offset, data = max(start, text.size - length) if text.can_seek else start, b""
    for chunk in text.chunks(offset, None):
        data += chunk
        offset, data = offset + max(0, len(data) - length), data[-length:]
    cut = 0 if offset == start else Records(data, offset, layout).first_start() or len(data)
    return [row for row in scan(data[cut:], offset + cut, layout) if row.filled], offset == start


def totals_in(block: Records, text: TextFile, start: int) -> Iterator[Fault]:
    """The file's last row, if it is in this block and adds up the rows above it."""
    if not _TOTAL_ROW.search(b"\n" + block.data[-_LAST_ROW_BYTES:]):
        return
    (*above, last), whole = _tail(text, block.layout, start, _TAIL_BYTES)
    label = next(cell for cell in last.cells if not cell.is_empty)
    is_text = label.quoted and block.layout.quotes_mark_text
    if is_text or not re.fullmatch(TOTAL, label.text.strip()) or last.start not in block.offsets():
        return
    if any(_adds_up(total, cells, whole) for total, cells in columns_below(last, above)):
        cause = (
            "This looks like a row of totals, not data. Pass over it with skip_last=1, "
            "or keep it with skip_last=0."
        )
        yield last.start, cause


def _adds_up(total: Cell, cells: Sequence[Cell], whole: bool) -> bool:
    for decimal in ".,":
        with contextlib.suppress(ValueError):
            stated, *parts = (_number(cell.text, decimal) for cell in (total, *cells))
            found = sum(parts)
            fits = math.isclose(stated, found, rel_tol=1e-3) if whole else abs(stated) >= abs(found)
            if len(parts) > 1 and fits:
                return True
    return False


def _number(text: str, decimal: str) -> float:
    return float(re.sub(f"[^-0-9{decimal}]", "", text).replace(",", "."))


def after_rows(text: TextFile, layout: Layout, start: int, count: int) -> int:
    """Where the first `count` rows end. Empty ones do not count."""
    stop = start
    for block in Body(text, start, partial(Records, layout=layout)).blocks(0, None, _TAIL_BYTES):
        for row in islice((r for r in scan(block.data, block.offset, layout) if r.filled), count):
            stop, count = row.stop, count - 1
        if not count:
            break
    return stop

"""Rows that a spreadsheet adds around its data: units under the header, and totals at the end."""

import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice

from scaldbook.formats.blocks import Body, TextFile
from scaldbook.formats.csv.cells import Cell, Row, columns_below, scan
from scaldbook.formats.csv.options import Options
from scaldbook.formats.csv.records import Layout, Records
from scaldbook.formats.lines import Fault, RecordError

TOTAL = r"(?i:(?:grand |sub-?)?totals?|totale|sum|summe|gesamt):?"
"""The label of a row of totals."""

_TAIL_BYTES = 2**16
_LAST_ROW_BYTES = 2**10
_MISSING = re.compile(r"(?i) *(#?n/?a|null|none|nil|missing|unknown|\\N|[-?.]+) *")
_BRACKETED = re.compile(r"[(\[][^0-9]+[23]?[)\]]")  # Not "(500)", which is a loss.
_TOTAL_ROW = re.compile(rb"[\r\n][^\w\r\n]*%b[^\w\r\n][^\r\n]*\W*\Z" % TOTAL.encode())


def check_units(rows: Sequence[Row], layout: Layout, options: Options) -> None:
    """Refuses a first row that has labels over columns of values, and nothing that is data."""
    if len(rows) < 4 or any(cell.is_value for cell in rows[0].cells):
        return
    as_text = {name for name, wanted in options.types if wanted is str}
    labels, has_text, lacks_text = list[str](), False, False
    for name, (top, cells) in zip(layout.names, columns_below(rows[0], rows[1:]), strict=False):
        values = (c.is_value and not (c.quoted and layout.quotes_mark_text) for c in cells)
        if not cells or name in as_text or not all(values):
            has_text |= not top.is_empty
            lacks_text |= top.is_empty and len(cells) == len(rows) - 1
        elif not top.is_empty and top.text not in options.null_values:
            labels.append(top.text.strip())
    words = {label for label in labels if not _MISSING.fullmatch(label)}
    only_labels = not has_text and ((labels and lacks_text) or len(words) > 1)
    if only_labels or any(map(_BRACKETED.fullmatch, words)):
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
    others = [pair for pair in columns_below(last, above) if pair[0] is not label]
    sums = [_adds_up(total, cells, whole) for total, cells in others if not total.is_empty]
    if any(sums) and 2 * sum(sums) >= len(sums):
        cause = (
            "This looks like a row of totals, not data. Pass over it with skip_last=1, "
            "or keep it with skip_last=0."
        )
        yield last.start, cause


def ends_with_totals(text: TextFile, layout: Layout, start: int) -> bool:
    last = Body(text, footer_start(text, layout, start, 1), partial(Records, layout=layout))
    return any(any(totals_in(block, text, start)) for block in last.blocks(0, None))


def _adds_up(total: Cell, cells: Sequence[Cell], whole: bool) -> bool:
    for decimal in ".,":
        with contextlib.suppress(ValueError):
            stated, *parts = (_number(cell.text, decimal) for cell in (total, *cells))
            found = sum(parts)
            fits = math.isclose(stated, found, rel_tol=1e-3) if whole else abs(stated) >= abs(found)
            if fits and sum(map(bool, parts)) > 1:
                return True
    return False


def _number(text: str, decimal: str) -> float:
    """Without its currency sign and its marks between thousands. An id such as `u1` is none."""
    return float(re.sub(rf"[^-\w{decimal}]", "", text).replace(",", "."))


def after_rows(text: TextFile, layout: Layout, start: int, count: int) -> int:
    """Where the first `count` rows end. Empty ones do not count."""
    stop = start
    for block in Body(text, start, partial(Records, layout=layout)).blocks(0, None, _TAIL_BYTES):
        for row in islice((r for r in scan(block.data, block.offset, layout) if r.filled), count):
            stop, count = row.stop, count - 1
        if not count:
            break
    return stop

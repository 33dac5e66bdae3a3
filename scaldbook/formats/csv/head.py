"""What the top of a file tells: its separator, its title, its header and its use of quotes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count, islice

from scaldbook.formats.blocks import LONGEST_RECORD, TextFile, too_long
from scaldbook.formats.csv.cells import Cell, Row, names_values, scan, stands_out, usual_width
from scaldbook.formats.csv.margins import TOTAL, check_units
from scaldbook.formats.csv.options import SEPARATORS, Options
from scaldbook.formats.csv.records import Layout
from scaldbook.formats.lines import LF, Lines, RecordError, undecodable

_HEAD_BYTES = 2**14
_HEAD_ROWS = 30
_PLAIN_WORDS = re.compile(rf"(?!(?:{TOTAL})$)[A-Za-z]\w*(?: \w+)*")


def read_head(text: TextFile, options: Options) -> tuple[Layout, int]:
    """A file's layout, and the offset of its first row. A file with no header has no names."""
    return (_remembered if text.held is None else _read_head)(text, options)


def _read_head(text: TextFile, options: Options) -> tuple[Layout, int]:
    size = _HEAD_BYTES
    while True:
        data, bom = text.head(size)
        whole = len(data) + bom < size
        skipped = re.match(rb"(?:[^\r\n]*+(?:\r\n?|\n|\Z)){%d}" % (options.skip_lines or 0), data)
        start = skipped.end() if skipped else 0
        if plain := _plain_head(data[start:], bom + start, whole, options):
            return plain
        head = _Head(data[start:], bom + start, whole, options)
        layout = head.layout()
        rows = head.rows(layout)
        if whole or sum(row.filled > 0 for row in rows) > 1 or len(rows) == _HEAD_ROWS:
            return head.find_header(layout)
        if size >= LONGEST_RECORD:
            raise too_long(rows[-1].stop if rows else head.offset)
        size *= 8


_remembered = lru_cache(maxsize=1024)(_read_head)


def _plain_head(
    data: bytes, offset: int, whole: bool, options: Options
) -> tuple[Layout, int] | None:
    """If words head even rows of data with no quotes, the header alone tells all."""
    header = data[: data.find(LF) + 1]
    if options.fields or not (known := _plain_header(header, offset, options)):
        return None
    layout, even_rows = known
    rows = even_rows.match(data, len(header))
    if not rows or (whole and rows["cut"]):
        return None
    first = rows["first"].decode(errors="replace").rstrip("\r\n").split(layout.separator.decode())
    has_values = any(Cell(text, quoted=False).is_value for text in first)
    return (layout, offset + len(header)) if has_values else None


@lru_cache(maxsize=64)
def _plain_header(
    line: bytes, offset: int, options: Options
) -> tuple[Layout, re.Pattern[bytes]] | None:
    """The layout that a line of words gives, and a pattern for plain rows that agree with it."""
    marks = [mark for mark in map(str.encode, options.separator or SEPARATORS) if mark in line]
    if len(marks) != 1 or marks[0] + b" " in line:
        return None
    cell = b"[^%b\r\n]*+" % re.escape(marks[0] + (options.quote or "").encode())
    row = b"%b(?:%b%b){%d}\r?\n" % (cell, re.escape(marks[0]), cell, line.count(marks[0]))
    if not re.fullmatch(row, line):
        return None
    head = _Head(line, offset, True, options)
    layout = head.layout()
    if any(name.is_empty or name.is_value for name in head.rows(layout)[0].cells):
        return None
    others = b"(?:%b){%d}|(?:%b)*+(?P<cut>[^\r\n]*)\\Z" % (row, _HEAD_ROWS - 2, row)
    return head.find_header(layout)[0], re.compile(b"(?P<first>%b)(?:%b)" % (row, others))


class _Head:
    def __init__(self, data: bytes, offset: int, whole: bool, options: Options) -> None:
        self.data, self.offset, self.whole, self.options = data, offset, whole, options
        self._rows: dict[tuple[bytes, bool], list[Row]] = {}
        self._quote = options.quote.encode() if options.quote else None

    def rows(self, layout: Layout) -> list[Row]:
        if (key := (layout.separator, layout.padded)) not in self._rows:
            found = scan(self.data, self.offset, layout, self.whole)
            self._rows[key] = list(islice(found, _HEAD_ROWS))
        return self._rows[key]

    def layout(self) -> Layout:
        """With the separator that gives the most rows of one width, and then the widest."""
        marks = [mark.encode() for mark in self.options.separator or SEPARATORS]
        layouts = [Layout(m, self._quote) for m in marks if m == marks[0] or m in self.data]
        layouts = [replace(each, padded=self._is_padded(each)) for each in layouts]
        return max(layouts, key=self._merit)

    def _is_padded(self, layout: Layout) -> bool:
        rows = [row for row in self.rows(layout) if row.filled > 1]
        later = [cell for row in rows[:2] for cell in row.cells[1:] if not cell.is_empty]
        bare = [cell.text for cell in later if not cell.quoted]
        return (
            bool(bare)
            and all(text[0] == " " for text in bare)
            and not any(cell.quoted for cell in rows[0].cells[1:])
        )

    def _merit(self, layout: Layout) -> tuple[float, ...]:
        rows = [row for row in self.rows(layout) if row.filled]
        if not rows:
            return (0,)
        if not self.options.has_header:
            return (len(rows[0].cells) == len(self.options.fields or ()),)
        width, agreeing = usual_width(rows)
        if width == 1 or (len(rows[0].cells) != width and self._title_end(layout) is None):
            return (0, len(rows[0].cells) > 1)
        return (1, agreeing / len(rows), width)

    def _title_end(self, layout: Layout) -> int | None:
        """The index of a header that is plainly below a title or notes."""
        rows = self.rows(layout)
        width = usual_width([row for row in rows if row.filled])[0]
        for at, row in enumerate(rows):
            if len(row.cells) == width and row.filled >= max(2, width - 1):
                above = [other for other in rows[:at] if other.filled]
                if not above or any(cell.is_value for cell in row.cells):
                    return None
                notes = (
                    all(
                        other.filled == 1
                        or len(other.cells) == width
                        or other.cells[0].text[:1] == "#"
                        for other in above
                    )
                    and not above[0].cells[0].is_empty
                )  # That is how pandas heads its index.
                set_apart = not rows[at - 1].filled
                return at if set_apart or (notes and names_values(row, rows[at + 1 :])) else None
        return None

    def find_header(self, layout: Layout) -> tuple[Layout, int]:
        rows, options = self.rows(layout), self.options
        cells = [cell for row in rows for cell in row.cells]
        needless = (c.quoted and _PLAIN_WORDS.fullmatch(c.text) and not c.is_value for c in cells)
        marks_text = not any(needless) and options.decimal is None
        layout = replace(
            layout,
            names=options.fields or (),
            quotes_mark_text=marks_text,
            skips_empty=options.empty_rows == "skip",
        )
        filled = [row for row in rows if row.filled]
        if not options.has_header:
            self._check_no_header(filled[:1])
            return replace(layout, spare=_spare(len(layout.names), filled) or 0), self.offset
        if not filled:
            return layout, self.offset + len(self.data)
        if b"\0" in self.data[: filled[0].stop - self.offset]:
            raise RecordError(filled[0].start, undecodable("UTF-8"))
        titled = self._title_end(layout) if options.skip_lines is None else None
        header, *below = (row for row in rows[titled or 0 :] if row.filled)
        Lines(self.data[: header.stop - self.offset], self.offset).check_utf8()
        named = 1 + max(at for at, cell in enumerate(header.cells) if not cell.is_empty)
        named = len(options.fields or ()) if named <= len(options.fields or ()) else named
        spare = _spare(named, below[options.skip_first or 0 :])
        if spare is None or (named + spare == len(header.cells) and not options.fields):
            named, spare = len(header.cells), 0
        self._check_separator(header, below)
        self._check_header(header, below, named, spare)
        names = [c.text if c.quoted and marks_text else c.text.strip() for c in header.cells]
        names = list(options.fields or _distinct(names[:named]))
        title = next(cell.text for cell in filled[0].cells if not cell.is_empty) if titled else ""
        layout = replace(layout, names=tuple(names), spare=spare, title=title)
        if options.skip_first is None:
            check_units(below, layout, options)
        return layout, header.stop

    def _check_no_header(self, first: Sequence[Row]) -> None:
        for row in first if self.options.header is None else ():
            if {cell.text.strip() for cell in row.cells}.issuperset(self.options.fields or ()):
                raise RecordError(
                    row.start,
                    "This row has the names in `fields`, which is for a file with no header. "
                    "Pick fields with `project` instead, or pass header=False if the row is data.",
                )

    def _check_separator(self, header: Row, below: Sequence[Row]) -> None:
        """Refuses one column that another separator would cut into even rows."""
        (name, *others), options = header.cells, self.options
        if others or name.quoted or not below or options.header or not options.separator:
            return
        for mark in (mark for mark in SEPARATORS if mark in name.text):
            rows = [row for row in self.rows(Layout(mark.encode(), self._quote)) if row.filled]
            if len({len(row.cells) for row in rows}) == 1:
                raise RecordError(
                    header.start,
                    f"The rows have {mark!r} between their fields, not {options.separator!r}. "
                    f"Pass separator={mark!r}, or header=True if the file has one column.",
                )

    def _check_header(self, header: Row, below: Sequence[Row], named: int, spare: int) -> None:
        width, fields = len(header.cells), self.options.fields
        names_all = fields and below and len(fields) == usual_width(below)[0] > width
        if fields and len(fields) != min(named, width) and not names_all:
            cause = f"The header has {min(named, width)} names, but `fields` has {len(fields)}."
            raise RecordError(header.start, cause)
        if below and self.options.skip_lines is None:
            usual = usual_width([header, *below])[0]
            if width < usual - spare and not names_all:
                raise RecordError(
                    below[0].start if len(below[0].cells) != width else header.start,
                    f"The header has {width} of the {usual} fields that the rows have. "
                    "If it is a title, pass over it with skip_lines=1.",
                )
            has_gaps = any(cell.is_empty for cell in header.cells[1:named])
            over_names = has_gaps and below[0].filled >= named and names_values(below[0], below[1:])
            if (named > 2 and header.filled == 1) or over_names:
                raise RecordError(
                    header.start,
                    "This may be a title or the header. Pass skip_lines=1 or skip_lines=0.",
                )
        data = [cell.text for cell in header.cells if cell.is_value and not cell.quoted]
        is_odd = any(not re.fullmatch(r" *(19|20)\d\d *", text) for text in data)
        numbers_columns = [cell.text for cell in header.cells] == ["", *map(str, range(width - 1))]
        is_known = self.options.header or numbers_columns
        if is_odd and not is_known and not stands_out(header, below):
            raise RecordError(
                header.start,
                "This looks like a row of data, not a header. Name the columns with fields=[...], "
                "or pass header=True if these are their names.",
            )


def _spare(named: int, rows: Sequence[Row]) -> int | None:
    """How many columns follow the first `named`, if the rows leave them all empty."""
    if any(not cell.is_empty for row in rows for cell in row.cells[named:]):
        return None
    widths = {len(row.cells) for row in rows}
    return max(0, widths.pop() - named) if len(widths) == 1 else None


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    """A repeat of `name` becomes `name_2`, then `name_3`."""
    taken, numbers = set(names), dict[str, Iterator[int]]()
    distinct = []
    for name in names:
        if name in numbers:
            name = next(new for n in numbers[name] if (new := f"{name}_{n}") not in taken)
            taken.add(name)
        numbers[name] = count(2)
        distinct.append(name)
    return tuple(distinct)

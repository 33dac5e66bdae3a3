"""A block of delimited records: where its fields are, and Polars' reading of them.

Polars is fast on strict CSV, but it pads short rows, cuts long ones and loses its place at a stray
quote. So each block is checked with bit masks, and rewritten as strict CSV when it is not that.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from scaldbook.formats.bits import Bits, Positions
from scaldbook.formats.lines import CR, LF, Fault, Lines, raise_first, shielded
from scaldbook.values.cached import cached_property

_QUOTE_HINT = "If quotes are ordinary characters in this file, pass quote=None."
_FIRST_ROWS_BYTES = 2**15


@dataclass(frozen=True)
class Layout:
    """How one file is written. `padded` means that spaces follow each separator."""

    separator: bytes
    quote: bytes | None
    padded: bool = False
    names: tuple[str, ...] = ()
    quotes_mark_text: bool = False
    spare: int = 0  # How many empty columns follow the named ones.
    skips_empty: bool = False  # Whether a row of bare separators is no row.
    title: str = ""  # How the lines that were passed over above the header begin.

    @property
    def width(self) -> int:
        return len(self.names) + self.spare

    @property
    def field_start(self) -> bytes:
        """A pattern that matches before a field's first character."""
        return rb"(?<![^%b\r\n])" % re.escape(self.separator) + b" *" * self.padded

    @property
    def quoted_field(self) -> bytes:
        """A pattern for a field's quotes and what is between them. It may run off the end."""
        if self.quote is None:
            return b"(?!)"
        return rb'"[^"]*+(?:""[^"]*+)*+"?'.replace(b'"', re.escape(self.quote))


class Records(Lines):
    def __init__(self, data: bytes, offset: int, layout: Layout) -> None:
        super().__init__(data, offset)
        self.layout = layout

    def _like(self, data: bytes) -> Self:
        return type(self)(data, self.offset, self.layout)

    @property
    def dialect(self) -> object:
        return super().dialect, self.layout

    @property
    def may_span_lines(self) -> bool:
        return self.layout.quote is not None

    @cached_property
    def _quotes(self) -> Bits | None:
        quote = self.layout.quote
        return self.find(quote) if quote and quote in self.data else None

    @cached_property
    def _strictly_quoted(self) -> Bits | None:
        """What is inside quotes, if every quote opens a field, closes one or is doubled."""
        assert self._quotes is not None
        inside = self._quotes.paired()
        edges = self._quotes | self.find(self.layout.separator) | self.find(LF) | self.find(CR)
        opened_late = (self._quotes & inside) - edges.next(first=True)
        closed_early = (self._quotes - inside).next() - edges
        return None if opened_late or closed_early else inside

    @property
    def _is_strict(self) -> bool:
        return self._quotes is None or self._strictly_quoted is not None

    @cached_property
    def _quoted(self) -> Bits | None:
        """What is inside quotes. A quote that does not start its field is just a character."""
        if self._is_strict:
            return self._quotes and self._strictly_quoted
        inside = np.zeros(len(self.data), np.uint8)
        for match in re.finditer(self.layout.field_start + self.layout.quoted_field, self.data):
            inside[match.start() : match.end()] = 1
        return Bits.where(inside, lambda chunk: chunk > 0)

    def _unquoted(self, bits: Bits) -> Bits:
        return bits if self._quoted is None else bits - self._quoted

    @cached_property
    def _separators(self) -> Bits:
        return self._unquoted(self.find(self.layout.separator))

    def ends(self) -> Bits:
        return self._unquoted(super().ends())

    def whole_length(self) -> int:
        length = super().whole_length()
        if self._quoted is None or not length or length - 1 not in self._quoted:
            return length
        ends = self.ends().positions()
        return int(ends[ends < length].max(initial=-1)) + 1

    def first_start(self) -> int | None:
        """After a line break, the quotes usually pair up in just one way: inside a field or out."""
        start = super().first_start()
        if start is None or self.layout.quote is None:
            return start
        outside = Records(self.data[start:], 0, self.layout)
        inside = Records(self.layout.quote + outside.data, 0, self.layout)
        if outside._is_strict or not inside._is_strict:
            return start
        starts = inside.starts()
        return start - 1 + int(starts[1]) if len(starts) > 1 else None

    def start_of(self, row: int) -> int:
        return int(self._row_offsets[row])

    @cached_property
    def _row_offsets(self) -> Positions:
        offsets: Positions = self.offsets()[~self._blank_rows]
        return offsets

    def _offset_of(self, position: int) -> int:
        """Where the record that holds a position of the data starts in the file."""
        return int(self.offsets()[np.searchsorted(self._bounds, position, side="right") - 1])

    def read(self, dtypes: Mapping[int, type[pl.DataType]]) -> pl.DataFrame | None:
        """These columns, in the file's order, or None if one is not of its dtype."""
        last = self.layout.width - 1
        with_last = dict(dtypes)
        if not self._lacks_last_values:
            with_last.setdefault(last, pl.String)
        frame = self._tidy._read_strict(with_last)
        is_even = frame is not None and last in with_last and self._is_plainly_even(frame)
        if not is_even and self._blank_rows.any():
            return self._without_blank_rows.read(dtypes)
        if frame is None:
            self.check_utf8()
        elif len(with_last) > len(dtypes):
            frame.drop_in_place(str(last))
        return frame

    @property
    def _lacks_last_values(self) -> bool:
        """Whether one of the first rows shows that reading the last column would prove nothing."""
        first_rows = self.data[:_FIRST_ROWS_BYTES]
        return any(self.layout.separator + end in first_rows for end in (LF, CR))

    def _read_strict(self, dtypes: Mapping[int, type[pl.DataType]]) -> pl.DataFrame | None:
        width, separator = self.layout.width, self.layout.separator
        data, added = shielded(self.with_plain_ends(), separator * (width - 1) + LF)
        quote = self.layout.quote if self._quotes else None
        try:
            return pl.read_csv(
                data,
                has_header=False,
                schema={str(at): dtypes.get(at, pl.String) for at in range(width)},
                columns=sorted(dtypes),
                separator=separator.decode(),
                quote_char=quote.decode() if quote else None,
            ).slice(added)
        except pl.exceptions.PolarsError:
            return None

    def _is_plainly_even(self, frame: pl.DataFrame) -> bool:
        """No row is short if each has a last value, and then none is long if the total is right."""
        if frame.to_series(-1).has_nulls():
            return False
        return self._separators.count() == (self.layout.width - 1) * frame.height

    @cached_property
    def _widths(self) -> tuple[Positions, Positions]:
        """Each record's end, and how many fields it has."""
        ends = self.ends().positions()
        return ends, np.diff(self._separators.count_before(ends), prepend=0) + 1

    def bare_rows(self) -> np.ndarray:
        """Which records are just the separators of a row."""
        (ends, widths), width = self._widths, self.layout.width
        lengths = np.diff(ends, prepend=-1) - (self.array.take(ends - 1) == CR[0])
        bare: np.ndarray = (widths == width) & (lengths <= width) & (width > 1)
        return bare

    @cached_property
    def _blank_rows(self) -> np.ndarray:
        """Which records hold nothing. Any other record of the wrong width is a fault."""
        self.check_widths()
        blank: np.ndarray = self._widths[1] != self.layout.width
        return blank | self.bare_rows() if self.layout.skips_empty else blank

    def check_widths(self) -> None:
        raise_first(self._ragged(np.flatnonzero(self._widths[1] != self.layout.width).tolist()))

    def _ragged(self, rows: list[int]) -> Iterator[Fault]:
        ends, widths = self._widths
        for row in rows:
            if (record := self.record(row)).strip(b" \t\r" + self.layout.separator):
                expected = f"{self.layout.width} field{'s' * (self.layout.width > 1)}"
                cause = f"Expected {expected}, but the row has {widths[row]}."
                spans_lines = LF in record and self.layout.quote
                yield int(self.offsets()[row]), cause + f" {_QUOTE_HINT}" * bool(spans_lines)
        if self.data and len(self.data) - 1 not in ends[-1:]:
            yield int(self.offsets()[-1]), f"A quote is never closed. {_QUOTE_HINT}"

    @cached_property
    def _without_blank_rows(self) -> "Records":
        if not self._blank_rows.any():
            return Records(self._tidy.data, self.offset, self._tidy.layout)
        tidy = self._tidy
        keep = np.repeat(~self._blank_rows, np.diff(tidy.starts(), append=len(tidy.data)))
        array = np.frombuffer(tidy.with_plain_ends(), np.uint8)
        return Records(array[keep].tobytes(), self.offset, tidy.layout)

    @property
    def _tidy(self) -> "Records":
        """The same records in strict CSV."""
        return self if self._is_strict and not self.layout.padded else self._rewritten

    @cached_property
    def _rewritten(self) -> "Records":
        layout = self.layout
        quote, within = layout.quote or b"", rb"[^%b\r\n]*" % re.escape(layout.separator)

        faults: list[Fault] = []

        def rewrite(field: re.Match[bytes]) -> bytes:
            quoted, rest = field.groups()
            if quoted is None:
                return (
                    quote + rest.replace(quote, quote * 2) + quote
                    if quote and quote in rest
                    else rest
                )
            if rest.strip(b" "):
                cause = f"Text follows a field's closing quote. {_QUOTE_HINT}"
                faults.append((self._offset_of(field.start()), cause))
            return quoted

        has_quote = b"(?=%b%b)" % (within, re.escape(quote)) * (not layout.padded)
        pattern = b"%b%b(%b)?(%b)" % (layout.field_start, has_quote, layout.quoted_field, within)
        data = re.sub(pattern, rewrite, self.with_plain_ends())
        raise_first(faults)
        return Records(data, self.offset, replace(layout, padded=False))

    def _columns_of(self, positions: Positions) -> Positions:
        """The column of each position, when every record has the right width."""
        return (self._separators | self.ends()).count_before(positions) % self.layout.width

    def _field_starts(self, first_column: bool) -> Bits:
        before = self._separators | self.ends() if first_column else self._separators
        return before.next(first=first_column)

    def count_quoted(self, column: int) -> int:
        """How many of a column's fields are in quotes."""
        return int(self._quoted_counts[column]) if self._quotes else 0

    @cached_property
    def _quoted_counts(self) -> Positions:
        even = self._without_blank_rows
        opening = even._field_starts(True) & even.find(self.layout.quote or b"")
        return np.bincount(even._columns_of(opening.positions()), minlength=self.layout.width)

    def with_odd_numbers(self, columns: set[int], signed: bool) -> set[int]:
        """Those columns with a field that starts with a blank, a plus or a zero before a digit.

        Polars reads such a field as a number, though it may be a code. Minus signs are looked
        for only if the columns are `signed`.
        """
        if self.layout.padded or not self._is_strict:
            return columns
        starts = self._field_starts(0 in columns)
        for prefix in (self.layout.quote, b"-" * signed):
            if prefix and prefix in self.data:
                starts |= (starts & self.find(prefix)).next()
        zeros = (starts & self.find(b"0")).positions()
        odd = [zeros[self.array.take(zeros + 1) - ord("0") < 10]]
        for byte in (b" ", b"\t", b"+"):
            if byte != self.layout.separator and byte in self.data:
                odd.append((starts & self.find(byte)).positions())
        if not any(map(len, odd)):
            return set()
        if self._blank_rows.any():
            return self._without_blank_rows.with_odd_numbers(columns, signed)
        counts = np.bincount(self._columns_of(np.concatenate(odd)))
        return columns.intersection(np.flatnonzero(counts).tolist())

"""A file that is one JSON array, read a block of elements at a time, as if each were a line."""

import numpy as np

from scaldbook.formats.bits import Bits, Positions
from scaldbook.formats.blocks import Body, TextFile
from scaldbook.formats.lines import CR, LF, Lines, RecordError
from scaldbook.values.cached import cached_property

_BLANKS = b" \t\r\n"
_UNCLOSED = "The JSON array is never closed. The file may have been cut short."


def elements_of(text: TextFile) -> Body[Lines] | None:
    """The file's elements, if it is an array."""
    head, bom = text.head(2**10)
    if not head.lstrip(_BLANKS).startswith(b"["):
        return None
    if head.lstrip(_BLANKS) == b"[" and len(head) + bom < 2**10:
        raise RecordError(bom, _UNCLOSED)
    return Body(text, bom + head.index(b"[") + 1, Elements, can_cut=False)


class Elements(Lines):
    """A record is an element and the comma after it, or else the array's closing bracket."""

    @cached_property
    def _in_strings(self) -> Bits:
        data = self.data
        if b"\\" in data:
            data = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        return Lines(data).find(b'"').paired()

    @cached_property
    def _top_level(self) -> tuple[Positions, int | None]:
        """The commas between elements, and the bracket that closes the array."""
        marks = (self.find(b"[") | self.find(b"{"), self.find(b"]") | self.find(b"}"))
        opening, closing = (bits - self._in_strings for bits in marks)
        closers = closing.positions()
        unopened = closers[opening.count_before(closers) <= np.arange(len(closers))]
        last = int(unopened[0]) if len(unopened) else None
        commas = (self.find(b",") - self._in_strings).positions()
        commas = commas[opening.count_before(commas) == closing.count_before(commas)]
        return (commas if last is None else commas[commas < last]), last

    def starts(self) -> Positions:
        starts = np.concatenate([[0], self._top_level[0] + 1])
        return starts[starts < len(self.data)]

    def whole_length(self) -> int:
        """It leaves the last element, so that a file that was cut after a comma has a rest."""
        self._check_end()
        return int(self.starts()[-1]) if self.data else 0

    def _check_end(self) -> None:
        last = self._top_level[1]
        if last is not None and self.data[last:].rstrip(_BLANKS) != b"]":
            cause = "A file holds one object on each line, or one array of objects."
            raise RecordError(self.offset + last, f"Text follows the JSON array. {cause}")

    def record(self, row: int) -> bytes:
        return super().record(row).rstrip(_BLANKS)[:-1].strip(_BLANKS)

    def as_stored(self) -> bytes:
        return self.data

    def with_plain_ends(self) -> bytes:
        return self._as_lines

    @cached_property
    def _as_lines(self) -> bytes:
        """The same length of data, with each element on a line of its own."""
        commas, last = self._top_level
        if last is None and self.data and len(self.data) - 1 not in commas[-1:]:
            raise RecordError(self.offset + len(self.data) - 1, _UNCLOSED)
        array, breaks = self.array.copy(), self.find(LF) | self.find(CR)
        array[(breaks - self._in_strings).positions()] = ord(" ")
        array[(breaks & self._in_strings).positions()] = 1  # As invalid as the line break was.
        array[commas] = LF[0]
        if last is not None:
            array[last], array[-1] = ord(" "), LF[0]
        return array.tobytes()

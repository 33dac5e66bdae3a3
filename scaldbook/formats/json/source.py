"""Reading JSON lines, or a file that is one JSON array. Values are those of `json.loads`."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import cast

import polars as pl

from scaldbook.errors import ReadError
from scaldbook.formats.base import Request, Sample, Split
from scaldbook.formats.blocks import Body, TextFile
from scaldbook.formats.files import MOST_FIELDS, Input, Span
from scaldbook.formats.frames import BATCH_ROWS, filled, select
from scaldbook.formats.json.objects import Row, is_array, parse_array, parse_lines
from scaldbook.formats.json.shape import Shape, shape_of_lines
from scaldbook.formats.lines import Lines, RecordError
from scaldbook.formats.paths import File
from scaldbook.formats.text import lines_of
from scaldbook.formats.text_source import TextSource
from scaldbook.values.codec import to_column
from scaldbook.values.merge import concat_frames

SEARCHED_BYTES = 32 * 2**20
"""An input up to this size is searched whole for keys, and a larger one is sampled."""

_SAMPLED_BYTES = 2**21
_SHAPE_ROWS = 100


class JsonSource(TextSource[Lines]):
    def __init__(self, input: Input, encoding: str, fields: tuple[str, ...] | None) -> None:
        self._chosen = fields
        self._shape: Shape | None = None
        super().__init__(input, encoding, fields)

    def _body(self, text: TextFile) -> Body[Lines]:
        return lines_of(text)

    def _open(self, files: Sequence[File]) -> tuple[str, ...]:
        rows: list[Row] = []
        for _, block in self._glimpse(files):
            with contextlib.suppress(RecordError):
                rows += parse_lines(block, enumerate(block.text().head(_SHAPE_ROWS))).values()
        self._shape = shape_of_lines(rows)
        if self._chosen is not None:
            return self._chosen
        keys = tuple(dict.fromkeys(self._keys(files, _keys_in(rows))))
        if len(keys) > MOST_FIELDS:
            cause = f"The rows have more than the limit of {MOST_FIELDS:,} keys. Pass fields=[...]."
            raise ReadError(self.label, cause)
        return keys

    def _keys(self, files: Sequence[File], usual: Sequence[str]) -> Iterator[str]:
        """In order of first appearance, except that those of the usual shape come first."""
        yield from usual
        small = sum(map(self._size, files)) <= SEARCHED_BYTES
        for text in filter(is_array, map(self._text, files if small else files[:1])):
            with text.reporting():
                yield from _keys_in(parse_array(text))
        for text, block in self._glimpse(files, 2 * SEARCHED_BYTES if small else _SAMPLED_BYTES):
            if not is_array(text):
                with text.reporting():
                    yield from _keys_in(self._sort_lines(block)[2].values())

    def _sort_lines(self, block: Lines) -> tuple[pl.Series, pl.Series, dict[int, Row]]:
        """The lines, which of them have the usual shape, and the others' objects by index."""
        lines = block.text()
        usual = pl.repeat(False, len(lines), eager=True)
        if self._shape:
            with contextlib.suppress(pl.exceptions.ComputeError):  # The pattern is too large.
                usual = lines.str.contains(self._shape.pattern)
        others = (~usual).arg_true()
        return lines, usual, parse_lines(block, zip(others, lines.gather(others), strict=True))

    def _parse(self, block: Lines, fields: Sequence[str]) -> pl.DataFrame:
        lines, usual, others = self._sort_lines(block)
        frame = self._read_usual(lines.filter(usual), fields)
        if frame is None:  # A line has the usual shape, but a comma too many or too few.
            frame, others = filled({}, fields, 0), parse_lines(block, enumerate(lines))
            usual = usual.clear()
        self._refuse_late_keys(others.items(), block.start_of)
        if not others:
            return frame
        if not fields:
            return filled({}, fields, frame.height + len(others))
        places = pl.concat([usual.arg_true(), pl.Series(list(others), dtype=pl.get_index_type())])
        return concat_frames([frame, _frame(others.values(), fields)])[places.arg_sort()]

    def _read_usual(self, lines: pl.Series, fields: Sequence[str]) -> pl.DataFrame | None:
        if self._shape is None or lines.is_empty():
            return filled({}, fields, 0)
        members = pl.Schema(cast(pl.Struct, self._shape.dtype)).items()
        wanted = [member for member in members if member[0] in fields] or [*members][:1]
        try:
            return select(lines.str.json_decode(pl.Struct(dict(wanted))).struct.unnest(), fields)
        except pl.exceptions.ComputeError:
            return None

    def _refuse_late_keys(
        self, rows: Iterable[tuple[int, Row]], offset_of: Callable[[int], int]
    ) -> None:
        """A plan's fields are fixed, so a job that passes whole rows on would lose the key."""
        known = set(self.own_fields)
        for index, row in rows if self._chosen is None else ():
            if not known.issuperset(row):
                key = next(key for key in row if key not in known)
                raise RecordError(
                    offset_of(index),
                    f"The key `{key}` was not among those that {self.label} found when it was "
                    f"first used. Name the keys to read: fields={[*self.own_fields, key]!r}.",
                )

    def _batches(
        self, text: TextFile, start: int, stop: int | None, fields: Sequence[str]
    ) -> Iterator[pl.DataFrame]:
        if start or not is_array(text):
            yield from super()._batches(text, start, stop, fields)
            return
        rows = self._array(text)
        for first in range(0, len(rows), BATCH_ROWS):
            yield _frame(rows[first : first + BATCH_ROWS], fields)

    def _array(self, text: TextFile) -> list[Row]:
        with text.reporting():
            rows = parse_array(text)
            self._refuse_late_keys(enumerate(rows), lambda _: 0)
        return rows

    def _splits(self, file: File, request: Request, target_bytes: int) -> Sequence[Split]:
        if (size := self._size(file)) > target_bytes and is_array(self._text(file)):
            target_bytes = size
        return super()._splits(file, request, target_bytes)

    def _sample(self, file: File, spans: Sequence[Span]) -> Sample:
        text = self._text(file)
        if not is_array(text):
            return super()._sample(file, spans)
        rows = self._array(text)
        read = min(text.size, sum(stop - start for start, stop in spans))
        some = rows[:: -(-text.size // max(1, read))]
        return Sample(_frame(some, self.own_fields), read, text.size, len(some) == len(rows))


def _keys_in(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(key for keys in dict.fromkeys(map(tuple, rows)) for key in keys))


def _frame(rows: Iterable[Row], fields: Sequence[str]) -> pl.DataFrame:
    rows = list(rows)
    columns = {f: to_column([row.get(f) for row in rows]) for f in fields}
    return filled(columns, fields, len(rows))

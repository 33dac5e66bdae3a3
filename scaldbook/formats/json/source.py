"""Reading JSON lines, or a file that is one JSON array. Values are those of `json.loads`."""

import contextlib
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import cast

import polars as pl

from scaldbook.errors import ReadError
from scaldbook.formats.base import Reject, RereadError, Sample
from scaldbook.formats.blocks import Body, TextFile
from scaldbook.formats.files import MOST_FIELDS, FileSource, Input
from scaldbook.formats.frames import filled, select
from scaldbook.formats.json.array import elements_of
from scaldbook.formats.json.objects import Row, parse_lines
from scaldbook.formats.json.shape import Shape, shape_of_lines
from scaldbook.formats.lines import Lines, RecordError
from scaldbook.formats.partitions import fields_written
from scaldbook.formats.paths import File
from scaldbook.formats.salvage import salvaged
from scaldbook.formats.text import lines_of
from scaldbook.formats.text_source import SurpriseError, TextSource
from scaldbook.values.codec import to_column
from scaldbook.values.merge import concat_frames

SEARCHED_BYTES = 32 * 2**20
"""An input up to this size is searched whole for keys, and a larger one is sampled."""

_SEARCHED_FILES = 256
_SAMPLED_BYTES = 2**21
_SHAPE_ROWS = 40
_DECODED_ROWS = 4096  # Slices are decoded side by side, each within a core's cache.


class JsonSource(TextSource[Lines]):
    """A key that turns up in a run restarts it with one more field."""

    _has_restarted = _searches = False
    _unshown: tuple[str, ...] = ()

    def __init__(self, input: Input, encoding: str, fields: tuple[str, ...] | None) -> None:
        self._chosen = fields
        self._shape: Shape | None = None
        super().__init__(input, encoding, fields)

    def _body(self, text: TextFile) -> Body[Lines]:
        return elements_of(text) or lines_of(text)

    def _open(self, files: Sequence[File]) -> tuple[str, ...]:
        rows: list[Row] = []
        for _, block in self._glimpse(files, joined=False):
            with contextlib.suppress(RecordError):
                rows += salvaged(block, _first_objects)[0].values()
        self._shape = shape_of_lines(rows)
        if self._chosen is not None:
            return self._chosen
        small = len(files) <= _SEARCHED_FILES and sum(map(self._size, files)) <= SEARCHED_BYTES
        blocks = self._all_blocks(files) if small else self._glimpse(files, _SAMPLED_BYTES)
        keys = self._with_keys_of(blocks, _keys_in(rows))
        if not keys and files:  # Say what is wrong with the text, not that it has no fields.
            text = self._text(files[0])
            with text.reporting():
                for block in islice(self._body(text).blocks(0, None), 1):
                    self._sort_lines(block)
            return fields_written(files[0])
        return keys

    def _all_blocks(self, files: Sequence[File]) -> Iterator[tuple[Body[Lines], Lines]]:
        for file in files:
            with contextlib.suppress(RecordError):  # The read will report it.
                body = self._body(self._text(file))
                yield from ((body, block) for block in body.blocks(0, None))

    def _with_keys_of(
        self, blocks: Iterable[tuple[Body[Lines], Lines]], known: Sequence[str]
    ) -> tuple[str, ...]:
        """The known keys, which include those of the usual shape, and then the others in order."""
        keys = dict.fromkeys(known)
        for _, block in blocks:
            with contextlib.suppress(RecordError):
                others = salvaged(block, self._sort_lines)[0][2]
                keys.update(dict.fromkeys(_keys_in(others.values())))
            if len(keys) > MOST_FIELDS:
                cause = f"The rows have more than the limit of {MOST_FIELDS:,} keys."
                raise ReadError(self.label, f"{cause} Pass fields=[...].")
        return tuple(keys)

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
        self._check_keys(block, others)
        if not others:
            return frame
        if not fields:
            return filled({}, fields, frame.height + len(others))
        places = pl.concat([usual.arg_true(), pl.Series(list(others), dtype=pl.get_index_type())])
        return concat_frames([frame, _frame(others.values(), fields)])[places.arg_sort()]

    def _read_usual(self, lines: pl.Series, fields: Sequence[str]) -> pl.DataFrame | None:
        """Polars decodes a column of text in half the time that its NDJSON reader takes."""
        if self._shape is None or lines.is_empty():
            return filled({}, fields, 0)
        members = pl.Schema(cast(pl.Struct, self._shape.dtype)).items()
        wanted = [member for member in members if member[0] in fields] or [*members][:1]
        decoded = pl.first().str.json_decode(pl.Struct(dict(wanted)))
        slices = lines.to_frame().iter_slices(_DECODED_ROWS)
        try:
            objects = pl.concat(rows.lazy().select(decoded) for rows in slices)
            return select(objects.collect(engine="in-memory").to_series().struct.unnest(), fields)
        except pl.exceptions.ComputeError:
            return None

    def _check_keys(self, block: Lines, rows: Mapping[int, Row]) -> None:
        known = set(self.own_fields)
        for index, row in rows.items() if self._chosen is None else ():
            if not known.issuperset(row):
                new = [key for key in _keys_in(rows.values()) if key not in known]
                cause = f"`{new[0]}` is a key that the sample of {self.label} did not have."
                wider = self._with_fields(new, _has_restarted=True, _searches=self._has_restarted)
                raise SurpriseError(block.start_of(index), cause, wider)

    def _prepare(self, files: Sequence[File], fields: Sequence[str]) -> None:
        """After a second surprise one pass finds all the keys, where each might cost a restart."""
        if self._searches:
            self._searches = False
            keys = self._with_keys_of(self._all_blocks(files), self.own_fields)
            if new := keys[len(self.own_fields) :]:
                note = f"{self.label} also has the keys {reprlib.repr(list(new))}."
                raise RereadError(self.token, self._with_fields(new), note)

    def _sampled(self, budget: int, reject: Reject | None) -> Sample:
        """A preview keeps to the fields that its steps were built for."""
        try:
            return super()._sampled(budget, reject)
        except SurpriseError as surprise:
            self._unshown = (f"{surprise.cause} A full run adds it; to use it, name the `fields`.",)
            known = self._changed("known keys", _chosen=self.own_fields)
            return replace(FileSource._sampled(known, budget, reject), complete=False)

    def notes(self, fields: Sequence[str]) -> tuple[str, ...]:
        return super().notes(fields) + self._unshown * (not self._has_restarted)


def _first_objects(block: Lines) -> dict[int, Row]:
    """Under `salvaged` it must fail on all bad lines at once, or else not at all."""
    try:
        return parse_lines(block, enumerate(block.text().head(_SHAPE_ROWS)))
    except RecordError:
        return parse_lines(block, enumerate(block.text()))


def _keys_in(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(key for keys in dict.fromkeys(map(tuple, rows)) for key in keys))


def _frame(rows: Iterable[Row], fields: Sequence[str]) -> pl.DataFrame:
    rows = list(rows)
    columns = {f: to_column([row.get(f) for row in rows]) for f in fields}
    return filled(columns, fields, len(rows))

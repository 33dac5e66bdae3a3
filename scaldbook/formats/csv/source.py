"""Reading delimited files, with types as if they were inferred from the whole input.

Each field keeps the kinds that fit all the text seen so far, and is read as the first of them. A
block that does not fit that one strikes it out and restarts the run, so a run that ends has read
every field as the first kind that fits all of its text.
"""

import contextlib
import reprlib
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Self, cast

import polars as pl

from scaldbook.errors import PlanError, ReadError
from scaldbook.formats import kinds
from scaldbook.formats.base import Sample
from scaldbook.formats.blocks import Body, TextFile
from scaldbook.formats.csv.head import read_head
from scaldbook.formats.csv.options import Options
from scaldbook.formats.csv.records import Records
from scaldbook.formats.files import FileSource, Input, digest
from scaldbook.formats.frames import filled
from scaldbook.formats.kinds import Kind
from scaldbook.formats.lines import RecordError
from scaldbook.formats.paths import File
from scaldbook.formats.text_source import SurpriseError, TextSource

Types = dict[int, type[pl.DataType]]

_NATIVE: dict[Kind, type[pl.DataType]] = {kinds.INT: pl.Int64, kinds.FLOAT: pl.Float64}
_HINT = 'If it means None, pass it in null_values=[...]; for a decimal comma, pass decimal=",".'


class CsvSource(TextSource[Records]):
    def __init__(self, input: Input, options: Options) -> None:
        if not options.has_header and not options.fields:
            raise PlanError("A file with no header needs names for its columns: fields=[...].")
        self._options = options
        self._decimals = ""
        self._first_path: str | None = None
        self._kinds: dict[str, tuple[Kind, ...]] = {}
        self._guessed_from: str | None = ""
        super().__init__(input, options.encoding, options)
        if self.own_fields and (unknown := dict(options.types).keys() - {*self.own_fields}):
            raise PlanError(
                f"`types` names `{min(unknown)}`, but {self.label} has the fields "
                f"{', '.join(self.own_fields)}."
            )

    def _open(self, files: Sequence[File]) -> tuple[str, ...]:
        for text in map(self._text, files):
            with text.reporting():
                layout, _ = read_head(text, self._options)
            if layout.names:
                self._decimals = self._options.decimals(layout.separator.decode())
                self._first_path = text.file.path
                return layout.names
        if files and not self._input.missing_ok:
            raise ReadError(files[0].path, "The file is empty, so it has no header.")
        return self._options.fields or ()

    def _body(self, text: TextFile) -> Body[Records]:
        layout, start = read_head(text, self._options)
        if layout.names and set(layout.names) != set(self.own_fields):
            extra = [f"has `{name}`" for name in layout.names if name not in self.own_fields]
            missing = [f"lacks `{name}`" for name in self.own_fields if name not in layout.names]
            first = self._first_path != text.file.path and self._first_path
            raise ReadError(
                text.file.path,
                f"The header {' and '.join([*extra[:3], *missing[:3]])}, "
                + (f"unlike that of {first}." if first else "unlike when the tap was first used."),
            )
        return Body(text, start, partial(Records, layout=layout))

    def _prepare(self, files: Sequence[File], fields: Sequence[str]) -> None:
        if self._guessed_from not in (version := digest(files), None):
            self._kinds, self._guessed_from = self._guess(files), version
        for field in fields:
            self._settle(field, files)

    def _guess(self, files: Sequence[File]) -> dict[str, tuple[Kind, ...]]:
        texts: dict[str, list[pl.Series]] = defaultdict(list)
        unquoted = set()
        for _, block in self._glimpse(files):
            with contextlib.suppress(RecordError):
                for name, text in self._columns(block, block.layout.names)[0].items():
                    texts[name].append(text)
                    if name not in unquoted and not _is_quoted(block, name, text):
                        unquoted.add(name)
        types, guesses = dict(self._options.types), {}
        for name in self.own_fields:
            text = pl.concat(texts[name] or [pl.Series(dtype=pl.String)])
            if name in types:
                allowed = kinds.declared(types[name], self._decimals)
                guesses[name] = kinds.fitting(allowed, text) or allowed[-1:]
            else:
                guesses[name] = _narrowed(
                    kinds.inferable(self._decimals), text, name not in unquoted
                )
        return guesses

    def _settle(self, field: str, files: Sequence[File]) -> None:
        """Where a field could follow two conventions, follow the other fields', or else ask."""
        options = _conventions(self._kinds[field])
        if len(options) < 2:
            return
        known = {each[0] for each in map(_conventions, self._kinds.values()) if len(each) == 1}
        if len(chosen := known.intersection(options)) == 1:
            kept = [k for k in self._kinds[field] if k.convention in (*chosen, None)]
            self._kinds = self._kinds | {field: tuple(kept)}
            return
        kind = self._kinds[field][0]
        if kind.convention in (kinds.DAY_FIRST, kinds.MONTH_FIRST):
            clock = " %H:%M:%S" * (kind.name != "date")
            cause = (
                f"The dates in `{field}` could have the day or the month first. Give their format, "
                f'as in types={{"{field}": "{kinds.DAY_FIRST}{clock}"}} or '
                f'"{kinds.MONTH_FIRST}{clock}", or keep them as text with types={{"{field}": str}}.'
            )
        else:
            cause = (
                f"The numbers in `{field}` could have a decimal mark or a mark between thousands. "
                'Settle it with decimal="," or decimal=".".'
            )
        raise ReadError(files[0].path if len(files) == 1 else self.label, cause)

    def sample(self, budget_bytes: int) -> Sample:
        source = self
        while True:
            try:
                return FileSource.sample(source, budget_bytes)
            except SurpriseError as surprise:
                source = cast(Self, surprise.source)
                self._kinds = source._kinds

    def _parse(self, block: Records, fields: Sequence[str]) -> pl.DataFrame:
        columns, height = self._columns(block, fields, as_numbers=True)
        misfits = {}
        for name, column in columns.items():
            if column.dtype == pl.String:
                kind = self._kinds[name][0]
                fits = kind != kinds.QUOTED or _is_quoted(block, name, column)
                if fits and (values := kind.read(column)) is not None:
                    columns[name] = values
                else:
                    misfits[name] = column
        if misfits:
            raise self._widened(block, misfits)
        return filled(columns, fields, height)

    def _columns(
        self, block: Records, fields: Sequence[str], as_numbers: bool = False
    ) -> tuple[dict[str, pl.Series], int]:
        """Each field as text or, where Polars is sure to read it as its kind does, as numbers."""
        names, wanted = block.layout.names, set(fields)
        places = [at for at, name in enumerate(names) if name in wanted] or [len(names) - 1]
        as_text: Types = dict.fromkeys(places, pl.String)
        frame = None
        if as_numbers and not self._options.null_values:
            firsts = {at: self._kinds[names[at]][0] for at in places if names[at] in wanted}
            if numeric := {at for at, kind in firsts.items() if kind in _NATIVE}:
                frame = _with_numbers(block, as_text, {at: _NATIVE[firsts[at]] for at in numeric})
        if frame is None or not all(kinds.are_small(c) for c in frame if c.dtype == pl.Float64):
            frame = block.read(as_text)
        if frame is None:
            raise RecordError(block.offset, "The rows from here on are not valid CSV.")
        columns = {names[at]: c for at, c in zip(places, frame, strict=True) if names[at] in wanted}
        if nulls := self._options.null_values:
            columns = {name: text.replace(list(nulls), None) for name, text in columns.items()}
        return columns, frame.height

    def _widened(self, block: Records, misfits: dict[str, pl.Series]) -> Exception:
        wider, causes = {}, []
        for name, column in misfits.items():
            kind, *others = self._kinds[name]
            row = kind.misfits(column).arg_max() or 0
            found, offset = f"`{name}` is {reprlib.repr(column[row])}", block.start_of(row)
            wider[name] = _narrowed(others, column, _is_quoted(block, name, column))
            if not wider[name]:
                return RecordError(offset, f"{found}, which cannot be read as {kind.name}. {_HINT}")
            cause = (
                f"{found}, so the field is {wider[name][0].name}, not {kind.name} as in its sample."
            )
            causes.append((offset, cause))
        offset, cause = min(causes)
        if len(wider) > 1:
            cause += f" In all, {', '.join(f'`{name}`' for name in wider)} are wider."
        # It keeps its kinds even if the files grow, or else a busy log would restart for ever.
        source = self._changed(wider, _kinds=self._kinds | wider, _guessed_from=None)
        return SurpriseError(offset, cause, source)


def _with_numbers(block: Records, as_text: Types, as_numbers: Types) -> pl.DataFrame | None:
    """Reads as numbers those of the columns in which nothing is spelled like a code."""
    frame = block.read(as_text | as_numbers)
    if frame is None:
        return None
    signed = any((column <= 0).any() for column in frame if column.dtype.is_numeric())
    if odd := block.with_odd_numbers(set(as_numbers), signed):
        return block.read(as_text | as_numbers | dict.fromkeys(odd, pl.String))
    return frame


def _is_quoted(block: Records, name: str, text: pl.Series) -> bool:
    """Whether quotes mark every value in the column as text."""
    if kinds.BLANK.read(text) is not None:
        return True
    layout = block.layout
    return layout.quotes_mark_text and block.count_quoted(layout.names.index(name)) >= text.count()


def _narrowed(candidates: Sequence[Kind], text: pl.Series, quoted: bool) -> tuple[Kind, ...]:
    fitting = kinds.fitting(candidates, text)
    if not quoted or fitting == (kinds.QUOTED, kinds.TEXT):
        return tuple(kind for kind in fitting if kind != kinds.QUOTED)
    return fitting


def _conventions(candidates: Sequence[Kind]) -> list[str]:
    """The conventions that the field's values could follow, if they depend on one."""
    if candidates[0].convention is None:
        return []
    return list(dict.fromkeys(kind.convention for kind in candidates if kind.convention))

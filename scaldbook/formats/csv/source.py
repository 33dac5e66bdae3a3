"""Reading delimited files, with types as if they were inferred from the whole input.

Each field keeps the kinds that fit all the text seen so far, and is read as the first of them. A
block that does not fit that one strikes it out and restarts the run, so a run that ends has read
every field as the first kind that fits all of its text.
"""

import contextlib
import reprlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Self, cast

import polars as pl

from scaldbook.errors import PlanError, ReadError
from scaldbook.formats import kinds
from scaldbook.formats.base import Reject, Sample
from scaldbook.formats.blocks import Body, TextFile
from scaldbook.formats.csv.columns import columns_of, is_quoted
from scaldbook.formats.csv.guesses import (
    Guesses,
    family_of,
    hopeless,
    likeliest,
    narrowed,
    question,
    remark,
    settled,
    with_points,
    within,
)
from scaldbook.formats.csv.head import read_head
from scaldbook.formats.csv.margins import after_rows, footer_start, totals_in
from scaldbook.formats.csv.names import Names
from scaldbook.formats.csv.options import Options
from scaldbook.formats.csv.records import Records
from scaldbook.formats.files import FileSource, Input, some_of, version_of
from scaldbook.formats.frames import filled
from scaldbook.formats.lines import Fault, RecordError, raise_first
from scaldbook.formats.paths import File, each_file
from scaldbook.formats.salvage import salvaged
from scaldbook.formats.text_source import SurpriseError, TextSource

_HINT = (
    'If it means None, pass it in null_values=[...]; for a decimal comma, pass decimal=",". '
    "To read the field as text, give it `str` in `types`."
)
_LIST = (
    'may be a list, where earlier rows had numbers. To read it as a number, pass decimal=".". '
    "To read the field as text, give it `str` in `types`."
)
_SECOND_LOOK_BYTES = 2**24  # How much is searched for a value that settles a doubt.
_THOUSANDS = 'Commas in numbers are read as marks between thousands. Pass decimal="." or ",".'
_DIALECTS = "separator, and so may in decimal mark. Read them with two taps, or pass `decimal`."
_BARE_ROWS = 'Rows of bare separators are read as rows of None. Pass empty_rows="skip" or "keep".'


class CsvSource(TextSource[Records]):
    def __init__(self, input: Input, options: Options) -> None:
        if not options.has_header and not options.fields:
            raise PlanError("A file with no header needs names for its columns: fields=[...].")
        self._options = options
        self._decimals, self._separator = "", b""
        self._names = Names(options.fields or ())
        self._kinds: Guesses = {}
        self._remarks: dict[str | None, str] = {}  # By field.
        self._title = ""
        self._guessed_from: str | None = ""  # The files' version, or None to keep the kinds.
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
                self._separator, self._title = layout.separator, layout.title
                headers = [layout.names, *each_file(self._header_of, some_of(files))]
                self._names = Names.of(headers, text.file.path)
                break
        else:
            if files and not self._input.missing_ok:
                raise ReadError(files[0].path, "The file is empty, so it has no header.")
        return self._names.every

    def _header_of(self, file: File) -> tuple[str, ...]:
        with contextlib.suppress(RecordError, ReadError):  # The read will report it.
            return read_head(self._text(file), self._options)[0].names
        return ()

    def _body(self, text: TextFile) -> Body[Records]:
        layout, start = read_head(text, self._options)
        self._names.check(layout.names, text.file.path)
        first_rows, last_rows = self._options.skip_first, self._options.skip_last
        start = after_rows(text, layout, start, first_rows) if first_rows else start
        end = footer_start(text, layout, start, last_rows) if last_rows else None
        return Body(text, start, partial(Records, layout=layout), end)

    def _check(self, body: Body[Records], block: Records) -> None:
        if self._options.skip_last is None:
            raise_first(totals_in(block, body.text, body.start))

    def _prepare(self, files: Sequence[File], fields: Sequence[str]) -> None:
        self._know(files, fields)
        for field in fields:
            kept = settled(field, self._kinds)
            if (
                kept is None
                and self._separator == b","
                and (kept := with_points(self._kinds[field]))
            ):
                self._remarks = self._remarks | {field: f"{self.label}: {_THOUSANDS}"}
            if not kept:
                cause = question(field, self._kinds[field][0])
                raise ReadError(files[0].path if len(files) == 1 else self.label, cause)
            self._kinds = self._kinds | {field: kept}

    def _know(self, files: Sequence[File], fields: Sequence[str]) -> None:
        """Guesses just these fields' kinds, unless one leaves a doubt that another may settle."""
        if self._guessed_from not in (version := version_of(files), None):
            self._guess(files, self._possible([*self._kinds, *fields]))
            self._guessed_from = version
        self._guess(files, self._possible(f for f in fields if f not in self._kinds))
        if any(settled(field, {field: self._kinds[field]}) is None for field in fields):
            self._guess(files, self._possible(f for f in self.own_fields if f not in self._kinds))
            if any(settled(field, self._kinds) is None for field in fields):
                self._guess(files, self._kinds, _SECOND_LOOK_BYTES)

    def _possible(self, names: Iterable[str]) -> Guesses:
        types, every = dict(self._options.types), kinds.inferable(self._decimals)
        return {n: kinds.declared(types[n], self._decimals) if n in types else every for n in names}

    def _guess(self, files: Sequence[File], possible: Guesses, budget: int = 0) -> None:
        """Narrows these fields' kinds to those that fit a sample."""
        if not (names := list(possible)):
            return
        texts: dict[str, list[pl.Series]] = defaultdict(list)
        unquoted, remarks = set(), dict[str | None, str]()
        as_text = dict.fromkeys(names, kinds.TEXT)

        def look_at(body: Body[Records], block: Records) -> None:
            self._check(body, block)
            for name, text in columns_of(block, as_text, self._options.null_values)[0].items():
                texts[name].append(text)
                if name not in unquoted and not is_quoted(block, name, text):
                    unquoted.add(name)
            if not self._options.empty_rows and block.bare_rows().any():
                remarks[None] = f"{self.label}: {_BARE_ROWS}"

        for body, block in self._glimpse(files, budget):
            with contextlib.suppress(RecordError):
                salvaged(block, partial(look_at, body))
        types, guesses = dict(self._options.types), {}
        for name in names:
            text = pl.concat(texts[name] or [pl.Series(dtype=pl.String)])
            if name in types:
                guesses[name] = likeliest(possible[name], text)
                continue
            guesses[name] = narrowed(possible[name], text, name not in unquoted) or possible[name]
            if found := remark(name, guesses[name], text):
                remarks[name] = f"{self.label}: {found}"
        earlier = {f: said for f, said in self._remarks.items() if budget or f not in possible}
        self._kinds, self._remarks = self._kinds | guesses, earlier | remarks

    def notes(self, fields: Sequence[str]) -> tuple[str, ...]:
        remarks = [self._remarks.get(field) for field in (None, *fields)]
        if lacked := ", ".join(f"`{field}`" for field in self._names.optional if field in fields):
            remarks.append(f"{self.label}: Some files lack {lacked}, and give None.")
        if self._title:
            remarks.append(
                f"{self.label}: {reprlib.repr(self._title)} was taken for a title, and the header "
                "found below it. `skip_lines` says how many lines come before the header."
            )
        return (*super().notes(fields), *dict.fromkeys(filter(None, remarks)))

    def keeps_type(self, field: str) -> bool:
        return field in self.own_fields

    def guessed(self, fields: Sequence[str]) -> tuple[str, ...]:
        unsure = set(self.own_fields) - dict(self._options.types).keys()
        if unknown := [field for field in fields if field in unsure and field not in self._kinds]:
            self._know(self.files(), unknown)
        return tuple(f for f in fields if f in unsure and self._kinds[f][0] != kinds.TEXT)

    def only(self, files: Sequence[File]) -> Self:
        """With the types that all of its files suggest."""
        self._know(self.files(), self.own_fields)
        part = super().only(files)
        part._guessed_from = None
        return part

    def steadied(self, known: Mapping[str, str], allows_more: bool) -> tuple[Self, dict[str, str]]:
        """For a reader that cannot restart: a copy whose fields stay in their families of kinds.

        It also gives those families: the `known` ones, and the others that a value has shown.
        """
        self._know(self.files(), self.own_fields)
        unsure = [name for name in self.own_fields if name not in dict(self._options.types)]
        families = {f: its for f in unsure if (its := family_of(self._kinds[f], known.get(f)))}
        every = kinds.inferable(self._decimals)
        kept = {f: within(its, self._kinds[f]) or within(its, every) for f, its in families.items()}
        steady = self._keeping((families, allows_more), kept)
        steady._names = self._names._replace(allows_more=allows_more)
        return steady, families

    def _sampled(self, budget: int, reject: Reject | None) -> Sample:
        source = self
        while True:
            try:
                return FileSource._sampled(source, budget, reject)
            except SurpriseError as surprise:
                source = cast(Self, surprise.source)
                self._kinds = source._kinds

    def _parse(self, block: Records, fields: Sequence[str]) -> pl.DataFrame:
        wanted = {field: self._kinds[field][0] for field in fields}
        columns, height = columns_of(block, wanted, self._options.null_values)
        if self._options.decimals(block.layout.separator.decode()) != self._decimals:
            self._check_marks(block, columns)
        for name in wanted.keys() - columns.keys():
            columns[name] = pl.Series(dtype=pl.String).clear(height)
        misfits = {}
        for name, column in columns.items():
            if column.dtype == pl.String:
                kind = wanted[name]
                fits = kind != kinds.QUOTED or is_quoted(block, name, column)
                if fits and (values := kind.read(column)) is not None:
                    columns[name] = values
                else:
                    misfits[name] = column
        if misfits:
            raise self._widened(block, misfits)
        return filled(columns, fields, height)

    def _check_marks(self, block: Records, columns: dict[str, pl.Series]) -> None:
        """In a file with another separator, `1.234` does not follow the other files' numbers."""
        for name, text in columns.items():
            thousands = {".": ",", ",": "."}.get(self._kinds[name][0].convention or "")
            if thousands and text.dtype == pl.String:
                doubtful = text.str.contains(rf"^\s*[+-]?[0-9]+[{thousands}][0-9]{{3}}\s*$")
                for row in doubtful.arg_true().head(1):
                    cause = f"`{name}` is {text[row]!r}, but the files differ in {_DIALECTS}"
                    raise RecordError(block.start_of(row), cause)

    def _widened(self, block: Records, misfits: dict[str, pl.Series]) -> Exception:
        wider, causes = {}, []
        for name, column in misfits.items():
            kind, *others = self._kinds[name]
            row = kind.misfits(column).arg_max() or 0
            found, offset = f"`{name}` is {reprlib.repr(column[row])}", block.start_of(row)
            wider[name] = narrowed(others, column, is_quoted(block, name, column))
            if not wider[name]:  # Its type was declared, or is steadied.
                unfit = f"cannot be read as {kind.name}. {_HINT}"
                raise_first(_faults(block, name, column, hopeless([kind, *others], column), unfit))
                raise_first(_faults(block, name, column, kind.misfits(column), unfit))
            elif wider[name][0] == kinds.LISTS and kinds.TEXT not in others:  # It is steadied.
                raise_first(_faults(block, name, column, kind.misfits(column), _LIST))
            change = f"is {wider[name][0].name}, not {kind.name} as"
            if wider[name][0].name == kind.name:
                change = "is not spelled as"
            cause = f"{found}, so the field {change} in its sample."
            causes.append((offset, cause))
        offset, cause = min(causes)
        if len(wider) > 1:
            cause += f" In all, {', '.join(f'`{name}`' for name in wider)} are wider."
        return SurpriseError(offset, cause, self._keeping(wider, wider))

    def _keeping(self, how: object, changed: Guesses) -> Self:
        """A copy whose kinds stay even if the files grow, or a busy log would restart for ever."""
        known = self._kinds | changed
        return self._changed(how, _kinds=known, _guessed_from=None)


def _faults(
    block: Records, name: str, text: pl.Series, where: pl.Series, why: str
) -> Iterator[Fault]:
    for row in where.arg_true():
        yield block.start_of(row), f"`{name}` is {reprlib.repr(text[row])}, which {why}"

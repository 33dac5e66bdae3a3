"""The taps: each is a pipe when read, and a sink in `write`."""

import codecs
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal

from scaldbook.dsl.tap import Tap
from scaldbook.errors import PlanError
from scaldbook.formats.base import Sink, Source
from scaldbook.formats.csv.options import Options
from scaldbook.formats.csv.sink import CsvFormat
from scaldbook.formats.csv.source import CsvSource
from scaldbook.formats.file_sink import FileSink
from scaldbook.formats.files import Input
from scaldbook.formats.json.sink import JsonFormat
from scaldbook.formats.location import Location
from scaldbook.formats.location import Paths as Paths
from scaldbook.formats.null import NullSink
from scaldbook.formats.output import MODES, Format
from scaldbook.formats.parquet.sink import ParquetFormat
from scaldbook.formats.paths import has_wildcard
from scaldbook.formats.rows import field_names, from_rows
from scaldbook.formats.text import LineFormat

Fields = str | Iterable[str]
Mode = Literal["replace", "append", "error"]


class FileTap(Tap):
    """The base of the taps that read and write files, on any file system."""

    def __init__(
        self, format: Format, path: Paths, mode: Mode, missing_ok: bool, path_field: str | None
    ) -> None:
        super().__init__()
        if mode not in MODES:
            raise PlanError(f'`mode` must be "replace", "append" or "error", not {mode!r}.')
        if path_field is not None and not (isinstance(path_field, str) and path_field):
            raise PlanError(f"`path_field` must be the name of a field, not {path_field!r}.")
        self._format, self._mode = format, mode
        self._input = Input(type(self).__name__, Location.of(path), missing_ok, path_field)

    def _source(self) -> Source:
        return self._format.source(self._input)

    def _sink(self) -> Sink:
        paths = self._input.location.paths
        if len(paths) > 1 or has_wildcard(paths[0]):
            raise PlanError(f"A sink is one file or one folder, which {self._input.label} is not.")
        return FileSink(self._input, self._mode, self._format)

    def __repr__(self) -> str:
        return self._input.label


class TextLine(FileTap):
    """Lines of text: `offset`, in bytes from the start of the file, and `line`, without its end.

    >>> TextLine("sample_data/alice.txt").fields
    ('offset', 'line')

    `path` is a file, a folder, a glob, a URL such as "s3://bucket/logs", `DateRange.paths`, or a
    list of them. One that matches nothing is an error unless `missing_ok`. `path_field` names a
    field for each row's file.

    As a sink it takes a pipe of one field. A path that ends in `.txt` is one file, and any other
    is a folder of parts. `mode` says what to do if it exists.
    """

    def __init__(
        self,
        path: Paths,
        *,
        encoding: str = "utf-8",
        mode: Mode = "replace",
        missing_ok: bool = False,
        path_field: str | None = None,
    ) -> None:
        format = LineFormat((".txt",), _encoding(encoding))
        super().__init__(format, path, mode, missing_ok, path_field)


class Csv(FileTap):
    """Comma-separated values, with each field's type inferred from the whole input.

    >>> Csv("sample_data/users.csv", types={"signup": str}).fields
    ('user', 'country', 'plan', 'signup')

    fields: names for the columns. The file then has no header, unless `header=True`.
    separator: found from the file if not given: a comma, a semicolon, a tab or `|`.
    types: for a field, one of str, int, float, bool, Decimal, date and datetime, or a `strptime`
        format such as "%d/%m/%Y".
    decimal: "." or ",". Numbers may then have marks between their thousands.
    quote: None if quotes are ordinary characters.
    skip_lines: how many lines come before the header, if a title is not found by itself.
    skip_first, skip_last: how many rows to leave out of each file, such as units or totals.
    empty_rows: "skip" rows of bare separators, or "keep" them as rows of None.
    null_values: text that means None, such as ["NA"]. An empty field always does.

    The other arguments are those of `TextLine`. A sink path that ends in `.csv` is one file.
    """

    _extension: ClassVar[str] = ".csv"
    _separator: ClassVar[str | None] = None

    def __init__(
        self,
        path: Paths,
        fields: Fields | None = None,
        header: bool | None = None,
        separator: str | None = None,
        types: Mapping[str, type | str] | None = None,
        encoding: str = "utf-8",
        *,
        decimal: Literal[".", ","] | None = None,
        quote: str | None = '"',
        skip_lines: int | None = None,
        skip_first: int | None = None,
        skip_last: int | None = None,
        empty_rows: Literal["skip", "keep"] | None = None,
        null_values: str | Iterable[str] = (),
        mode: Mode = "replace",
        missing_ok: bool = False,
        path_field: str | None = None,
    ) -> None:
        if not isinstance(types, Mapping | None):
            raise PlanError('`types` must be a dict, as in types={"zip": str}.')
        if isinstance(fields, str) and fields.lower().endswith(self._extension):
            raise PlanError(f"Several paths go in one list, as in {type(self).__name__}([a, b]).")
        self._options = Options(
            fields=_fields(fields),
            header=header,
            separator=self._separator if separator is None else separator,
            types=tuple((types or {}).items()),
            encoding=_encoding(encoding),
            decimal=decimal,
            quote=quote,
            skip_lines=skip_lines,
            skip_first=skip_first,
            skip_last=skip_last,
            empty_rows=empty_rows,
            null_values=(null_values,) if isinstance(null_values, str) else tuple(null_values),
        )
        format = CsvFormat((self._extension,), self._options.encoding, self._options)
        super().__init__(format, path, mode, missing_ok, path_field)

    def _source(self) -> Source:
        return CsvSource(self._input, self._options)

    def _sink(self) -> Sink:
        self._options.check_writable()
        return super()._sink()


class Tsv(Csv):
    """Tab-separated values, with the arguments of `Csv`. A sink path with `.tsv` is one file.

    >>> Rows([("rabbit", 2)], ["word", "n"]).write(Tsv("out/counts.tsv")).run()  # doctest: +SKIP
    """

    _extension = ".tsv"
    _separator = "\t"


class JsonLine(FileTap):
    """One JSON object on each line, or one array of them. Values are those of `json.loads`.

    >>> JsonLine("events.jsonl", fields=["user", "action"])  # doctest: +SKIP

    The fields are the objects' keys, or just `fields`. A key that a row lacks is None. The other
    arguments are those of `TextLine`. A sink path with `.jsonl`, `.ndjson` or `.json` is one file.
    """

    def __init__(
        self,
        path: Paths,
        fields: Fields | None = None,
        *,
        encoding: str = "utf-8",
        mode: Mode = "replace",
        missing_ok: bool = False,
        path_field: str | None = None,
    ) -> None:
        format = JsonFormat((".jsonl", ".ndjson", ".json"), _encoding(encoding), _fields(fields))
        super().__init__(format, path, mode, missing_ok, path_field)


class Parquet(FileTap):
    """Parquet files. Only the fields and the row groups that a job needs are read.

    >>> Parquet("orders/year=*/").filter(lambda year: year >= 2024)  # doctest: +SKIP

    The arguments are those of `TextLine`. A sink path that ends in `.parquet` is one file.
    """

    def __init__(
        self,
        path: Paths,
        *,
        mode: Mode = "replace",
        missing_ok: bool = False,
        path_field: str | None = None,
    ) -> None:
        super().__init__(ParquetFormat((".parquet",)), path, mode, missing_ok, path_field)


class Rows(Tap):
    """Rows in memory, as they are now.

    They are tuples or single values, with `fields`; or dicts, named tuples or dataclasses; or a
    pandas, Polars or Arrow table.

    >>> Rows([(1, "tea"), (2, "jam")], ["id", "item"]).collect()
    [(1, 'tea'), (2, 'jam')]
    """

    def __init__(self, rows: Any, fields: Fields | None = None) -> None:
        super().__init__()
        self._rows = from_rows(rows, fields)
        self._arguments = (), {}  # Lets go of the user's rows.

    def _source(self) -> Source:
        return self._rows


class Null(Tap):
    """A sink that discards its rows, for a job that is run for its checks or its counters.

    >>> _ = Rows([1, 2], "n").write(Null()).run()
    """

    def _source(self) -> Source:
        raise PlanError("Null() is a sink. It has no rows to read.")

    def _sink(self) -> Sink:
        return NullSink()


def _fields(fields: Fields | None) -> tuple[str, ...] | None:
    names = None if fields is None else field_names(fields)
    if names == ():
        raise PlanError("`fields` must name at least one field.")
    return names


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, TypeError):
        raise PlanError(f"{name!r} is not the name of a text encoding.") from None
    return codecs.lookup(name).name

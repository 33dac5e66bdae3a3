"""The taps: each is a pipe when read, and a sink in `write`."""

from typing import Any

from scaldbook.dsl.tap import Tap
from scaldbook.formats import rows as memory
from scaldbook.formats.base import Sink, Source
from scaldbook.formats.null import NullSink
from scaldbook.formats.paths import Location
from scaldbook.formats.simple import WholeSink, read_whole


class _FileTap(Tap):
    def __init__(self, path: Any, **options: Any) -> None:
        super().__init__()
        self._location = Location.of(path)

    def _source(self) -> Source:
        return read_whole(type(self).__name__, self._location)

    def _sink(self) -> Sink:
        return WholeSink(type(self).__name__, self._location)


class TextLine(_FileTap):
    """Lines of text."""


class Csv(_FileTap):
    """Comma-separated values."""


class Tsv(_FileTap):
    """Tab-separated values."""


class JsonLine(_FileTap):
    """One JSON object on each line."""


class Parquet(_FileTap):
    """Parquet files."""


class Rows(Tap):
    """Rows in memory."""

    def __init__(self, rows: Any, fields: Any = None) -> None:
        super().__init__()
        names = (fields,) if isinstance(fields, str) else fields and tuple(fields)
        self._rows = memory.from_rows(rows, names)

    def _source(self) -> Source:
        return self._rows


class Null(Tap):
    """A sink that discards."""

    def _sink(self) -> Sink:
        return NullSink()

"""What a Parquet file's footer says: its fields, its row groups and their bounds."""

import contextlib
import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import polars as pl

from scaldbook.errors import ReadError
from scaldbook.formats.base import Spread
from scaldbook.formats.files import some_of
from scaldbook.formats.paths import File
from scaldbook.formats.pruning import Bounds
from scaldbook.formats.urls import REQUESTS_AT_ONCE

_MAGIC = b"PAR1"
_USUAL_TAIL = 2**16
_COPY_BYTES = 2**24
_LEAST_VALUE_BYTES = 4  # A dictionary-encoded column is far larger in memory than in the file.
_BOUNDED_TYPES = (
    *("int", "uint", "float", "double", "decimal"),
    *("string", "large_string", "date32", "timestamp"),
)
_SPREAD_GROUPS = 4


@contextlib.contextmanager
def reading(file: File) -> Iterator[None]:
    with file.reading():
        try:
            yield
        except (ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise ReadError(file.path, f"This cannot be read as Parquet: {error}") from None


@dataclass(frozen=True)
class Group:
    index: int
    first_row: int
    rows: int
    size: int


class Footer:
    def __init__(self, file: File) -> None:
        self._file = file
        metadata = _metadata(file)
        with reading(file):
            schema = metadata.schema.to_arrow_schema()
        leaves = list(metadata.schema)
        self.names: list[str] = schema.names
        self.typed = {field.name for field in schema if str(field.type) != "null"}
        flat = {leaf.name: at for at, leaf in enumerate(leaves) if leaf.path == leaf.name}
        self.int96 = [name for name, at in flat.items() if leaves[at].physical_type == "INT96"]
        self._bounded = {f.name: flat[f.name] for f in schema if f.name in flat and _has_bounds(f)}
        self._weights = _weights(metadata, schema.names)
        self._bounds: dict[tuple[int, str], Bounds | None] = {}
        self.groups: list[Group] = []
        first = 0
        for index in range(metadata.num_row_groups):
            group = metadata.row_group(index)
            size = max(group.total_byte_size, group.num_rows * len(leaves) * _LEAST_VALUE_BYTES, 1)
            if group.num_rows:
                self.groups.append(Group(index, first, group.num_rows, size))
            first += group.num_rows

    def share(self, fields: Iterable[str]) -> float:
        """About how much of the rows' size these fields take."""
        return sum(self._weights.get(f, 0) for f in fields) / max(1, sum(self._weights.values()))

    def spreads(self, field: str) -> Iterator[Spread]:
        """Those of a few of the groups, with the first and the last."""
        for group in some_of(self.groups, _SPREAD_GROUPS):
            if bounds := self.bounds(group, field):
                yield Spread(bounds.low, bounds.high, self._statistics(group, field).distinct_count)

    def bounds(self, group: Group, field: str) -> Bounds | None:
        if (group.index, field) not in self._bounds:
            self._bounds[group.index, field] = self._read_bounds(group, field)
        return self._bounds[group.index, field]

    def _statistics(self, group: Group, field: str) -> Any:
        return _metadata(self._file).row_group(group.index).column(self._bounded[field]).statistics

    def _read_bounds(self, group: Group, field: str) -> Bounds | None:
        if field not in self._bounded or field in self.int96:
            return None
        statistics = self._statistics(group, field)
        if statistics is None or not statistics.has_min_max:
            return None
        try:
            low, high = statistics.min, statistics.max
        except (OverflowError, ValueError):  # A date that Python lacks; text cut mid-character.
            return None
        has_none = not statistics.has_null_count or statistics.null_count > 0
        return Bounds(low, high, has_none) if low <= high else None  # One may be NaN.


def _weights(metadata: Any, names: Sequence[str]) -> dict[str, int]:
    """Each field's bytes in the first group."""
    weights = dict.fromkeys(names, 0)
    for group in map(metadata.row_group, range(min(1, metadata.num_row_groups))):
        for column in map(group.column, range(group.num_columns)):
            path = column.path_in_schema
            name = path if path in weights else path.partition(".")[0]
            size = max(column.total_uncompressed_size, column.num_values * _LEAST_VALUE_BYTES)
            weights[name] = weights.get(name, 0) + size
    return weights


def _has_bounds(field: Any) -> bool:
    """Whether the footer's bounds are values of the field's own type. A duration's are ints."""
    return str(field.type).startswith(_BOUNDED_TYPES)


@lru_cache(maxsize=REQUESTS_AT_ONCE)
def _metadata(file: File) -> Any:
    import pyarrow.parquet as pq

    with reading(file):
        return pq.read_metadata(io.BytesIO(_MAGIC + _tail(file)) if file.store else file.path)


@lru_cache(maxsize=REQUESTS_AT_ONCE)
def _tail(file: File) -> bytes:
    """The footer of a file in a store, and perhaps a little before it."""
    with file.open() as stream:
        stream.seek(max(0, file.size - _USUAL_TAIL))
        tail = stream.read()
        length = int.from_bytes(tail[-8:-4], "little") + 8
        if tail.endswith(_MAGIC) and len(tail) < length <= file.size:
            stream.seek(file.size - length)
            return stream.read()
        return tail


@contextlib.contextmanager
def local_path(file: File, groups: Iterable[Group], fields: Sequence[str]) -> Iterator[str]:
    """Where Polars can read that much of the file.

    From a store it is a sparse copy, with the footer and just those columns of those groups.
    """
    if file.store is None:
        yield file.path
        return
    spans = _chunks(file, groups, fields)
    with tempfile.NamedTemporaryFile(prefix="scaldbook-") as copy:
        copy.write(_MAGIC)
        copy.seek(file.size - len(tail := _tail(file)))
        copy.write(tail)
        with file.open() as stream:
            for start, stop in spans:
                stream.seek(start)
                copy.seek(start)
                for at in range(start, stop, _COPY_BYTES):
                    copy.write(stream.read(min(_COPY_BYTES, stop - at)))
        copy.flush()
        yield copy.name


def _chunks(file: File, groups: Iterable[Group], fields: Sequence[str]) -> list[list[int]]:
    """Where those columns are. Neighbours are fetched together."""
    metadata, wanted = _metadata(file), tuple(f"{field}." for field in fields)
    spans: list[list[int]] = []
    for group in (metadata.row_group(each.index) for each in groups):
        for column in map(group.column, range(group.num_columns)):
            if f"{column.path_in_schema}.".startswith(wanted):
                offsets = column.dictionary_page_offset, column.data_page_offset
                start = min(filter(None, offsets), default=0)
                if not spans or not 0 <= start - spans[-1][1] < _USUAL_TAIL:
                    spans.append([start, start])
                spans[-1][1] = start + column.total_compressed_size
    return spans


footer_of = lru_cache(maxsize=2**15)(Footer)

"""What a Parquet file's footer says: its fields, its row groups and their bounds."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import polars as pl

from scaldbook.errors import ReadError
from scaldbook.formats.paths import File
from scaldbook.formats.pruning import Bounds

_LEAST_VALUE_BYTES = 4  # A dictionary-encoded column is far larger in memory than in the file.
_BOUNDED_TYPES = ("int", "uint", "float", "double", "string", "large_string", "date32", "timestamp")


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
        flat = {leaf.name: at for at, leaf in enumerate(leaves) if leaf.path == leaf.name}
        self.int96 = [name for name, at in flat.items() if leaves[at].physical_type == "INT96"]
        self._bounded = {f.name: flat[f.name] for f in schema if f.name in flat and _has_bounds(f)}
        self.groups: list[Group] = []
        first = 0
        for index in range(metadata.num_row_groups):
            group = metadata.row_group(index)
            size = max(group.total_byte_size, group.num_rows * len(leaves) * _LEAST_VALUE_BYTES, 1)
            if group.num_rows:
                self.groups.append(Group(index, first, group.num_rows, size))
            first += group.num_rows

    def bounds(self, group: Group, field: str) -> Bounds | None:
        if field not in self._bounded or field in self.int96:
            return None
        statistics = (
            _metadata(self._file).row_group(group.index).column(self._bounded[field]).statistics
        )
        if statistics is None or not statistics.has_min_max:
            return None
        try:
            low, high = statistics.min, statistics.max
        except (OverflowError, ValueError):  # A date that Python lacks; text cut mid-character.
            return None
        has_none = not statistics.has_null_count or statistics.null_count > 0
        return Bounds(low, high, has_none) if low <= high else None  # One may be NaN.


def _has_bounds(field: Any) -> bool:
    """Whether the footer's bounds are values of the field's own type. A duration's are ints."""
    return str(field.type).startswith(_BOUNDED_TYPES)


@lru_cache(maxsize=1)
def _metadata(file: File) -> Any:
    import pyarrow.parquet as pq

    with reading(file):
        return pq.read_metadata(file.path)


footer_of = lru_cache(maxsize=2**15)(Footer)

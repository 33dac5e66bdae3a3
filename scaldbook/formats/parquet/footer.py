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
_ORDERED = ("NONE", "INT", "STRING", "DATE", "TIMESTAMP")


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
        import pyarrow.parquet as pq

        with reading(file):
            self._metadata = pq.read_metadata(file.path)
            self.names: list[str] = self._metadata.schema.to_arrow_schema().names
        leaves = list(self._metadata.schema)
        self._flat = {leaf.name: at for at, leaf in enumerate(leaves) if leaf.path == leaf.name}
        self.int96 = [
            name for name, at in self._flat.items() if leaves[at].physical_type == "INT96"
        ]
        self.groups: list[Group] = []
        first = 0
        for index in range(self._metadata.num_row_groups):
            group = self._metadata.row_group(index)
            size = max(group.total_byte_size, group.num_rows * len(leaves) * _LEAST_VALUE_BYTES, 1)
            if group.num_rows:
                self.groups.append(Group(index, first, group.num_rows, size))
            first += group.num_rows

    def bounds(self, group: Group, field: str) -> Bounds | None:
        if field not in self._flat:
            return None
        statistics: Any = self._metadata.row_group(group.index).column(self._flat[field]).statistics
        if statistics is None or not statistics.has_min_max:
            return None
        try:
            low, high = statistics.min, statistics.max
        except (OverflowError, ValueError):  # A date that Python lacks; text cut mid-character.
            return None
        if statistics.logical_type.type not in _ORDERED or not low <= high:
            return None
        if statistics.logical_type.type == "NONE" and self._is_arrow_typed(field):
            return None
        return Bounds(low, high, not statistics.has_null_count or statistics.null_count > 0)

    def _is_arrow_typed(self, field: str) -> bool:
        """Whether plain numbers stand for something else, such as durations."""
        import pyarrow as pa

        dtype = self._metadata.schema.to_arrow_schema().field(field).type
        return not (pa.types.is_integer(dtype) or pa.types.is_floating(dtype))


footer_of = lru_cache(maxsize=1024)(Footer)

"""Rows held in memory, as they were when the source was built."""

import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from scaldbook.errors import PlanError
from scaldbook.formats.base import Request, Sample, Source, Split
from scaldbook.values.codec import to_column
from scaldbook.values.export import from_pandas

_BATCH_ROWS = 2**17
_SAMPLE_RUNS = 16


def select(frame: pl.DataFrame, fields: Sequence[str]) -> pl.DataFrame:
    """Just these fields, whatever their names. With none, the frame keeps its height."""
    return pl.DataFrame(
        {name: frame.get_column(name) for name in fields} or None, height=frame.height
    )


class RowsSource(Source):
    def __init__(self, frame: pl.DataFrame, label: str, carried: object = None) -> None:
        """`carried` travels with every split, and brings the classes that the frame names."""
        self._frame, self._carried = frame, carried
        self.label, self.fields, self.token = label, tuple(frame.columns), uuid.uuid4().hex

    @classmethod
    def of_frame(cls, frame: pl.DataFrame, label: str) -> Self:
        return cls(frame, label)

    def size(self) -> int:
        return max(int(self._frame.estimated_size()), self._frame.height)

    def _rows_in(self, size: int) -> int:
        return max(1, self._frame.height * size // max(1, self.size()))

    def splits(self, request: Request, target_bytes: int) -> list[Split]:
        frame, step = select(self._frame, request.fields), self._rows_in(target_bytes)
        size = min(target_bytes, self.size())
        starts = range(0, max(1, frame.height), step)
        return [_Slice(self._carried, frame.slice(start, step), size) for start in starts]

    def sample(self, budget_bytes: int) -> Sample:
        height, rows = self._frame.height, self._rows_in(budget_bytes)
        if rows >= height:
            return Sample(self._frame, self.size(), self.size(), complete=True)
        runs = min(rows, _SAMPLE_RUNS)
        slices = [self._frame.slice(height * run // runs, rows // runs) for run in range(runs)]
        return Sample(pl.concat(slices), budget_bytes, self.size(), complete=False)


@dataclass
class _Slice(Split):
    carried: object
    frame: pl.DataFrame
    size: int

    def read(self) -> Iterator[pl.DataFrame]:
        for start in range(0, max(1, self.frame.height), _BATCH_ROWS):
            yield self.frame.slice(start, _BATCH_ROWS)


def from_values(values: Iterable[Any], field: str) -> RowsSource:
    """One field, in which a tuple or a dict is one value."""
    return _of_columns({field: list(values)})


def from_rows(rows: Any, fields: tuple[str, ...] | None) -> RowsSource:
    """From tuples or single values with `fields`, from dicts or records, or from a table."""
    if (table := _as_frame(rows)) is not None:
        return RowsSource(table, _label(table.height))
    rows = list(rows)
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = fields or tuple(dict.fromkeys(key for row in rows for key in row))
        return _of_columns({name: [row.get(name) for row in rows] for name in names})
    if fields is None:
        raise PlanError("Rows needs `fields`.")
    if len(fields) == 1 and not all(isinstance(row, tuple) and len(row) == 1 for row in rows):
        return from_values(rows, fields[0])
    return _of_columns({name: [row[at] for row in rows] for at, name in enumerate(fields)})


def _as_frame(rows: Any) -> pl.DataFrame | None:
    if "pandas" in sys.modules and isinstance(rows, sys.modules["pandas"].DataFrame):
        return from_pandas(rows)
    return pl.DataFrame(rows) if hasattr(rows, "__arrow_c_stream__") else None


def _of_columns(columns: Mapping[str, Sequence[Any]]) -> RowsSource:
    frame = pl.DataFrame({name: to_column(values) for name, values in columns.items()})
    return RowsSource(frame, _label(frame.height))


def _label(height: int) -> str:
    return f"Rows({height:,} row{'' if height == 1 else 's'})"

"""Rows held in memory, as they were when the source was built."""

import reprlib
import sys
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from scaldbook.errors import PlanError
from scaldbook.formats.base import Request, Sample, Source, Split
from scaldbook.formats.frames import batches, filled, select
from scaldbook.lambdas.function import Function, capture_classes
from scaldbook.values import classes
from scaldbook.values.codec import to_column
from scaldbook.values.export import from_pandas

_SAMPLE_RUNS = 16
_ATOMS = {type(None), bool, int, float, str, bytes}


class RowsSource(Source):
    def __init__(self, frame: pl.DataFrame, label: str, carried: Function | None = None) -> None:
        """`carried` travels with every split, and brings the classes that the frame names."""
        self._carried, self._frame = carried, frame
        self.label, self.fields, self.token = label, tuple(frame.columns), uuid.uuid4().hex

    def keeps_type(self, field: str) -> bool:
        return True

    def classes(self) -> Function | None:
        return self._carried

    def version(self) -> str:
        definitions = self._carried and self._carried.definitions()
        return definitions.token if definitions else ""

    def size(self) -> int:
        return max(int(self._frame.estimated_size()), self._frame.height)

    def row_count(self) -> int:
        return self._frame.height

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
        return batches(self.frame)


def field_names(fields: Iterable[object]) -> tuple[str, ...]:
    """One name or several, checked."""
    names = [fields] if isinstance(fields, str) or not isinstance(fields, Iterable) else [*fields]
    for name in names:
        if not isinstance(name, str):
            raise PlanError(f"A field's name must be a str, not {name!r}.")
    if repeats := [name for name, times in Counter(names).items() if times > 1]:
        raise PlanError(f"The field `{repeats[0]}` is named twice.")
    return tuple(map(str, names))


def from_values(values: Iterable[Any], field: str) -> RowsSource:
    """One field, in which a tuple or a dict is one value."""
    listed = list(values)
    return _of_columns({field: listed}, len(listed))


def from_rows(rows: Any, fields: str | Iterable[str] | None) -> RowsSource:
    """From tuples or single values with `fields`, from dicts or records, or from a table."""
    names = None if fields is None else field_names(fields)
    if _is_pandas(rows) or (hasattr(rows, "__arrow_c_stream__") and hasattr(rows, "schema")):
        return _of_table(rows, names)
    if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
        raise PlanError(f"Rows takes a list of rows or a table, not a {type(rows).__name__}.")
    rows = list(rows)
    if rows and all(isinstance(row, Mapping) for row in rows):
        keys = dict.fromkeys(key for row in rows for key in row)
        if names is None or len(names) != 1 or names[0] in keys:
            names = _among(field_names(keys), names)
            return _of_columns({name: [row.get(name) for row in rows] for name in names}, len(rows))
    if names is None:
        return _of_records(rows)
    if len(names) == 1 and not _are_rows_of_one(rows, bare_name=isinstance(fields, str)):
        return from_values(rows, names[0])
    for number, row in enumerate(rows):
        if not isinstance(row, tuple | list) or len(row) != len(names):
            raise PlanError(
                f"Row {number} is {reprlib.repr(row)}, not a tuple of ({', '.join(names)})."
            )
    return _of_columns(
        {name: [row[at] for row in rows] for at, name in enumerate(names)}, len(rows)
    )


def _are_rows_of_one(rows: Sequence[Any], bare_name: bool) -> bool:
    """Whether these are tuples to unpack. Under a name not in a list, longer ones are values."""
    return all(type(row) is tuple and (len(row) == 1 or not bare_name) for row in rows)


def _among(present: tuple[str, ...], wanted: tuple[str, ...] | None) -> tuple[str, ...]:
    if missing := [name for name in wanted or () if name not in present]:
        raise PlanError(f"The rows have no `{missing[0]}`. They have {', '.join(present)}.")
    return present if wanted is None else wanted


def _of_records(rows: Sequence[Any]) -> RowsSource:
    types = set(map(type, rows))
    names = classes.record_fields(types.pop()) if len(types) == 1 else ()
    if not names:
        raise PlanError('Rows needs names for its fields, as in Rows([(1, "a")], ["id", "name"]).')
    return _of_columns({name: [getattr(row, name) for row in rows] for name in names}, len(rows))


def _is_pandas(rows: object) -> bool:
    return "pandas" in sys.modules and isinstance(rows, sys.modules["pandas"].DataFrame)


def _of_table(table: Any, names: tuple[str, ...] | None) -> RowsSource:
    if _is_pandas(table):
        # An index with a name is data. The copy is one that the user cannot edit.
        levels = [name for name in table.index.names if name not in (None, *table.columns)]
        table = (table.reset_index(levels) if levels else table).copy()
        field_names(map(str, table.columns))
        carried = _classes_of(
            [column.tolist() for _, column in table.items() if column.dtype == object]
        )
        frame = from_pandas(table)
    else:
        try:
            frame = pl.DataFrame(table)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise PlanError(f"Rows cannot hold one of the table's types: {error}") from None
        objects = {column.name: column.to_list() for column in frame if column.dtype == pl.Object}
        carried = _classes_of(objects.values())
        columns = {c.name: to_column(objects[c.name]) if c.name in objects else c for c in frame}
        frame = filled(columns, frame.columns, frame.height)
    frame = select(frame, _among(tuple(frame.columns), names))
    return RowsSource(frame, _label(frame.height), carried)


def _of_columns(columns: Mapping[str, Sequence[Any]], height: int) -> RowsSource:
    carried = _classes_of(columns.values())
    encoded = {name: to_column(values) for name, values in columns.items()}
    return RowsSource(filled(encoded, list(encoded), height), _label(height), carried)


def _classes_of(columns: Iterable[Sequence[Any]]) -> Function | None:
    """Names the classes that were defined in a cell. That must precede `to_column`."""
    compound = [values for values in columns if not _ATOMS.issuperset(map(type, values))]
    return capture_classes(compound) if compound else None


def _label(height: int) -> str:
    return f"Rows({height:,} row{'' if height == 1 else 's'})"

"""Reading Parquet by row groups. Files line up by name, and a field that one lacks is None."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import polars as pl

from scaldbook.errors import ReadError
from scaldbook.formats.base import Request, RereadError, Sample, Split
from scaldbook.formats.files import FileSource, Span, some_of
from scaldbook.formats.frames import batches, filled
from scaldbook.formats.parquet.footer import Group, footer_of, local_path, reading
from scaldbook.formats.paths import File, each_file
from scaldbook.formats.pruning import drops_all
from scaldbook.values import dtypes

_FETCHED_BYTES = 2**25
_DAY = 86_400 * 10**6
_FIRST_JULIAN_DAY = -2_440_588 * _DAY


def scan(path: object, schema: pl.Schema | None = None) -> pl.LazyFrame:
    return pl.scan_parquet(str(path), glob=False, hive_partitioning=False, schema=schema)


class ParquetSource(FileSource):
    def _open(self, files: Sequence[File]) -> tuple[str, ...]:
        return _names(some_of(files))

    def _prepare(self, files: Sequence[File], fields: Sequence[str]) -> None:
        if new := [name for name in _names(files) if name not in self.own_fields]:
            file = next(file for file in files if new[0] in footer_of(file).names)
            note = f"{file.path}: `{new[0]}` is a field that {self.label} did not show at first."
            raise RereadError(self.token, self._with_fields(new), note)

    def _prepare_sample(self, files: Sequence[File]) -> None:
        """A sample opens only its own files."""

    def _size(self, file: File) -> int:
        return sum(group.size for group in footer_of(file).groups)

    def _splits(self, file: File, request: Request, target_bytes: int) -> Sequence[Split]:
        footer = footer_of(file)
        splits: list[_Rows] = []
        for group in footer.groups:
            if drops_all(request.conditions, partial(footer.bounds, group)):
                continue
            for start, stop, size in _pieces(group, group.size if file.store else target_bytes):
                if splits and splits[-1].stop == start and splits[-1].size + size <= target_bytes:
                    splits[-1].stop, splits[-1].size = stop, splits[-1].size + size
                else:
                    splits.append(_Rows(file, start, stop, request.fields, footer.int96, size))
        return splits or [_Rows(file, 0, 0, request.fields, footer.int96, 0)]

    def _sample(self, file: File, spans: Sequence[Span]) -> Sample:
        footer, size = footer_of(file), self._size(file)
        rows = sum(group.rows for group in footer.groups)
        ranges, reached = [], 0
        if file.store:  # A group is fetched whole, so a few have to give all the rows.
            spans = _fewer(spans, _FETCHED_BYTES * len(footer.groups) // max(1, file.size))
        for span in spans:
            start, stop = (min(rows, -(-rows * offset // max(1, size))) for offset in span)
            length = max(stop - start, span[0] == 0)
            # Rows near the top of a group are the cheapest to reach.
            top = max((g.first_row for g in footer.groups if g.first_row <= start), default=0)
            start = top if top >= reached else max(start, reached)
            reached = min(rows, start + length)
            ranges.append((start, reached))
        frame = _read(file, ranges, self.own_fields, footer.int96)
        return Sample(frame, size * frame.height // max(1, rows), size, frame.height == rows)


def _names(files: Sequence[File]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(n for footer in each_file(footer_of, files) for n in footer.names))


def _fewer(spans: Sequence[Span], count: int) -> Sequence[Span]:
    step = -(-len(spans) // max(1, count))
    return [(start, start + (stop - start) * step) for start, stop in spans[::step]]


def _pieces(group: Group, target_bytes: int) -> Iterator[tuple[int, int, int]]:
    """A row group whole, unless it is at least twice the target."""
    count = max(1, min(group.rows, group.size // target_bytes))
    cuts = (group.first_row + group.rows * number // count for number in range(count + 1))
    return ((start, stop, group.size // count) for start, stop in pairwise(cuts))


@dataclass
class _Rows(Split):
    file: File
    start: int
    stop: int
    fields: tuple[str, ...]
    int96: Sequence[str]
    size: int

    def read(self) -> Iterator[pl.DataFrame]:
        return batches(_read(self.file, [(self.start, self.stop)], self.fields, self.int96))


def _read(
    file: File, ranges: Sequence[tuple[int, int]], fields: Sequence[str], int96: Sequence[str]
) -> pl.DataFrame:
    groups = [
        group
        for group in (footer_of(file).groups if file.store else ())
        if any(a < group.first_row + group.rows and b > group.first_row for a, b in ranges)
    ]
    with reading(file), local_path(file, groups, fields) as path:
        rows = scan(path)
        schema = rows.collect_schema()
        if int96:  # As nanoseconds, the year 9999 would wrap around.
            schema.update(dict.fromkeys(int96, pl.Datetime("us")))
            rows = scan(path, schema)
        wanted = pl.nth([at for at, name in enumerate(schema) if name in fields])
        frame = pl.concat(rows.slice(a, b - a).select(wanted).collect() for a, b in ranges)
    columns = {}
    for column in frame:
        if not dtypes.is_plain(column.dtype):  # A file must not pass for pickles or classes.
            raise ReadError(file.path, f"A name inside `{column.name}` is reserved.")
        columns[column.name] = _with_signed_days(column) if column.name in int96 else column
    return filled(columns, fields, sum(stop - start for start, stop in ranges))


def _with_signed_days(times: pl.Series) -> pl.Series:
    """Polars takes the day of an INT96 for unsigned, where Spark writes it signed."""
    micros = times.alias("").to_physical()
    signed = micros - (2**32 * _DAY) % 2**64
    return signed.zip_with(micros < _FIRST_JULIAN_DAY, micros).cast(times.dtype)

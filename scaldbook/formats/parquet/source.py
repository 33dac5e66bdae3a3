"""Reading Parquet by row groups."""

from collections.abc import Collection, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise, takewhile

import polars as pl

from scaldbook.errors import ReadError
from scaldbook.formats.base import Condition, Request, Sample, Split, Spread
from scaldbook.formats.described import DescribedSource
from scaldbook.formats.files import Span, some_of
from scaldbook.formats.frames import BATCH_ROWS, filled
from scaldbook.formats.parquet.footer import Group, footer_of, local_path, reading
from scaldbook.formats.paths import File, each_file
from scaldbook.formats.pruning import drops_all, survivors
from scaldbook.values import dtypes
from scaldbook.values.frames import sliced

_FETCHED_BYTES = 2**25
_PAGE_BYTES = 2**20  # For the shortest span, about this much of each column is decoded.
_SPAN_BYTES = 2**24  # Where a span costs more, a sample takes fewer.
_DECODED_ROWS = 2**19
_SPREAD_FILES = 8
_DAY = 86_400 * 10**6
_FIRST_JULIAN_DAY = -2_440_588 * _DAY


def scan(path: object, schema: pl.Schema | None = None) -> pl.LazyFrame:
    return pl.scan_parquet(str(path), glob=False, hive_partitioning=False, schema=schema)


class ParquetSource(DescribedSource):
    def _fields_in(self, file: File) -> Sequence[str]:
        return footer_of(file).names

    def _size(self, file: File) -> int:
        return sum(group.size for group in footer_of(file).groups)

    def keeps_type(self, field: str) -> bool:
        return all(field in footer.typed for footer in each_file(footer_of, some_of(self.files())))

    def row_count(self) -> int:
        footers = each_file(footer_of, self.files())
        return sum(group.rows for footer in footers for group in footer.groups)

    def spread(self, field: str) -> Spread:
        footers = each_file(footer_of, some_of(self.files(), _SPREAD_FILES))
        parts = [part for footer in footers for part in footer.spreads(field)]
        if not parts:
            return Spread()
        lows, highs, counts = zip(*parts, strict=True)
        try:
            return Spread(min(lows), max(highs), max(counts) if all(counts) else None)
        except TypeError:  # The files differ in the field's type.
            return Spread()

    def _splits(self, file: File, request: Request, target_bytes: int) -> Sequence[Split]:
        footer = footer_of(file)
        splits: list[_Rows] = []
        for group in footer.groups:
            if drops_all(request.conditions, partial(footer.bounds, group)):
                continue
            tested = {field: footer.bounds(group, field) for field, _, _ in request.conditions}
            nullable = {field for field, bounds in tested.items() if not bounds or bounds.has_none}
            for start, stop, size in _pieces(group, group.size if file.store else target_bytes):
                last = splits[-1] if splits else None
                if not last or last.cuts[-1] != start or last.size + size > target_bytes:
                    splits.append(_Rows(file, request, footer.int96, [start]))
                splits[-1].extend(stop, size, nullable)
        share = footer.share(request.fields)
        for split in splits:  # Only now, so that the cuts are the same whatever the fields.
            split.rows = split.cuts[-1] - split.cuts[0]
            split.size = max(min(split.size, split.rows), round(split.size * share))
        return splits or [_Rows(file, Request(request.fields), footer.int96, [0, 0])]

    def _sample(self, file: File, spans: Sequence[Span]) -> Sample:
        footer, size = footer_of(file), self._size(file)
        rows = sum(group.rows for group in footer.groups)
        ranges, reached = [], 0
        if file.store:  # A group is fetched whole, so a few have to give all the rows.
            spans = _fewer(spans, _FETCHED_BYTES * len(footer.groups) // max(1, file.size))
        decoded = min(size // max(1, len(footer.groups)), len(footer.names) * _PAGE_BYTES)
        spans = _fewer(spans, len(spans) * _SPAN_BYTES // max(1, decoded))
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
    request: Request
    int96: Sequence[str]
    cuts: list[int]
    """The rows between two are decoded at once."""
    size: int = 0
    may_be_none: frozenset[str] = frozenset()

    def extend(self, stop: int, size: int, may_be_none: Set[str]) -> None:
        if self.cuts[1:] and self.cuts[-1] - self.cuts[-2] < _DECODED_ROWS:
            self.cuts.pop()
        self.cuts.append(stop)
        self.size, self.may_be_none = self.size + size, self.may_be_none | may_be_none

    def read(self) -> Iterator[pl.DataFrame]:
        fields, conditions = self.request.fields, self.request.conditions
        for rows in pairwise(self.cuts):
            yield from _batches(
                _read(self.file, [rows], fields, self.int96, conditions, self.may_be_none)
            )


def _batches(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Cut where the row groups end, since a batch of one chunk is the quickest to work on."""
    start = 0
    for stop in accumulate(frame.to_series().chunk_lengths() if frame.width else ()):
        if stop - start >= BATCH_ROWS // 2 and stop < frame.height:
            yield from _whole_batches(frame.slice(start, stop - start))
            start = stop
    yield from _whole_batches(frame.slice(start))


def _whole_batches(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    return (batch.rechunk() for batch in sliced(frame, BATCH_ROWS))


def _read(
    file: File,
    ranges: Sequence[tuple[int, int]],
    fields: Sequence[str],
    int96: Sequence[str],
    conditions: Sequence[Condition] = (),
    may_be_none: Collection[str] = (),
) -> pl.DataFrame:
    """Polars tests the conditions first, and decodes the other fields only for the rows left."""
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
        parts = [rows.slice(a, b - a) for a, b in ranges]
        tested = list(takewhile(lambda x: x.field in fields and x.field not in int96, conditions))
        if (kept := survivors(tested, schema, may_be_none.__contains__)) is not None:
            parts = [part.filter(kept) for part in parts]
        frame = pl.concat(part.select(wanted).collect() for part in parts)
    columns = {}
    for column in frame:
        if not dtypes.is_plain(column.dtype):  # A file must not pass for pickles or classes.
            raise ReadError(file.path, f"A name inside `{column.name}` is reserved.")
        columns[column.name] = _with_signed_days(column) if column.name in int96 else column
    return filled(columns, fields, frame.height if columns else sum(b - a for a, b in ranges))


def _with_signed_days(times: pl.Series) -> pl.Series:
    """Polars takes the day of an INT96 for unsigned, where Spark writes it signed."""
    micros = times.alias("").to_physical()
    signed = micros - (2**32 * _DAY) % 2**64
    return signed.zip_with(micros < _FIRST_JULIAN_DAY, micros).cast(times.dtype)

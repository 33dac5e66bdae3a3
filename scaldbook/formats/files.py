"""What the sources that read files share: listing, fields that come from paths, and sampling."""

import copy
import hashlib
import marshal
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain, groupby
from operator import itemgetter
from typing import Any, Self, TypeVar, cast

import polars as pl

from scaldbook.errors import PlanError, ReadError
from scaldbook.formats.base import Reject, Request, Sample, Source, Split
from scaldbook.formats.bundles import Bundle, bundled
from scaldbook.formats.frames import filled
from scaldbook.formats.location import Location, missing_days
from scaldbook.formats.partitions import Keys
from scaldbook.formats.paths import File, each_file
from scaldbook.formats.pruning import Bounds, drops_all
from scaldbook.values.codec import to_column
from scaldbook.values.merge import concat_frames

T = TypeVar("T")

MOST_FIELDS = 20_000

Span = tuple[int, int]

_MOST_SPANS = 16
_SHORTEST_SPAN = 2**10
_OPENING_BYTES = 2**14  # Opening a file counts as reading this much.


@dataclass(frozen=True)
class Input:
    """The files that a tap reads. `tap` is its name."""

    tap: str
    location: Location
    missing_ok: bool = False
    path_field: str | None = None

    @property
    def label(self) -> str:
        return f"{self.tap}({self.location.shown})"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def version_of(files: Sequence[File]) -> str:
    return hashlib.sha256(marshal.dumps([file[:3] for file in files], 2)).hexdigest()[:32]


def some_of(files: Sequence[T], count: int = 64) -> Sequence[T]:
    """At most that many, evenly spaced from the first to the last."""
    if len(files) <= count:
        return files
    return [files[(len(files) - 1) * number // (count - 1)] for number in range(count)]


def spread(sizes: Sequence[int], budget: int) -> dict[int, list[Span]]:
    """Evenly spaced spans of about `budget` bytes in all, by the index of their file.

    Files that fit in the budget are covered whole, and share what is left in case they are larger.
    """
    total = sum(sizes)
    if total <= budget:
        return {at: [(0, size + (budget - total) // len(sizes))] for at, size in enumerate(sizes)}
    count = max(1, min(_MOST_SPANS, budget // _SHORTEST_SPAN))
    length, starts = max(1, budget // count), [0, *accumulate(sizes)]
    spans: dict[int, list[Span]] = {}
    for number in range(count):
        start = (total - length) * number // max(1, count - 1)
        stop, at = start + length, bisect_right(starts, start) - 1
        while starts[at] < stop:
            span = max(0, start - starts[at]), min(sizes[at], stop - starts[at])
            spans.setdefault(at, []).append(span)
            at += 1
    return spans


class FileSource(Source):
    """Its fields are the files' own, then the keys of their folders, then `path_field`."""

    def __init__(self, input: Input, options: object = None) -> None:
        self._input, self._notes = input, tuple[str, ...]()
        self.label, self.paths = input.label, input.location.paths
        files = self.files()
        self._folder_keys = Keys.of(files)
        self._name_fields(self._open(files))
        stores = {entry.store.options: None for entry in input.location.entries if entry.store}
        self.token = digest(input.tap, self.paths, stores, self.fields, input.path_field, options)

    def _name_fields(self, own: tuple[str, ...]) -> None:
        named, path_field = self._folder_keys.among(own), self._input.path_field
        if path_field in named:
            raise PlanError(
                f"{self.label} already has a field `{path_field}`. Pick another path_field."
            )
        self.own_fields, self.fields = own, (*named, *filter(None, [path_field]))

    @abstractmethod
    def _open(self, files: Sequence[File]) -> tuple[str, ...]:
        """The files' own fields."""

    @abstractmethod
    def _size(self, file: File) -> int: ...

    @abstractmethod
    def _splits(self, file: File, request: Request, target_bytes: int) -> Sequence[Split]:
        """Splits that give the requested fields, all of which are the files' own."""

    @abstractmethod
    def _sample(self, file: File, spans: Sequence[Span]) -> Sample:
        """The rows in those spans of `_size(file)`. A span at 0 gives a row, if there is one."""

    def _sample_past_errors(self, file: File, spans: Sequence[Span], reject: Reject) -> Sample:
        return self._sample(file, spans)

    def _prepare(self, files: Sequence[File], fields: Sequence[str]) -> None:
        """Get ready to read these fields of the files as they are now."""

    def only(self, files: Sequence[File]) -> Self:
        """A copy that reads just these files, as they were when listed."""
        return self._changed(version_of(files), files=partial(list, files))

    def files(self) -> list[File]:
        listing = self._input.location.listing(self._input.missing_ok)
        days = missing_days(listing)
        self._notes = (f"{self.label} has no files for {days}.",) if days else ()
        return listing.files

    def _changed(self, how: object, **attributes: Any) -> Self:
        """A copy that reads the same files another way."""
        other = copy.copy(self)
        vars(other).update(attributes, token=digest(self.token, how))
        return other

    def _with_fields(self, new: Sequence[str], **attributes: Any) -> Self:
        other = self._changed(new, **attributes)
        other._name_fields((*self.own_fields, *new))
        return other

    def notes(self, fields: Sequence[str]) -> tuple[str, ...]:
        return self._notes

    def version(self) -> str:
        return version_of(self.files())

    def size(self) -> int:
        return sum(each_file(self._size, self.files()))

    def splits(self, request: Request, target_bytes: int) -> list[Split]:
        files = self.files()
        own = Request(tuple(f for f in request.fields if f in self.own_fields), request.conditions)
        self._prepare(files, own.fields)
        constants = self._constants(files, files)
        kept = [f for f in files if not drops_all(request.conditions, _bounds(constants[f]).get)]
        cut = each_file(lambda file: self._splits(file, own, target_bytes), kept)
        pieces = [
            (split, constants[file], self._size(file))
            for file, its_splits in zip(kept, cut, strict=True)
            for split in its_splits
        ]

        def whole(split: Split, constants: dict[str, Any]) -> Split:
            return split if own == request else _Filled(split, constants, request.fields)

        splits: list[Split] = []
        for run in bundled(pieces, [size for _, _, size in pieces], target_bytes):
            each = [whole(split, constants) for split, constants, _ in run]
            together = partial(self._read_bundle, [piece[:2] for piece in run], request.fields)
            splits.append(Bundle(each, together) if each[1:] else each[0])
        return splits or [_Filled(None, {}, request.fields)]

    def _read_bundle(
        self, pieces: Sequence[tuple[Split, dict[str, Any]]], fields: Sequence[str]
    ) -> pl.DataFrame:
        frames = [
            with_constants(frame, constants, fields)
            for constants, alike in groupby(pieces, itemgetter(1))
            for frame in self._read_small([split for split, _ in alike])
        ]
        return concat_frames(frames).rechunk()

    def _read_small(self, splits: Sequence[Any]) -> Iterator[pl.DataFrame]:
        """The rows of some of `_splits`, in order. An error need not say where it is."""
        return chain.from_iterable(split.read() for split in splits)

    def sample(self, budget_bytes: int) -> Sample:
        return self._sampled(budget_bytes, None)

    def sample_past_errors(self, budget_bytes: int, reject: Reject) -> Sample:
        return self._sampled(budget_bytes, reject)

    def _sampled(self, budget: int, reject: Reject | None) -> Sample:
        every = self.files()
        files = some_of(every, max(_MOST_SPANS, budget // _OPENING_BYTES))
        self._prepare_sample(every)
        sizes, constants = each_file(self._size, files), self._constants(files, every)
        spans = {files[at]: some for at, some in spread(sizes, budget).items()}
        bad: dict[File, list[tuple[ReadError, dict[str, Any]]]] = {file: [] for file in spans}

        def take(file: File) -> Sample:
            if reject is None:
                return self._sample(file, spans[file])
            return self._sample_past_errors(file, spans[file], lambda *it: bad[file].append(it))

        taken = each_file(take, list(spans))
        for record in chain(*bad.values()):  # Only now, as a sample that fails may be taken again.
            cast(Reject, reject)(*record)
        samples = dict(zip(spans, taken, strict=True))
        frames = [
            with_constants(s.frame, constants[file], self.fields) for file, s in samples.items()
        ]
        frame = concat_frames(frames or [filled({}, self.fields, 0)])
        read = sum(sample.bytes_read for sample in taken)
        whole = len(files) == len(every) and all(
            samples[file].complete if file in samples else not size
            for file, size in zip(files, sizes, strict=True)
        )
        total = sum(sizes) * sum(f.size for f in every) // max(1, sum(f.size for f in files))
        return Sample(frame, read, read if whole else max(read, total), whole)

    def _prepare_sample(self, files: Sequence[File]) -> None:
        self._prepare(files, self.own_fields)

    def _constants(
        self, files: Sequence[File], every: Sequence[File]
    ) -> dict[File, dict[str, Any]]:
        """For each file, the values that its path gives to all its rows."""
        values, path_field = (
            self._folder_keys.values(every, self.own_fields),
            self._input.path_field,
        )
        return {
            file: values[file.folders] | ({path_field: file.path} if path_field else {})
            for file in files
        }


def _bounds(constants: dict[str, Any]) -> dict[str, Bounds]:
    return {key: Bounds(value, value) for key, value in constants.items()}


def with_constants(
    frame: pl.DataFrame, constants: dict[str, Any], fields: Sequence[str]
) -> pl.DataFrame:
    columns = {column.name: column for column in frame}
    for name in constants.keys() & fields:
        columns[name] = to_column([constants[name]]).new_from_index(0, frame.height)
    return filled(columns, fields, frame.height)


class _Filled(Split):
    """A split's rows, or no rows, with the fields that come from the file's path."""

    def __init__(self, split: Split | None, constants: dict[str, Any], fields: Sequence[str]):
        self._split, self._constants, self._fields = split, constants, fields
        self.size, self.rows = (split.size, split.rows) if split else (0, 0)

    def read(self) -> Iterator[pl.DataFrame]:
        return self._all_filled(self._split.read() if self._split else [pl.DataFrame()])

    def read_past_errors(self, reject: Reject) -> Iterator[pl.DataFrame]:
        return (
            self._all_filled(self._split.read_past_errors(reject)) if self._split else self.read()
        )

    def _all_filled(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        return (with_constants(batch, self._constants, self._fields) for batch in batches)

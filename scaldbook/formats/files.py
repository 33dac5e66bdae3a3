"""What the sources that read files share: listing, fields that come from paths, and sampling."""

import copy
import hashlib
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

import polars as pl

from scaldbook.errors import PlanError
from scaldbook.formats import kinds
from scaldbook.formats.base import Request, Sample, Source, Split
from scaldbook.formats.frames import filled
from scaldbook.formats.paths import File, Location
from scaldbook.formats.pruning import Bounds, drops_all
from scaldbook.values.merge import concat_frames

MOST_FIELDS = 20_000

Span = tuple[int, int]

_MOST_SPANS = 16
_SHORTEST_SPAN = 2**10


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
        self._input = input
        self.label, self.paths = input.label, input.location.paths
        files = self._files()
        self.own_fields = self._open(files)
        if input.path_field in (named := (*self.own_fields, *_keys(files))):
            raise PlanError(
                f"{self.label} already has a field `{input.path_field}`. Pick another path_field."
            )
        self.fields = (*dict.fromkeys(named), *filter(None, [input.path_field]))
        self.token = digest(input.tap, self.paths, self.fields, input.path_field, options)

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

    def _prepare(self, files: Sequence[File], fields: Sequence[str]) -> None:
        """Get ready to read these fields of the files as they are now."""

    def _files(self) -> list[File]:
        return self._input.location.files(self._input.missing_ok)

    def _changed(self, how: object, **attributes: Any) -> Self:
        """A copy that reads the same files another way."""
        other = copy.copy(self)
        vars(other).update(attributes, token=digest(self.token, how))
        return other

    def version(self) -> str:
        return digest(self._files())

    def size(self) -> int:
        return sum(map(self._size, self._files()))

    def splits(self, request: Request, target_bytes: int) -> list[Split]:
        files = self._files()
        own = Request(tuple(f for f in request.fields if f in self.own_fields), request.conditions)
        self._prepare(files, own.fields)
        splits: list[Split] = []
        for file, constants in zip(files, self._constants(files), strict=True):
            if drops_all(request.conditions, _bounds(constants).get):
                continue
            for split in self._splits(file, own, target_bytes):
                splits.append(
                    split if own == request else _Filled(split, constants, request.fields)
                )
        return splits or [_Filled(None, {}, request.fields)]

    def sample(self, budget_bytes: int) -> Sample:
        files = self._files()
        self._prepare(files, self.own_fields)
        sizes, constants = list(map(self._size, files)), self._constants(files)
        samples = {at: self._sample(files[at], s) for at, s in spread(sizes, budget_bytes).items()}
        frames = [_filled(s.frame, constants[at], self.fields) for at, s in samples.items()]
        read = sum(sample.bytes_read for sample in samples.values())
        whole = [samples[at].complete if at in samples else not n for at, n in enumerate(sizes)]
        frame = concat_frames(frames or [filled({}, self.fields, 0)])
        return Sample(frame, read, read if all(whole) else max(read, sum(sizes)), all(whole))

    def _constants(self, files: Sequence[File]) -> list[dict[str, Any]]:
        """For each file, the values that its path gives to all its rows."""
        folders = [dict(file.folders) for file in files]
        columns: dict[str, list[Any]] = {}
        for key in set(_keys(files)) - set(self.own_fields):
            text = pl.Series([folder.get(key) for folder in folders], dtype=pl.String)
            kind = kinds.fitting([kinds.INT, kinds.DATE, kinds.TEXT], text)[0]
            columns[key] = kind.convert(
                text.str.strip_chars() if kind != kinds.TEXT else text
            ).to_list()
        if self._input.path_field:
            columns[self._input.path_field] = [file.path for file in files]
        return [{key: values[at] for key, values in columns.items()} for at in range(len(files))]


def _keys(files: Sequence[File]) -> list[str]:
    return list(dict.fromkeys(key for file in files for key, _ in file.folders))


def _bounds(constants: dict[str, Any]) -> dict[str, Bounds]:
    return {key: Bounds(value, value) for key, value in constants.items()}


def _filled(frame: pl.DataFrame, constants: dict[str, Any], fields: Sequence[str]) -> pl.DataFrame:
    columns = {column.name: column for column in frame}
    for name in constants.keys() & fields:
        columns[name] = pl.Series([constants[name]]).new_from_index(0, frame.height)
    return filled(columns, fields, frame.height)


class _Filled(Split):
    """A split's rows, or no rows, with the fields that come from the file's path."""

    def __init__(self, split: Split | None, constants: dict[str, Any], fields: Sequence[str]):
        self._split, self._constants, self._fields = split, constants, fields
        self.size = split.size if split else 0

    def read(self) -> Iterator[pl.DataFrame]:
        for batch in self._split.read() if self._split else [pl.DataFrame()]:
            yield _filled(batch, self._constants, self._fields)

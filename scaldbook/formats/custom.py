"""A user's own tap, as a source and as a sink. It travels as a captured function does."""

import contextlib
import copy
import reprlib
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

import polars as pl

from scaldbook.credentials import redacted
from scaldbook.errors import ReadError, ScaldbookError, WriteError, described
from scaldbook.formats.base import Request, Sample, Sink, Source, Split, Write
from scaldbook.formats.files import digest
from scaldbook.formats.frames import batches, filled, select
from scaldbook.lambdas.function import Function, capture
from scaldbook.values.codec import to_column, to_rows
from scaldbook.values.export import from_pandas
from scaldbook.values.merge import concat_frames

_FRESH_SECONDS = 5

_SAMPLED_SPLITS = 16
_SPLIT_SAMPLE_BYTES = 2**16
_MOST_ROWS = 2**15


class _Carried:
    """A tap as it was when it was first used."""

    def __init__(self, tap: Any) -> None:
        self.label = redacted(repr(tap))
        self.function: Function = capture(lambda: tap)

    @property
    def tap(self) -> Any:
        return self.function.call()

    def tables(self) -> frozenset[str]:
        """Taps with equal attributes touch the same data."""
        return frozenset([self.function.token])


class CustomSource(Source):
    def __init__(self, tap: Any, fields: tuple[str, ...], paths: tuple[str, ...]) -> None:
        self._carried, self.fields, self.paths = _Carried(tap), fields, paths
        self.label, self.token = self._carried.label, digest(self._carried.function.token, fields)

    @contextlib.contextmanager
    def _asking(self, what: str) -> Iterator[Any]:
        try:
            yield self._carried.tap
        except ScaldbookError:
            raise
        except Exception as error:
            raise ReadError(self.label, f"{redacted(what)} raised {described(error)}") from error

    def _sized(self) -> list[tuple[Any, int]]:
        with self._asking("splits() or size()") as tap:
            return [(split, int(tap.size(split))) for split in tap.splits()]

    def tables(self) -> frozenset[str]:
        return self._carried.tables()

    def classes(self) -> Function:
        return self._carried.function

    def version(self) -> str:
        with self._asking("version()") as tap:
            own = tap.version()
        classes = self._carried.function.definitions()
        return digest(
            time.time() // _FRESH_SECONDS if own is None else own, classes and classes.token
        )

    def size(self) -> int:
        return sum(size for _, size in self._sized())

    def splits(self, request: Request, target_bytes: int) -> list[Split]:
        splits: list[Split] = [_Part(self, (s,), request.fields, n) for s, n in self._sized()]
        return splits or [_Part(self, (), request.fields, 0)]

    def sample(self, budget_bytes: int) -> Sample:
        sized = self._sized()
        count = min(len(sized), max(_SAMPLED_SPLITS, budget_bytes // _SPLIT_SAMPLE_BYTES))
        frames, read, complete = [filled({}, self.fields, 0)], 0, count == len(sized)
        for done in range(count):
            share = read + (budget_bytes - read) // (count - done)
            split, _ = sized[len(sized) * done // count]
            for frame in self.frames(split, self.fields):
                frames.append(frame)
                if (read := read + int(frame.estimated_size()) + frame.height) > share:
                    complete = False
                    break
        total = read if complete else max(read + 1, sum(size for _, size in sized))
        return Sample(concat_frames(frames), read, total, complete)

    def frames(self, split: object, fields: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Batches start small, so that a preview asks a slow store for little."""
        with self._asking(f"read({reprlib.repr(split)})") as tap:
            given = tap.read(split)
            if isinstance(given, str | bytes | Mapping):
                raise ReadError(self.label, f"read() gave one {type(given).__name__}, not rows.")
            for is_table, items in groupby([given] if _is_table(given) else given, _is_table):
                if is_table:
                    for table in items:
                        yield from batches(select(self._of_table(table), fields))
                    continue
                count = 16
                while rows := list(islice(items, count)):
                    yield self._of_rows(rows, fields)
                    count = min(2 * count, _MOST_ROWS)

    def _of_table(self, table: Any) -> pl.DataFrame:
        is_pandas = "pandas" in sys.modules and isinstance(table, sys.modules["pandas"].DataFrame)
        frame = from_pandas(table) if is_pandas else pl.DataFrame(table)
        self._check_known(frame.columns)
        return frame

    def _of_rows(self, rows: list[Any], fields: Sequence[str]) -> pl.DataFrame:
        width = len(self.fields)
        if set(map(type, rows)) != {tuple} or set(map(len, rows)) != {width}:
            rows = list(map(self._as_tuple, rows))
        columns = dict(zip(self.fields, zip(*rows, strict=True), strict=True))
        return filled({field: to_column(columns[field]) for field in fields}, fields, len(rows))

    def _as_tuple(self, row: object) -> Sequence[Any]:
        if isinstance(row, Mapping):
            self._check_known(row)
            return list(map(row.get, self.fields))
        if isinstance(row, tuple | list) and len(row) == len(self.fields):
            return row
        if len(self.fields) == 1 and not isinstance(row, tuple | list):
            return [row]
        wanted = f"a dict or a tuple of ({', '.join(self.fields)})"
        raise ReadError(self.label, f"read() gave {reprlib.repr(row)}, not {wanted}.")

    def _check_known(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.fields:
                raise ReadError(self.label, f"read() gave `{name}`, which is not in `fields`.")


def _is_table(item: object) -> bool:
    return type(item) is not tuple and hasattr(item, "__arrow_c_stream__")


@dataclass
class _Part(Split):
    source: CustomSource
    splits: tuple[object, ...]
    fields: tuple[str, ...]
    size: int

    def read(self) -> Iterator[pl.DataFrame]:
        yield filled({}, self.fields, 0)
        for split in self.splits:
            yield from self.source.frames(split, self.fields)


class CustomSink(Sink):
    def __init__(self, tap: Any, fields: tuple[str, ...], paths: tuple[str, ...]) -> None:
        self._carried, self.fields = _Carried(tap), fields or None
        self.label, self.token = self._carried.label, self._carried.function.token
        self.path = next(iter(paths), None)
        self.mode = getattr(tap, "mode", None)  # A stream must know if commits add or replace.

    def tables(self) -> frozenset[str]:
        return self._carried.tables()

    def begin(self, fields: tuple[str, ...]) -> Write:
        if missing := [name for name in self.fields or () if name not in fields]:
            raise WriteError(
                f"{self.label} has `{missing[0]}`, but the pipe has {', '.join(fields)}."
            )
        tap = copy.copy(self._carried.tap)
        vars(tap)["fields"] = self.fields or fields  # It may be frozen, or have a property.
        with _writing(self.label, "begin"):
            tap.begin()
        try:
            return _Write(_Carried(tap))
        except BaseException:
            tap.abort()
            raise


@contextlib.contextmanager
def _writing(label: str, method: str) -> Iterator[None]:
    try:
        yield
    except ScaldbookError:
        raise
    except Exception as error:
        raise WriteError(f"Cannot write {label}: {method}() raised {described(error)}") from error


@dataclass
class _Write(Write):
    carried: _Carried

    def write_part(self, index: int, batches: Iterable[pl.DataFrame]) -> Any:
        tap, label = self.carried.tap, self.carried.label
        failures: list[Exception] = []

        def rows() -> Iterator[dict[str, Any]]:
            try:
                for batch in batches:
                    for row in to_rows(select(batch, tap.fields)):
                        yield dict(zip(tap.fields, row, strict=True))
            except Exception as error:
                failures.append(error)
                raise

        given = rows()
        try:
            with _writing(label, "stage"):
                receipt = tap.stage(given)
        finally:
            if failures:  # A step before the sink failed, whatever `stage` made of that.
                raise failures[0]
        if next(given, None) is not None:
            raise WriteError(f"Cannot write {label}: stage() returned before it took every row.")
        return receipt

    def commit(self, receipts: Sequence[Any]) -> None:
        with _writing(self.carried.label, "commit"):
            self.carried.tap.commit(list(receipts))

    def abort(self) -> None:
        with _writing(self.carried.label, "abort"):
            self.carried.tap.abort()

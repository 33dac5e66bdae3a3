"""One file's rows, from where its progress stands, with the types that earlier files had."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, cast

import polars as pl

from scaldbook.errors import ReadError
from scaldbook.formats.base import Reject, Request, RereadError
from scaldbook.formats.blocks import BLOCK_BYTES, Body
from scaldbook.formats.csv.source import CsvSource
from scaldbook.formats.feeds.decoded import Decoded, Rejected
from scaldbook.formats.feeds.watch.progress import Progress
from scaldbook.formats.feeds.watch.settling import finished_part
from scaldbook.formats.feeds.watch.tap import Watched
from scaldbook.formats.files import FileSource, with_constants
from scaldbook.formats.frames import filled
from scaldbook.formats.lines import CR, LF, Lines
from scaldbook.formats.parquet.source import ParquetSource
from scaldbook.formats.partitions import Keys
from scaldbook.formats.paths import File
from scaldbook.formats.text import LineSource
from scaldbook.formats.text_source import TextSource

_WORTH_A_THREAD = 2**18
_TORN = (
    "This is the rest of a line whose start was read as a whole row, since the file had come to "
    "rest. Have its writer end each line as it writes it, or give Watch a longer `settle`."
)


class Unparsed(NamedTuple):
    """Whole records of a file that is followed."""

    file: File
    body: Body[Any]
    block: Lines
    size: int


Taken = Decoded | Unparsed
Piece = tuple[Taken | None, Progress]


class Reader:
    def __init__(
        self,
        watched: Watched,
        fields: tuple[str, ...],
        keeps_all: bool,
        types: Mapping[str, str],
        backlog: Callable[[], Sequence[File]],
    ) -> None:
        """`keeps_all` says that the pipe would have taken any other field that a file has."""
        self._watched, self._fields, self._keeps_all = watched, fields, keeps_all
        self.types, self._backlog = dict(types), backlog
        self._blank = watched.over([])
        self._source: FileSource | None = None
        self.block_bytes = BLOCK_BYTES
        """How much of a followed file is one piece. It may change at any time."""

    def pieces(
        self, file: File, progress: Progress | None, has_settled: Callable[[], bool]
    ) -> Iterator[Piece]:
        """It stops short of what the writer may yet change."""
        while True:
            try:
                for piece in self._pieces(file, progress, has_settled):
                    progress = piece[1]
                    yield piece
                return
            except RereadError as reread:
                self._adopt(cast(FileSource, reread.source), file)

    def decoded(self, taken: Sequence[Taken]) -> list[Decoded]:
        parsed = iter(list(self._parsed([each for each in taken if isinstance(each, Unparsed)])))
        return [next(parsed) if isinstance(each, Unparsed) else each for each in taken]

    def _parsed(self, blocks: list[Unparsed]) -> Iterator[Decoded]:
        """The cores share the blocks. One that widens a type is parsed again, as are all after."""
        is_heavy = blocks[1:] and sum(x.size for x in blocks) >= _WORTH_A_THREAD * len(blocks)
        with ThreadPoolExecutor(pl.thread_pool_size(), "scaldbook-parse") as pool:
            each_of: Callable[..., Iterator[Decoded]] = pool.map if is_heavy else map
            while blocks:
                source = cast(TextSource[Any], self._source)
                try:
                    source.ready(blocks[0].file, own := self._own(source))
                    for rows in each_of(partial(_parse, source, own), blocks.copy()):
                        rows.frame = self._filled(source, rows.frame, blocks.pop(0).file)
                        yield rows
                except RereadError as reread:
                    self._adopt(cast(FileSource, reread.source), blocks[0].file)

    def _pieces(
        self, file: File, progress: Progress | None, has_settled: Callable[[], bool]
    ) -> Iterator[Piece]:
        part = finished_part(self._blank, file)
        if part is None and not has_settled():
            return
        source = self._opened(part or file)
        if isinstance(source, TextSource) and not file.store and source.can_follow(part or file):
            start = progress.length if progress else 0
            for piece in self._followed(source, file, part, start, False) if part else ():
                start = piece[1].length
                yield piece
            if start < file.size and has_settled():
                yield from self._followed(source, file, file, start, True)
        elif progress and progress.is_done:
            raise changed(file)
        elif (part and isinstance(source, ParquetSource)) or has_settled():
            yield from self._whole(source, file, progress)

    def _opened(self, file: File) -> FileSource:
        if not self._source:
            every, source, missing = self._sampled(file)
            if missing and isinstance(source, CsvSource | LineSource):
                has = ", ".join(source.fields) or "no header"
                raise ReadError(file.path, f"There is no `{missing[0]}`. The file has {has}.")
            for folder in Keys.of(every).values(every, source.own_fields).values():
                for key, value in folder.items():
                    if value is not None:
                        self.types.setdefault(key, type(value).__name__)
            self._adopt(source, file)
        assert self._source
        return self._source

    def _sampled(self, file: File) -> tuple[Sequence[File], FileSource, list[str]]:
        """The files to go by, a source over some of them, and the fields that it lacks."""
        listings = [self._backlog]
        if isinstance(self._blank, CsvSource):  # With no types yet, a job may have read some.
            listings = [self._backlog, self._watched.files] if self.types else [self._watched.files]
        for listing in listings:
            source = self._watched.over(self._watched.samples(every := listing()) or [file])
            if not (missing := [name for name in self._fields if name not in source.fields]):
                break
        return every, source, missing

    def _adopt(self, source: FileSource, file: File) -> None:
        if self._keeps_all and (new := [f for f in source.own_fields if f not in self._fields]):
            raise ReadError(
                file.path,
                f"`{new[0]}` is a new field, and a stream cannot add one. Name the fields to read, "
                "as in Watch(tap, fields=[...]).",
            )
        if isinstance(source, CsvSource):
            source, families = source.steadied(self.types, allows_more=not self._keeps_all)
            self.types |= families
        self._source = source

    def _followed(
        self,
        source: TextSource[Any],
        file: File,
        part: File,
        start: int,
        to_end: bool,
    ) -> Iterator[Piece]:
        if start >= part.size:
            return
        stop = _past_torn_line(part, start, rejected := list[Rejected]())
        if rejected:
            nothing = Decoded(filled({}, self._fields, 0), stop - start, rejected)
            yield nothing, Progress.of(file, stop, stop == file.size)
        size = 0
        while size != (size := self.block_bytes):
            for body, block, end in source.follow(part, stop, size, self._own(source), to_end):
                records = Unparsed(file, body, block, end - stop)
                yield records, Progress.of(file, stop := end, end == file.size)
                if size != self.block_bytes:
                    break
        if to_end and stop < file.size:  # The file holds only a header.
            yield None, Progress.of(file, file.size, True)

    def _whole(self, source: FileSource, file: File, progress: Progress | None) -> Iterator[Piece]:
        """It reads from the start, and passes over what an earlier stream gave."""
        done = progress or Progress.of(file, file.size, False)
        request = Request(self._own(source))
        rejected, rows, faults = list[Rejected](), 0, 0
        for split in source.only([file]).splits(request, BLOCK_BYTES):
            for frame in split.read_past_errors(_into(rejected)):
                new = frame.slice(min(frame.height, max(0, done.rows - rows)))
                bad = rejected[max(0, done.rejected - faults) :]
                rows, faults = rows + frame.height, faults + len(rejected)
                rejected.clear()
                if new.height or bad:
                    done = done._replace(rows=max(rows, done.rows), rejected=faults)
                    size = max(int(new.estimated_size()), new.height)
                    yield Decoded(self._filled(source, new, file), size, bad), done
        yield None, Progress.of(file, file.size, True)

    def _own(self, source: FileSource) -> tuple[str, ...]:
        return tuple(name for name in self._fields if name in source.own_fields)

    def _filled(self, source: FileSource, frame: pl.DataFrame, file: File) -> pl.DataFrame:
        """With the fields that come from the path. A folder's key keeps the type that it had."""
        constants: dict[str, Any] = {}
        if file.folders:
            keys = Keys(Keys.of([file]).names, self.types, ())
            for key, value in keys.values([file], source.own_fields)[file.folders].items():
                constants[key] = self._typed(file, key, value)
        if path_field := self._watched.input.path_field:
            constants[path_field] = file.path
        return with_constants(frame, constants, self._fields)

    def _typed(self, file: File, key: str, value: Any) -> Any:
        if value is None or key not in self._fields:
            return value
        known = self.types.setdefault(key, type(value).__name__)
        if known == "int" and isinstance(value, str) and value.isdecimal():
            return int(value)
        if known != type(value).__name__:
            raise ReadError(file.path, f"`{key}` is {value!r} here, but was of the type {known}.")
        return value


def changed(file: File) -> ReadError:
    return ReadError(
        file.path,
        "The file was rewritten after rows were read from it, and those cannot be taken back. "
        "To have it read as a new file, give it a new name.",
    )


def _parse(source: TextSource[Any], fields: Sequence[str], records: Unparsed) -> Decoded:
    rejected: list[Rejected] = []
    frame = source.parsed(records.body, records.block, fields, _into(rejected))
    return Decoded(frame, records.size, rejected)


def _into(rejected: list[Rejected]) -> Reject:
    return lambda error, record: rejected.append((error, record))


def _past_torn_line(file: File, start: int, rejected: list[Rejected]) -> int:
    """Where the next record starts, which is `start` unless the last one had no line end."""
    if not start:
        return 0
    with file.open() as stream:
        stream.seek(start - 1)
        last, rest = stream.read(1), b""
        if last != LF:
            rest = stream.readline(file.size - start)
    if last == CR and rest != LF:
        return start
    if text := rest.rstrip(CR + LF).decode(errors="backslashreplace"):
        error = ReadError(file.path, f"At byte {start:,}: {_TORN}")
        rejected.append((error, {"file": file.path, "text": text}))
    return start + len(rest)

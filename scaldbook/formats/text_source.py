"""What the text formats share: a file is cut between records, and read a block at a time."""

import contextlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Generic

import polars as pl

from scaldbook.formats.base import Reject, Request, RereadError, Sample, Source, Split
from scaldbook.formats.blocks import NEAR_BYTES, Block, Body, MisplacedCutError, TextFile
from scaldbook.formats.files import FileSource, Input, Span, some_of, spread
from scaldbook.formats.frames import filled
from scaldbook.formats.lines import RecordError
from scaldbook.formats.paths import File, each_file
from scaldbook.formats.salvage import past_errors
from scaldbook.values.merge import concat_frames

GLIMPSE_BYTES = 2**18
_GLIMPSE_FILES = 16
_BULK_BYTES = 2**20  # A larger glimpse opens that many more files.


class SurpriseError(Exception):
    """The record at `offset` does not fit what a source assumed, but fits `source`."""

    def __init__(self, offset: int, cause: str, source: Source) -> None:
        super().__init__(cause)
        self.offset, self.cause, self.source = offset, cause, source


class TextSource(FileSource, Generic[Block]):
    _exact_cuts = False

    def __init__(self, input: Input, encoding: str, options: object = None) -> None:
        self._encoding = encoding
        super().__init__(input, (encoding, options))

    @abstractmethod
    def _body(self, text: TextFile) -> Body[Block]:
        """Where a file's records begin, and how they are told apart."""

    @abstractmethod
    def _parse(self, block: Block, fields: Sequence[str]) -> pl.DataFrame: ...

    def _check(self, body: Body[Block], block: Block) -> None:
        """Raise `RecordError` for records that would parse, but are not data."""

    def _rows(self, body: Body[Block], fields: Sequence[str], block: Block) -> pl.DataFrame:
        if not block.data:  # A trap took all of it.
            return filled({}, fields, 0)
        self._check(body, block)
        return self._parse(block, fields)

    def _text(self, file: File) -> TextFile:
        return TextFile(file, self._encoding)

    def _size(self, file: File) -> int:
        return self._text(file).size

    def _splits(self, file: File, request: Request, target_bytes: int) -> Sequence[Split]:
        text = self._text(file)
        with text.reporting():
            if (
                text.size <= target_bytes
                or not text.can_seek
                or not (body := self._body(text)).can_cut
            ):
                return [_Stretch(self, text, 0, None, request.fields, text.size)]
            count = -(-file.size // target_bytes)
            offsets = [file.size * number // count for number in range(count)]
            cuts = dict.fromkeys([*body.cuts(offsets, self._exact_cuts), file.size])
        return [_Stretch(self, text, a, b, request.fields, b - a) for a, b in pairwise(cuts)]

    def read(self, stretch: "_Stretch[Block]", reject: Reject | None) -> Iterator[pl.DataFrame]:
        """The rows between two cuts. Each stretch vouches for the cut at its end."""
        text = stretch.text
        try:
            with text.reporting():
                body = self._body(text)
                with _doubting_cut(body, stretch.start, RecordError, SurpriseError):
                    blocks = body.blocks(stretch.start, stretch.stop)
                    yield from self._batches(body, blocks, stretch.fields, reject)
        except SurpriseError as error:
            note = f"{text.file.path}, line {text.line_at(error.offset)}: {error.cause}"
            raise RereadError(self.token, error.source, note) from None
        except MisplacedCutError:
            note = f"{self.label} has quoted line breaks that take an extra pass to find."
            raise RereadError(self.token, self._changed("exact", _exact_cuts=True), note) from None

    def _batches(
        self,
        body: Body[Block],
        blocks: Iterable[Block],
        fields: Sequence[str],
        reject: Reject | None,
        near: bool = False,
    ) -> Iterator[pl.DataFrame]:
        rows = partial(self._rows, body, fields)
        return past_errors(body.text, blocks, rows, reject, near) if reject else map(rows, blocks)

    def _sample(self, file: File, spans: Sequence[Span]) -> Sample:
        return self._sample_past_errors(file, spans, None)

    def _sample_past_errors(
        self, file: File, spans: Sequence[Span], reject: Reject | None
    ) -> Sample:
        text, frames, read = self._text(file), list[pl.DataFrame](), 0
        with text.reporting(near=True):
            body = self._body(text)
            windows, whole = _windows(body, spans)
            for window in windows:
                far = window.start > NEAR_BYTES  # There it would take too long to test a cut.
                try:
                    with _doubting_cut(body, 0 if far else window.start, RecordError):
                        blocks = list(window.blocks)
                        frames += self._batches(body, blocks, self.own_fields, reject, near=True)
                    read += sum(len(block.data) for block in blocks)
                except MisplacedCutError:
                    whole = False
                except RecordError as fault:
                    if not far:
                        raise
                    error = text.error(fault.offset, fault.cause, None)
                    error.uncertain = body.block(b"", 0).may_span_lines
                    raise error from None
        frame = concat_frames(frames or [filled({}, self.own_fields, 0)])
        return Sample(frame, read, text.size, whole)

    def _glimpse(
        self, files: Sequence[File], budget: int | None = None
    ) -> Iterator[tuple[Body[Block], Block]]:
        """A few blocks from across the files, to guess from. Their faults can wait for the read."""
        budget = budget or GLIMPSE_BYTES
        files = some_of(files, max(_GLIMPSE_FILES, _GLIMPSE_FILES * budget // _BULK_BYTES))
        spans = {files[at]: s for at, s in spread(list(map(self._size, files)), budget).items()}

        def blocks_of(file: File) -> list[tuple[Body[Block], Block]]:
            found = []
            with contextlib.suppress(RecordError, MisplacedCutError):
                body = self._body(self._text(file))
                for window in _windows(body, spans[file])[0]:
                    for block in window.blocks:
                        found.append((body, block))
            return found

        return chain.from_iterable(each_file(blocks_of, list(spans)))


@contextlib.contextmanager
def _doubting_cut(body: Body[Block], start: int, *errors: type[Exception]) -> Iterator[None]:
    """What looks wrong in a stretch may only mean that it starts inside a record."""
    try:
        yield
    except errors:
        body.check_cut(start)
        raise


@dataclass
class _Window(Generic[Block]):
    start: int
    blocks: Iterator[Block]


def _windows(body: Body[Block], spans: Sequence[Span]) -> tuple[list[_Window[Block]], bool]:
    """The records that start in the spans, and whether they are all that the file has."""
    size = body.text.file.size
    if not body.can_seek:  # Only its start is within reach.
        budget = max(1, sum(stop - start for start, stop in spans))
        head: list[Block] = []
        for block in body.blocks(0, None, max(budget // 4, 2**10)):
            if block.offset - body.start >= budget:
                return [_Window(0, iter(head))], False
            head.append(block)
        return [_Window(0, iter(head))], True
    if spans[0][0] == 0 and spans[0][1] >= size:
        return [_Window(0, body.blocks(0, None))], True
    offsets = [offset for span in spans for offset in span]
    if offsets[0] == 0:
        offsets[1:] = [max(offset, body.start + 1) for offset in offsets[1:]]
    cuts = body.cuts([min(offset, size) for offset in offsets])
    pairs = list(zip(cuts[::2], cuts[1::2], strict=True))
    whole = sum(stop - start for start, stop in pairs) >= size - body.start
    return [_Window(start, body.blocks(start, stop)) for start, stop in pairs], whole


@dataclass
class _Stretch(Split, Generic[Block]):
    source: TextSource[Block]
    text: TextFile
    start: int
    stop: int | None
    fields: tuple[str, ...]
    size: int

    def read(self) -> Iterator[pl.DataFrame]:
        return self.read_past_errors(None)

    def read_past_errors(self, reject: Reject | None) -> Iterator[pl.DataFrame]:
        batches = self.source.read(self, reject)
        yield next(batches, filled({}, self.fields, 0))
        yield from batches

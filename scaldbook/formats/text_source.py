"""What the text formats share: a file is cut between records, and read a block at a time."""

import contextlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, pairwise
from operator import attrgetter
from typing import Generic

import polars as pl

from scaldbook.errors import ReadError
from scaldbook.formats.base import Reject, Request, RereadError, Sample, Source, Split
from scaldbook.formats.blocks import NEAR_BYTES, Block, Body, MisplacedCutError, TextFile
from scaldbook.formats.files import FileSource, Input, Span, some_of, spread
from scaldbook.formats.frames import filled
from scaldbook.formats.lines import RecordError
from scaldbook.formats.paths import File, each_file
from scaldbook.formats.salvage import past_errors
from scaldbook.formats.windows import Window, in_one_block, windows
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
        with self._reading(stretch.text):
            body = self._body(stretch.text)
            with _doubting_cut(body, stretch.start, RecordError, SurpriseError):
                blocks = body.blocks(stretch.start, stretch.stop)
                yield from self._batches(body, blocks, stretch.fields, reject)

    def is_plain(self, file: File) -> bool:
        """Whether the file's bytes are its text."""
        return self._text(file).can_seek

    def can_follow(self, file: File) -> bool:
        """Whether its records can be read before its end is written."""
        with self._reading(text := self._text(file)):
            return text.can_seek and (body := self._body(text)).can_cut and body.end is None

    def follow(
        self, file: File, start: int, size: int, fields: Sequence[str], to_end: bool
    ) -> Iterator[tuple[Body[Block], Block, int]]:
        """Blocks of about `size` from `start` on, for `parsed`, each with the offset of its end.

        A last record with no line end is left, unless `to_end`.
        """
        self.ready(file, fields)
        with self._reading(text := self._text(file)):
            body = self._body(text)
            for block in body.blocks(start, None, size):
                if (stop := block.offset + len(block.data)) <= file.size or to_end:
                    yield body, block, min(stop, file.size)

    def ready(self, file: File, fields: Sequence[str]) -> None:
        """Comes before `parsed`, which any thread may then call."""
        self._prepare([file], fields)

    def parsed(
        self, body: Body[Block], block: Block, fields: Sequence[str], reject: Reject
    ) -> pl.DataFrame:
        with self._reading(body.text):
            with contextlib.suppress(RecordError):  # Most blocks need no search for faults.
                block.check_utf8()
                return self._rows(body, fields, block)
            return next(self._batches(body, [block], fields, reject))

    @contextlib.contextmanager
    def _reading(self, text: TextFile) -> Iterator[None]:
        try:
            with text.reporting():
                yield
        except SurpriseError as error:
            note = f"{text.file.path}, line {text.line_at(error.offset)}: {error.cause}"
            raise RereadError(self.token, error.source, note) from None
        except MisplacedCutError:
            note = f"{self.label} has quoted line breaks that take an extra pass to find."
            raise RereadError(self.token, self._changed("exact", _exact_cuts=True), note) from None

    def _read_small(self, splits: Sequence["_Stretch[Block]"]) -> Iterator[pl.DataFrame]:
        """Parses the files that are written alike as one block."""
        fields, blocks = splits[0].fields, []
        try:
            for stretch in splits:
                body = self._body(stretch.text.in_memory())
                for block in body.blocks(stretch.start, stretch.stop):
                    self._check(body, block)
                    blocks.append(block)
            yield filled({}, fields, 0)
            for _, (first, *others) in groupby(blocks, attrgetter("dialect")):
                yield self._parse(first.followed_by(others), fields)
        except (RecordError, SurpriseError, MisplacedCutError) as error:
            raise ReadError(self.label, str(error)) from None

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
        text = self._text(file)
        with text.reporting(near=True):
            body = self._body(text)
            found, whole = windows(body, spans)
            try:
                frames = list(self._batches(body, in_one_block(found), self.own_fields, None))
            except RecordError:
                parsed = [self._window(body, window, reject) for window in found]
                frames, whole = (
                    [f for some in parsed for f in some or ()],
                    whole and None not in parsed,
                )
        read = sum(len(block.data) for window in found for block in window.blocks)
        frame = concat_frames(frames or [filled({}, self.own_fields, 0)])
        return Sample(frame, read, text.size, whole)

    def _window(
        self, body: Body[Block], window: Window[Block], reject: Reject | None
    ) -> list[pl.DataFrame] | None:
        """Its rows, or None if its faults come of a misplaced cut."""
        far = window.start > NEAR_BYTES  # There it would take too long to test the cut.
        try:
            with _doubting_cut(body, 0 if far else window.start, RecordError):
                return list(self._batches(body, window.blocks, self.own_fields, reject, near=True))
        except MisplacedCutError:
            return None
        except RecordError as fault:
            if not far:
                raise
            error = body.text.error(fault.offset, fault.cause, None)
            error.uncertain = window.blocks[0].may_span_lines
            raise error from None

    def _glimpse(
        self, files: Sequence[File], budget: int | None = None, joined: bool = True
    ) -> Iterator[tuple[Body[Block], Block]]:
        """A few blocks from across the files, to guess from. Their faults can wait for the read."""
        budget = budget or GLIMPSE_BYTES
        files = some_of(files, max(_GLIMPSE_FILES, _GLIMPSE_FILES * budget // _BULK_BYTES))
        spans = {files[at]: s for at, s in spread(list(map(self._size, files)), budget).items()}

        def blocks_of(file: File) -> list[tuple[Body[Block], Block]]:
            with contextlib.suppress(RecordError):
                body = self._body(self._text(file))
                found = windows(body, spans[file])[0]
                blocks = in_one_block(found) if joined else [b for w in found for b in w.blocks]
                return [(body, block) for block in blocks]
            return []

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

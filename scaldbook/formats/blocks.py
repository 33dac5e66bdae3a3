"""A text file as blocks of whole records in UTF-8, and the places where it can be cut."""

import codecs
import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Generic, TypeVar

import numpy as np

from scaldbook.errors import ReadError
from scaldbook.formats import compression
from scaldbook.formats.lines import LF, Lines, RecordError, undecodable
from scaldbook.formats.paths import File
from scaldbook.values.memory import reuse_freed_memory

Block = TypeVar("Block", bound=Lines)

BLOCK_BYTES = 8 * 2**20
LONGEST_RECORD = 64 * 2**20
_PEEK_BYTES = 2**15
_SMALL_BYTES = 2**19
NEAR_BYTES = 2**27
"""A preview does not read further than this into a file just to count lines."""


class MisplacedCutError(Exception):
    """A cut that was guessed from the text near it fell inside a record."""


def too_long(offset: int) -> RecordError:
    limit = f"the limit of {LONGEST_RECORD // 2**20} MB"
    return RecordError(offset, f"The row is longer than {limit}, or a quote in it is never closed.")


@dataclass(frozen=True)
class TextFile:
    """A file's text. Offsets count its bytes once it is decompressed and in UTF-8."""

    file: File
    encoding: str
    held: bytes | None = field(default=None, compare=False, repr=False)

    def in_memory(self) -> "TextFile":
        """A small file that is opened just once, for both its head and its rows."""
        return TextFile(self.file, self.encoding, b"".join(self.chunks(0, None, _SMALL_BYTES)))

    @property
    def can_seek(self) -> bool:
        return self.encoding == "utf-8" and not compression.codec_of(self.file.path)

    @property
    def size(self) -> int:
        ratio = compression.USUAL_RATIO if compression.codec_of(self.file.path) else 1
        return self.file.size * ratio

    def head(self, size: int) -> tuple[bytes, int]:
        """At least that much from the start, if there is, and the length of a BOM left off."""
        data = bytearray()
        for chunk in self.chunks(0, None, size):
            data += chunk
            if len(data) >= size:
                break
        text = bytes(data).removeprefix(codecs.BOM_UTF8)
        return text, len(data) - len(text)

    def chunks(self, start: int, stop: int | None, size: int | None = None) -> Iterator[bytes]:
        """The text in pieces of about `size`, or a block's. No `stop` means the end."""
        size = min(size or BLOCK_BYTES, BLOCK_BYTES)
        if self.held is not None:
            text = self.held[start:stop]
            yield from (text[at : at + size] for at in range(0, len(text), size))
            return
        if self.can_seek:
            yield from self._stretch(start, self.file.size if stop is None else stop, size)
            return
        offset = 0
        for chunk in self._stream(size):
            if stop is not None and offset >= stop:
                return
            if piece := chunk[max(0, start - offset) : None if stop is None else stop - offset]:
                yield piece
            offset += len(chunk)

    def _stretch(self, start: int, stop: int, size: int) -> Iterator[bytes]:
        if stop - start > BLOCK_BYTES:
            reuse_freed_memory()
        with self.file.open() as stream:
            while start < stop:
                end = stop
                if start + size < stop:  # A piece that ends with a line is not copied again.
                    stream.seek(start + size)
                    end = min(stop, start + size + len(stream.readline(_PEEK_BYTES)))
                stream.seek(start)
                yield stream.read(end - start)
                start = end

    def _stream(self, size: int) -> Iterator[bytes]:
        with compression.open_to_read(self.file) as stream, ThreadPoolExecutor(1) as helper:

            def read() -> bytes:  # A piece that ends with a line is searched just once.
                return stream.read(size) + stream.readline(min(size, _PEEK_BYTES))

            chunks = _ahead(read, helper) if size == BLOCK_BYTES else iter(read, b"")
            if self.encoding == "utf-8":
                yield from chunks
                return
            try:  # A byte that the encoding lacks becomes invalid UTF-8, in its own record.
                for text in codecs.iterdecode(chunks, self.encoding, "surrogateescape"):
                    yield text.encode(errors="surrogatepass")
            except UnicodeError:
                raise ReadError(self.file.path, undecodable(self.encoding)) from None

    @contextlib.contextmanager
    def reporting(self, near: bool = False) -> Iterator[None]:
        """Turns a `RecordError` into a `ReadError` with its line."""
        try:
            yield
        except RecordError as error:
            raise self.error(error.offset, error.cause, self.line_at(error.offset, near)) from None

    def error(self, offset: int, cause: str, line: int | None) -> ReadError:
        if cause == undecodable("UTF-8") and self.encoding != "utf-8":
            cause = undecodable(self.encoding)
        return ReadError(self.file.path, cause if line else f"At byte {offset:,}: {cause}", line)

    def line_at(self, offset: int, near: bool = False) -> int | None:
        """None if the file has since changed or gone or, with `near`, far into the file."""
        if near and offset > NEAR_BYTES:
            return None
        known = _known_lines(self)
        start = max(each for each in list(known) if each <= offset)
        line = known[start]
        try:
            for block in Body(self, 0, Lines).blocks(start, None):
                known[block.offset] = line
                before = np.array([min(offset - block.offset, len(block.data))])
                line += int(block.ends().count_before(before)[0])
                if offset <= block.offset + len(block.data):
                    break
        except RecordError:  # The fault is the line's length.
            pass
        except ReadError:
            return None
        return line


def _ahead(read: Callable[[], bytes], helper: Executor) -> Iterator[bytes]:
    """The next chunk is decompressed while this one is parsed."""
    chunk = read()
    while chunk:
        following = helper.submit(read)
        yield chunk
        chunk = following.result()


def _at_least(length: int, chunks: Iterator[bytes]) -> bytes:
    data = bytearray()
    while len(data) < length and (chunk := next(chunks, None)) is not None:
        data += chunk
    return bytes(data)


@lru_cache(maxsize=256)
def _known_lines(text: TextFile) -> dict[int, int]:
    """The line at some offsets, so that a process counts each stretch of a file once."""
    return {0: 1}


@dataclass(frozen=True)
class Body(Generic[Block]):
    """A text's records, from `start` to `end`. `block` makes a block of data and its offset."""

    text: TextFile
    start: int
    block: Callable[[bytes, int], Block]
    end: int | None = None
    can_cut: bool = True  # Whether a record's start can be told from the text near it.

    @property
    def can_seek(self) -> bool:
        return self.can_cut and self.text.can_seek

    def blocks(self, start: int, stop: int | None, size: int | None = None) -> Iterator[Block]:
        """The records between two cuts. Each block ends with a line end."""
        offset, rest = max(start, self.start), b""
        if self.end is not None:
            stop = self.end if stop is None else min(stop, self.end)
        chunks = self.text.chunks(offset, stop, size)
        for chunk in chunks:
            # A long record is looked at again only when it has doubled.
            wanted = min(len(rest), LONGEST_RECORD - len(rest)) - len(chunk)
            block = self.block(rest + chunk + _at_least(wanted, chunks), offset)
            length = block.whole_length()
            rest = block.data[length:]
            if length:
                yield self.block(block.data[:length], offset) if rest else block
            offset += length
            if len(rest) > LONGEST_RECORD:
                raise too_long(offset)
        if rest:
            block = self.block(rest + LF, offset)
            at_end = stop in (None, self.end, self.text.file.size)
            if not at_end and block.whole_length() < len(block.data):
                raise MisplacedCutError
            yield block

    def cuts(self, offsets: Sequence[int], exact: bool = False) -> list[int]:
        """For each of these ascending offsets, where a record starts there or soon after.

        Whether a line break is inside quotes is known only by reading from the start. Unless
        `exact`, that is done for a small file alone, and a larger one's cuts are guessed.
        """
        size = self.text.file.size
        if not exact and size > BLOCK_BYTES and len(offsets) * _PEEK_BYTES < size:
            return sorted(self.text.file.each(self._guess_cut, offsets))
        wanted, cuts = np.array(offsets), list[int]()
        for block in self.blocks(0, None):
            starts = block.starts() + block.offset
            reached = wanted[len(cuts) : np.searchsorted(wanted, starts[-1], side="right")]
            cuts += starts[np.searchsorted(starts, reached)].tolist()
            if len(cuts) == len(wanted):
                break
        return cuts + [size] * (len(wanted) - len(cuts))

    def _guess_cut(self, offset: int) -> int:
        if offset <= self.start:
            return self.start
        length = _PEEK_BYTES
        while True:
            stop = min(offset + length, self.text.file.size)
            data = b"".join(self.text.chunks(offset - 1, stop, length + 1))
            if (start := self.block(data, offset - 1).first_start()) is not None:
                return offset - 1 + start
            if stop == self.text.file.size or length > LONGEST_RECORD:
                return stop
            length *= 8

    def check_cut(self, offset: int) -> None:
        if offset <= self.start or not self.block(b"", 0).may_span_lines:
            return
        if self.cuts([offset], exact=True) != [offset]:
            raise MisplacedCutError

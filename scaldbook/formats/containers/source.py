"""Reading containers. A block belongs to the split in which it starts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from scaldbook.errors import ReadError
from scaldbook.formats.base import Reject, Request, Sample, Split
from scaldbook.formats.containers.header import Header, decoding, header_of, stretches
from scaldbook.formats.described import DescribedSource
from scaldbook.formats.files import Input, Span
from scaldbook.formats.frames import filled
from scaldbook.formats.paths import File
from scaldbook.values.merge import concat_frames

_GROWTH = 2  # How much larger than its file a table usually is.
_SEARCHED_BYTES = 2**20  # How far a sample looks for the start of a block.


class ContainerSource(DescribedSource):
    def __init__(self, input: Input, kind: type[Header]) -> None:
        self._kind = kind
        super().__init__(input, kind.__name__)

    def _fields_in(self, file: File) -> Sequence[str]:
        return header_of(self._kind, file).fields

    def _size(self, file: File) -> int:
        return _GROWTH * file.size

    def _splits(self, file: File, request: Request, target_bytes: int) -> Sequence[Split]:
        step = max(1, -(-target_bytes // _GROWTH))
        return [
            _Blocks(self._kind, file, start, min(file.size, start + step), request.fields)
            for start in range(0, file.size, step)
        ]

    def _sample(self, file: File, spans: Sequence[Span], reject: Reject | None = None) -> Sample:
        header, size = header_of(self._kind, file), self._size(file)
        frames, reached = [filled({}, self.own_fields, 0)], 0
        for start, stop in spans:
            wanted = max(1, (stop - start) // _GROWTH)
            start = max(start // _GROWTH, reached)
            far = start + max(wanted, header.end + _SEARCHED_BYTES)
            for offset, stretch in stretches(file, header, start, far, wanted):
                frame = concat_frames(
                    decoded(file, header, offset, stretch, self.own_fields, reject)
                )
                frames.append(frame.head(-(-frame.height * wanted // len(stretch))))
                reached = offset + len(stretch)
                break
        read = min(size, sum(stop - start for start, stop in spans))
        return Sample(concat_frames(frames), read, size, len(spans) == 1 and read == size)

    def _sample_past_errors(self, file: File, spans: Sequence[Span], reject: Reject) -> Sample:
        return self._sample(file, spans, reject)


def decoded(
    file: File,
    header: Header,
    offset: int,
    stretch: bytes,
    fields: Sequence[str],
    reject: Reject | None = None,
) -> list[pl.DataFrame]:
    """One or more frames. Under a trap, a damaged block is rejected whole."""
    try:
        with decoding(file, header.format, offset):
            return list(header.frames(stretch, fields)) or [filled({}, fields, 0)]
    except ReadError as error:
        if reject is None:
            raise
        *closed, last = stretch.split(header.sync)
        blocks = [block + header.sync for block in closed] + [last] * bool(last)
        if len(blocks) == 1:
            reject(error, {"offset": offset, "bytes": len(stretch)})
            return [filled({}, fields, 0)]
    frames = []
    for block in blocks:
        frames += decoded(file, header, offset, block, fields, reject)
        offset += len(block)
    return frames


@dataclass
class _Blocks(Split):
    kind: type[Header]
    file: File
    start: int
    stop: int
    fields: tuple[str, ...]

    def __post_init__(self) -> None:
        self.size = _GROWTH * (self.stop - self.start)

    def read(self, reject: Reject | None = None) -> Iterator[pl.DataFrame]:
        header, offset = header_of(self.kind, self.file), None
        for offset, stretch in stretches(self.file, header, self.start, self.stop):
            yield from decoded(self.file, header, offset, stretch, self.fields, reject)
        if offset is None:
            yield filled({}, self.fields, 0)

    def read_past_errors(self, reject: Reject) -> Iterator[pl.DataFrame]:
        return self.read(reject)

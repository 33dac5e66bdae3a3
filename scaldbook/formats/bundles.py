"""Small files, read several at a time. Each batch has a fixed cost, which is most of theirs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import polars as pl

from scaldbook.errors import ReadError
from scaldbook.formats.base import Reject, RereadError, Split

T = TypeVar("T")

_SMALL_BYTES = 2**19
_BUNDLE_BYTES = 2**22
_MOST_FILES = 256


def bundled(items: Iterable[T], sizes: Iterable[int], target_bytes: int) -> list[list[T]]:
    """Runs of small items, each within the target. Any other item is alone."""
    runs: list[list[T]] = []
    room = -1
    for item, size in zip(items, sizes, strict=True):
        if size > min(room, _SMALL_BYTES) or len(runs[-1]) == _MOST_FILES:
            runs.append([])
            room = -1 if size > _SMALL_BYTES else min(target_bytes, _BUNDLE_BYTES)
        runs[-1].append(item)
        room -= size
    return runs


class Bundle(Split):
    """One batch from `together`. If that meets a fault, each split reports its own, in turn."""

    def __init__(self, splits: Sequence[Split], together: Callable[[], pl.DataFrame]) -> None:
        self._splits, self._together = splits, together
        self.size = sum(split.size for split in splits)
        counts = [split.rows for split in splits if split.rows is not None]
        self.rows = sum(counts) if len(counts) == len(splits) else None

    def read(self) -> Iterator[pl.DataFrame]:
        return self._batches(lambda split: split.read())

    def read_past_errors(self, reject: Reject) -> Iterator[pl.DataFrame]:
        return self._batches(lambda split: split.read_past_errors(reject))

    def _batches(self, read: Callable[[Split], Iterator[pl.DataFrame]]) -> Iterator[pl.DataFrame]:
        try:
            batches: Iterable[pl.DataFrame] = [self._together()]
        except (ReadError, RereadError):
            batches = (batch for split in self._splits for batch in read(split))
        yield from batches

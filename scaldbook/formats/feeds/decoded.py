"""Rows that a cursor has already read, as a split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from scaldbook.errors import ReadError
from scaldbook.formats.base import Reject, Split
from scaldbook.formats.frames import batches

_SPLIT_BYTES = 2**18

Rejected = tuple[ReadError, dict[str, Any]]


@dataclass
class Decoded(Split):
    """The `rejected` records wait for the reader: a trap takes them, and without one they raise."""

    frame: pl.DataFrame
    size: int
    rejected: Sequence[Rejected] = ()

    def cut(self, among: int = 1) -> list[Split]:
        """Into splits that the cores can share, `among` that many. More would only cost merging."""
        count = min(pl.thread_pool_size() // among, self.size // _SPLIT_BYTES, self.frame.height)
        if count < 2:
            return [self]
        slices = enumerate(self.frame.iter_slices(-(-self.frame.height // count)))
        return [Decoded(s, self.size // count, () if at else self.rejected) for at, s in slices]

    def read(self) -> Iterator[pl.DataFrame]:
        for error, _ in self.rejected:
            raise error
        return batches(self.frame)

    def read_past_errors(self, reject: Reject) -> Iterator[pl.DataFrame]:
        for each in self.rejected:
            reject(*each)
        return batches(self.frame)

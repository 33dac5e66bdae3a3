"""The sink that discards its rows."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from scaldbook.formats.base import Sink, Write


class NullSink(Sink):
    label = token = "Null()"

    def begin(self, fields: tuple[str, ...]) -> Write:
        return _Discard()


class _Discard(Write):
    def write_part(self, index: int, batches: Iterable[pl.DataFrame]) -> None:
        deque(batches, maxlen=0)  # The steps before the sink still run.

    def commit(self, receipts: Sequence[Any]) -> None:
        """There is nothing to show."""

    def abort(self) -> None:
        """There is nothing to remove."""

"""How many rows per-row steps take at once."""

from collections.abc import Iterator

import polars as pl

from scaldbook.engine.batch import Arrow, Batch
from scaldbook.engine.blocks import size_of

_MOST_ROWS = 250_000
_FIRST_ROWS = 64
_GROWTH = 64
_MOST_BYTES = 64 * 2**20
_LEAST_BYTES = 2**20
_OBJECT_BYTES = 100
_ITEM_BYTES = 32  # An item that no later step reads was still made.


class Pace:
    """Steps that may `multiply` rows start with few, and take more while the results stay small."""

    def __init__(self, multiply: bool, block_bytes: int) -> None:
        self._rows = _FIRST_ROWS if multiply else _MOST_ROWS
        self._bytes = max(_LEAST_BYTES, min(_MOST_BYTES, block_bytes // 4))
        self._multiply, self._largest = multiply, 0

    def slices(self, frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """One or more that cover the frame. Each is used before the next is asked for."""
        done = 0
        while True:
            part, self._largest = frame.slice(done, self._rows), 1
            yield part
            if self._multiply and part.height:
                affordable = max(1, part.height * self._bytes // self._largest)
                self._rows = min(_MOST_ROWS, _GROWTH * self._rows, affordable)
            if (done := done + part.height) == frame.height:
                return

    def saw(self, batch: Batch) -> None:
        """A step made this of the latest slice."""
        sizes = (
            size_of(column.series.to_frame())
            if isinstance(column, Arrow)
            else _OBJECT_BYTES * batch.height
            for column in batch.columns.values()
        )
        self._largest = max(self._largest, _ITEM_BYTES * batch.height, sum(sizes))

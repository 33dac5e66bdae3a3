"""Dropping most of the rows whose keys another side lacks, for less than a join would cost."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.engine.blocks import coalesced
from scaldbook.engine.context import Batches, Context
from scaldbook.plan.nodes import Join
from scaldbook.values import dtypes
from scaldbook.values.frames import columns_of, taken

_FLAGS_FOR_A_KEY = 32
_FEWEST_BITS, _MOST_BITS = 18, 23
_WORTH_A_COPY = 0.75


class KeyFilter:
    """For each key of ints or text, a flag for the low bits of each value or hash that it has."""

    def __init__(self, keys: Sequence[pl.Series]) -> None:
        bits = max(_FEWEST_BITS, (_FLAGS_FOR_A_KEY * len(keys[0])).bit_length())
        self._mask = 2 ** min(bits, _MOST_BITS) - 1
        self._flags: dict[int, tuple[pl.DataType, NDArray[np.bool_]]] = {}
        for place, column in enumerate(map(dtypes.widened, keys)):
            if column.dtype in (pl.Int64, pl.String) and 2 * len(column) < self._mask:
                flags = np.zeros(self._mask + 1, bool)
                flags[self._places(column)] = True
                self._flags[place] = column.dtype, flags

    def thinned(self, batch: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
        """Every row that has a match, and some that have none."""
        for place, (dtype, flags) in self._flags.items():
            column = dtypes.widened(batch.get_column(keys[place]))
            if column.dtype == dtype:
                found = flags.take(self._places(column))
                if np.count_nonzero(found) < _WORTH_A_COPY * batch.height:
                    batch = taken(batch, np.flatnonzero(found))
        return batch

    def _places(self, column: pl.Series) -> NDArray[np.int64]:
        numbers = column if column.dtype == pl.Int64 else column.hash()
        filled = numbers.fill_null(0) if numbers.has_nulls() else numbers
        places: NDArray[np.int64] = filled.to_numpy().view(np.int64) & self._mask
        return places


def sift(node: Join, slot: int, batches: Batches, context: Context) -> Batches:
    """Thins the left side by the keys of the right, which is `context.sides[slot]`."""
    keys = KeyFilter(columns_of(context.sides[slot], node.right_on))
    return coalesced(keys.thinned(batch, node.left_on) for batch in batches)

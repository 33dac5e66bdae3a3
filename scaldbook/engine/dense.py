"""Looking up ids that lie close together, as most tables' do, with no hashing."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.values import dtypes

_SLOTS_FOR_A_ROW = 8
_FEW_SLOTS = 2**23  # So few are cheap, even if a filter has left most of them empty.
_MOST_SLOTS_FOR_A_ROW = 128
_PLACED_ROWS = 2**20


@dataclass(frozen=True)
class DenseIndex:
    """`slots[key - before]` is 1 more than a row that has the key, or 0. So are both ends."""

    before: int
    slots: NDArray[np.uint32]

    @classmethod
    def of(cls, keys: pl.Series, unique: bool, most_bytes: int) -> "DenseIndex | None":
        """None unless the keys, but for None, are ints in a narrow range, and `unique` if asked."""
        keys = dtypes.widened(keys)
        count = keys.count()
        if keys.dtype != pl.Int64 or not count or len(keys) >= 2**31:
            return None
        first, last = dtypes.ends(keys)
        most = max(_SLOTS_FOR_A_ROW * count, min(_FEW_SLOTS, _MOST_SLOTS_FOR_A_ROW * count))
        most = min(most, most_bytes // np.uint32().nbytes)
        if not (count if unique else 1) <= last - first + 1 <= most or first == -(2**63):
            return None
        index = cls(first - 1, np.zeros(last - first + 3, np.uint32))
        for start in range(0, len(keys), _PLACED_ROWS):
            places = index._places(keys.slice(start, _PLACED_ROWS))
            index.slots[places] = np.arange(start + 1, start + 1 + len(places), dtype=np.uint32)
        index.slots[0] = 0
        return None if unique and np.count_nonzero(index.slots) < count else index

    def slots_of(self, keys: pl.Series) -> NDArray[np.uint32] | None:
        """Each key's slot. None if the keys are not ints."""
        keys = dtypes.widened(keys)
        return self.slots.take(self._places(keys), mode="clip") if keys.dtype == pl.Int64 else None

    def _places(self, keys: pl.Series) -> NDArray[np.int64]:
        filled = keys.fill_null(self.before) if keys.has_nulls() else keys
        places: NDArray[np.int64] = filled.to_numpy() - self.before
        return places

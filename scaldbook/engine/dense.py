"""Looking up ids that lie close together, as most tables' do, with no hashing."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.values import dtypes

_MOST_SLOTS_FOR_A_ROW = 8


@dataclass(frozen=True)
class DenseIndex:
    """`slots[key - first]` is the row that has the key, or -1. So is the last slot."""

    first: int
    slots: NDArray[np.int32]

    @classmethod
    def of(cls, keys: pl.Series) -> "DenseIndex | None":
        """None unless the keys, but for None, are distinct ints in a narrow range."""
        keys = dtypes.widened(keys)
        if keys.dtype != pl.Int64 or not keys.count() or len(keys) >= 2**31:
            return None
        numbers = keys.drop_nulls().to_numpy()
        first, last = int(numbers.min()), int(numbers.max())
        if not len(numbers) <= last - first + 1 <= _MOST_SLOTS_FOR_A_ROW * len(numbers):
            return None
        slots = np.full(last - first + 2, -1, np.int32)
        slots[numbers - first] = keys.is_not_null().arg_true().to_numpy()
        return cls(first, slots) if np.count_nonzero(slots >= 0) == len(numbers) else None

    def rows_of(self, keys: pl.Series) -> pl.Series | None:
        """Each key's row, or null. None if the keys are not ints."""
        keys = dtypes.widened(keys)
        if keys.dtype != pl.Int64:
            return None
        # As unsigned numbers, the keys below the first wrap around to lie past the last.
        places = (keys.fill_null(0).to_numpy() - self.first).view(np.uint64)
        rows = pl.Series(self.slots.take(np.minimum(places, len(self.slots) - 1).view(np.int64)))
        return dtypes.keep_where(keys.is_not_null(), rows.cast(pl.UInt32, strict=False))

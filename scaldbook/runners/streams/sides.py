"""A batch pipe that a stream joins to. A small batch meets only the rows that it may match."""

import numpy as np
import polars as pl

from scaldbook.formats.rows import RowsSource
from scaldbook.formats.store.table import ranges
from scaldbook.plan.fields import Fields
from scaldbook.values.frames import columns_of, taken
from scaldbook.values.hashing import Hashes, row_hashes

_WORTH_AN_INDEX = 2**15
_FEW = 8  # Times fewer rows than the side has.


class Side(RowsSource):
    def __init__(self, frame: pl.DataFrame, label: str) -> None:
        super().__init__(frame.rechunk(), label)
        self.is_large = frame.height >= _WORTH_AN_INDEX
        self._indexes: dict[Fields, tuple[Hashes, np.ndarray]] = {}

    def near(self, fields: Fields, keys: pl.DataFrame) -> RowsSource:
        """At least the rows whose fields equal a row of the keys."""
        if _FEW * keys.height > self._frame.height:
            return self
        if fields not in self._indexes:
            hashes = row_hashes(columns_of(self._frame, fields))
            self._indexes[fields] = hashes[order := hashes.argsort()], order
        hashes, order = self._indexes[fields]
        wanted = np.unique(row_hashes(keys.get_columns()))
        starts = hashes.searchsorted(wanted)
        rows = order[ranges(starts, hashes.searchsorted(wanted, "right") - starts)]
        # With the first row, the join can still tell if the keys are of different sorts.
        return RowsSource(taken(self._frame, np.union1d(rows, [0])), self.label)

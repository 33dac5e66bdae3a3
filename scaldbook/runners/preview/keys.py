"""Which rows have the keys of other rows, by a join's own idea of equality."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import and_

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.plan.fields import Fields
from scaldbook.plan.origin import Origin
from scaldbook.plan.tokens import digest
from scaldbook.values.frames import columns_of, numbered
from scaldbook.values.hashing import Hashes, row_hashes

_BITS = 23
_SHIFT = np.uint64(64 - _BITS)


@dataclass(frozen=True, eq=False)
class Keys:
    """The values that a join looks for in the `fields` of a node. `id` stands for the values."""

    join: Origin
    fields: Fields
    columns: tuple[pl.Series, ...]
    id: str

    def among(self, names: Sequence[str | None]) -> "Keys | None":
        """The keys under other names, without those that have none."""
        places = tuple(place for place, name in enumerate(names) if name is not None)
        fields = tuple(name for name in names if name is not None)
        columns = tuple(self.columns[place] for place in places)
        return Keys(self.join, fields, columns, digest(self.id, places)) if places else None

    def mask(self, frame: pl.DataFrame) -> pl.Series:
        return pl.Series(match_counts(self.join, columns_of(frame, self.fields), self.columns) > 0)

    def candidates(self, frame: pl.DataFrame) -> pl.Series:
        """`mask` by hashes alone, which is quicker on chunk after chunk and lets few others in."""
        columns, (table, known) = columns_of(frame, self.fields), self._hashes
        hashes = row_hashes(columns)
        mask = table[(hashes >> _SHIFT).view(np.int64)]
        maybe = np.flatnonzero(mask)
        mask[maybe] = known[known[:-1].searchsorted(hashes[maybe])] == hashes[maybe]
        return reduce(and_, (column.is_not_null() for column in columns), pl.Series(mask))

    @cached_property
    def _hashes(self) -> tuple[NDArray[np.bool_], Hashes]:
        known, table = np.sort(row_hashes(self.columns)), np.zeros(2**_BITS, bool)
        table[(known >> _SHIFT).view(np.int64)] = True
        return table, known

    @property
    def match_nothing(self) -> bool:
        return any(column.null_count() == len(column) for column in self.columns)


def match_counts(
    join: Origin, rows: Sequence[pl.Series], others: Sequence[pl.Series]
) -> NDArray[np.int64]:
    """For each of the rows, how many of the others have its keys. None matches nothing."""
    pairs = join.shared_keys(rows, others)
    counts = np.zeros(len(rows[0]), np.int64)
    if any(keys.null_count() == len(keys) for pair in pairs for keys in pair):
        return counts
    own, theirs = (numbered("k", columns) for columns in zip(*pairs, strict=True))
    sizes = pl.LazyFrame(theirs).group_by(*theirs).len()
    matches = pl.LazyFrame(own).with_row_index().join(sizes, on=list(own))
    found = matches.select("index", "len").collect(engine="in-memory")
    counts[found["index"].to_numpy()] = found["len"].to_numpy()
    return counts

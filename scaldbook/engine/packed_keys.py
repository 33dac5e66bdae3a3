"""Several keys as the bits of one int, by which Polars groups about twice as fast."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from scaldbook.engine.ids import Ids, Numbers, ids_of
from scaldbook.plan.fields import hidden
from scaldbook.values.dtypes import ends
from scaldbook.values.frames import distinct, numbered

PACKED = hidden("packed keys")
_FEWEST_ROWS = 10_000
_PROBED_ROWS = 2**11


class _Place(NamedTuple):
    field: str
    keys: Callable[[Numbers], pl.Series]
    shift: int
    bits: int


@dataclass(frozen=True)
class PackedKeys:
    column: pl.Series
    places: tuple[_Place, ...]

    @classmethod
    def of(cls, keys: Sequence[pl.Series]) -> "PackedKeys | None":
        """None unless there are several keys, of many ints or short texts, that fit in 63 bits."""
        if len(keys) < 2 or len(keys[0]) < _FEWEST_ROWS or not all(map(_suits, keys)):
            return None
        if any(key.dtype == pl.String for key in keys) and _have_few_groups(keys):
            return None
        packed, places, used = np.zeros(len(keys[0]), np.int64), [], 0
        for key in keys:
            ids = ids_of(key) if key.dtype == pl.String else _offsets(key)
            if not ids or used + (bits := int(ids.of_rows.max()).bit_length()) > 63:
                return None
            packed |= np.left_shift(ids.of_rows, used, out=ids.of_rows)
            places.append(_Place(key.name, ids.keys, used, bits))
            used += bits
        return cls(pl.Series(PACKED, packed), tuple(places))

    def distinct(self) -> pl.Series:
        return pl.Series(distinct(self.column.to_numpy()))

    def unpacked(self, some: pl.Series) -> dict[str, pl.Series]:
        """The keys that some of the packed values stand for."""
        packed = some.to_numpy()
        return {
            field: keys((packed >> shift) & (2**bits - 1))
            for field, keys, shift, bits in self.places
        }


def _suits(key: pl.Series) -> bool:
    return key.dtype == pl.String or (key.dtype == pl.Int64 and not key.has_nulls())


def _have_few_groups(keys: Sequence[pl.Series]) -> bool:
    """Then Polars' table stays in the cache, and numbering texts costs more than it saves."""
    probe = pl.DataFrame(numbered("k", keys)).gather_every(len(keys[0]) // _PROBED_ROWS)
    return probe.n_unique() < probe.height / 2


def _offsets(ints: pl.Series) -> Ids | None:
    least, most = ends(ints)
    if most - least >= 2**63:
        return None
    return Ids(ints.to_numpy() - least, lambda some: pl.Series(some + least))

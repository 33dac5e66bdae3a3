"""Several int keys as the bits of one, by which Polars groups about twice as fast."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from scaldbook.plan.fields import hidden

PACKED = hidden("packed keys")
_FEWEST_ROWS = 10_000


class _Place(NamedTuple):
    field: str
    least: int
    shift: int
    bits: int


@dataclass(frozen=True)
class PackedKeys:
    column: pl.Series
    places: tuple[_Place, ...]

    @classmethod
    def of(cls, keys: Sequence[pl.Series]) -> "PackedKeys | None":
        """None unless there are several keys, of many ints, whose ranges fit in 63 bits."""
        if len(keys) < 2 or len(keys[0]) < _FEWEST_ROWS:
            return None
        if any(key.dtype != pl.Int64 or key.has_nulls() for key in keys):
            return None
        arrays, places, used = [key.to_numpy() for key in keys], [], 0
        for key, array in zip(keys, arrays, strict=True):
            least = int(array.min())
            places.append(_Place(key.name, least, used, (int(array.max()) - least).bit_length()))
            used += places[-1].bits
        if used > 63:
            return None
        packed = np.zeros(len(keys[0]), np.int64)
        for place, array in zip(places, arrays, strict=True):
            part = array - place.least
            packed |= np.left_shift(part, place.shift, out=part)
        return cls(pl.Series(PACKED, packed), tuple(places))

    def unpacked(self, some: pl.Series) -> dict[str, pl.Series]:
        """The keys that some of the packed values stand for."""
        packed = some.to_numpy()
        return {
            field: pl.Series(field, ((packed >> shift) & (2**bits - 1)) + least)
            for field, least, shift, bits in self.places
        }

"""The order of multiplying a chain of matrices that makes the fewest terms."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from scaldbook.plan.products import Brackets

_CLEARLY = 2  # Estimates are rough, so the user's order stands unless another is this much cheaper.


class Size(NamedTuple):
    rows: float
    cols: float
    cells: float
    work: float = 0  # The terms that it takes to make.

    def times(self, other: "Size") -> "Size":
        """As if each side's cells were spread evenly."""
        terms = self.cells * other.cells / max(self.cols, other.rows)
        room = self.rows * other.cols
        cells = -room * math.expm1(-terms / room)
        return Size(self.rows, other.cols, cells, self.work + other.work + terms)


def cheapest(sizes: Sequence[Size], written: Brackets) -> Brackets:
    @cache
    def size(part: Brackets) -> Size:
        return sizes[part] if isinstance(part, int) else size(part[0]).times(size(part[1]))

    @cache
    def best(start: int, end: int) -> Brackets:
        splits = [(best(start, at), best(at, end)) for at in range(start + 1, end)]
        return min(splits, key=lambda part: size(part).work) if splits else start

    found = best(0, len(sizes))
    return found if _CLEARLY * size(found).work < size(written).work else written

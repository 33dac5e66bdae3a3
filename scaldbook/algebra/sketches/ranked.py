"""Sketches that keep some of the values themselves: the greatest, or the commonest."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from scaldbook.algebra import collecting
from scaldbook.algebra.monoid import Monoid
from scaldbook.algebra.sketches import frequent, runs
from scaldbook.algebra.sketches.base import Sketch, counted
from scaldbook.algebra.sketches.items import dumped, dumped_column, loaded
from scaldbook.algebra.sketches.runs import Sizes
from scaldbook.algebra.sketches.scheme import Scheme, whole

_MOST = 10**6


@dataclass(frozen=True)
class _Listing(Scheme):
    """Its states are lists of up to `size` items, and its payloads are their JSON."""

    size: int

    rows: ClassVar[bool] = False
    """Whether the items are all tuples, which then need no tag."""

    def __post_init__(self) -> None:
        whole("size", self.size, 1, _MOST)

    def payload(self, state: list[Any]) -> bytes:
        return dumped(list(map(list, state)) if self.rows else state)

    def payloads(self, states: pl.Series) -> pl.Series | None:
        return dumped_column(states, self.rows)

    def fits(self, payload: bytes) -> bool:
        try:
            return len(loaded(payload)) <= self.size
        except (ArithmeticError, KeyError, TypeError):
            return False

    def merge(self, payloads: Sequence[bytes], sizes: Sizes) -> list[bytes]:
        merge = self.monoid.merge
        assert merge is not None
        return [
            payloads[start]
            if end - start == 1
            else self.payload(merge.reduce(map(loaded, payloads[start:end])))
            for start, end in runs.spans_of(sizes)
        ]


@dataclass(frozen=True)
class _Greatest(_Listing):
    @property
    def monoid(self) -> Monoid:
        return collecting.top(self.size, largest=True).monoids[0]

    def settled(self, payload: bytes) -> object:
        return loaded(payload)


class TopK(Sketch[_Greatest]):
    """Exactly the `k` greatest values. To keep something with each, give it `(score, item)` pairs.

    >>> TopK([(3, "tea"), (9, "ham")], k=2) + TopK([(5, "jam")], k=2)
    <TopK of 2 values from (9, 'ham')>
    """

    _SCHEME = _Greatest

    def __init__(self, values: Iterable[Any] = (), *, k: int = 10) -> None:
        self._fill(_Greatest(whole("k", k, 1, _MOST)), values)

    @property
    def values(self) -> list[Any]:
        """The values, descending.

        >>> TopK([1, 3, 2], k=2).values
        [3, 2]
        """
        return loaded(self._parts[1])

    def _summary(self) -> str:
        return f"of {counted(len(self.values))} from {self.values[0]!r}"


@dataclass(frozen=True)
class _Commonest(_Listing):
    rows = True

    @property
    def monoid(self) -> Monoid:
        return frequent.tally(self.size)

    def settled(self, payload: bytes) -> object:
        entries = loaded(payload)
        return sorted(count for _, _, count in entries) if len(entries) < self.size else None


class FrequentItems(Sketch[_Commonest]):
    """The commonest values. A count is never too high, and too low by at most `error` of all.

    >>> FrequentItems(["a", "b"]) + FrequentItems(["b"])
    <FrequentItems led by ('b', 2)>
    """

    _SCHEME = _Commonest

    def __init__(self, values: Iterable[Any] = (), *, error: float = 0.001) -> None:
        self._fill(_Commonest(frequent.capacity_for(error)), values)

    def most_common(self, k: int) -> list[tuple[Any, int]]:
        """Up to `k` pairs of a value and its count, descending.

        >>> FrequentItems(["a", "b", "b"]).most_common(2)
        [('b', 2), ('a', 1)]
        """
        return frequent.Commonest(whole("k", k, 0, _MOST)).value(loaded(self._parts[1])) or []

    def _summary(self) -> str:
        return f"led by {self.most_common(1)[0]!r}"

"""Sketches that answer for one value: whether it was seen, and how often."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from scaldbook.algebra.sketches.base import Sketch, counted
from scaldbook.algebra.sketches.hashing import Bits, hash_of, rehashed
from scaldbook.algebra.sketches.runs import Array
from scaldbook.algebra.sketches.scheme import whole, within
from scaldbook.algebra.sketches.tables import Table


def _entry_of(scheme: Table, payload: bytes, hashed: int) -> Array | None:
    entries = scheme.entries(payload)
    place = entries[:, 0].searchsorted(np.uint64(hashed))
    return entries[place] if place < len(entries) and entries[place, 0] == hashed else None


@dataclass(frozen=True)
class _BitTable(Table):
    size: int  # In bytes.
    probes: int

    cell_type = "u1"
    combine = np.bitwise_or

    def __post_init__(self) -> None:
        whole("size", self.size, 1, 2**30)
        whole("probes", self.probes, 1, 64)

    @property
    def cells(self) -> int:
        return self.size

    def places(self, hashes: Bits) -> Iterator[tuple[Bits, Bits]]:
        """For each probe, the byte and the bit in it."""
        for probe in range(self.probes):
            bits = rehashed(hashes, probe)
            yield (bits >> 3) % self.size, 1 << (bits & 7)

    def marks(self, entries: Array) -> Iterator[tuple[Array, Array]]:
        return self.places(entries[:, 0])


class BloomFilter(Sketch[_BitTable]):
    """Whether a value was seen. It never misses one.

    With up to `capacity` different values in it, it claims at most a share `error` of all others.

    >>> seen = BloomFilter(["tea", "jam"])
    >>> "tea" in seen, "ham" in seen
    (True, False)
    """

    _SCHEME = _BitTable

    def __init__(
        self, values: Iterable[Any] = (), *, capacity: int = 1_000_000, error: float = 0.01
    ) -> None:
        capacity = whole("capacity", capacity, 1, 10**8)
        probes = round(-math.log2(error := within("error", error, 1e-9, 0.5)))
        bits = -probes * capacity / math.log1p(-(error ** (1 / probes)))
        # How full a small table gets is a matter of luck, so leave it some room.
        self._fill(_BitTable(math.ceil((bits + 4 * math.sqrt(bits)) / 8), probes), values)

    def __contains__(self, value: object) -> bool:
        (scheme, payload), hashed = self._parts, hash_of(value)
        if not scheme.is_table(payload):
            return _entry_of(scheme, payload, hashed) is not None
        return all(payload[byte] & bit for byte, bit in scheme.places(hashed))

    @property
    def error(self) -> float:
        """The share of unseen values that it claims, as full as it is now.

        >>> BloomFilter(range(1000), capacity=10).error
        1.0
        """
        scheme, payload = self._parts
        if not scheme.is_table(payload):
            return 0.0
        return float(np.bitwise_count(scheme.table(payload)).mean() / 8) ** scheme.probes

    def _summary(self) -> str:
        return f"with {100 * self.error:.3g}% false positives"


@dataclass(frozen=True)
class _Counters(Table):
    width: int
    depth: int

    cell_type = "<u8"
    combine = np.add
    counted = True

    def __post_init__(self) -> None:
        whole("width", self.width, 1, 2**22)
        whole("depth", self.depth, 1, 16)

    @property
    def cells(self) -> int:
        return self.width * self.depth

    def places(self, hashes: Bits) -> Iterator[Bits]:
        for row in range(self.depth):
            yield rehashed(hashes, row) % self.width + row * self.width

    def marks(self, entries: Array) -> Iterator[tuple[Array, Array]]:
        return ((cells, entries[:, 1]) for cells in self.places(entries[:, 0]))


class CountMin(Sketch[_Counters]):
    """How often each value was seen.

    A count is never too low and, with that `confidence`, too high by at most `error * total`.

    >>> CountMin(["a", "b", "a"])
    <CountMin of 3 values>
    """

    _SCHEME = _Counters

    def __init__(
        self, values: Iterable[Any] = (), *, error: float = 0.001, confidence: float = 0.99
    ) -> None:
        width = math.ceil(math.e / within("error", error, 1e-6, 0.5))
        depth = math.ceil(-math.log1p(-within("confidence", confidence, 0.5, 0.999999)))
        self._fill(_Counters(width, depth), values)

    def count(self, value: object) -> int:
        """How often this value was seen.

        >>> CountMin(["a", "b", "a"]).count("a")
        2
        """
        (scheme, payload), hashed = self._parts, hash_of(value)
        if scheme.is_table(payload):
            return int(min(map(scheme.table(payload).item, scheme.places(hashed))))
        entry = _entry_of(scheme, payload, hashed)
        return 0 if entry is None else int(entry[1])

    @property
    def total(self) -> int:
        """Exactly how many values were seen.

        >>> CountMin(["a", "b", "a"]).total
        3
        """
        scheme, payload = self._parts
        if scheme.is_table(payload):
            return int(scheme.table(payload)[: scheme.width].sum())
        return int(scheme.entries(payload)[:, 1].sum())

    def _summary(self) -> str:
        return f"of {counted(self.total)}"

"""Sketches that hash each value into a table of cells.

A payload lists the distinct hashes in order, which is exact, until they would take as much room as
the table. So a small group costs little, a payload's length tells which form it has, and the same
values give the same bytes however they were partitioned.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, ClassVar

import numpy as np
import polars as pl

from scaldbook.algebra.sketches import runs
from scaldbook.algebra.sketches.hashing import hash_of, hashes_of
from scaldbook.algebra.sketches.runs import Array, Sizes
from scaldbook.algebra.sketches.scheme import ArrayScheme


@dataclass(frozen=True)
class Table(ArrayScheme):
    """An *entry* is a row of an array: a hash and, if the sketch is `counted`, its count."""

    item_type = np.uint64
    cell_type: ClassVar[str]
    combine: ClassVar[np.ufunc]  # Of two cells. An empty one is 0.
    counted: ClassVar[bool] = False

    @property
    @abstractmethod
    def cells(self) -> int:
        """How many the table has."""

    @abstractmethod
    def marks(self, entries: Array) -> Iterator[tuple[Array, Array]]:
        """The cells that the entries fall in, and what they put there."""

    @cached_property
    def table_bytes(self) -> int:
        return self.cells * np.dtype(self.cell_type).itemsize

    @cached_property
    def _width(self) -> int:
        return 1 + self.counted

    @cached_property
    def _too_many(self) -> int:
        return -(-self.table_bytes // (8 * self._width))

    def item(self, value: Any) -> int:
        return hash_of(value)

    def items(self, column: pl.Series) -> Array:
        return hashes_of(column)

    def fits(self, payload: bytes) -> bool:
        listed = len(payload) < self.table_bytes and len(payload) % (8 * self._width) == 0
        return listed or self.is_table(payload)

    def is_table(self, payload: bytes) -> bool:
        return len(payload) == self.table_bytes

    def entries(self, payload: bytes) -> Array:
        return np.frombuffer(payload, "<u8").reshape(-1, self._width)

    def table(self, payload: bytes) -> Array:
        if self.is_table(payload):
            return np.frombuffer(payload, self.cell_type)
        return self._filled(self.entries(payload), ())

    def start(self, items: Array, sizes: Sizes) -> list[bytes]:
        entries = np.column_stack([items, np.ones_like(items)]) if self.counted else items[:, None]
        return self._payloads(entries, sizes, {})

    def merge(self, payloads: Sequence[bytes], sizes: Sizes) -> list[bytes]:
        lengths = runs.lengths_of(payloads)
        listed = lengths < self.table_bytes
        tables: dict[int, list[bytes]] = {}
        owners = runs.owners_of(sizes)[~listed].tolist()
        for group, table in zip(owners, compress(payloads, (~listed).tolist()), strict=True):
            tables.setdefault(group, []).append(table)
        entries = self.entries(b"".join(compress(payloads, listed.tolist())))
        return self._payloads(
            entries, runs.totals(lengths * listed // (8 * self._width), sizes), tables
        )

    def _payloads(
        self, entries: Array, sizes: Sizes, tables: dict[int, list[bytes]]
    ) -> list[bytes]:
        """Small groups are done all together, and large ones in turn."""
        if len(sizes) == 1:
            return [self._payload(entries, tables.get(0, ()))]
        large = sizes >= self._too_many
        large[list(tables)] = True
        small, owners = entries[(~large).repeat(sizes)], runs.owners_of(sizes * ~large)
        small = small[runs.sorted_within(small[:, 0], owners)]
        firsts = _starts(small[:, 0]) | _starts(owners)
        counts = np.bincount(owners[firsts], minlength=len(sizes))
        payloads = runs.packed(self._collapsed(small, firsts), counts)
        bounds = runs.bounds_of(sizes)
        for group in np.flatnonzero(large).tolist():
            its = entries[bounds[group] : bounds[group + 1]]
            payloads[group] = self._payload(its, tables.get(group, ()))
        return payloads

    def _payload(self, entries: Array, tables: Sequence[bytes]) -> bytes:
        # The first entries often show that a table is needed, which saves sorting the rest.
        probed = 2 * self._too_many
        if not tables and (
            len(entries) <= probed or len(self._distinct(entries[:probed])) < self._too_many
        ):
            entries = self._distinct(entries)
            if len(entries) < self._too_many:
                return entries.tobytes()
        return self._filled(entries, tables).tobytes()

    def _distinct(self, entries: Array) -> Array:
        if len(entries) < 2:
            return entries
        entries = entries[entries[:, 0].argsort()] if self.counted else np.sort(entries, axis=0)
        return self._collapsed(entries, _starts(entries[:, 0]))

    def _collapsed(self, entries: Array, firsts: Array) -> Array:
        distinct: Array = entries[firsts]
        if self.counted:
            distinct[:, 1] = np.add.reduceat(entries[:, 1], np.flatnonzero(firsts))
        return distinct

    def _filled(self, entries: Array, tables: Sequence[bytes]) -> Array:
        table = np.zeros(self.cells, self.cell_type)
        for other in tables:
            self.combine(table, self.table(other), out=table)
        for rows in runs.slices(len(entries)):
            for cells, marks in self.marks(entries[rows]):
                self.combine.at(table, cells.view(np.int64), marks.astype(table.dtype, copy=False))
        return table


def _starts(keys: Array) -> Array:
    """Which keys differ from the one before."""
    starts = np.ones(len(keys), bool)
    starts[1:] = keys[1:] != keys[:-1]
    return starts

"""The caches of one process: the user's own, or the Ray driver that is attached to it."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from weakref import WeakValueDictionary

import polars as pl

from scaldbook.plan.barriers import Lease
from scaldbook.runners import memory
from scaldbook.runners.backend import Backend, Ref
from scaldbook.runners.keeping.entry import Entry
from scaldbook.runners.spill import Shelf, Spilled

_MEMORY_SHARE = 0.25

Get = Callable[[Ref], pl.DataFrame]

leases: WeakValueDictionary[str, Lease] = WeakValueDictionary()
"""Those of the user's pipes that still exist."""


def wanted() -> set[str]:
    return {token for token, lease in leases.items() if lease.is_wanted}


class Caches:
    """`in_use` has the tokens of the leases that some pipe still holds.

    Pipes that differ only by a sink or a cache on the way have a lease each, and share an entry.
    """

    def __init__(self, where: str, in_use: Collection[str]) -> None:
        self.where, self.in_use = where, in_use
        self._entries: dict[str, tuple[set[str], Entry]] = {}  # By stamp, with leases' tokens.

    def find(self, stamp: str) -> Entry | None:
        found = self._entries.get(stamp)
        return found and found[1]

    def claim(self, lease: Lease, stamp: str) -> Entry | None:
        """`find` for a run, after which the lease keeps the entry and can free it."""
        if found := self._entries.get(stamp):
            found[0].add(lease.token)
        return found and found[1]

    def entries(self) -> dict[str, Entry]:
        return {stamp: entry for stamp, (_, entry) in list(self._entries.items())}

    def make_room(self, lease: Lease) -> None:
        """Drops its rows from older input, and those of pipes that were edited or deleted."""
        self._drop(lambda its, _: lease.token in its or not any(x in self.in_use for x in its))

    def put(self, lease: Lease, stamp: str, entry: Entry) -> None:
        self._entries[stamp] = {lease.token}, entry

    def release(self, token: str) -> None:
        self._drop(lambda its, _: token in its)

    def forget(self, stamps: Collection[str]) -> None:
        self._drop(lambda _, stamp: stamp in stamps)

    def _drop(self, is_dropped: Callable[[set[str], str], bool]) -> None:
        for stamp, (tokens, _) in list(self._entries.items()):
            if is_dropped(set(tokens), stamp):
                self._entries.pop(stamp, None)

    def adopted(self, backend: Backend, refs: Sequence[Ref]) -> tuple[Sequence[Ref], Get]:
        """References to a run's frames that outlast it, and what fetches one."""
        return refs, partial(_fetched, backend)


def _fetched(backend: Backend, ref: Ref) -> pl.DataFrame:
    return backend.fetch([ref])[0]


class LocalCaches(Caches):
    """Together they take a share of the memory. Each has files of its own for the rest."""

    def adopted(self, backend: Backend, refs: Sequence[Ref]) -> tuple[Sequence[Ref], Get]:
        shelf = Shelf(max(0, int(_MEMORY_SHARE * memory.allowed()) - self._in_memory()))
        return [shelf.put(_fetched(backend, ref)) for ref in refs], shelf.get

    def _in_memory(self) -> int:
        return sum(
            extent.size(rows.fields)
            for rows in [entry.rows for entry in self.entries().values()]
            for extent, ref in zip(rows.extents, getattr(rows, "refs", ()), strict=True)
            if not isinstance(ref, Spilled)
        )


local = LocalCaches("in this process", leases)

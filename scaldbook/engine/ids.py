"""Keys as small numbers, so that rows can be put in bins and need no hash table of Polars'."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.values import dtypes
from scaldbook.values.frames import NEWEST, views_of

_IDS_FOR_A_ROW = 4
_LONGEST_TEXT = 12
_SLOT_BITS = 18
_ROWS_AT_ONCE = 2**14
_MOST_NEW, _MOST_STRAYS = 0.95, 0.3  # Shares of the rows, past which Polars is faster.
_FACTORS = np.array([0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93], np.uint64)
_FREE, _NONE = 2**64 - 1, 2**64 - 2  # No text has either length.
_BOTH = 0x0101  # Two true bools.

Numbers = NDArray[np.intp]
Views = NDArray[np.uint64]


class Ids(NamedTuple):
    of_rows: Numbers
    keys: Callable[[Numbers], pl.Series]
    """The keys that some ids stand for."""


def ids_of(keys: pl.Series) -> Ids | None:
    """None unless the keys are ints that lie close together, or short texts that repeat."""
    if keys.null_count() == len(keys):
        return None
    if keys.dtype == pl.Int64:
        return _of_ints(keys)
    return _of_texts(keys) if keys.dtype == pl.String else None


def _of_ints(keys: pl.Series) -> Ids | None:
    least, most = dtypes.ends(keys)
    if (none := most - least + 1) > _IDS_FOR_A_ROW * len(keys):
        return None
    ids = keys - least if least else keys
    return Ids(
        (ids.fill_null(none) if ids.has_nulls() else ids).to_numpy(),
        lambda some: dtypes.keep_where(pl.Series(some != none), pl.Series(some + least)),
    )


def _of_texts(keys: pl.Series) -> Ids | None:
    """A text's id is its slot in a table. pyarrow numbers the strays, which have none."""
    table, ids = _Table(), np.empty(len(keys), np.intp)
    strays, count, done = [], 0, 0
    for views in _views(keys):
        strays.append(done + table.look_up(views, done, ids[done : done + len(views)]))
        count, done = count + len(strays[-1]), done + len(views)
        seen = max(done, _ROWS_AT_ONCE)
        if count > _MOST_STRAYS * seen or table.taken + count > _MOST_NEW * seen:
            return None
    owners = table.owners
    if count:
        rest = np.concatenate(strays)
        numbered = keys.gather(rest).to_arrow(compat_level=NEWEST).dictionary_encode("encode")
        ids[rest] = numbered.indices.to_numpy() + len(owners)
        owners = np.append(owners, np.empty(len(numbered.dictionary), np.intp))
        owners[ids[rest]] = rest
    return Ids(ids, lambda some: keys.gather(owners[some]))


def _views(texts: pl.Series) -> Iterator[Views]:
    """Arrow's 16 bytes for each text, in runs that fit the processor's cache."""
    is_scattered = texts.n_chunks() * _ROWS_AT_ONCE > 4 * len(texts)
    for chunk in filter(len, (texts.rechunk() if is_scattered else texts).get_chunks()):
        views = views_of(chunk)
        if chunk.has_nulls():  # Their views may hold anything.
            views = views.copy()
            views[chunk.is_null().arg_true().to_numpy()] = _NONE
        yield from (views[at : at + _ROWS_AT_ONCE] for at in range(0, len(views), _ROWS_AT_ONCE))


class _Table:
    """The first short text that hashes to a slot keeps it.

    Arrow holds a short text in its view, after its length and padded with zeros. So two
    such texts are equal just if their views are.
    """

    def __init__(self) -> None:
        self._views = np.full((2**_SLOT_BITS, 2), _FREE, np.uint64)
        self.owners = np.empty(2**_SLOT_BITS, np.intp)
        """For each slot that is taken, a row that has its text."""
        self.taken = 0

    def look_up(self, views: Views, start: int, slots: Numbers) -> Numbers:
        """Fills in the `slots` of the rows from `start` on, and gives the places of the strays."""
        hashes = views[:, 0] * _FACTORS[0]
        hashes += views[:, 1] * _FACTORS[1]
        np.right_shift(hashes, 64 - _SLOT_BITS, out=slots.view(np.uint64))
        if not len(missed := self._missed(views, slots)):
            return missed
        views, slots = views.take(missed, axis=0), slots.take(missed)
        is_free = self._views.take(slots, axis=0)[:, 0] == _FREE
        new = np.flatnonzero(is_free & (views[:, 0].astype(np.uint32) <= _LONGEST_TEXT))
        rows, wanted = start + missed.take(new), slots.take(new)
        self.owners[wanted] = rows  # One of the rows that want a slot gets it.
        new = new[self.owners.take(wanted) == rows]
        self._views.view("V16")[slots.take(new), 0] = views.view("V16")[new, 0]
        self.taken += len(new)
        return missed.take(self._missed(views, slots))

    def _missed(self, views: Views, slots: Numbers) -> Numbers:
        same = self._views.take(slots, axis=0, mode="wrap") == views
        return np.flatnonzero(same.view(np.uint16) != _BOTH)

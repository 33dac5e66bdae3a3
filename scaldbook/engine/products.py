"""A product of sparse matrices, row by row as in Gustavson's algorithm. No term leaves its task."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.engine.blocks import coalesced
from scaldbook.engine.context import Batches, Context, whole
from scaldbook.plan.nodes import Join
from scaldbook.plan.products import CELL, COL, ROW, VALUE
from scaldbook.values import dtypes
from scaldbook.values.equality import families
from scaldbook.values.labels import distinct_labels, positions
from scaldbook.values.merge import concat_columns

Array = NDArray[Any]

_CACHED_TERMS = 2**16  # So many stay in the processor's cache.
_SLOTS_FOR_AN_ITEM = 4  # Up to here, a table with a slot for every number beats sorting or hashing.


class _Cells(NamedTuple):
    """With numbers for labels."""

    rows: Array
    cols: Array
    values: Array

    def by_row(self) -> "_Cells":
        """Sorting plain numbers is several times as fast as `argsort`."""
        order = np.sort(self.rows << 32 | np.arange(len(self.rows))) & 0xFFFFFFFF
        return _Cells(*(part.take(order) for part in self))


def multiply(join: Join, outer: str, slot: int, batches: Batches, context: Context) -> Batches:
    """The batches have whole rows of the left matrix, and `context.sides[slot]` is the right one.

    If `outer` is `COL`, they have whole columns of the right, and the side is the left.
    The values of each are all floats, or all ints whose sums of products fit in 64 bits.
    """
    own, other, inner = whole(batches), context.sides[slot], COL if outer == ROW else ROW
    for labels in own[inner], other[outer]:
        context.tally.key_families[join.token, int(labels.name == ROW), (0,)] |= families(labels)
    if not own.height:
        yield own
        return
    rows, row_labels = _numbered(own[outer])
    cols, col_labels = _numbered(other[inner])
    shared, labels = _numbered(concat_columns([own[inner], other[outer]]))
    left = _Cells(rows, shared[: own.height], dtypes.widened(own[VALUE]).to_numpy())
    right = _Cells(shared[own.height :], cols, dtypes.widened(other[VALUE]).to_numpy())

    def labelled(cells: _Cells) -> pl.DataFrame:
        sides = {outer: row_labels.gather(cells.rows), inner: col_labels.gather(cells.cols)}
        return pl.DataFrame(sides | {VALUE: pl.Series(cells.values)}).select(CELL)

    blocks = _blocks(left.by_row(), right.by_row(), len(labels), len(col_labels))
    yield from coalesced(map(labelled, blocks))


def _numbered(column: pl.Series) -> tuple[Array, pl.Series]:
    """Each label's number, and each number's label."""
    column = dtypes.widened(column)
    if column.dtype == pl.Int64 and not column.has_nulls():
        ints = column.to_numpy()
        least = int(ints.min())
        if (count := int(ints.max()) - least + 1) <= _SLOTS_FOR_AN_ITEM * len(ints):
            return ints - least, pl.Series(np.arange(count) + least)
    labels = distinct_labels(column)
    return positions(column, labels).cast(pl.Int64).to_numpy(), labels


def _blocks(left: _Cells, right: _Cells, depth: int, width: int) -> Iterator[_Cells]:
    """The product's cells, for a few rows at a time."""
    lengths = np.bincount(right.rows, minlength=depth)
    counts, firsts = lengths.take(left.cols), (lengths.cumsum() - lengths).take(left.cols)
    before = counts.cumsum() - counts  # How many terms come before those of each left cell.
    is_new = np.diff(left.rows, prepend=-1) > 0
    heads, ranks = np.flatnonzero(is_new), is_new.cumsum() - 1
    cuts = heads[np.diff(before[heads] // _CACHED_TERMS, prepend=-1) > 0]
    for start, end in pairwise([*cuts.tolist(), len(counts)]):
        some = counts[start:end]
        met = (firsts[start:end] - before[start:end] + before[start]).repeat(some)
        met += np.arange(len(met))
        rows = ranks[start:end] - ranks[start]
        places = (rows * width).repeat(some) + right.cols.take(met)
        with np.errstate(all="ignore"):
            terms = left.values[start:end].repeat(some) * right.values.take(met)
            places, sums = _summed(places, terms, (int(rows[-1]) + 1) * width)
        rows = places // width
        yield _Cells(left.rows.take(heads.take(rows + ranks[start])), places - rows * width, sums)


def _summed(places: Array, terms: Array, room: int) -> tuple[Array, Array]:
    """The places whose terms do not add up to zero, and their sums."""
    if room <= _SLOTS_FOR_AN_ITEM * len(terms):
        distinct, slots = np.arange(room), places
    else:
        order = places.argsort()
        places, terms = places.take(order), terms.take(order)
        is_new = np.diff(places, prepend=-1) > 0
        distinct, slots = places[is_new], is_new.cumsum() - 1
    sums = np.zeros(len(distinct), terms.dtype)
    np.add.at(sums, slots, terms)
    kept = sums != 0
    return distinct[kept], sums[kept]

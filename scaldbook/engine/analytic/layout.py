"""Where each row stands among its group and its peers, and which rows its frames have."""

import numpy as np
import polars as pl

from scaldbook.algebra.sketches.runs import bounds_of, owners_of
from scaldbook.engine.analytic.distances import moved
from scaldbook.engine.analytic.spans import Flags, Places, Spans
from scaldbook.plan.analytics import PEERS, ROW, Edge, Frame, Peers, Reach, Rows, Within
from scaldbook.plan.nodes import Order
from scaldbook.values.cached import cached_property
from scaldbook.values.frames import columns_of
from scaldbook.values.merge import concat_columns
from scaldbook.values.ordering import order_columns


class Layout:
    """Each array has a number for each row of `table`, whose groups have the `sizes`."""

    def __init__(self, table: pl.DataFrame, order: Order, sizes: Places) -> None:
        self.table, self._order, self._sizes = table, order, sizes
        self.rows = np.arange(table.height)
        self._bounds = bounds_of(sizes)
        self.group = Spans(self._bounds[:-1].repeat(sizes), self._bounds[1:].repeat(sizes))
        self._frames: dict[Frame, Spans] = {}

    @cached_property
    def owners(self) -> Places:
        """The number of the row's group."""
        return owners_of(self._sizes)

    def _openings(self, columns: list[pl.Series]) -> Flags:
        """Which rows start a group, or differ from the row before in one of the columns."""
        opens = np.zeros(self.table.height, np.bool_)
        opens[self._bounds[:-1]] = True
        for column in columns:
            opens[1:] |= column.slice(1).ne_missing(column.head(-1)).to_numpy()
        return opens

    @cached_property
    def _peer_openings(self) -> Flags:
        columns = columns_of(self.table, self._order.fields)
        return self._openings([key for column in columns for key in order_columns(column)])

    @cached_property
    def peer_set(self) -> Places:
        """The number of the row's set of peers, among those of all groups."""
        return owners_of(np.diff(self._peer_bounds))

    @cached_property
    def _peer_bounds(self) -> Places:
        return np.append(np.flatnonzero(self._peer_openings), self.table.height)

    def pieces(self, frame: Frame) -> list[Spans]:
        """The frame as one span or, if it leaves rows out, as several in order."""
        whole = self.spans(frame)
        if frame.without is None:
            return [whole]
        gap = self.spans(ROW if frame.without == "row" else PEERS)
        own = [self.spans(ROW)] if frame.without == "ties" else []
        pieces = [Spans(self.group.starts, gap.starts), *own, Spans(gap.ends, self.group.ends)]
        return [piece.within(whole) for piece in pieces]

    def spans(self, frame: Frame) -> Spans:
        """From edge to edge."""
        if frame not in self._frames:
            starts = self._edge(frame.start, past=False)
            ends = np.maximum(starts, self._edge(frame.end, past=True))
            self._frames[frame] = Spans(starts, ends)
        return self._frames[frame]

    def _edge(self, edge: Edge, past: bool) -> Places:
        """The first row at the edge or, if `past`, the first after it."""
        match edge:
            case None:
                return self.group.ends if past else self.group.starts
            case Rows(count):
                rows = self.rows + self.within_reach(count + past)
            case Peers(count):
                sets = self.peer_set + self.within_reach(count + past)
                rows = self._peer_bounds.take(sets, mode="clip")
            case Reach(key, limit):
                keys, limits = columns_of(self.table, (key, limit))
                return self._reached(keys, limits, past)
            case Within(distance):
                by = -distance if self._order.reverse[-1] else distance
                keys = self.table.get_column(self._order.fields[-1])
                return self._reached(*moved(keys, by), past)
        return rows.clip(self.group.starts, self.group.ends)

    def within_reach(self, count: int) -> int:
        """A count of rows that means the same in this table, and overflows nothing."""
        return max(-self.table.height - 1, min(count, self.table.height + 1))

    def _reached(self, keys: pl.Series, limits: pl.Series, past: bool) -> Places:
        """Ranks the keys with their limits, so that one search serves every group and type."""
        both = order_columns(concat_columns([keys, limits]))[-1]
        if both.null_count() == len(both):
            return self._edge(None, past)
        ranks = both.rank("dense", descending=self._order.reverse[-1]).fill_null(0).to_numpy()
        stretches = self._openings([keys.is_null()]).cumsum() << 32
        places, sought = stretches + ranks.reshape(2, -1)
        return places.searchsorted(sought, "right" if past else "left")  # type: ignore[no-any-return]

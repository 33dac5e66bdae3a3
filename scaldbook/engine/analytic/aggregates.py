"""Any aggregator over each row's frame, by the quickest way that is exact for it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, starmap
from typing import Any

import numpy as np
import polars as pl

from scaldbook.algebra.collecting import Distinct, Gather
from scaldbook.algebra.monoid import Combiner, Monoid, Presenter, Reducer
from scaldbook.engine.analytic import sliding
from scaldbook.engine.analytic.layout import Layout
from scaldbook.engine.analytic.spans import Places, Spans
from scaldbook.engine.batch import Batch, copied, stored
from scaldbook.engine.calls import RowAt, each_row
from scaldbook.engine.context import check_stop
from scaldbook.errors import LimitError
from scaldbook.plan.analytics import Framed
from scaldbook.plan.origin import Origin
from scaldbook.values import dtypes
from scaldbook.values.codec import to_values
from scaldbook.values.merge import concat_columns

MOST_LISTED = 2**28
"""The values in all the frames of one group, for an aggregator that must see each frame whole."""

_NARROW = 32  # Up to this mean width, listing each frame beats merging states in Python.
_LISTED_AT_ONCE = 2**22
_MERGED_AT_ONCE = 2**10  # A state may be a sketch, which takes far more room than its result.


def aggregated(origin: Origin, framed: Framed, layout: Layout) -> pl.Series:
    table, combiner, pieces = layout.table, framed.combiner, layout.pieces(framed.frame)
    values = dtypes.nulls(table.height) if framed.input is None else table.get_column(framed.input)

    def over(spans: Spans, combiner: Combiner, values: pl.Series) -> pl.Series:
        return _Aggregating(origin, layout, combiner, dtypes.widened(values), spans).column()

    def states(monoid: Monoid) -> pl.Series:
        """Lays the states of each row's pieces side by side, and merges them."""
        assert monoid.merge is not None
        each = concat_columns([over(piece, Combiner((monoid,)), values) for piece in pieces])
        each = each.gather(np.arange(len(each)).reshape(len(pieces), -1).T.ravel())
        spans = Spans(layout.rows * len(pieces), (layout.rows + 1) * len(pieces))
        return over(spans, Combiner((Monoid.of(monoid.merge),)), each)

    if len(pieces) == 1 or not table.height:
        return over(pieces[0], combiner, values)
    merged = list(map(states, combiner.monoids))
    return _presented(origin, combiner.presenter, merged, Batch.of(table).row)


def _presented(
    origin: Origin, presenter: Presenter, states: Sequence[pl.Series], row_at: RowAt
) -> pl.Series:
    if (column := presenter.column(*states)) is not None:
        return column
    results = starmap(presenter.value, zip(*map(to_values, states), strict=True))
    return stored(each_row(origin, results, len(states[0]), row_at), origin)


class _Aggregating:
    """Takes a span for each row. It computes each different one once, and deals out the results."""

    def __init__(
        self, origin: Origin, layout: Layout, combiner: Combiner, values: pl.Series, spans: Spans
    ) -> None:
        self._origin, self._layout, self._combiner = origin, layout, combiner
        self._starts = [monoid.start for monoid in combiner.monoids]
        if values.has_nulls() and not any(start.keeps_none for start in self._starts):
            values, spans = values.drop_nulls(), spans.among(values.is_not_null())
        self._is_empty, self._firsts = spans.widths == 0, spans.firsts()
        self._values, self._spans = values, spans[self._firsts]

    def column(self) -> pl.Series:
        results = list(self._results()) if len(self._spans) else []
        places = self._firsts.cumsum() - 1
        if not len(places):
            return dtypes.nulls(0)
        if self._is_empty.any():
            results.append(self._over_nothing())
            places[self._is_empty] = len(self._spans)
        return concat_columns(results).gather(places)

    def _over_nothing(self) -> pl.Series:
        states = (stored([start.reduce(iter(()))], self._origin) for start in self._starts)
        return self._presented(list(states), -1)

    def _results(self) -> Iterator[pl.Series]:
        values, spans, monoids = self._values, self._spans, self._combiner.monoids
        if (results := self._by_sliding()) is not None:
            yield results
        elif (
            spans.widths.sum() > _NARROW * len(values)
            and spans.advance
            and not any(isinstance(start, Gather) for start in self._starts)
            and self._combiner.combinable
        ):
            if any(isinstance(start, Distinct) for start in self._starts):
                self._check_room(sliding.distinct_counts(values, spans))
            streams = [_merged(monoid, to_values(values), spans) for monoid in monoids]
            for first in range(0, len(spans), _MERGED_AT_ONCE):
                count = min(_MERGED_AT_ONCE, len(spans) - first)
                yield self._presented([self._drawn(s, count, first) for s in streams], first)
        else:
            self._check_room(spans.widths)
            for some in spans.slices(_LISTED_AT_ONCE):
                check_stop()
                states = [self._listed(start, spans[some], some.start) for start in self._starts]
                yield self._presented(states, some.start)

    def _by_sliding(self) -> pl.Series | None:
        values, spans, starts = self._values, self._spans, self._starts
        if spans.apart and all(s.expression(pl.element(), values) is not None for s in starts):
            return None  # Polars reads each value just once.
        if values.has_nulls() and not all(start.keeps_none for start in starts):
            return None
        if (results := sliding.results_of(self._combiner, values, spans)) is not None:
            return results
        found = [sliding.states_of(start, values, spans) for start in starts]
        states = [state for state in found if state is not None]
        return self._presented(states, 0) if len(states) == len(found) else None

    def _check_room(self, sizes: Places) -> None:
        owners = self._layout.owners[self._firsts]
        if (most := int(np.bincount(owners, sizes).max())) > MOST_LISTED:
            raise LimitError(
                f"The frames of one group of `{self._origin.label}` have {most:,} values in all, "
                f"and an aggregator that sees each frame whole can take {MOST_LISTED:,}. "
                "Narrow the frame or, for a running fold in a pipe, use `scan`."
                f"\n  at {self._origin.place}"
            )

    def _listed(self, reducer: Reducer, spans: Spans, first: int) -> pl.Series:
        """The states of the spans from `first`, by way of a list of each one's values."""
        lists = dtypes.list_of(self._values.gather(spans.rows()), pl.Series(spans.widths))
        if (expression := reducer.expression(pl.element(), self._values)) is not None:
            return lists.list.agg(expression)
        lists = lists if reducer.keeps_none else lists.list.drop_nulls()
        if (states := reducer.of_lists(lists)) is not None:
            return states
        return self._drawn(map(reducer.reduce, map(iter, to_values(lists))), len(spans), first)

    def _presented(self, states: Sequence[pl.Series], first: int) -> pl.Series:
        row_at = partial(self._row_at, first)
        return _presented(self._origin, self._combiner.presenter, states, row_at)

    def _drawn(self, states: Iterator[Any], count: int, first: int) -> pl.Series:
        drawn = each_row(self._origin, islice(states, count), count, partial(self._row_at, first))
        return stored(drawn, self._origin)

    def _row_at(self, first: int, index: int) -> dict[str, Any]:
        """A row with the span so far after `first`, which is -1 for the empty span."""
        rows = np.flatnonzero(self._is_empty if first < 0 else self._firsts)
        return Batch.of(self._layout.table).row(int(rows[max(first, 0) + index]))


def _merged(monoid: Monoid, values: list[Any], spans: Spans) -> Iterator[Any]:
    """The state of each span, with about three merges for each row however wide they are.

    The span is in two parts. `front` has the state of each tail of the first part, the longest
    last, and `back` that of all the second. When the front runs out, the back becomes it.
    """
    start, merge = monoid.start, _merging(monoid)

    def state_of(some: list[Any]) -> Any:
        kept = (value for value in some if value is not None or start.keeps_none)
        return start.reduce(map(copied, kept) if start.python_only else kept)

    front: list[Any] = []
    back, middle, reached = None, 0, 0
    for first, end in zip(spans.starts.tolist(), spans.ends.tolist(), strict=True):
        if first >= reached:
            front, back, middle, reached = [], None, first, first
        elif first > middle:
            front, back, middle = [], None, reached
            for row in reversed(range(first, middle)):
                front.append(merge(state_of(values[row : row + 1]), front[-1] if front else None))
        del front[middle - first :]
        if end > reached:
            back, reached = merge(back, state_of(values[reached:end])), end
        yield merge(front[-1] if front else None, back)


def _merging(monoid: Monoid) -> Callable[[Any, Any], Any]:
    """None is the state of no values. A user's function may change the states that it is given."""
    reducer = monoid.merge
    assert reducer is not None

    def merge(left: Any, right: Any) -> Any:
        if reducer.python_only:
            left, right = copied(left), copied(right)
        if left is None or right is None:
            return right if left is None else left
        return reducer.reduce(iter((left, right)))

    return merge

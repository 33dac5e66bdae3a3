"""Aggregates of spans that overlap, in time that does not follow the spans' widths.

No span is empty, and no value is None unless the reducer keeps those. A function gives None where
it would not be exact.
"""

from functools import cache

import numpy as np
import polars as pl

from scaldbook.algebra import collecting, numeric, picking
from scaldbook.algebra.monoid import Combiner, Reducer
from scaldbook.algebra.sketches.runs import Array, bounds_of
from scaldbook.engine.analytic.spans import Places, Spans
from scaldbook.values import dtypes
from scaldbook.values.codec import to_column
from scaldbook.values.equality import equality_key
from scaldbook.values.ordering import sorted_rows

_WORTH_A_SCAN = 32  # Polars pays more for each group than a short one takes to merge.
_DECIMAL_DIGITS = 38


def states_of(reducer: Reducer, values: pl.Series, spans: Spans) -> pl.Series | None:
    match reducer:
        case numeric.CountRows():
            return pl.Series(spans.widths)
        case numeric.Total():
            return _totals(values, spans)
        case numeric.Moments() if values.dtype in (pl.Int64, pl.Float64):
            return _moments(values.cast(pl.Float64).to_numpy(), spans)
        case picking.End(last):
            return values.gather(spans.ends - 1 if last else spans.starts)
        case picking.Extreme(greatest, paired):
            keys = dtypes.parts_of(values)[1] if paired else values
            best_first, ranks = _ranked(keys, reverse=greatest)
            return values.gather(best_first[_least(ranks, spans)])
    return None


def results_of(combiner: Combiner, values: pl.Series, spans: Spans) -> pl.Series | None:
    """For the aggregates whose state would be as large as the span."""
    if combiner == collecting.COUNT_DISTINCT and spans.advance:
        return pl.Series(distinct_counts(values, spans))
    if combiner.monoids != collecting.TO_LIST.monoids:
        return None
    ranked = cache(lambda: _ranked(values))

    def at(places: pl.Series) -> pl.Series:
        ascending, ranks = ranked()
        return values.gather(ascending[_nth_least(ranks, spans, places.to_numpy())])

    return combiner.presenter.of_sorted(values.dtype, pl.Series(spans.widths), at)


def _totals(values: pl.Series, spans: Spans) -> pl.Series | None:
    dtype = values.dtype
    if dtype == pl.Float64:
        return _float_totals(values.to_numpy(), spans)
    if dtype in (pl.Int64, pl.Boolean):
        return _int_totals(values.cast(pl.Int64), spans)
    if isinstance(dtype, pl.Decimal):
        return _decimal_totals(values.cast(pl.Decimal(_DECIMAL_DIGITS, dtype.scale)), spans)
    if dtype != dtypes.NUMBER:
        return None
    ints, floats = dtypes.parts_of(values)
    whole = _int_totals(ints.fill_null(0), spans)
    if whole.dtype != pl.Int64:
        return None
    real = _float_totals(floats.fill_null(0).to_numpy(), spans) + whole
    is_real = pl.Series(spans.among(floats.is_not_null()).widths > 0)
    return dtypes.number_of(dtypes.keep_where(~is_real, whole), dtypes.keep_where(is_real, real))


def _largest(ints: pl.Series) -> int:
    return max(-int(ints.min()), int(ints.max()))  # type: ignore[arg-type]


def _int_totals(ints: pl.Series, spans: Spans) -> pl.Series:
    """The sums so far may wrap around, as long as their differences fit."""
    if _largest(ints) * spans.widest < 2**63:
        return pl.Series(spans.differences(bounds_of(ints.to_numpy())))
    exact = _wide_totals(ints.cast(pl.Int128), spans)
    narrow = exact.cast(pl.Int64, strict=False)
    return to_column(exact.to_list()) if narrow.has_nulls() else narrow


def _decimal_totals(decimals: pl.Series, spans: Spans) -> pl.Series | None:
    fits = _largest(decimals.to_physical()) * len(decimals) < 10**_DECIMAL_DIGITS
    return _wide_totals(decimals, spans) if fits else None


def _wide_totals(values: pl.Series, spans: Spans) -> pl.Series:
    totals = pl.concat([pl.Series([0]).cast(values.dtype), values]).cum_sum()
    return totals.gather(spans.ends) - totals.gather(spans.starts)


def _float_totals(floats: Array, spans: Spans) -> pl.Series:
    """Never a difference of sums, in which one huge value or NaN would spoil all later spans."""
    if spans.widest > _WORTH_A_SCAN and spans.grow:
        table = pl.DataFrame(
            {"x": floats, "run": pl.Series(_runs(spans, len(floats))).set_sorted()}
        )
        return table.select(pl.col("x").cum_sum().over("run"))["x"].gather(spans.ends - 1)
    with np.errstate(all="ignore"):
        return pl.Series(spans.merged([floats], lambda a, b: [a + b])[0])


def _runs(spans: Spans, rows: int) -> Places:
    """For each row, a number that goes up at the start of each span."""
    opens = np.zeros(rows, np.bool_)
    opens[spans.starts] = True
    return opens.cumsum()


def _moments(floats: Array, spans: Spans) -> pl.Series:
    def merge(*parts: Array) -> list[Array]:
        count, mean, squares, more, their_mean, their_squares = parts
        gap, share = their_mean - mean, more / (count + more)
        spread = squares + their_squares + gap * gap * count * share
        return [count + more, mean + gap * share, spread]

    with np.errstate(all="ignore"):
        parts = spans.merged([np.ones(len(floats), np.int64), floats, floats - floats], merge)
    return dtypes.tuple_of(list(map(pl.Series, parts)))


def _ranked(keys: pl.Series, reverse: bool = False) -> tuple[Places, Places]:
    """The rows in stable sorted order, and each row's place in that."""
    rows = sorted_rows([keys], [reverse]).to_numpy().astype(np.int64)
    ranks = np.empty_like(rows)
    ranks[rows] = np.arange(len(rows))
    return rows, ranks


def _least(ranks: Places, spans: Spans) -> Places:
    if not spans.grow:
        return spans.merged([ranks], lambda a, b: [np.minimum(a, b)])[0]
    drops = _runs(spans, len(ranks)) << 32  # So that a run's ranks are below all before it.
    return np.take(np.minimum.accumulate(ranks - drops) + drops, spans.ends - 1)


def distinct_counts(values: pl.Series, spans: Spans) -> Places:
    """A row counts in the spans that have it, but not the last equal value before it.

    Since spans advance, those follow one another.
    """
    rows = np.arange(len(values))
    table = pl.DataFrame({"key": equality_key(values), "row": rows})
    earlier = table.select(pl.col("row").shift(fill_value=-1).over("key"))["row"].to_numpy()
    first = np.maximum(spans.ends.searchsorted(rows, "right"), _started(spans, earlier))
    past = np.maximum(first, _started(spans, rows))
    joining, leaving = (np.bincount(at, minlength=len(spans) + 1) for at in (first, past))
    return (joining - leaving).cumsum()[:-1]


def _started(spans: Spans, rows: Places) -> Places:
    """How many spans start at or before each row."""
    return spans.starts.searchsorted(rows, "right")


def _nth_least(ranks: Places, spans: Spans, places: Places) -> Places:
    """A wavelet matrix: splits the ranks by each bit in turn, and follows each span to a half."""
    found, starts, ends = np.zeros_like(places), spans.starts, spans.ends
    for bit in reversed(range(len(ranks).bit_length())):
        is_low = ranks & (1 << bit) == 0
        before = bounds_of(is_low)
        low_starts, low_ends = before[starts], before[ends]
        lows = low_ends - low_starts
        high = places >= lows
        found, places = found * 2 + high, places - lows * high
        starts = np.where(high, before[-1] + starts - low_starts, low_starts)
        ends = np.where(high, before[-1] + ends - low_ends, low_ends)
        ranks = np.concatenate([ranks[is_low], ranks[~is_low]])
    return found

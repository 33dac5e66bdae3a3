"""Lists of evenly spaced values."""

import polars as pl

from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.columns import either, kept_items, owners_of, positions_of
from scaldbook.queries.scalars.kernels import exact, times
from scaldbook.queries.scalars.kernels.casts import alike, of_items
from scaldbook.queries.scalars.kernels.parameters import INT, MOMENT
from scaldbook.queries.scalars.kinds import BIGINT
from scaldbook.queries.scalars.table import ANY, check, define
from scaldbook.values import dtypes

_LONGEST_RANGE = 10**8


@define(":range", ANY, costly=True)
def series(start: pl.Series, stop: pl.Series, step: pl.Series, exclusive: bool) -> pl.Series:
    """Of integers, or of timestamps by an interval."""
    if step.dtype in kinds.INTERVALS:
        start, stop = alike([MOMENT.convert(start), MOMENT.convert(stop)])
        return _moments(start, stop, step, exclusive)
    start, stop, step = (INT.convert(each).cast(exact.WIDE) for each in (start, stop, step))
    lengths = _steps(stop - start, step, exclusive)
    owners = owners_of(lengths)
    items = start.gather(owners) + (positions_of(lengths) - 1) * step.gather(owners)
    return dtypes.list_of(items.cast(BIGINT), lengths)


def _steps(distance: pl.Series, step: pl.Series, exclusive: bool) -> pl.Series:
    distance, step = distance.cast(exact.WIDE), step.cast(exact.WIDE)
    distance = distance * step.sign() - exact.wide(int(exclusive))
    lengths = either(step == 0, distance * step, (distance // step.abs() + exact.wide(1)).clip(0))
    check(lengths > _LONGEST_RANGE, f"would have more than {_LONGEST_RANGE:,} items", OverflowError)
    return lengths.cast(BIGINT)


def _moments(start: pl.Series, stop: pl.Series, step: pl.Series, exclusive: bool) -> pl.Series:
    months, micros = times.parts_of(step)
    check((months != 0) & (micros != 0), "needs a step of months or of less, not of both")
    first, last = times.micros_of(start), times.micros_of(stop)
    by_months = _steps(times.months_of(stop) - times.months_of(start), months, False)
    lengths = by_months + _steps(last - first, micros, exclusive)
    owners, places = owners_of(lengths), positions_of(lengths) - 1
    offsets = times.interval_of(months.gather(owners) * places, micros.gather(owners) * places)
    with of_items(lengths):
        items = times.shifted(start.gather(owners), offsets)
    left = (last.gather(owners) - times.micros_of(items)) * (months + micros).sign().gather(owners)
    return kept_items(items, left >= int(exclusive), lengths)

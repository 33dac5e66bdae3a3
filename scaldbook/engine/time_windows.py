"""Putting rows in windows of event time, a column at a time, and merging sessions."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.engine import traps
from scaldbook.engine.batch import Arrow, Batch, Column
from scaldbook.engine.calls import Failures
from scaldbook.engine.context import Context
from scaldbook.plan.fields import Fields
from scaldbook.plan.origin import Origin
from scaldbook.plan.time_windows import (
    DAY,
    EPOCH,
    LAST_SECOND,
    MICROSECOND,
    SECOND,
    Spans,
    Window,
    microseconds,
)
from scaldbook.values import dtypes
from scaldbook.values.codec import to_column, to_values
from scaldbook.values.equality import equality_key
from scaldbook.values.frames import columns_of, frame_of, numbered

Moments = NDArray[np.int64]


class Late(Exception):  # noqa: N818 - It names the rows in a trap.
    """A row came after a window of its had closed."""


class Placed(NamedTuple):
    """How many windows each row is in, and the bounds of them all."""

    counts: Moments
    bounds: Mapping[str, Column]


def place(step: Window, batch: Batch, context: Context) -> Placed:
    """In a stream it leaves out the windows that have closed, and counts their rows as late."""
    spans, origin = step.spans, step.origin
    times = batch.columns[step.call.inputs[0]].series
    moments, failures = _read(origin, times, batch)
    length, slide = spans.length, spans.slide
    if slide is None:
        firsts, counts = moments, np.ones(len(moments), np.int64)
    else:
        firsts = ((moments - length) // slide + 1) * slide
        counts = (moments - firsts) // slide + 1
    counts[list(failures)] = 0
    timed = np.delete(moments, list(failures)) if failures else moments
    if context.watermarks is not None and len(timed):
        context.tally.saw_times(origin.number, _outline(timed))
    if (watermark := (context.watermarks or {}).get(origin.number)) is not None:
        closed = (watermark - length - firsts) // slide + 1 if slide else moments < watermark
        missed: Moments = np.clip(closed, 0, counts).astype(np.int64)
        firsts, counts = firsts + missed * (slide or 0), counts - missed
        context.tally.late += len(late := np.flatnonzero(missed).tolist())
        if origin.trapped:
            error = Late(f"windows up to {EPOCH + watermark * MICROSECOND} had closed")
            failures |= dict.fromkeys(late, error)
    if failures:
        traps.take_failed(origin, context, batch, failures)
    starts = firsts.repeat(counts)
    if slide and length > slide:
        starts += (np.arange(len(starts)) - (counts.cumsum() - counts).repeat(counts)) * slide
    bounds = (Arrow(_like(times, spans, each)) for each in (starts, starts + length))
    return Placed(counts, dict(zip(step.call.outputs, bounds, strict=True)))


def _outline(moments: Moments) -> list[int]:
    """The first and last of each stretch of up to a day, which shows a time that stands apart."""
    if (last := int(moments.max())) - (first := int(moments.min())) <= DAY:
        return [first, last]
    ordered = np.sort(moments)
    breaks = np.flatnonzero(np.diff(ordered // DAY))
    return [first, last, *ordered[breaks].tolist(), *ordered[breaks + 1].tolist()]


def _read(origin: Origin, times: pl.Series, batch: Batch) -> tuple[Moments, Failures]:
    """The times as moments, and the rows for a trap to take."""
    if (moments := _at_once(times)) is not None:
        return moments, {}
    moments, failures = np.zeros(len(times), np.int64), Failures()
    for row, time in enumerate(to_values(times)):
        try:
            moments[row] = microseconds(time)
        except (TypeError, ValueError) as error:
            if not origin.trapped:
                raise origin.failure(batch.row(row), error) from error
            failures[row] = error
    return moments, failures


def _at_once(times: pl.Series) -> Moments | None:
    if times.has_nulls():
        return None
    if isinstance(times.dtype, pl.Datetime | pl.Date):
        zone = getattr(times.dtype, "time_zone", None)
        return times.cast(pl.Datetime("us", zone)).to_physical().to_numpy()
    times = dtypes.widened(times)
    if times.dtype not in (pl.Int64, pl.Float64):
        return None
    seconds = times.to_numpy()
    if not ((seconds > -LAST_SECOND) & (seconds < LAST_SECOND)).all():
        return None
    moments: Moments = seconds * SECOND
    return moments if times.dtype == pl.Int64 else np.rint(moments).astype(np.int64)


def moments_of(bounds: pl.Series) -> Moments:
    """For a column of starts or ends."""
    moments = _at_once(bounds)
    if moments is None:
        return np.fromiter(map(microseconds, to_values(bounds)), np.int64, len(bounds))
    return moments


def _like(times: pl.Series, spans: Spans, moments: Moments) -> pl.Series:
    """The moments as the sort of value that the times are."""
    dtype = times.dtype
    if not len(moments):
        return dtypes.nulls(0)
    if dtypes.shape_of(dtype) is dtypes.Shape.OBJECT:
        dtype = to_column([spans(_first_time(times))[0][0]]).dtype
    if isinstance(dtype, pl.Datetime | pl.Date):
        return pl.Series(moments).cast(pl.Datetime("us", getattr(dtype, "time_zone", None)))
    whole = spans.in_whole_seconds or (dtype.is_integer() and not (moments % SECOND).any())
    return pl.Series(moments // SECOND if whole else moments / SECOND)


def _first_time(times: pl.Series) -> object:
    for time in to_values(times):
        try:
            microseconds(time)
        except (TypeError, ValueError):
            continue
        return time
    raise AssertionError("Some row has a window.")


def with_sessions(
    origin: Origin, frame: pl.DataFrame, keys: Fields, bounds: Fields
) -> pl.DataFrame:
    """The rows in their order. Windows of one key that overlap or touch become one."""
    if not frame.height:
        return frame
    starts, ends = columns_of(frame, bounds)
    with origin.comparing():
        names = numbered("k", map(equality_key, columns_of(frame, keys)))
    table = pl.DataFrame(names | {"start": moments_of(starts), "end": moments_of(ends)})
    row, reach = pl.col("row"), pl.col("end").cum_max().shift()
    if names:
        table = table.with_row_index("row").with_columns(key=row.first().over(*names))
        reach = reach.over("key")
    else:
        table = table.with_row_index("row").with_columns(key=0)
    ordered = table.select("row", "key", "start", "end").sort("key", "start")
    opens = ordered.select((pl.col("start") > reach).fill_null(True)).to_series().to_numpy()
    rows, its_ends = ordered["row"].to_numpy(), ordered["end"].to_numpy()
    openers, sessions = np.flatnonzero(opens), opens.cumsum() - 1
    closers = np.empty(len(openers), rows.dtype)
    is_last = its_ends == np.maximum.reduceat(its_ends, openers)[sessions]
    closers[sessions[is_last]] = rows[is_last]
    session_of = np.empty(frame.height, np.int64)
    session_of[rows] = sessions
    merged = starts.gather(rows[openers][session_of]), ends.gather(closers[session_of])
    return frame_of(frame.to_dict() | dict(zip(bounds, merged, strict=True)), frame.height)

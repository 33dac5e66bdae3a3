"""Aggregates: combine each partition to states, then merge and present those of one key range."""

from collections.abc import Iterator, Mapping
from functools import cache, partial
from itertools import starmap
from operator import length_hint
from typing import Any, NamedTuple

import polars as pl

from scaldbook.algebra.monoid import Monoid, Reducer
from scaldbook.engine.batch import Batch, stored
from scaldbook.engine.binned import binned
from scaldbook.engine.blocks import gathered
from scaldbook.engine.calls import each_row
from scaldbook.engine.context import Batches, Context, is_small, whole
from scaldbook.engine.packed_keys import PACKED, PackedKeys
from scaldbook.engine.sort import in_order
from scaldbook.engine.traps import by_group
from scaldbook.plan.fields import hidden, shown_names
from scaldbook.plan.nodes import Aggregate, Measure
from scaldbook.values import dtypes
from scaldbook.values.codec import to_values
from scaldbook.values.equality import equality_key
from scaldbook.values.frames import columns_of, frame_of, numbered, pick
from scaldbook.values.hashing import row_hashes

_COMBINED_ROWS = 2_000_000
_SKETCHED_ROWS = 2**17  # One group's sketch gains nothing from more at a time.
_PROBED_ROWS = 2**15
_PROBED_PLACES = 16


class _Job(NamedTuple):
    reducer: Reducer
    column: pl.Series
    field: str  # What an error calls the column.


def combine(node: Aggregate, batches: Batches, context: Context) -> Batches:
    """Gives the keys and the states. A key may appear more than once."""
    sketching = not node.keys and any(monoid.start.bounded for _, _, monoid in _states(node))
    rows = _SKETCHED_ROWS if sketching else _COMBINED_ROWS
    for frame in gathered(batches, context.block_bytes, rows):
        yield by_group(node, context, frame, partial(_combined, node))


def _combined(node: Aggregate, frame: pl.DataFrame) -> pl.DataFrame:
    jobs = _starts(node, frame)
    if _keys_hardly_repeat(frame, node):
        alone = {name: job.reducer.alone(job.column) for name, job in jobs.items()}
        states = {name: state for name, state in alone.items() if state is not None}
        if len(states) == len(jobs):
            return frame_of(pick(frame, node.keys).to_dict() | states, frame.height)
    return _reduce(node, frame, jobs)


def merge(node: Aggregate, batches: Batches, context: Context) -> Batches:
    """Takes consecutive rows that `combine` gave, and gives fewer if their keys repeat."""
    frame = whole(batches)
    yield frame if _keys_hardly_repeat(frame, node) else merged(node, frame)


def merged(node: Aggregate, states: pl.DataFrame) -> pl.DataFrame:
    """One row of states for each key."""
    return _reduce(node, states, _merges(node, states))


def finish(node: Aggregate, batches: Batches, context: Context) -> Batches:
    """Takes all that `combine` gave for some keys or, if the node cannot combine, their rows."""
    frame = whole(batches)
    if node.combinable:
        yield presented(node, merged(node, frame))
    else:
        yield by_group(node, context, frame, partial(_at_once, node))


def _at_once(node: Aggregate, frame: pl.DataFrame) -> pl.DataFrame:
    frame = in_order(node.origin, frame, node.order)
    return presented(node, _reduce(node, frame, _starts(node, frame)))


def presented(node: Aggregate, states: pl.DataFrame) -> pl.DataFrame:
    results = {measure.name: _present(node, measure, states) for measure in node.measures}
    return frame_of(pick(states, node.keys).to_dict() | results, states.height)


def _merges(node: Aggregate, frame: pl.DataFrame) -> dict[str, _Job]:
    return {
        name: _Job(monoid.merge, dtypes.widened(frame.get_column(name)), measure.name)
        for name, measure, monoid in _states(node)
        if monoid.merge
    }


def _states(node: Aggregate) -> Iterator[tuple[str, Measure, Monoid]]:
    for measure in node.measures:
        for name, monoid in zip(state_names(measure), measure.combiner.monoids, strict=True):
            yield name, measure, monoid


def state_names(measure: Measure) -> list[str]:
    return [hidden(f"{measure.name}.{place}") for place in range(len(measure.combiner.monoids))]


def _starts(node: Aggregate, frame: pl.DataFrame) -> dict[str, _Job]:
    @cache
    def values(field: str | None) -> tuple[pl.Series, str]:
        if field is None:
            return dtypes.nulls(frame.height), ""
        return dtypes.widened(frame.get_column(field)), shown_names([field]).get(field, "value")

    states = _states(node)
    return {name: _Job(monoid.start, *values(measure.input)) for name, measure, monoid in states}


def _keys_hardly_repeat(frame: pl.DataFrame, node: Aggregate) -> bool:
    """Whether combining would keep most rows, judged as in the birthday problem."""
    if not node.keys or frame.height < 4 * _PROBED_ROWS:
        return False
    keys, starts = (
        pick(frame, node.keys),
        range(0, frame.height, -(-frame.height // _PROBED_PLACES)),
    )
    probe = pl.concat([keys.slice(start, _PROBED_ROWS // _PROBED_PLACES) for start in starts])
    hashes = row_hashes(probe.get_columns())
    sizes = pl.Series(hashes).unique_counts()
    # Each key that repeats counts once, so that a hot one, such as None, does not hide the rest.
    distinct_keys = _PROBED_ROWS**2 / (2 * int((sizes > 1).sum()) + 1)
    return len(sizes) > 0.9 * _PROBED_ROWS and distinct_keys > frame.height / 3


def _reduce(node: Aggregate, frame: pl.DataFrame, jobs: Mapping[str, _Job]) -> pl.DataFrame:
    """One row for each group: its keys, and what each job's reducer made of it."""
    originals = columns_of(frame, node.keys)
    if (dense := binned(originals, jobs)) is not None:
        return dense
    if packed := PackedKeys.of(originals):
        if not jobs and not is_small(frame):
            return pl.DataFrame(packed.unpacked(packed.distinct()))
        originals = [packed.column]
    with node.origin.comparing():
        keys = numbered("k", map(equality_key, originals))
    table, aggregations, names, as_lists = dict(keys), [], {}, []
    for (key, stand_in), original in zip(keys.items(), originals, strict=True):
        names[original.name] = key
        if stand_in is not original:
            names[original.name] = shown = f"{key}_shown"
            table[shown] = original
            aggregations.append(pl.col(shown).first())
    slots: dict[tuple[Reducer, int], str] = {}  # A sum and a mean of one field share their work.
    for place, (name, job) in enumerate(jobs.items()):
        if shared := slots.get((job.reducer, id(job.column))):
            names[name] = shared
            continue
        names[name] = slot = f"v{place}"
        table[slot] = job.column
        expression = job.reducer.expression(pl.col(slot), job.column)
        if expression is None:
            as_lists.append(name)
            values = pl.col(slot) if job.reducer.keeps_none else pl.col(slot).drop_nulls()
            expression = values.implode()
        else:
            slots[job.reducer, id(job.column)] = slot
        aggregations.append(expression.alias(slot))
    if not table:
        return pl.DataFrame(height=1)
    rows = pl.LazyFrame(table)
    if keys:
        query = rows.group_by(*keys, maintain_order=is_small(frame)).agg(aggregations)
    else:
        query = rows.select(aggregations)
    groups = query.collect(engine="streaming")
    result = {name: groups.get_column(slot) for name, slot in names.items()}
    if packed:
        result = packed.unpacked(result.pop(PACKED)) | result
    for name in as_lists:
        group_keys = Batch.of(frame_of({key: result[key] for key in node.keys}, groups.height))
        result[name] = _reduce_lists(node, jobs[name], result[name], group_keys)
    return frame_of(result, groups.height)


def _reduce_lists(node: Aggregate, job: _Job, lists: pl.Series, keys: Batch) -> pl.Series:
    if (at_once := job.reducer.of_lists(lists)) is not None:
        return at_once
    groups = to_values(lists)
    cursors = list(map(iter, groups))

    def row_at(index: int) -> dict[str, Any]:
        drawn = len(groups[index]) - length_hint(cursors[index])
        return keys.row(index) | ({job.field: groups[index][drawn - 1]} if drawn else {})

    states = each_row(node.origin, map(job.reducer.reduce, cursors), len(groups), row_at)
    return stored(states, node.origin)


def _present(node: Aggregate, measure: Measure, states: pl.DataFrame) -> pl.Series:
    presenter, columns = measure.combiner.presenter, columns_of(states, state_names(measure))
    column = presenter.column(*columns)
    if column is not None:
        return column
    results = starmap(presenter.value, zip(*map(to_values, columns), strict=True))
    row_at = Batch.of(pick(states, node.keys)).row
    return stored(each_row(node.origin, results, states.height, row_at), node.origin)

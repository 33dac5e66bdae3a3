"""The per-row steps of a stage, in one pass over batches that fit the processor's cache."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from scaldbook.engine import traps
from scaldbook.engine.batch import Arrow, Batch, Column, Listed, stored
from scaldbook.engine.calls import Failures, apply, outputs_of
from scaldbook.engine.context import Batches, Context
from scaldbook.engine.pace import Pace
from scaldbook.lambdas.compiler import Goal
from scaldbook.plan.fields import Fields, hidden
from scaldbook.plan.nodes import PerRow
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import (
    Call,
    Filter,
    FlatMap,
    Map,
    MapBatches,
    Peek,
    Select,
    Step,
    Unpivot,
    changes_count,
)
from scaldbook.values import dtypes, export
from scaldbook.values.codec import cheap_to_repeat
from scaldbook.values.frames import columns_of, compacted, frame_of, pick
from scaldbook.values.merge import concat_columns, concat_frames

PEEKED_ROWS = 20
_RESULTS = hidden("results")

Columns = Mapping[str, Column]


def run_steps(node: PerRow, batches: Batches, context: Context) -> Batches:
    live = _live_fields(node.input.fields, node.steps)
    pace = Pace(any(isinstance(step, FlatMap) for step in node.steps), context.block_bytes)
    for frame in chain.from_iterable(map(pace.slices, batches)):
        batch = Batch.of(frame)
        for step, fields in zip(node.steps, live, strict=True):
            batch = _run_step(step, batch, fields, context)
            if isinstance(step, FlatMap):
                pace.saw(batch)
            if changes_count(step):
                context.tally.rows[step.origin.number] += batch.height
        yield batch.frame()


def _live_fields(fields: Fields, steps: Sequence[Step]) -> list[Fields]:
    """The fields that each step must give: it need not carry one that the next step drops."""
    live = []
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        fields = step.after(fields)
        live.append(
            tuple(dict.fromkeys(following.sources)) if isinstance(following, Select) else fields
        )
    return live


def _run_step(step: Step, batch: Batch, live: Fields, context: Context) -> Batch:
    match step:
        case Select():
            columns = map(batch.columns.__getitem__, step.sources)
            return Batch(dict(zip(step.names, columns, strict=True)), batch.height)
        case Filter():
            batch, truth = _applied(step.origin, step.call, batch, Goal.TRUTH, context)
            mask = truth.series.cast(pl.Boolean)
            return batch.only(live).filter(mask if step.keep else ~mask)
        case Map():
            return _map(step, batch, live, context)
        case FlatMap():
            return _flat_map(step, batch, live, context)
        case Unpivot():
            return _unpivot(step, batch, live)
        case MapBatches():
            compute = partial(_map_batches, step, context)
            return Batch.of(traps.by_batch(step.origin, context, batch.frame(), compute))
        case Peek():
            seen = context.peeked.get(step.origin.number)
            if seen is None or seen.height < PEEKED_ROWS:
                frames = (
                    [batch.frame()] if seen is None else [seen, batch.frame().head(PEEKED_ROWS)]
                )
                context.peeked[step.origin.number] = compacted(
                    concat_frames(frames).head(PEEKED_ROWS)
                )
            return batch


def _applied(
    origin: Origin,
    call: Call,
    batch: Batch,
    goal: Goal,
    context: Context,
    dying: Set[str] = frozenset(),
) -> tuple[Batch, Column]:
    """The rows that no trap took, and the call's results on them."""
    if not origin.trapped:
        return batch, apply(origin, call, batch, goal, context, dying)
    failures: Failures = {}
    results = apply(origin, call, batch, goal, context, (), failures)
    batch, beside = _without(failures, origin, context, batch, {_RESULTS: results})
    return batch, beside[_RESULTS]


def _without(
    failures: Failures | None, origin: Origin, context: Context, batch: Batch, beside: Columns
) -> tuple[Batch, Columns]:
    """Sends the failed rows to the trap, and drops them from the columns beside the batch too."""
    if not failures:
        return batch, beside
    failed = pl.repeat(False, batch.height, eager=True).scatter(rows := sorted(failures), True)
    traps.trap_rows(origin, context, batch.filter(failed).frame(), [failures[row] for row in rows])
    return batch.filter(~failed), Batch(beside, batch.height).filter(~failed).columns


def _map(step: Map, batch: Batch, live: Fields, context: Context) -> Batch:
    origin = step.origin
    carried = set(live).difference(*(call.outputs for call in step.calls))
    uses = Counter(name for call in step.calls for name in call.inputs)
    dying = {name for name, count in uses.items() if count == 1} - carried
    made: Columns = {}
    for call in step.calls:
        if call.ours and not call.inputs:  # A constant.
            one = cheap_to_repeat(stored([call.function.call()], origin))
            made = {**made, call.outputs[0]: Arrow(one.new_from_index(0, batch.height))}
            continue
        failures: Failures | None = {} if origin.trapped else None
        results = apply(
            origin, call, batch, Goal.VALUE, context, () if origin.trapped else dying, failures
        )
        batch, made = _without(failures, origin, context, batch, {**made, _RESULTS: results})
        failures = {} if origin.trapped else None
        outputs = outputs_of(origin, call, made[_RESULTS], batch.row, failures)
        batch, made = _without(failures, origin, context, batch, {**made, **outputs})
    return Batch({**batch.columns, **made}, batch.height).only(live)


def _flat_map(step: FlatMap, batch: Batch, live: Fields, context: Context) -> Batch:
    origin = step.origin
    carried = [name for name in live if name not in step.call.outputs]
    dying = set(step.call.inputs).difference(carried)
    batch, lists = _applied(origin, step.call, batch, Goal.ITEMS, context, dying)
    items: Column
    if isinstance(lists, Listed):
        items = Listed(list(chain.from_iterable(lists.items)), origin)
        lengths = np.fromiter(map(len, lists.items), np.int64, batch.height)
    elif batch.height:
        flat, counts = dtypes.items_of(lists.series)
        items, lengths = Arrow(flat), counts.to_numpy()
    else:
        items, lengths = Arrow(dtypes.nulls(0)), np.zeros(0, np.int64)

    def owners(indexes: Sequence[int]) -> list[int]:
        return list(map(int, lengths.cumsum().searchsorted(indexes, "right")))

    misfits: Failures | None = {} if origin.trapped else None
    columns: Columns = outputs_of(
        origin, step.call, items, lambda at: batch.row(*owners([at])), misfits
    )
    if misfits:  # The trap takes the whole row of an item that does not fit the outputs.
        failures = dict(zip(owners(list(misfits))[::-1], reversed(misfits.values()), strict=True))
        _without(failures, origin, context, batch, {})
        kept = np.isin(np.arange(batch.height), list(failures), invert=True)
        columns = Batch(columns, int(lengths.sum())).filter(pl.Series(kept.repeat(lengths))).columns
        lengths = lengths * kept
    return _repeated(batch.only(carried), lengths, columns).only(live)


def _repeated(batch: Batch, times: np.ndarray, added: Columns) -> Batch:
    if batch.columns:
        rows = np.repeat(np.arange(batch.height, dtype=np.uint32), times)
        added = {**Batch.of(batch.frame()[pl.Series(rows)]).columns, **added}
    return Batch(added, int(times.sum()))


def _unpivot(step: Unpivot, batch: Batch, live: Fields) -> Batch:
    width, height = len(step.sources), batch.height
    row, place = np.divmod(np.arange(width * height), width)
    values = concat_columns(columns_of(batch.frame(), step.sources)).gather(place * height + row)
    names = pl.Series(step.sources).gather(place)
    added: dict[str, Column] = {step.name: Arrow(names), step.value: Arrow(values)}
    carried = batch.only(name for name in live if name not in added)
    return _repeated(carried, np.full(height, width), added).only(live)


def _map_batches(step: MapBatches, context: Context, frame: pl.DataFrame) -> pl.DataFrame:
    import pandas as pd

    call = step.call
    if not frame.height:
        return frame_of(dict.fromkeys(call.outputs, dtypes.nulls(0)), 0)
    table = export.to_pandas(pick(frame, call.inputs))
    try:
        result = context.callable(call.function)(table)
        if not isinstance(result, pd.DataFrame):
            raise TypeError(f"the function gave a {type(result).__name__}, not a data frame")
        if Counter(result.columns) != Counter(call.outputs):
            raise ValueError(
                f"the function gave the columns {list(result.columns)}, not {list(call.outputs)}; "
                "name them with fields=[...]"
            )
        given = export.from_pandas(result)
    except Exception as error:
        raise step.origin.failure({}, error) from error
    context.tally.count(step.origin, 0, frame.height)
    return pick(given, call.outputs)

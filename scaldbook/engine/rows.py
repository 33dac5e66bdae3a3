"""The per-row steps of a stage, in one pass over batches that fit the processor's cache."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from scaldbook.engine import time_windows, traps
from scaldbook.engine.batch import Arrow, Batch, Column, Listed, stored
from scaldbook.engine.calls import Failures, apply, outputs_of
from scaldbook.engine.context import Batches, Context
from scaldbook.engine.pace import Pace
from scaldbook.errors import StepError
from scaldbook.formats.pruning import survivors
from scaldbook.lambdas.compiler import Goal
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import PerRow
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import (
    Filter,
    FlatMap,
    Map,
    MapBatches,
    Peek,
    Select,
    Sieve,
    Step,
    Unpivot,
    changes_count,
)
from scaldbook.plan.time_windows import Window
from scaldbook.values import dtypes, export
from scaldbook.values.codec import cheap_to_repeat
from scaldbook.values.frames import columns_of, compacted, frame_of, pick
from scaldbook.values.merge import concat_columns, concat_frames

PEEKED_ROWS = 20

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
                context.tally.rows[step.origin.counted] += batch.height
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
            return _filter(step, batch, live, context)
        case Sieve():
            return _sieve(step, batch)
        case Map():
            return _map(step, batch, live, context)
        case Window():
            counts, bounds = time_windows.place(step, batch, context)
            carried = batch.only(name for name in live if name not in bounds)
            if (counts == 1).all():
                return Batch({**carried.columns, **bounds}, batch.height).only(live)
            return _repeated(carried, counts, bounds).only(live)
        case FlatMap():
            return _flat_map(step, batch, live, context)
        case Unpivot():
            return _unpivot(step, batch, live)
        case MapBatches():
            compute = partial(_map_batches, step, context)
            return Batch.of(traps.by_batch(step.origin, context, batch.frame(), compute))
        case Peek():
            _peek(step.origin.number, batch, context)
            return batch


def _peek(number: int, batch: Batch, context: Context) -> None:
    seen = [context.peeked[number]] if number in context.peeked else []
    if sum(map(len, seen)) < PEEKED_ROWS:
        heads = [*seen, batch.frame().head(PEEKED_ROWS)]
        context.peeked[number] = compacted(concat_frames(heads).head(PEEKED_ROWS))


def _no_failures(origin: Origin) -> Failures | None:
    return {} if origin.trapped else None


def _kept(columns: Columns, mask: pl.Series) -> dict[str, Column]:
    return dict(Batch(columns, len(mask)).filter(mask).columns)


def _filter(step: Filter, batch: Batch, live: Fields, context: Context) -> Batch:
    failures = _no_failures(step.origin)
    try:
        truth = apply(step.origin, step.call, batch, Goal.TRUTH, context, (), failures)
    except StepError:
        if step.lenient:
            return batch.only(live)
        raise
    mask = truth.series.cast(pl.Boolean)
    mask = mask if step.keep else ~mask
    if failures:
        mask &= traps.take_failed(step.origin, context, batch, failures)
    return batch.only(live).filter(mask)


def _sieve(step: Sieve, batch: Batch) -> Batch:
    tested = batch.only(dict.fromkeys(field for field, _, _ in step.conditions)).frame()
    if (kept := survivors(step.conditions, tested.schema, lambda _: True)) is None:
        return batch
    return batch.filter(tested.select(kept).to_series())


def _map(step: Map, batch: Batch, live: Fields, context: Context) -> Batch:
    origin = step.origin
    carried = set(live).difference(*(call.outputs for call in step.calls))
    uses = Counter(name for call in step.calls for name in call.inputs)
    dying = {name for name, count in uses.items() if count == 1} - carried
    made: dict[str, Column] = {}
    for call in step.calls:
        if call.ours and not call.inputs:  # A constant.
            one = cheap_to_repeat(stored([call.function.call()], origin))
            made[call.outputs[0]] = Arrow(one.new_from_index(0, batch.height))
            continue
        failures = _no_failures(origin)
        results = apply(origin, call, batch, Goal.VALUE, context, dying, failures)
        made |= outputs_of(origin, call, results, batch.row, failures)
        if failures:
            passed = traps.take_failed(origin, context, batch, failures)
            batch, made = batch.filter(passed), _kept(made, passed)
    return Batch({**batch.columns, **made}, batch.height).only(live)


def _flat_map(step: FlatMap, batch: Batch, live: Fields, context: Context) -> Batch:
    origin, call = step.origin, step.call
    carried = [name for name in live if name not in call.outputs]
    dying = set(call.inputs).difference(carried)
    failures, misfits = _no_failures(origin), _no_failures(origin)
    items, lengths = _flattened(apply(origin, call, batch, Goal.ITEMS, context, dying, failures))

    def owners(indexes: Sequence[int]) -> list[int]:
        return list(map(int, lengths.cumsum().searchsorted(indexes, "right")))

    columns = outputs_of(origin, call, items, lambda at: batch.row(*owners([at])), misfits)
    if failures is not None and misfits:  # An item that does not fit the outputs fails its row.
        for row, error in zip(owners(list(misfits)), misfits.values(), strict=True):
            failures.setdefault(row, error)
    if failures:
        passed = traps.take_failed(origin, context, batch, failures).to_numpy()
        columns, lengths = _kept(columns, pl.Series(passed.repeat(lengths))), lengths * passed
    return _repeated(batch.only(carried), lengths, columns).only(live)


def _flattened(lists: Column) -> tuple[Column, np.ndarray]:
    """All the items, and how many each row has. A row that failed has None for a list."""
    if isinstance(lists, Listed):
        each = [items or () for items in lists.items] if lists.origin.trapped else lists.items
        lengths = np.fromiter(map(len, each), np.int64, len(each))
        return Listed(list(chain.from_iterable(each)), lists.origin), lengths
    if lists.series.null_count() == len(lists.series):
        return Arrow(dtypes.nulls(0)), np.zeros(len(lists.series), np.int64)
    items, counts = dtypes.items_of(lists.series)
    return Arrow(items), counts.fill_null(0).to_numpy()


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

"""The per-row steps of a stage, in one pass over batches that fit the processor's cache."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
import polars as pl

from scaldbook.engine.batch import Arrow, Batch, Column, Listed, stored
from scaldbook.engine.calls import apply, outputs_of
from scaldbook.engine.context import Batches, Context
from scaldbook.lambdas.compiler import Goal
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import PerRow
from scaldbook.plan.steps import Filter, FlatMap, Map, MapBatches, Select, Step, Unpivot
from scaldbook.values import dtypes, export
from scaldbook.values.codec import cheap_to_repeat
from scaldbook.values.frames import columns_of, pick, sliced
from scaldbook.values.merge import concat_columns

_BATCH_ROWS = 250_000


def run_steps(node: PerRow, batches: Batches, context: Context) -> Batches:
    live = _live_fields(node.input.fields, node.steps)
    for frame in chain.from_iterable(sliced(batch, _BATCH_ROWS) for batch in batches):
        batch = Batch.of(frame)
        for step, fields in zip(node.steps, live, strict=True):
            batch = _run_step(step, batch, fields, context)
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
            truth = apply(step.origin, step.call, batch, Goal.TRUTH, context).series
            mask = truth.cast(pl.Boolean)
            return batch.only(live).filter(mask if step.keep else ~mask)
        case Map():
            return _map(step, batch, live, context)
        case FlatMap():
            return _flat_map(step, batch, live, context)
        case Unpivot():
            return _unpivot(step, batch, live)
        case MapBatches():
            return _map_batches(step, batch, context)


def _map(step: Map, batch: Batch, live: Fields, context: Context) -> Batch:
    carried = set(live).difference(*(call.outputs for call in step.calls))
    uses = Counter(name for call in step.calls for name in call.inputs)
    dying = {name for name, count in uses.items() if count == 1} - carried
    columns = dict(batch.columns)
    for call in step.calls:
        if call.ours and not call.inputs:  # A constant.
            one = cheap_to_repeat(stored([call.function.call()], step.origin))
            columns[call.outputs[0]] = Arrow(one.new_from_index(0, batch.height))
            continue
        results = apply(step.origin, call, batch, Goal.VALUE, context, dying)
        columns |= outputs_of(step.origin, call, results, batch.row)
    return Batch(columns, batch.height).only(live)


def _flat_map(step: FlatMap, batch: Batch, live: Fields, context: Context) -> Batch:
    carried = [name for name in live if name not in step.call.outputs]
    dying = set(step.call.inputs).difference(carried)
    lists = apply(step.origin, step.call, batch, Goal.ITEMS, context, dying)
    items: Column
    if isinstance(lists, Listed):
        items = Listed(list(chain.from_iterable(lists.items)), step.origin)
        lengths = np.fromiter(map(len, lists.items), np.int64, batch.height)
    elif batch.height:
        flat, counts = dtypes.items_of(lists.series)
        items, lengths = Arrow(flat), counts.to_numpy()
    else:
        items, lengths = Arrow(dtypes.nulls(0)), np.zeros(0, np.int64)
    columns = outputs_of(
        step.origin,
        step.call,
        items,
        lambda index: batch.row(int(lengths.cumsum().searchsorted(index, "right"))),
    )
    return _repeated(batch.only(carried), lengths, columns).only(live)


def _repeated(batch: Batch, times: np.ndarray, added: dict[str, Column]) -> Batch:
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


def _map_batches(step: MapBatches, batch: Batch, context: Context) -> Batch:
    import pandas as pd

    call = step.call
    if not batch.height:
        return Batch({name: Arrow(dtypes.nulls(0)) for name in call.outputs}, 0)
    table = export.to_pandas(batch.only(call.inputs).frame())
    try:
        result = context.callable(call.function)(table)
        if not isinstance(result, pd.DataFrame):
            raise TypeError(f"the function gave a {type(result).__name__}, not a data frame")
        if Counter(result.columns) != Counter(call.outputs):
            raise ValueError(
                f"the function gave the columns {list(result.columns)}, not {list(call.outputs)}; "
                "name them with fields=[...]"
            )
        frame = export.from_pandas(result)
    except Exception as error:
        raise step.origin.failure({}, error) from error
    context.tally.count(step.origin, 0, batch.height)
    return Batch.of(pick(frame, call.outputs))

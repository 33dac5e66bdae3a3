"""Actions on the rows of each group, in order. A partition holds whole groups."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, pairwise, starmap
from operator import length_hint
from typing import Any

import numpy as np
import polars as pl

from scaldbook.engine.analytic.functions import annotated
from scaldbook.engine.batch import Batch, Listed, copied
from scaldbook.engine.blocks import gathered
from scaldbook.engine.calls import compiled, each_row, listed, outputs_of
from scaldbook.engine.context import Batches, Context, whole
from scaldbook.engine.group_rows import first_of_groups, rows_by_group
from scaldbook.engine.time_windows import with_sessions
from scaldbook.engine.traps import by_group
from scaldbook.lambdas.compiler import Goal
from scaldbook.plan.actions import Annotate, Drop, MapStream, Scan, Sessions, Take, While
from scaldbook.plan.nodes import Groups
from scaldbook.values import dtypes
from scaldbook.values.codec import to_values
from scaldbook.values.frames import columns_of, pick


def run_action(node: Groups, batches: Batches, context: Context) -> Batches:
    yield by_group(node, context, whole(batches), partial(_acted, node, context))


def rows_wanted(node: Groups) -> int | None:
    """How many of each group's first rows the action needs, if not all."""
    match node.action:
        case Take(n) | Annotate(first=n):
            return n
    return None


def take_early(node: Groups, n: int, batches: Batches, context: Context) -> Batches:
    """A group's first `n` rows are among the first `n` of each block."""
    for block in gathered(batches, context.block_bytes):
        yield first_of_groups(node, block, n)


def _acted(node: Groups, context: Context, frame: pl.DataFrame) -> pl.DataFrame:
    frame, action = frame.rechunk(), node.action
    if isinstance(action, Sessions):
        return with_sessions(node.origin, frame, node.keys, action.bounds)
    groups = rows_by_group(node, frame, node.order)
    if isinstance(action, Take | Drop):
        kept = (
            groups.list.head(action.n) if isinstance(action, Take) else groups.list.slice(action.n)
        )
        return frame[dtypes.items_of(kept)[0]]
    rows, lengths = dtypes.items_of(groups)
    if isinstance(action, Annotate):
        return annotated(node, action, frame[rows], lengths.cast(pl.Int64).to_numpy())
    frame, sizes = frame[rows], lengths.to_list()
    if isinstance(action, While):
        return frame.filter(_leading(node, action, frame, sizes, context) == action.take)
    context.tally.count(node.origin, 0, frame.height)
    run = (
        _scan(node, action, frame, sizes, context)
        if isinstance(action, Scan)
        else _stream(node, action, frame, sizes, context)
    )
    return run.only(node.fields).frame()


def _spans(sizes: Sequence[int]) -> Iterator[tuple[int, int]]:
    return pairwise(accumulate(sizes, initial=0))


def _arguments(frame: pl.DataFrame, fields: Sequence[str]) -> list[tuple[Any, ...]]:
    columns = map(to_values, columns_of(frame, fields))
    return list(zip(*columns, strict=True)) if fields else [()] * frame.height


def _leading(
    node: Groups, action: While, frame: pl.DataFrame, sizes: list[int], context: Context
) -> pl.Series:
    """Whether the call is true of each row and of all before it in its group."""
    batch = Batch.of(frame)
    evaluation = compiled(action.call, batch, Goal.TRUTH, context)
    if evaluation is not None and evaluation.fallback is None:
        context.tally.count(node.origin, frame.height, 0)
        failed = ~evaluation.column.to_numpy()
        failures = failed.cumsum()
        starts = np.cumsum(sizes, dtype=np.int64) - np.array(sizes, np.int64)
        return pl.Series(failures == np.repeat((failures - failed)[starts], sizes))
    context.tally.count(node.origin, 0, frame.height)
    arguments, test = _arguments(frame, action.call.inputs), context.callable(action.call.function)

    def flags(start: int, end: int) -> Iterator[bool]:
        holds = True
        for row in range(start, end):
            yield (holds := holds and bool(test(*arguments[row])))

    results = chain.from_iterable(starmap(flags, _spans(sizes)))
    return pl.Series(each_row(node.origin, results, frame.height, batch.row), dtype=pl.Boolean)


def _scan(
    node: Groups, action: Scan, frame: pl.DataFrame, sizes: list[int], context: Context
) -> Batch:
    batch, first = Batch.of(frame), action.start.call()
    step = context.callable(action.call.function)
    arguments = _arguments(frame, action.call.inputs)

    def states(start: int, end: int) -> Iterator[Any]:
        state = copied(first)
        for row in range(start, end):
            state = step(state, *arguments[row])
            yield copied(state)

    results = chain.from_iterable(starmap(states, _spans(sizes)))
    column = Listed(each_row(node.origin, results, frame.height, batch.row), node.origin)
    outputs = outputs_of(node.origin, action.call, column, batch.row)
    return Batch({**batch.columns, **outputs}, frame.height)


def _stream(
    node: Groups, action: MapStream, frame: pl.DataFrame, sizes: list[int], context: Context
) -> Batch:
    call, batch, spans = action.call, Batch.of(frame), list(_spans(sizes))
    values = _arguments(frame, call.inputs) if action.pack else to_values(frame[call.inputs[0]])
    cursors = [iter(values[start:end]) for start, end in spans]

    def last_drawn(group: int) -> dict[str, Any]:
        start, end = spans[group]
        return batch.row(max(start, end - length_hint(cursors[group]) - 1))

    results = map(listed, map(context.callable(call.function), cursors))
    lists = each_row(node.origin, results, len(spans), last_drawn)
    firsts = np.array([start for start, _ in spans], np.uint32)
    owners = np.repeat(firsts, np.fromiter(map(len, lists), np.int64))
    keys = Batch.of(pick(frame, node.keys)[pl.Series(owners)])
    items = Listed(list(chain.from_iterable(lists)), node.origin)
    return Batch({**keys.columns, **outputs_of(node.origin, call, items, keys.row)}, len(owners))

"""Taking the rows on which a reader or a function raises out of a task's flow."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from scaldbook.credentials import is_exposed_in, redacted
from scaldbook.engine.batch import Batch
from scaldbook.engine.calls import Failures
from scaldbook.engine.context import Batches, Context
from scaldbook.engine.group_rows import rows_by_group
from scaldbook.errors import ReadError, ScaldbookError, StepError, described
from scaldbook.formats.spelling import plain
from scaldbook.plan.fields import shown_names
from scaldbook.plan.nodes import TRAP_FIELDS, Aggregate, Groups
from scaldbook.plan.origin import Origin
from scaldbook.values.codec import to_rows
from scaldbook.values.dtypes import items_of
from scaldbook.values.equality import matching
from scaldbook.values.frames import pick
from scaldbook.values.merge import concat_frames

NO_REJECTS = pl.DataFrame(schema={"number": pl.Int64} | dict.fromkeys(TRAP_FIELDS, pl.String))

_MOST_GROUP_BYTES = 2**24
_MOST_PIECES = 1000

Compute = Callable[[pl.DataFrame], pl.DataFrame]


def take_failed(origin: Origin, context: Context, batch: Batch, failures: Failures) -> pl.Series:
    """Sends the rows that failed to the trap, and gives a mask of the others."""
    rows = sorted(failures)
    passed = pl.repeat(True, batch.height, eager=True).scatter(rows, False)
    _trap_rows(origin, context, batch.filter(~passed).frame(), [failures[row] for row in rows])
    return passed


def _trap_rows(
    origin: Origin, context: Context, frame: pl.DataFrame, errors: Sequence[BaseException]
) -> None:
    """The node raised these errors on these rows of its input."""
    rows = (dict(zip(frame.columns, row, strict=True)) for row in to_rows(frame))
    _trap(origin, context, zip(errors, rows, strict=True), origin.failure)


def trap_record(origin: Origin, context: Context, error: ReadError, record: dict[str, Any]) -> None:
    _trap(origin, context, [(error, record)], lambda *_: error)


def _trap(
    origin: Origin,
    context: Context,
    failures: Iterable[tuple[BaseException, dict[str, Any]]],
    example: Callable[[dict[str, Any], BaseException], ScaldbookError],
) -> None:
    tally, rejects, step = context.tally, context.rejects, _encodable(origin.label)
    lines = []
    for error, row in failures:
        key = origin.number, type(error).__name__
        tally.trapped[key] += 1
        if key not in tally.examples:
            tally.examples[key] = example(row, error)
        if rejects is not None:
            lines.append((origin.number, step, _encodable(described(error)), _as_json(row)))
    if rejects is not None:
        rejects.append(pl.DataFrame(lines, NO_REJECTS.schema, orient="row"))
        if len(rejects) > _MOST_PIECES:
            rejects[:] = [pl.concat([rejects[0], pl.concat(rejects[1:], rechunk=True)])]


def _as_json(row: Mapping[str, Any]) -> str:
    shown = {name: _masked(_plain(row[field])) for field, name in shown_names(row).items()}
    return _encodable(json.dumps(shown, ensure_ascii=False))


def _plain(value: object) -> object:
    try:
        return plain(value)
    except (TypeError, RecursionError):
        return repr(value)


def _masked(value: object) -> object:
    """Without known secrets. Other text stays as it is, so that the row can be mended and used."""
    match value:
        case str() if is_exposed_in(value.encode(errors="replace")):
            return redacted(value)
        case list():
            return list(map(_masked, value))
        case dict():
            return {_masked(key): _masked(each) for key, each in value.items()}
    return value


def _encodable(text: str) -> str:
    """A lone surrogate becomes the escape that JSON has for it."""
    return text.encode(errors="backslashreplace").decode()


def rejects_of(numbers: Sequence[int], batches: Batches, context: Context) -> Batches:
    """What one trap writes, given the nodes that it covers."""
    return (pick(batch.filter(pl.col("number").is_in(numbers)), TRAP_FIELDS) for batch in batches)


def by_batch(
    origin: Origin, context: Context, frame: pl.DataFrame, compute: Compute
) -> pl.DataFrame:
    """`compute` of the frame. A trap takes each row on which it fails when given that row alone."""
    if not origin.trapped:
        return compute(frame)
    rows = pl.int_range(frame.height, dtype=pl.UInt32, eager=True)
    return _isolating(origin, context, frame, rows.reshape((-1, 1)).arr.to_list(), compute)


def by_group(
    node: Aggregate | Groups, context: Context, frame: pl.DataFrame, compute: Compute
) -> pl.DataFrame:
    """`compute` of a frame of the node's input. A trap takes all of a group on which it fails."""
    if not node.calls_users:
        return compute(frame)
    if node.origin.trapped:
        return _isolating(node.origin, context, frame, rows_by_group(node, frame), compute)
    try:
        return compute(frame)
    except StepError as error:
        key = {name: value for name, value in error.clues.row.items() if name in node.keys}
        if len(key) == len(node.keys):
            group = frame.filter(matching(frame, key))
            if group.estimated_size() <= _MOST_GROUP_BYTES:
                error.clues.group = group
        raise


def _isolating(
    origin: Origin, context: Context, frame: pl.DataFrame, units: pl.Series, compute: Compute
) -> pl.DataFrame:
    """Halves the units, which are lists of row numbers, until those that fail stand alone."""

    def results(some: pl.Series) -> Iterator[pl.DataFrame]:
        part, counters = frame[items_of(some)[0]], context.tally.counters
        before, calls = dict(counters), context.tally.calls.copy()
        try:
            yield compute(part)
            return
        except StepError as error:
            if not part.height:
                raise
            if len(some) == 1:
                return _trap_rows(origin, context, part, [error.__cause__ or error] * len(part))
        counters.clear()  # The halves will count again.
        counters.update(before)
        context.tally.calls = calls
        yield from results(some[: len(some) // 2])
        yield from results(some[len(some) // 2 :])

    if not frame.height:
        return compute(frame)
    if parts := list(results(units)):
        return concat_frames(parts)
    return compute(frame.clear()).clear()

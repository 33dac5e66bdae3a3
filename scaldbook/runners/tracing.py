"""From a step's failure back to the row that caused it.

A run carries only the fields that it needs. So one more task reads the stretch of the source that
the failed one had reached, with every field, and finds the row. It never calls the failed function.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import polars as pl

from scaldbook.engine.batch import Batch
from scaldbook.engine.context import Batches, Context, whole
from scaldbook.engine.endings import Pieces
from scaldbook.engine.reading import Reading
from scaldbook.engine.rows import run_steps
from scaldbook.errors import ScaldbookError, StepError, described
from scaldbook.formats.base import RereadError
from scaldbook.plan.barriers import Keep
from scaldbook.plan.fields import Fields, shown_names
from scaldbook.plan.graph import walk
from scaldbook.plan.loops import unfinished
from scaldbook.plan.nodes import Debug, Node, PerRow, Read, Union, Write
from scaldbook.plan.origin import Clues, Position
from scaldbook.plan.traps import under_trap
from scaldbook.runners.dataflow import Dataflow
from scaldbook.runners.held import Held
from scaldbook.runners.lanes import Lane
from scaldbook.runners.witnesses import Rereads, Witness, limits_after
from scaldbook.values.codec import to_column
from scaldbook.values.equality import matching
from scaldbook.values.frames import compacted, frame_of


def trace(error: StepError, flow: Dataflow) -> None:
    """Gives the error a witness and, if it can be found, its row with every field."""
    clues, ledger = error.clues, flow.stages.ledger
    if not isinstance(clues, Clues) or clues.number < 0:
        return
    failed = ledger.written[clues.number]
    start, frame, rereads = failed.inputs[0], clues.group, _rereads(flow)
    # The error itself matters more than anything that keeps us from adding to it.
    with suppress(ScaldbookError, RereadError, TypeError, ValueError):
        if isinstance(failed, PerRow) and clues.row:
            frame = frame_of({name: to_column([value]) for name, value in clues.row.items()}, 1)
            if clues.position and (found := _found(failed, clues.position, clues, flow, rereads)):
                start, frame, row = found
                error.show({name: row[field] for field, name in shown_names(row).items()})
    with suppress(ScaldbookError):
        if frame is not None and not unfinished([failed])[failed]:  # An edit changes later rounds.
            cause, limit = described(error.__cause__ or error), limits_after(ledger.written)[failed]
            witness = Witness.of(frame, start, failed, cause, limit, rereads)
            error.clues = Clues(clues.number, {}, witness=witness)


def _rereads(flow: Dataflow) -> Rereads:
    """A source that gained fields is left out, since a preview keeps to those of its plan."""
    ledger, note = flow.stages.ledger, " ".join(flow.stages.notes)
    found = {}
    for read in ledger.readers:
        written = ledger.written[read.origin.number]
        if not isinstance(written, Read):  # A cache or a snapshot.
            continue
        first, last = written.source, read.source
        if last.token != first.token and last.fields == first.fields:
            found[first.token] = last, note
    return found


def _found(
    failed: Node, position: Position, clues: Clues, flow: Dataflow, rereads: Rereads
) -> tuple[Node, pl.DataFrame, dict[str, object]] | None:
    """The source, its row, and what the failed step took for that row. It adds to `rereads`."""
    stages, ledger = flow.stages, flow.stages.ledger
    read = ledger.readers[position.reader]
    source = ledger.written[read.origin.number]
    if (steps := _steps_between(source, failed.input)) is None:
        return None
    stages.backend.share(steps)
    while True:
        if not (lane := _whole_rows(read, source.fields, position.split, flow)):
            return None
        search = partial(_search, steps, position.rows, clues.row)
        try:
            (finished,) = stages.rehearse([lane], [search], flow.most_bytes, "find the row")
        except RereadError as reread:  # A field that the run did not read has a wider type.
            if reread.source.fields == source.fields:
                rereads[reread.token] = reread.source, reread.note
            read = replace(read, source=reread.source)
            continue
        if finished.report.result is None:
            return None
        origin_row, taken = finished.report.result
        return source, origin_row, Batch.of(taken).row(0)


def _whole_rows(read: Read, fields: Fields, place: int, flow: Dataflow) -> Lane | None:
    """The split at this place or, of held rows, the lane, with all these fields."""
    if isinstance(read.source, Held):
        lanes = [Lane(lane.size, refs=lane.refs) for lane in flow.lanes(read, [])]
    else:
        wide = flow.lanes(replace(read, request=replace(read.request, fields=fields)), [])
        splits = (split for lane in wide for split in lane.splits)
        lanes = [Lane(x.size, splits=(Reading(read.origin, 0, 0, x),)) for x in splits]
    return lanes[place] if place < len(lanes) else None


def _steps_between(source: Node, last: Node) -> list[PerRow] | None:
    """The per-row steps on a way from one node to another, set to skip the rows that they fail."""
    ways: dict[Node, list[PerRow]] = {source: []}
    for node in walk([last]):
        before = next((ways[given] for given in node.inputs if given in ways), None)
        if before is not None and isinstance(node, PerRow | Union | Debug | Write | Keep):
            ways[node] = [*before, node] if isinstance(node, PerRow) else before
    return list(map(under_trap, ways[last])) if last in ways else None


def _search(
    steps: Sequence[PerRow], rows: range, row: dict[str, object], batches: Batches, context: Context
) -> Pieces[tuple[pl.DataFrame, pl.DataFrame] | None]:
    """Halves the stretch until one row is left, from which the steps make the failed row."""

    def made_from(frame: pl.DataFrame) -> pl.DataFrame:
        for step in steps:
            frame = whole(run_steps(step, iter([frame]), Context(context.compile)))
        with suppress(TypeError, ValueError):  # Values that do not compare find nothing.
            return frame.filter(matching(frame, row))
        return frame.clear()

    pieces, done = [], 0
    for batch in batches:
        start = max(0, rows.start - done)
        pieces.append(batch[start : rows.stop - done] if start < batch.height else batch.clear())
        if (done := done + batch.height) >= rows.stop:
            break
    frame = whole(pieces)
    while frame.height > 1:
        half = frame.height // 2
        frame = frame[:half] if made_from(frame[:half]).height else frame[half:]
    taken = made_from(frame).head(1)
    yield from ()
    return (compacted(frame), compacted(taken)) if taken.height else None

"""A full run on any backend: plan, run the stages, then commit the sinks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import polars as pl

from scaldbook.engine.traps import rejects_of
from scaldbook.errors import ClusterError, ScaldbookError, StepError
from scaldbook.formats.base import RereadError, Source, one_listing
from scaldbook.formats.store.tap import StoreSink
from scaldbook.plan.barriers import Keep
from scaldbook.plan.graph import consumers, walk
from scaldbook.plan.loops import refuse_unfinished, unfinished
from scaldbook.plan.nodes import Node, Read, Write
from scaldbook.planner import optimize
from scaldbook.planner.rewrite import Readers, everywhere, is_shared
from scaldbook.runners import rereads, streams
from scaldbook.runners.backend import Backend, LostRowsError
from scaldbook.runners.dataflow import Dataflow
from scaldbook.runners.keeping.caches import Caches
from scaldbook.runners.keeping.keeper import Keeper
from scaldbook.runners.lanes import Lanes
from scaldbook.runners.ledger import Ledger, Unwanted
from scaldbook.runners.outcome import Outcome, Progress
from scaldbook.runners.output import OnStaging, Output, Staging
from scaldbook.runners.run import Run
from scaldbook.runners.stages import Stages
from scaldbook.runners.tracing import trace
from scaldbook.runners.walker import Route, Walker

Gather = Callable[[Dataflow, Lanes], pl.DataFrame]

_PARTITIONS_FOR_A_TASK = 8  # A task's memory: up to two partitions, and what it makes of them.
_MOST_LOSSES = 3


def stream(
    run: Run, backend: Backend, caches: Caches | None = None
) -> tuple[Iterator[pl.DataFrame], Outcome]:
    """A run that collects one root, whose frames stay stored until they are asked for."""
    gathered: list[Iterator[pl.DataFrame]] = []

    def gather(flow: Dataflow, lanes: Lanes) -> pl.DataFrame:
        gathered[:] = [flow.frames(lanes)]
        return pl.DataFrame()

    outcome = execute(run, backend, gather=gather, caches=caches)
    return gathered[0], outcome


def execute(
    run: Run,
    backend: Backend,
    on_progress: Callable[[Progress], None] | None = None,
    on_staging: OnStaging = lambda _: None,
    gather: Gather = Dataflow.collect,
    caches: Caches | None = None,
) -> Outcome:
    if not any(isinstance(sink, StoreSink) for sink in run.sinks):
        return _executed(run, backend, on_progress, on_staging, gather, caches)
    with streams.Summing(run) as summing:
        outcome = _executed(summing.run, backend, on_progress, on_staging, gather, caches)
        return summing.reported(outcome)


def _executed(
    run: Run,
    backend: Backend,
    on_progress: Callable[[Progress], None] | None,
    on_staging: OnStaging,
    gather: Gather,
    caches: Caches | None,
) -> Outcome:
    """Starts again, with a note, if a source has wider types than it seemed to or rows are lost."""
    ledger = Ledger(run.roots)
    refuse_unfinished(ledger.roots)
    roots: Sequence[Node] = ledger.roots
    notes: list[str] = []
    losses, widened = 0, list[RereadError]()
    while True:
        stages = Stages(backend, run.settings.compile, on_progress, tuple(notes), ledger)
        affordable = max(1, backend.task_bytes // _PARTITIONS_FOR_A_TASK)
        flow = Dataflow(stages, min(run.settings.partition_bytes, affordable), run.room)
        keeper = Keeper(flow, caches, tuple(widened))
        try:
            return _attempt(roots, keeper, on_staging, gather)
        except LostRowsError as lost:
            keeper.forget()
            if (losses := losses + 1) > _MOST_LOSSES:
                raise ClusterError(
                    f"The run lost rows {losses} times, and the last time {lost}. "
                    "The cluster loses nodes faster than the run can finish."
                ) from None
            notes.append(f"The run started again: rows were lost with a node, and {lost}.")
        except RereadError as reread:
            notes.append(reread.note)
            widened.append(RereadError(*reread.args))
            roots = rereads.reread(roots, reread)
        except ScaldbookError as error:
            for note in notes:  # A field that turned out to be text is the likely cause.
                error.add_note(note)
            raise


def _attempt(
    roots: Sequence[Node], keeper: Keeper, on_staging: OnStaging, gather: Gather
) -> Outcome:
    flow = keeper.flow
    with one_listing(), ExitStack() as pins:
        roots = keeper.served(roots)
        sources = {node.source.token: node.source for node in walk(roots) if isinstance(node, Read)}
        pinned = {token: pins.enter_context(source.pinned()) for token, source in sources.items()}
        plan = optimize(_reading(roots, pinned))
        flow.stages.ledger.follow(plan)
        rereads.check_guesses(plan)
        try:
            outcome = execute_plan(plan, flow, on_staging, gather, keeper)
        except BaseException as error:
            flow.stages.backend.discard()
            if isinstance(error, StepError):
                trace(error, flow)
            raise
        notes = (*outcome.progress.notes, *rereads.notes_on_reading(plan))
    return replace(outcome, progress=replace(outcome.progress, notes=notes))


def _reading(roots: Sequence[Node], sources: Mapping[str, Source]) -> Sequence[Node]:
    """The plan, with these sources in place of those that have the tokens."""

    def swap(node: Node, _: Readers) -> Node | None:
        if (
            isinstance(node, Read)
            and sources.get(node.source.token, node.source) is not node.source
        ):
            return replace(node, source=sources[node.source.token])
        return None

    return everywhere(swap)(roots)


def execute_plan(
    roots: Sequence[Node],
    flow: Dataflow,
    on_staging: OnStaging = lambda _: None,
    gather: Gather = Dataflow.collect,
    keeper: Keeper | None = None,
) -> Outcome:
    """Runs the nodes as they are."""
    stages, ledger, readers = flow.stages, flow.stages.ledger, consumers(roots)
    stages.backend.share(list(readers))
    keeper = keeper or Keeper(flow)
    walker = Walker(flow, Route(_keeps_first(roots, readers), roots))
    take, unchecked = walker.take, dict(ledger.covers)

    def check_traps() -> None:
        """A trap that took too much fails the job as soon as the nodes that it covers have run."""
        if not (pending := walker.pending()).isdisjoint(keeper.awaited):
            return
        for trap in [trap for trap, covered in unchecked.items() if pending.isdisjoint(covered)]:
            del unchecked[trap]
            ledger.check(trap, stages.tally)

    with Staging(on_staging) as staging:
        outputs = {root: Output(root, staging) for root in roots if isinstance(root, Write)}
        traps = {trap: Output(trap, staging) for trap in ledger.traps_to_write}
        while walker.to_come:
            keeper.began(node := walker.advance())
            if isinstance(node, Keep):
                walker.lanes[node] = keeper.kept(node, walker.lanes[node], staging)
            elif walker.hold_if_shared(node):
                keeper.settle()
            if isinstance(node, Write) and node in outputs:
                outputs[node].stage(flow, take(node))
            if unchecked:
                check_traps()
        collected = tuple(gather(flow, take(root)) for root in roots if root not in outputs)
        check_traps()
        for trap, output in traps.items():
            its_own = partial(rejects_of, ledger.covers[trap])
            output.stage(flow, [lane.then(its_own, "trap") for lane in flow.hold(stages.rejects)])
        caught = [output.commit() for output in traps.values()]  # No output shows without its trap.
        written = [o.commit() for root, o in outputs.items() if not isinstance(root.sink, Unwanted)]
    progress = replace(stages.progress(), fraction=1.0)
    return Outcome(
        collected, (*written, *caught), progress, ledger.debugged(stages.tally, stages.peeked)
    )


def _keeps_first(roots: Sequence[Node], readers: Readers) -> list[Node]:
    """Before a cache, each shared node's work is done apart, so counters can be put down to it."""
    if not (keeps := [node for node in readers if isinstance(node, Keep)]):
        return list(readers)
    in_loops = unfinished(keeps)
    ends = [node for node in in_loops if node in keeps or is_shared(node, readers)]
    return walk([*(node for node in ends if not in_loops[node]), *roots])

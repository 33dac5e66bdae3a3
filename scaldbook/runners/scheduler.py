"""A full run on any backend: plan, run the stages, then commit the sinks."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import count

from scaldbook.engine.reading import Reading
from scaldbook.engine.task import counted
from scaldbook.engine.traps import rejects_of
from scaldbook.errors import ScaldbookError, StepError
from scaldbook.formats.base import RereadError, Source
from scaldbook.plan.graph import consumers, walk
from scaldbook.plan.nodes import Node, PerRow, Read, Write
from scaldbook.planner import optimize
from scaldbook.planner.rewrite import Readers, everywhere, is_shared
from scaldbook.runners.backend import Backend
from scaldbook.runners.dataflow import Dataflow, Lanes
from scaldbook.runners.ledger import Ledger, Unwanted, is_measured
from scaldbook.runners.outcome import Outcome, Progress
from scaldbook.runners.output import OnStaging, Output, Staging
from scaldbook.runners.run import Run
from scaldbook.runners.stages import Stages
from scaldbook.runners.tracing import trace


def execute(
    run: Run,
    backend: Backend,
    on_progress: Callable[[Progress], None] = lambda _: None,
    on_staging: OnStaging = lambda _: None,
) -> Outcome:
    """Starts again, with a note, when a source turns out to have wider types than it seemed to."""
    ledger = Ledger(run.roots)
    roots: Sequence[Node] = ledger.roots
    notes: list[str] = []
    while True:
        stages = Stages(backend, run.settings.compile, on_progress, tuple(notes), ledger)
        try:
            return _attempt(roots, Dataflow(stages, run.settings.partition_bytes), on_staging)
        except RereadError as reread:
            notes.append(reread.note)
            roots = _reading(roots, {reread.token: reread.source})
        except ScaldbookError as error:
            for note in notes:  # A field that turned out to be text is the likely cause.
                error.add_note(note)
            raise


def _attempt(roots: Sequence[Node], flow: Dataflow, on_staging: OnStaging) -> Outcome:
    sources = {node.source.token: node.source for node in walk(roots) if isinstance(node, Read)}
    with ExitStack() as pins:
        pinned = {token: pins.enter_context(source.pinned()) for token, source in sources.items()}
        try:
            return execute_plan(optimize(_reading(roots, pinned)), flow, on_staging)
        except StepError as error:
            trace(error, flow)
            raise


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
    roots: Sequence[Node], flow: Dataflow, on_staging: OnStaging = lambda _: None
) -> Outcome:
    """Runs the nodes as they are. A shared one is computed once and held until its last use."""
    stages, ledger, readers = flow.stages, flow.stages.ledger, consumers(roots)
    stages.backend.share(list(readers))
    uses = {node: len(its_readers) for node, its_readers in readers.items()}
    lanes: dict[Node, Lanes] = {}
    to_come, unchecked = list(readers), dict(ledger.covers)

    def take(node: Node) -> Lanes:
        uses[node] -= 1
        return lanes[node] if uses[node] else lanes.pop(node)

    def check_traps() -> None:
        """A trap that took too much fails the job as soon as the nodes that it covers have run."""
        pending = set().union(*map(_numbers, to_come))
        pending.update(*(lane.numbers for waiting in lanes.values() for lane in waiting))
        for trap in [trap for trap, covered in unchecked.items() if pending.isdisjoint(covered)]:
            del unchecked[trap]
            ledger.check(trap, stages.tally)

    with Staging(on_staging) as staging:
        outputs = {root: Output(root, staging) for root in roots if isinstance(root, Write)}
        traps = {trap: Output(trap, staging) for trap in ledger.traps_to_write}
        while to_come:
            node = to_come.pop(0)
            lanes[node] = _lanes(flow, node, [take(source) for source in node.inputs])
            if is_shared(node, readers):
                lanes[node] = flow.hold(lanes[node])
            if isinstance(node, Write) and node in outputs:
                outputs[node].stage(flow, take(node))
            if unchecked:
                check_traps()
        collected = tuple(flow.collect(take(root)) for root in roots if root not in outputs)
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


def _lanes(flow: Dataflow, node: Node, inputs: Sequence[Lanes]) -> Lanes:
    """The node's lanes, set to count its rows."""
    numbers = _numbers(node)
    if not numbers:
        return flow.lanes(node, inputs)

    def marked(lanes: Lanes) -> Lanes:
        return [replace(lane, numbers=lane.numbers | numbers) for lane in lanes]

    lanes = marked(flow.lanes(node, list(map(marked, inputs))))
    if isinstance(node, Read):
        readers, index = flow.stages.ledger.readers, count()
        reading = partial(Reading, node.origin, len(readers))
        readers.append(node)
        return [replace(x, splits=tuple(reading(next(index), s) for s in x.splits)) for x in lanes]
    if is_measured(node) and not isinstance(node, PerRow):
        return [lane.then(partial(counted, node.origin.number)) for lane in lanes]
    return lanes


def _numbers(node: Node) -> frozenset[int]:
    """The nodes, as they were written, that this one computes."""
    steps = node.steps if isinstance(node, PerRow) else ()
    return frozenset({node.origin.number, *(step.origin.number for step in steps)} - {-1})

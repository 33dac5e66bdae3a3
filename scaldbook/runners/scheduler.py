"""A full run on any backend: plan, run the stages, then commit the sinks."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from scaldbook.engine import endings, spread
from scaldbook.errors import ScaldbookError
from scaldbook.formats import base
from scaldbook.plan.fields import Fields, visible
from scaldbook.plan.graph import consumers
from scaldbook.plan.nodes import Node, Read, Write
from scaldbook.planner import optimize
from scaldbook.planner.rewrite import Readers, everywhere, is_shared
from scaldbook.runners.backend import Backend
from scaldbook.runners.dataflow import Dataflow, Lanes
from scaldbook.runners.outcome import Outcome, Progress, Written
from scaldbook.runners.run import Run
from scaldbook.runners.stages import Stages
from scaldbook.values.codec import to_column, to_values
from scaldbook.values.merge import concat_frames


def execute(
    run: Run, backend: Backend, on_progress: Callable[[Progress], None] = lambda _: None
) -> Outcome:
    """Starts again, with a note, when a source turns out to have wider types than it seemed to."""
    roots: Sequence[Node] = run.roots
    notes: list[str] = []
    while True:
        stages = Stages(backend, run.settings.compile, on_progress, tuple(notes))
        try:
            return execute_plan(optimize(roots), Dataflow(stages, run.settings.partition_bytes))
        except base.RereadError as reread:
            notes.append(reread.note)
            roots = everywhere(partial(_reread, reread))(roots)
        except ScaldbookError as error:
            for note in notes:  # A field that turned out to be text is the likely cause.
                error.add_note(note)
            raise


def _reread(reread: base.RereadError, node: Node, readers: Readers) -> Node | None:
    if isinstance(node, Read) and node.source.token == reread.token:
        return replace(node, source=reread.source)
    return None


def execute_plan(roots: Sequence[Node], flow: Dataflow) -> Outcome:
    """Runs the nodes as they are. A shared one is computed once and held until its last use."""
    readers = consumers(roots)
    flow.stages.backend.share(list(readers))
    uses = {node: len(its_readers) for node, its_readers in readers.items()}
    lanes: dict[Node, Lanes] = {}

    def take(node: Node) -> Lanes:
        uses[node] -= 1
        return lanes[node] if uses[node] else lanes.pop(node)

    with ExitStack() as undo:
        outputs = {root: _Output(root, undo) for root in roots if isinstance(root, Write)}
        for node in readers:
            lanes[node] = flow.lanes(node, [take(source) for source in node.inputs])
            if is_shared(node, readers):
                lanes[node] = flow.hold(lanes[node])
            if isinstance(node, Write) and node in outputs:
                outputs[node].stage(flow, take(node))
        collected = tuple(flow.collect(take(root)) for root in roots if root not in outputs)
        written = tuple(output.commit() for output in outputs.values())
        undo.pop_all()
    return Outcome(collected, written, replace(flow.stages.progress(), fraction=1.0))


class _Output:
    """A sink's part in a run. It begins before any work, so that a refusal costs nothing."""

    def __init__(self, node: Write, undo: ExitStack) -> None:
        self.node, self.undo, self.committed = node, undo, False
        self.spreads = spread.is_typed(node.fields) and not node.sink.keeps_values
        if not self.spreads:
            self._begin(node.fields)

    def _begin(self, fields: Fields) -> None:
        self.write = self.node.sink.begin(fields)
        self.undo.callback(lambda: self.committed or self.write.abort())

    def _spread(self, flow: Dataflow, lanes: Lanes) -> Lanes:
        """A typed pipe's first value tells what the columns are, unless the sink names them."""
        first, lanes = flow.peek(lanes)
        parts = spread.part_names(to_column(to_values(first.to_series())))
        names = self.node.sink.fields or parts or visible(self.node.fields)
        self._begin(names)
        operation = partial(spread.spread, self.node.origin, names, bool(parts) or len(names) > 1)
        return [lane.then(operation) for lane in lanes]

    def stage(self, flow: Dataflow, lanes: Lanes) -> None:
        if self.spreads:
            lanes = self._spread(flow, lanes)
        writes = [partial(endings.write_part, self.write, index) for index in range(len(lanes))]
        self.reports = [finished.report for finished in flow.run(lanes, writes, 0, "write")]

    def commit(self) -> Written:
        receipts, heads = zip(*(report.result for report in self.reports), strict=True)
        self.write.commit(receipts)
        self.committed = True
        sink, rows = self.node.sink, sum(report.rows for report in self.reports)
        return Written(
            sink.label,
            sink.path,
            rows,
            spread.as_table(concat_frames(heads).head(endings.HEAD_ROWS)),
        )

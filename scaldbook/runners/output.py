"""Writing a sink: begin, stage the parts, commit."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from scaldbook.engine import endings, spread
from scaldbook.formats import base
from scaldbook.plan.fields import Fields, visible
from scaldbook.plan.nodes import TRAP_FIELDS, Trap, Write
from scaldbook.runners.dataflow import Dataflow
from scaldbook.runners.lanes import Lanes
from scaldbook.runners.outcome import Written
from scaldbook.values.codec import to_column, to_values
from scaldbook.values.merge import concat_frames

OnStaging = Callable[[Sequence[base.Write]], None]
"""Told which writes may be aborted, so that another process can do it if this one is killed."""


class Staging(ExitStack):
    """A run's writes. Those that have not committed when it ends are aborted."""

    def __init__(self, announce: OnStaging) -> None:
        super().__init__()
        self._announce = announce
        self._open: dict[int, base.Write] = {}

    def add(self, write: base.Write) -> base.Write:
        self._open[id(write)] = write
        self.callback(lambda: id(write) in self._open and write.abort())
        self._announce(list(self._open.values()))
        return write

    def commit(self, write: base.Write, receipts: Sequence[Any]) -> None:
        self._announce([other for other in self._open.values() if other is not write])
        write.commit(receipts)
        del self._open[id(write)]


class Output:
    """A sink's part in a run. It begins before any work, so that a refusal costs nothing."""

    def __init__(self, node: Write, staging: Staging) -> None:
        self.node, self.staging = node, staging
        fields = TRAP_FIELDS if isinstance(node, Trap) else node.fields
        self.spreads = spread.is_typed(fields) and not node.sink.keeps_values
        if not self.spreads:
            self._begin(fields)

    def _begin(self, fields: Fields) -> None:
        self.write = self.staging.add(self.node.sink.begin(fields))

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
        self.reports = [finished.report for finished in flow.run(lanes, writes, "write")]

    def commit(self) -> Written:
        receipts, heads = zip(*(report.result for report in self.reports), strict=True)
        self.staging.commit(self.write, receipts)
        sink, rows = self.node.sink, sum(report.rows for report in self.reports)
        return Written(
            sink.label,
            sink.path,
            rows,
            spread.as_table(concat_frames(heads).head(endings.HEAD_ROWS)),
        )

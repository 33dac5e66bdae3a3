"""`sum_into` in a batch job: each input is added to a store once, however often the job runs."""

import shutil
import uuid
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from scaldbook.algebra.monoid import Combiner
from scaldbook.engine import aggregate
from scaldbook.engine.blocks import blocks
from scaldbook.formats import base
from scaldbook.formats.file_sink import reporting
from scaldbook.formats.store.database import STAGED, Database
from scaldbook.formats.store.table import Table
from scaldbook.formats.store.tap import SUMS, StoreSink
from scaldbook.plan.nodes import Aggregate, Measure, Node, Write
from scaldbook.runners.outcome import Outcome
from scaldbook.runners.run import Run
from scaldbook.runners.streams.inputs import Unsummed, unsummed
from scaldbook.runners.streams.modes import summed_by
from scaldbook.runners.streams.sums import Sums
from scaldbook.values.frames import from_ipc, to_ipc

_STAGED_BYTES = 2**25


class Summing(ExitStack):
    """Holds the run's stores. In `run`, each takes the states of what it has not had."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run
        self._sinks: dict[str | None, _Adding] = {}

    def __enter__(self) -> "Summing":
        try:
            if any(isinstance(sink, StoreSink) for sink in self.run.sinks):
                self.enter_context(base.one_listing())
                self.run = replace(self.run, roots=tuple(map(self._adding, self.run.roots)))
        except BaseException:
            self.close()
            raise
        return self

    def _adding(self, root: Node) -> Node:
        if not (isinstance(root, Write) and isinstance(root.sink, StoreSink)):
            return root
        database = self.enter_context(Database.to_write(root.sink.folder))
        self.callback(shutil.rmtree, database.folder / STAGED, ignore_errors=True)
        (sums := Sums(node := summed_by(root))).claim(database)
        new = unsummed(root, root.sink, database)
        states: Node = replace(node, inputs=(new.rows,), measures=tuple(_as_states(node)))
        marks, link = [], root.input
        while link is not node:  # Such as a trap, which must cover the new nodes too.
            marks.append(link)
            link = link.input
        for mark in reversed(marks):
            states = mark.over(states)
        self._sinks[root.sink.path] = sink = _Adding(root.sink, database, sums, new)
        return Write(root.origin, (states,), sink)

    def reported(self, outcome: Outcome) -> Outcome:
        """With results in place of states, and a note of what was left out."""
        if not (sinks := self._sinks):
            return outcome
        written = tuple(
            replace(each, head=aggregate.presented(sinks[each.path].sums.node, each.head))
            if each.path in sinks
            else each
            for each in outcome.written
        )
        notes = (*outcome.progress.notes, *filter(None, (s.new.note for s in sinks.values())))
        return replace(outcome, written=written, progress=replace(outcome.progress, notes=notes))


def _as_states(node: Aggregate) -> Iterable[Measure]:
    for measure in node.measures:
        names = aggregate.state_names(measure)
        for name, monoid in zip(names, measure.combiner.monoids, strict=True):
            yield Measure(name, measure.input, Combiner((monoid,)))


class _Adding(base.Sink, base.Write):
    """Tasks get a copy that can only stage. The driver's own commits."""

    def __init__(self, sink: StoreSink, database: Database, sums: Sums, new: Unsummed) -> None:
        self.label, self.token, self.path = sink.label, sink.token, sink.path
        self._staged = database.folder / STAGED
        self._database, self.sums, self.new = database, sums, new

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("label", "token", "path", "_staged")}

    def begin(self, fields: tuple[str, ...]) -> base.Write:
        with reporting(str(self.path)):
            self._staged.mkdir(exist_ok=True)
        return self

    def write_part(self, index: int, batches: Iterable[pl.DataFrame]) -> list[Path]:
        paths = []
        with reporting(str(self.path)):
            for block in filter(len, blocks(batches, _STAGED_BYTES)):
                paths.append(self._staged / uuid.uuid4().hex)
                paths[-1].write_bytes(to_ipc(block))
        return paths

    def commit(self, receipts: Sequence[Any]) -> None:
        table = Table(self._database, SUMS)
        for path in (path for paths in receipts for path in paths):
            self.sums.add(table, from_ipc(path.read_bytes()))
        self._database.mark(self.new.marks, self.new.job)
        self._database.commit()

    def abort(self) -> None:
        shutil.rmtree(self._staged, ignore_errors=True)

"""Running lanes as a wave of tasks, and keeping count."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, count

import polars as pl

from scaldbook.engine.context import Tally
from scaldbook.engine.endings import Ending
from scaldbook.engine.rows import PEEKED_ROWS
from scaldbook.engine.task import Work
from scaldbook.runners.backend import Backend, Finished, Task
from scaldbook.runners.lanes import Lane
from scaldbook.runners.ledger import Ledger
from scaldbook.runners.outcome import Progress, StageProgress, StepCount
from scaldbook.values.merge import concat_frames

_READING_SHARE = 0.8  # Reading and the steps fused with it are most of a typical job.


class Stages:
    def __init__(
        self,
        backend: Backend,
        compile: bool,
        on_progress: Callable[[Progress], None] | None = None,
        notes: tuple[str, ...] = (),
        ledger: Ledger | None = None,
        name: str = "",
    ) -> None:
        """`name` sets its tasks' random draws apart, if one run has several of these."""
        self.backend, self.compile, self.on_progress = backend, compile, on_progress
        self.notes, self.ledger = notes, ledger or Ledger()
        self.tally = Tally()
        self.rejects: list[Lane] = []
        """The trapped rows, if the run writes them."""
        self.peeked: dict[int, pl.DataFrame] = {}
        self.bytes_to_read = 0
        self._bytes_read = 0
        self._stages: list[StageProgress] = []
        self._fraction = 0.0
        self._names = chain([name], (f"{name}#{n}" for n in count(1)))

    def run(
        self,
        lanes: Sequence[Lane],
        endings: Sequence[Ending],
        block_bytes: int,
        verb: str = "",
        watch: Callable[[Finished], None] = lambda _: None,
    ) -> list[Finished]:
        """One task for each lane. `watch` sees each result at once, and they return in order."""
        numbers = {number for lane in lanes for number in lane.numbers}
        traps = self.ledger.traps_to_keep
        trapping = any(not numbers.isdisjoint(self.ledger.covers[trap]) for trap in traps)
        results = self._wave(lanes, endings, block_bytes, verb, self.tally, trapping, watch)
        for finished in results:
            for number, head in finished.report.peeked.items():
                seen = [self.peeked[number]] if number in self.peeked else []
                self.peeked[number] = concat_frames([*seen, head]).head(PEEKED_ROWS)
        return list(map(self._without_rejects, results)) if trapping else results

    def rehearse(
        self, lanes: Sequence[Lane], endings: Sequence[Ending], block_bytes: int, verb: str
    ) -> list[Finished]:
        """`run` for lanes that will run again, so that nothing is counted or trapped twice."""
        return self._wave(lanes, endings, block_bytes, verb, Tally()) if lanes else []

    def _wave(
        self,
        lanes: Sequence[Lane],
        endings: Sequence[Ending],
        block_bytes: int,
        verb: str,
        tally: Tally,
        trapping: bool = False,
        watch: Callable[[Finished], None] = lambda _: None,
    ) -> list[Finished]:
        verbs = [*dict.fromkeys(chain.from_iterable(lane.verbs for lane in lanes)), verb]
        label = " → ".join(filter(None, verbs)) or "gather"
        tasks = [
            Task(
                label,
                self._work(lane, ending, block_bytes, trapping),
                [*lane.refs, *chain(*lane.sides)],
            )
            for lane, ending in zip(lanes, endings, strict=True)
        ]
        numbers = sorted({number for lane in lanes for number in lane.numbers})
        tokens = tuple(self.ledger.written[number].token for number in numbers)
        started, results = time.perf_counter(), []
        self._stages.append(stage := StageProgress(label, 0, len(tasks), 0, 0.0, 0, tokens))
        self._report()
        with closing(self.backend.run(tasks)) as finishing:
            for finished in finishing:
                results.append(finished)
                watch(finished)
                tally.add(finished.report.tally)
                lane = lanes[finished.index]
                self._bytes_read += sum(split.size for split in lane.splits)
                self._stages[-1] = stage = replace(
                    stage,
                    done=len(results),
                    rows=stage.rows + finished.report.rows,
                    seconds=time.perf_counter() - started,
                    bytes=stage.bytes + lane.size,
                )
                self._report()
        return sorted(results, key=lambda finished: finished.index)

    def _work(self, lane: Lane, ending: Ending, block_bytes: int, trapping: bool) -> Work:
        counts = (len(lane.refs), *map(len, lane.sides))
        name = next(self._names)
        return Work(
            lane.splits, counts, lane.operations, ending, self.compile, block_bytes, trapping, name
        )

    def _without_rejects(self, finished: Finished) -> Finished:
        report = finished.report
        if report.sizes[-1] or not self.rejects:
            self.rejects.append(Lane(report.sizes[-1], refs=(finished.outputs[-1],)))
        rest = replace(
            report,
            buckets=report.buckets[:-1],
            heights=report.heights[:-1],
            sizes=report.sizes[:-1],
        )
        return Finished(finished.index, finished.outputs[:-1], rest)

    @property
    def count(self) -> int:
        return len(self._stages)

    def fold(self, start: int, label: str) -> None:
        """Reports the finished stages from this one on as one, as for the rounds of a loop."""
        if folded := self._stages[start:]:
            tasks = sum(stage.total for stage in folded)
            tokens = tuple(dict.fromkeys(chain.from_iterable(stage.tokens for stage in folded)))
            seconds, size = sum(x.seconds for x in folded), sum(x.bytes for x in folded)
            self._stages[start:] = [
                StageProgress(label, tasks, tasks, folded[-1].rows, seconds, size, tokens)
            ]

    def _report(self) -> None:
        if self.on_progress:  # Working it out walks the whole plan.
            self.on_progress(self.progress())

    def progress(self) -> Progress:
        read = min(1.0, self._bytes_read / max(1, self.bytes_to_read))
        waves = sum(stage.done / stage.total for stage in self._stages)
        estimate = _READING_SHARE * read + (1 - _READING_SHARE) * (1 - 0.5**waves)
        self._fraction = max(self._fraction, estimate)
        calls = self.tally.calls
        steps = tuple(
            StepCount(label, calls[label, place, True], calls[label, place, False])
            for label, place, compiled in calls
            if compiled
        )
        return Progress(
            tuple(self._stages),
            steps,
            self._fraction,
            self.notes,
            self.ledger.rows_by_token(self.tally),
            dict(sorted(self.tally.counters.items())),
            self.ledger.trapped(self.tally),
        )

"""Running lanes as a wave of tasks, and keeping count."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain

from scaldbook.engine.context import Tally
from scaldbook.engine.endings import Ending
from scaldbook.engine.task import Work
from scaldbook.runners.backend import Backend, Finished, Task
from scaldbook.runners.lanes import Lane
from scaldbook.runners.outcome import Progress, StageProgress, StepCount

_READING_SHARE = 0.8  # Reading and the steps fused with it are most of a typical job.


class Stages:
    def __init__(
        self,
        backend: Backend,
        compile: bool,
        on_progress: Callable[[Progress], None] = lambda _: None,
        notes: tuple[str, ...] = (),
    ) -> None:
        self.backend, self.compile, self.on_progress = backend, compile, on_progress
        self.notes = notes
        self.tally = Tally()
        self.bytes_to_read = 0
        self._bytes_read = 0
        self._stages: list[StageProgress] = []
        self._fraction = 0.0

    def run(
        self, lanes: Sequence[Lane], endings: Sequence[Ending], outputs: int, verb: str = ""
    ) -> list[Finished]:
        """One task for each lane. The results are in the lanes' order."""
        verbs = [*dict.fromkeys(chain.from_iterable(lane.verbs for lane in lanes)), verb]
        label = " → ".join(filter(None, verbs)) or "gather"
        tasks = [
            Task(label, self._work(lane, ending), [*lane.refs, *chain(*lane.sides)], outputs)
            for lane, ending in zip(lanes, endings, strict=True)
        ]
        started, results = time.perf_counter(), []
        self._stages.append(StageProgress(label, 0, len(tasks), 0, 0.0))
        self.on_progress(self.progress())
        with closing(self.backend.run(tasks)) as finishing:
            for finished in finishing:
                results.append(finished)
                self.tally.add(finished.report.tally)
                self._bytes_read += sum(split.size for split in lanes[finished.index].splits)
                rows, seconds = (
                    self._stages[-1].rows + finished.report.rows,
                    time.perf_counter() - started,
                )
                self._stages[-1] = replace(
                    self._stages[-1], done=len(results), rows=rows, seconds=seconds
                )
                self.on_progress(self.progress())
        return sorted(results, key=lambda finished: finished.index)

    def rehearse(
        self, lanes: Sequence[Lane], endings: Sequence[Ending], outputs: int, verb: str
    ) -> list[Finished]:
        """`run` for lanes that will run again, so that nothing is counted or trapped twice."""
        kept, self.tally = self.tally, Tally()
        try:
            return self.run(lanes, endings, outputs, verb) if lanes else []
        finally:
            self.tally = kept

    def _work(self, lane: Lane, ending: Ending) -> Work:
        counts = (len(lane.refs), *map(len, lane.sides))
        return Work(lane.splits, counts, lane.operations, ending, self.compile)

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
        return Progress(tuple(self._stages), steps, self._fraction, self.notes)

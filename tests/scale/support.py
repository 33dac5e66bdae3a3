"""Runs in this process as on a machine with other slots and little memory, and watches them."""

from scaldbook.engine.blocks import size_of
from scaldbook.runners.backend import Task
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import execute
from scaldbook.runners.spill import Shelf
from scaldbook.values.codec import to_rows


class Watched(LocalBackend):
    """For each wave: the bytes and rows that each task took, and the frames that it gave."""

    def __init__(self, slots=1, spills=False):
        super().__init__(slots=1)
        self.slots = slots
        if spills:
            self._shelf = Shelf(0)
        self.waves, self.largest_frame, self.most_inputs = [], 0, 0

    def run(self, tasks):
        self.waves.append([])
        return super().run([Task(task.name, self._watching(task), task.inputs) for task in tasks])

    def _watching(self, task):
        def work(frames):
            report = yield from task.work(frames)
            self.waves[-1].append((sum(map(size_of, frames)), report.rows, len(report.sizes)))
            self.largest_frame = max([self.largest_frame, *report.sizes])
            self.most_inputs = max(self.most_inputs, len(frames))
            return report

        return work

    @property
    def largest_input(self):
        return max(size for wave in self.waves for size, _, _ in wave)

    def rows_of(self, pipe):
        return to_rows(execute(Run.collecting(pipe.node), self).collected[0])

"""A run's progress, on standard error if that is a terminal, and its report."""

import time
import warnings
from dataclasses import replace
from typing import Self

from tqdm import tqdm

from scaldbook.display.progress import time_left
from scaldbook.display.report import Report, sink_title
from scaldbook.display.text import counted, printable
from scaldbook.runners import ray
from scaldbook.runners.outcome import Outcome, Progress

_POLL_SECONDS = 0.2
_OUTAGE_SECONDS = 120
_LAYOUT = "{percentage:3.0f}% |{bar:20}| {elapsed} {desc}"  # tqdm cuts it to the terminal's width.


class Bar:
    def __enter__(self) -> Self:
        self._bar = tqdm(
            total=1, bar_format=_LAYOUT, disable=None, leave=False, dynamic_ncols=True, miniters=0
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def show(self, progress: Progress, waiting: str = "starting") -> None:
        said = waiting
        if progress.stages:
            stage = progress.stages[-1]
            facts = [f"{stage.done:,}/{stage.total:,} tasks", counted(stage.rows, "row")]
            said = f"{', '.join(filter(None, [time_left(progress), *facts]))}: {stage.label}"
        self._bar.set_description_str(printable(said), refresh=False)
        self._bar.update(progress.fraction - self._bar.n)


def follow(job: "ray.Job", timeout: float | None = None) -> Outcome:
    """Waits as `job.wait` does, but sits out a short loss of contact with the cluster."""
    began = heard = time.monotonic()
    with Bar() as bar:
        while (status := job.status) in ("pending", "running") or not job.record.has_ended():
            now = time.monotonic()
            if status != "failed":
                heard = now
                starting = "waiting for the cluster to start" if job.waiting_for_cluster else status
                bar.show(job.progress, starting)
            elif now - heard > _OUTAGE_SECONDS:
                break
            if timeout and now - began > timeout:
                raise TimeoutError(f"Job {job.id} has not ended after {timeout:g} seconds.")
            time.sleep(_POLL_SECONDS)
    with warnings.catch_warnings(action="ignore"):  # The report has the notes.
        return job.wait().outcome


def print_report(outcome: Outcome) -> None:
    """Without the sinks' rows, which do not belong in a scheduler's log."""
    for sink in outcome.written:
        print(f"{sink_title(sink)}: {counted(sink.rows, 'row')}")
    print(f"\n{Report(replace(outcome, written=()))}", flush=True)

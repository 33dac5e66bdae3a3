"""Where a run stands, and the ordinary output that says so where no widget can."""

import time
from dataclasses import dataclass, field, replace
from typing import Literal

from scaldbook.display.error import ErrorReport
from scaldbook.display.markup import Markup, SideBySide, View, section
from scaldbook.display.progress import ProgressReport
from scaldbook.display.report import Report
from scaldbook.display.text import duration
from scaldbook.dsl.handle import JobHandle
from scaldbook.notebook.job import Intent
from scaldbook.runners.outcome import Outcome, Progress, Written

State = Literal["ready", "waiting", "running", "succeeded", "failed", "cancelled"]


@dataclass(frozen=True)
class Standing:
    number: int = 0
    """How many runs there have been, with this one."""

    state: State = "ready"
    status: str = ""
    seconds: float = 0
    progress: Progress = field(default_factory=Progress)
    job: JobHandle | None = None
    outcome: Outcome | None = None
    error: BaseException | None = None
    is_awaited: bool = False
    """Whether a cell is waiting for the run, and will show its error."""

    is_local: bool = False
    is_stream: bool = False
    scene: View | None = None
    """A stream's figures and result."""

    news: str = ""
    """Its figures every few seconds, for outputs that should not change more often."""

    @property
    def is_busy(self) -> bool:
        return self.state in ("waiting", "running")

    def details(self, paged: Written | None = None) -> View | None:
        """Without the sink that is `paged` beside them."""
        if self.outcome:
            others = (
                sink for sink in self.outcome.written if not paged or sink.label != paged.label
            )
            return Report(replace(self.outcome, written=tuple(others)))
        if self.scene and self.error and not self.is_awaited:
            return SideBySide(ErrorReport(self.error), self.scene)
        if self.scene:
            return self.scene
        if self.error:
            return None if self.is_awaited else ErrorReport(self.error)
        return ProgressReport(self.progress) if self.progress.stages else None


class Summary(View):
    """What a terminal shows in place of the panel, and a notebook that has no kernel."""

    def __init__(self, standing: Standing, intent: Intent | None) -> None:
        job, self._details = standing.job, standing.details()
        if standing.state == "ready" and intent and standing.is_stream:
            self._title = "Preview only"
            self._beside = f"The stream {intent}. %%scald --local runs it until you interrupt it."
        elif standing.state == "ready" and intent:
            self._title = "Preview only"
            self._beside = f"A full run {intent}. %%scald --submit runs it on {intent.where}."
        elif standing.is_busy and standing.is_stream:  # A saved notebook may outlast the stream.
            self._title, self._beside = standing.status, time.strftime("as of %Y-%m-%d %H:%M:%S")
        elif standing.is_busy and job:
            self._title, self._beside = "Submitted", f"%scald_jobs {job.id} shows how it is going."
        else:
            self._title, which = standing.status, f", job {job.id}" if job else ""
            which += " in this process" if standing.is_local else ""
            self._beside = "" if standing.is_busy else duration(standing.seconds) + which

    def markup(self) -> Markup:
        details = self._details.markup() if self._details else None
        return section(self._title, details, beside=self._beside)

    def lines(self) -> list[str]:
        details = self._details.lines() if self._details else []
        heading = f"[{self._title}] {self._beside}".strip()
        return [heading, *details]

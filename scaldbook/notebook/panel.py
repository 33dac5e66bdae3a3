"""The Run on Ray button, and the progress and outcome of the run. `extension/` draws it."""

import threading
import time
from concurrent.futures import Future

import anywidget
from traitlets import Bool, Float, Int, Unicode, observe

from scaldbook.display.error import ErrorReport
from scaldbook.display.markup import View
from scaldbook.display.progress import ProgressReport
from scaldbook.display.report import Report
from scaldbook.display.text import duration
from scaldbook.errors import ClusterError
from scaldbook.notebook.bundled import bundled
from scaldbook.notebook.job import CellJob
from scaldbook.runners.outcome import Outcome, Progress
from scaldbook.runners.ray import JobHandle

_POLL_SECONDS = 0.2


class RunPanel(anywidget.AnyWidget):
    """The page asks for run number `runs + 1`, so two clicks ask for the same run."""

    _esm = bundled("extension/panel.js")
    _css = bundled("extension/panel.css")

    asked = Int(0).tag(sync=True)
    """Set by the page: the number of the run that it wants."""
    asked_to_cancel = Int(0).tag(sync=True)
    """Set by the page: the number of the run that it no longer wants."""

    runs = Int(0).tag(sync=True)
    state = Unicode("ready").tag(sync=True)
    """Or "waiting", "running", "succeeded", "failed" or "cancelled"."""
    has_buttons = Bool(True).tag(sync=True)
    description = Unicode().tag(sync=True)
    status = Unicode().tag(sync=True)
    elapsed = Unicode().tag(sync=True)
    fraction = Float(0).tag(sync=True)
    job_id = Unicode().tag(sync=True)
    details = Unicode().tag(sync=True)
    """HTML, in which the views have escaped the user's text."""

    def __init__(self, job: CellJob, has_buttons: bool = True) -> None:
        super().__init__(description=job.description, has_buttons=has_buttons)
        self._job, self._began, self._shown = job, 0.0, 0.0
        self._report: Future[Report] = Future()

    @property
    def is_busy(self) -> bool:
        return self.state in ("waiting", "running")

    def submit(self) -> None:
        """Starts the job on Ray. A thread follows it, so the kernel is free."""
        self._begin("Submitting")
        try:
            handle = self._job.submit()
        except BaseException as error:
            self._fail(error)
        else:
            self.job_id = handle.id
            threading.Thread(target=self._follow, args=(handle,), daemon=True).start()

    def run_here(self) -> None:
        self._begin("Starting")
        try:
            self._succeed(self._job.run_here(self._advance))
        except BaseException as error:
            self._fail(error)

    def wait(self) -> Report:
        """The latest run's report, once it has ended, or its error."""
        return self._report.result()

    @observe("asked")
    def _on_click(self, _: object) -> None:
        if self.asked > self.runs and not self.is_busy:
            self.submit()

    def _follow(self, handle: JobHandle) -> None:
        try:
            while (status := handle.status) in ("pending", "running"):
                if self.asked_to_cancel == self.runs:
                    handle.cancel()
                elif status == "running":
                    self._advance(handle.progress)
                elif handle.waiting_for_cluster:
                    self._show("waiting", "Waiting for the cluster to start")
                else:
                    self._show("waiting", "Waiting for Ray to start the job")
                time.sleep(_POLL_SECONDS)
            if status == "cancelled":
                report = self._end("cancelled", "Cancelled. Nothing was written.")
                report.set_exception(ClusterError(f"Job {handle.id} was cancelled."))
            elif error := handle.error:
                self._fail(error)
            else:
                self._succeed(Outcome((), handle.written, handle.progress))
        except Exception as error:  # The job's folder is gone, say. The panel must not spin on.
            self._fail(error)

    def _begin(self, status: str) -> None:
        self._report, self._began = Future(), time.monotonic()
        with self.hold_sync():
            self.runs, self.fraction, self.job_id = self.runs + 1, 0.0, ""
            self._show("waiting", status)

    def _advance(self, progress: Progress) -> None:
        if self.state == "running" and time.monotonic() - self._shown < _POLL_SECONDS:
            return  # A run in this process reports every task.
        stages = progress.stages
        with self.hold_sync():
            self.fraction = progress.fraction
            status = f"Running {stages[-1].label}" if stages else "Running"
            self._show("running", status, ProgressReport(progress) if stages else None)

    def _succeed(self, outcome: Outcome) -> None:
        report = Report(outcome)
        self._end("succeeded", "Done", report).set_result(report)

    def _fail(self, error: BaseException) -> None:
        self._end("failed", "Failed", ErrorReport(error)).set_exception(error)

    def _end(self, state: str, status: str, details: View | None = None) -> Future[Report]:
        """Gives this run's future: once the end shows, a click may start another run."""
        report = self._report
        self._show(state, status, details)
        return report

    def _show(self, state: str, status: str, details: View | None = None) -> None:
        self._shown = time.monotonic()
        with self.hold_sync():
            self.elapsed = duration(self._shown - self._began)
            self.details = details.to_html() if details else ""
            self.status, self.state = status, state

    def __repr__(self) -> str:
        """What a terminal shows, and a saved notebook."""
        if not self.has_buttons:
            return self.description
        return f"[Run on Ray] {self.description} With no button here, use %%scald --submit."

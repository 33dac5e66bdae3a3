"""The run panel of a live notebook. `extension/panel.js` draws it."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from uuid import uuid4

import anywidget
from traitlets import Bool, Dict, Unicode

from scaldbook.display.error import ErrorReport
from scaldbook.display.listing import rows_markup
from scaldbook.display.markup import Markup, View, tag
from scaldbook.display.plan import Plan
from scaldbook.display.progress import time_left
from scaldbook.display.text import duration
from scaldbook.dsl.handle import JobHandle
from scaldbook.errors import ScaldbookError, StepError
from scaldbook.notebook.bundled import bundled
from scaldbook.notebook.launch import Launch
from scaldbook.notebook.overhearing import overhear
from scaldbook.notebook.pipes import CellPipes
from scaldbook.notebook.result import ResultTable
from scaldbook.notebook.standing import Standing
from scaldbook.runners.skeleton import SkeletonStep

_LOG_BYTES = 20_000
_LOG_SECONDS = 1.0


class RunPanel(anywidget.AnyWidget):
    """The page sends requests, of which `_on_request` has the list, and draws the traits."""

    _esm = bundled("extension/panel.js")
    _css = bundled("extension/panel.css")

    stand_in_id = Unicode().tag(sync=True)
    plan_key = Unicode().tag(sync=True)
    is_stream = Bool().tag(sync=True)
    intent = Dict().tag(sync=True)
    """What a click would do, and where. It is empty for a job that was attached."""
    further = Dict().tag(sync=True)
    """The offer to preview for longer, and what came of the last one."""
    run = Dict().tag(sync=True)
    """Its `details` are HTML, in which the views have escaped the user's text."""
    job = Dict().tag(sync=True)
    """What changes slowly: the job's id, log and dashboard."""
    result = anywidget.WidgetTrait().tag(sync=True)

    def __init__(
        self,
        launch: Launch,
        plan: Plan[SkeletonStep],
        pipes: CellPipes | None,
        earlier: Sequence[Launch],
    ) -> None:
        """`earlier` has what the same cell started when it last ran."""
        super().__init__(stand_in_id=f"sb-{uuid4().hex}", plan_key=plan.key)
        self.launch, self._plan, self._pipes, self._earlier = launch, plan, pipes, earlier
        self.is_stream = launch.standing.is_stream
        self._pages: set[str] = set()
        self._job_read, self._refreshing = 0.0, threading.Lock()
        self.further = {"looks": 0, "seconds": pipes and pipes.further, "found": ""}
        self._draw_intent()
        launch.listen(self._draw)
        self.on_msg(self._on_message)
        overhear(self, self._on_request)

    def stand_in(self, summary: View) -> View:
        """The output to show just before this one."""
        return _StandIn(summary, self.stand_in_id)

    def close(self) -> None:
        self.launch.let_go()
        self._show_result(None)
        super().close()

    def _on_request(self, request: object) -> None:
        """Each of these may be heard twice, and on any thread."""
        match request:
            case {"ask": "run", "number": int(number)}:
                self.launch.submit(number)
            case {"ask": "cancel", "number": int(number)}:
                self.launch.cancel(number)
            case {"ask": "refresh"}:
                self._refresh()
            case {"ask": "rows", "place": int(place)} if self._pipes and self._pipes.plan:
                self.send({"place": place, "rows": str(rows_markup(self._pipes.plan.steps[place]))})
            case {"ask": "join", "page": str(page)}:
                self._pages.add(page)

    def _on_message(self, _: object, request: object, buffers: object) -> None:
        """A preview waits for its turn on the main thread, where it can be interrupted."""
        if request == {"ask": "look", "number": self.further["looks"] + 1}:
            self._look_further()
        else:
            threading.Thread(target=self._on_request, args=(request,), daemon=True).start()

    def _look_further(self) -> None:
        assert self._pipes
        found = ""
        try:
            preview = self._pipes.look_further()
            if len(self._pages) > 1:  # A page that was reloaded takes no update of an output.
                found = preview.to_html()
        except ScaldbookError as error:
            found = ErrorReport(error).to_html()
        except KeyboardInterrupt:
            pass
        finally:
            looks = self.further["looks"] + 1
            self.further = {"looks": looks, "seconds": self._pipes.further, "found": found}

    def _refresh(self) -> None:
        if self.launch.job:
            with self._refreshing:  # Or a look from before the run ended could be drawn last.
                self.launch.job.refresh()
                self._draw_intent()

    def _draw_intent(self) -> None:
        if self.launch.job:
            intent = self.launch.job.intent()
            going = [each.standing for each in self._earlier if each.standing.is_busy]
            self.intent = {
                "deeds": [deed._asdict() for deed in intent.deeds],
                "where": intent.where,
                "earlier": [standing.job.id for standing in going if standing.job],
            }

    def _draw(self, standing: Standing) -> None:
        if self.comm is None:  # It was closed.
            return
        job, progress = standing.job, standing.progress
        self._read_job(standing)
        is_paged = bool(job and standing.outcome and ResultTable.can_show(job))
        self._show_result(job if is_paged else None)
        details = standing.details(self.result.sink if self.result else None)
        state = "ready" if standing.is_stream else standing.state
        beacon = "" if state == "ready" else self._plan.beacon(progress, state)
        can_rerun = self._pipes and not standing.is_awaited and not standing.is_stream
        self.run = {
            "number": standing.number,
            "state": standing.state,
            "status": standing.status,
            "elapsed": _elapsed(standing),
            "left": time_left(progress) if standing.state == "running" else "",
            "fraction": progress.fraction,
            "is_local": standing.is_local,
            "can_debug": bool(can_rerun and _has_witness(standing.error)),
            "details": (details.to_html() if details else "") + beacon,
        }
        if standing.number and not standing.is_busy:
            self._refresh()

    def _read_job(self, standing: Standing) -> None:
        job, is_fresh = standing.job, time.monotonic() - self._job_read < _LOG_SECONDS
        if job is None:
            self.job = {}
        elif not (is_fresh and standing.is_busy and self.job):
            self._job_read = time.monotonic()
            known: dict[str, Any] = {"id": job.id, "label": job.label}
            with suppress(ScaldbookError, OSError):  # The run's status says what is wrong.
                known["log"] = job.logs(tail=_LOG_BYTES)
                known["dashboard"] = job.dashboard_url
                known["token_file"] = str(job.dashboard_token_file or "")
            self.job = known

    def _show_result(self, job: JobHandle | None) -> None:
        before, self.result = self.result, ResultTable(job) if job else None
        if before:
            before.close()

    def __repr__(self) -> str:
        return "(A live notebook shows the run panel here.)"


def _elapsed(standing: Standing) -> str:
    """A clock that is running shows whole seconds."""
    if standing.is_busy and standing.seconds < 60:
        return f"{int(standing.seconds)} s"
    return duration(standing.seconds)


def _has_witness(error: BaseException | None) -> bool:
    return isinstance(error, StepError) and getattr(error.clues, "witness", None) is not None


class _StandIn(View):
    """It hides the next output until that is a panel, and so Jupyter's "model not found"."""

    _STYLE = Markup(
        ".jp-OutputArea-child:has(.sb-stand-in) + .jp-OutputArea-child:not(:has(.sb-panel))"
        " { display: none; }"
    )

    def __init__(self, summary: View, id: str) -> None:
        self._summary, self._id = summary, id

    def markup(self) -> Markup:
        return self._summary.markup()

    def lines(self) -> list[str]:
        return self._summary.lines()

    def to_html(self) -> str:
        inside = Markup(super().to_html())
        return str(tag("div", tag("style", self._STYLE), inside, css="sb-stand-in", id=self._id))

"""A finished job's rows, a page at a time, and their download. `extension/result.js` draws it."""

import threading
from typing import Any

import anywidget
from traitlets import Dict, Unicode

from scaldbook.display import download
from scaldbook.display.error import ErrorReport
from scaldbook.display.pages import Page, page_of
from scaldbook.dsl.handle import JobHandle
from scaldbook.errors import ScaldbookError
from scaldbook.notebook.bundled import bundled
from scaldbook.notebook.overhearing import overhear


class ResultTable(anywidget.AnyWidget):
    """The rows that a job kept or, if it wrote sinks, that the last of them holds.

    The browser sends an `id` and a `page` number, or none for the file. The answer has that id.
    """

    _esm = bundled("extension/result.js")
    _css = bundled("extension/result.css")

    first_page = Dict().tag(sync=True)
    limits = Unicode(download.LIMITS).tag(sync=True)

    def __init__(self, job: JobHandle) -> None:
        self._job, self.sink = job, job.result
        self._heard: set[str] = set()
        self._reading = threading.Lock()
        super().__init__(first_page=self._page(0)._asdict())
        self.on_msg(lambda _, request, __: self._answer_soon(request))
        overhear(self, self._answer)

    @staticmethod
    def can_show(job: JobHandle) -> bool:
        """Whether the job has rows that can be read back, which those sent to `Null()` cannot."""
        try:
            return bool(job.result.rows and job.page(0, 1).height)
        except (ScaldbookError, OSError):
            return False

    def _answer_soon(self, request: dict[str, Any]) -> None:
        threading.Thread(target=self._answer, args=(request,), daemon=True).start()

    def _answer(self, request: dict[str, Any]) -> None:
        with self._reading:
            if request["id"] in self._heard:  # It was overheard before its turn.
                return
            self._heard.add(request["id"])
            answer, buffers = {"id": request["id"]}, []
            try:
                if "page" in request:
                    answer["page"] = self._page(request["page"])._asdict()
                else:
                    buffers = [download.to_csv(self._job.batches(), self.sink.rows)]
                    answer["file"] = f"result-{self._job.id}.csv"
            except Exception as error:  # The browser waits for an answer, whatever went wrong.
                answer["error"] = ErrorReport(error).to_html()
            self.send(answer, buffers)

    def _page(self, number: int) -> Page:
        return page_of(self.sink, number, self._job.page)

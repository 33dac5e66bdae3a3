"""A finished job's rows, a page at a time, and their download. `extension/result.js` draws it."""

from typing import TYPE_CHECKING

import anywidget
from traitlets import Dict, Int, Unicode, observe

from scaldbook.display import download
from scaldbook.display.error import ErrorReport
from scaldbook.display.markup import View
from scaldbook.display.table import Table
from scaldbook.engine.spread import as_table
from scaldbook.errors import ScaldbookError
from scaldbook.notebook.bundled import bundled

if TYPE_CHECKING:
    from scaldbook.dsl.handle import JobHandle

_PAGE_ROWS = 10


class ResultTable(anywidget.AnyWidget):
    """The rows that a job kept or, if it wrote sinks, that the last of them holds."""

    _esm = bundled("extension/result.js")
    _css = bundled("extension/result.css")

    asked = Int(0).tag(sync=True)
    """Set by the browser: the number of the page that it wants, from 0."""

    page = Dict().tag(sync=True)
    """Its `number`, the `last` number, its `range` in words, and its `html`."""

    limits = Unicode(download.LIMITS).tag(sync=True)

    def __init__(self, job: "JobHandle") -> None:
        super().__init__()
        self._job, self._total = job, job.written[-1].rows
        self._turn()
        self.on_msg(self._download)

    @staticmethod
    def can_show(job: "JobHandle") -> bool:
        """Whether the job has rows that can be read back, which those sent to `Null()` cannot."""
        try:
            return bool(job.written and job.written[-1].rows and job.page(0, 1).height)
        except ScaldbookError:
            return False

    @observe("asked")
    def _turn(self, _: object = None) -> None:
        last = max(0, self._total - 1) // _PAGE_ROWS
        number = min(max(self.asked, 0), last)
        start = number * _PAGE_ROWS
        end = min(start + _PAGE_ROWS, self._total)
        view: View
        try:
            view = Table(as_table(self._job.page(start, _PAGE_ROWS)), 0, _PAGE_ROWS)
        except (ScaldbookError, OSError) as error:  # The output was deleted, say.
            view = ErrorReport(error)
        words = f"{start + 1:,}–{end:,} of {self._total:,}"
        self.page = {"number": number, "last": last, "range": words, "html": view.to_html()}

    def _download(self, _widget: object, request: dict[str, str], _buffers: object) -> None:
        """The request's `id` goes back, so that only the view that asked saves the file."""
        try:
            data = download.to_csv(self._job.batches(), self._total)
        except Exception as error:  # The browser waits for an answer, whatever went wrong.
            self.send({"id": request["id"], "refusal": str(error)})
        else:
            self.send({"id": request["id"], "name": f"result-{self._job.id}.csv"}, [data])

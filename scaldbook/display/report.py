"""What a finished run did."""

from collections.abc import Iterator
from pathlib import Path

from scaldbook.display.markup import Markup, View, section, tag
from scaldbook.display.progress import ProgressReport
from scaldbook.display.table import Table, shown
from scaldbook.display.text import counted, duration, printable
from scaldbook.runners.outcome import Debugged, Outcome, Written

_UNFOLDED_ROWS = 5


class Report(View):
    """`written` has each sink's path, row count and first rows, and `debugged` each debug's.

    `progress` has the stages, `counters` the user's totals, and `trapped` each trap's count.

    >>> Rows([1, 2], "n").write(Null()).run().written[0].rows
    2
    """

    def __init__(self, outcome: Outcome, rows_shown: bool = True) -> None:
        self.written, self.debugged = outcome.written, outcome.debugged
        self.progress, self._rows_shown = outcome.progress, rows_shown
        self.counters, self.trapped = dict(outcome.progress.counters), outcome.progress.trapped

    def markup(self) -> Markup:
        parts = (
            section(title, body.markup() if body else None, beside=beside)
            for title, beside, body in self._parts()
        )
        return tag("div", *parts, css="sb-row")

    def lines(self) -> list[str]:
        return [
            line
            for title, beside, body in self._parts()
            for line in ("", f"{title}: {beside}", *(body.lines() if body else ()))
        ][1:]

    def _parts(self) -> Iterator[tuple[str, str, View | None]]:
        for sink in self.written:
            yield (
                sink_title(sink),
                counted(sink.rows, "row"),
                _head(sink) if self._rows_shown else None,
            )
        for debug in self.debugged:
            unread = debug.omitted and f"; the run did not need {', '.join(debug.omitted)}"
            beside = f"{counted(debug.rows, 'row')}{unread or ''}"
            yield (
                printable(debug.label),
                printable(beside),
                _head(debug) if debug.head.width else None,
            )
        seconds = sum(stage.seconds for stage in self.progress.stages)
        yield "Stages", f"{duration(seconds)} in all", ProgressReport(self.progress)


def _head(part: Written | Debugged) -> Table:
    return Table(shown(part.head), part.rows, _UNFOLDED_ROWS)


def sink_title(sink: Written) -> str:
    if sink.path is None:
        return printable(sink.label[:1].upper() + sink.label[1:])
    folder = "the folder " if Path(sink.path).is_dir() else ""
    return printable(f"Wrote {folder}{sink.path.removeprefix(f'{Path.cwd()}/')}")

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

    def __init__(self, outcome: Outcome) -> None:
        self.written, self.debugged = outcome.written, outcome.debugged
        self.progress = outcome.progress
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
        traps = {trap.label for trap in self.trapped}
        first_trap = len(self.written) - len(self.trapped)  # A sink may have a trap's label.
        for place, sink in enumerate(self.written):
            rows = counted(sink.rows, "row")
            if place >= first_trap and sink.label in traps:
                title = printable(f"Trapped in {_place(sink)}")
                yield title, rows, _head(sink, narrow=True) if sink.rows else None
            else:
                yield sink_title(sink), rows, _head(sink)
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


def _head(part: Written | Debugged, narrow: bool = False) -> Table:
    return Table(shown(part.head), part.rows, _UNFOLDED_ROWS, narrow=narrow)


def sink_title(sink: Written) -> str:
    if sink.path is None:
        return printable(sink.label[:1].upper() + sink.label[1:])
    return printable(f"Wrote {_place(sink)}")


def _place(sink: Written) -> str:
    if sink.path is None:
        return sink.label
    folder = "the folder " if Path(sink.path).is_dir() else ""
    return folder + sink.path.removeprefix(f"{Path.cwd()}/")

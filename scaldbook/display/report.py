"""What a finished run did."""

from pathlib import Path

from scaldbook.display.markup import Markup, View, section, tag
from scaldbook.display.progress import ProgressReport
from scaldbook.display.table import Table
from scaldbook.display.text import counted, duration, printable
from scaldbook.runners.outcome import Outcome, Written

_UNFOLDED_ROWS = 5


class Report(View):
    """`written` has each sink's path, row count and first rows; `progress` has the stages."""

    def __init__(self, outcome: Outcome) -> None:
        self.written, self.progress = outcome.written, outcome.progress

    def markup(self) -> Markup:
        sinks = [
            section(_title(sink), _head(sink).markup(), beside=counted(sink.rows, "row"))
            for sink in self.written
        ]
        stages = section("Stages", ProgressReport(self.progress).markup(), beside=self._time())
        return tag("div", *sinks, stages, css="sb-row")

    def lines(self) -> list[str]:
        lines = []
        for sink in self.written:
            lines += [f"{_title(sink)}: {counted(sink.rows, 'row')}", *_head(sink).lines(), ""]
        return [*lines, f"Stages: {self._time()}", *ProgressReport(self.progress).lines()]

    def _time(self) -> str:
        return f"{duration(sum(stage.seconds for stage in self.progress.stages))} in all"


def _head(sink: Written) -> Table:
    return Table(sink.head, sink.rows, _UNFOLDED_ROWS)


def _title(sink: Written) -> str:
    if sink.path is None:
        return printable(sink.label[:1].upper() + sink.label[1:])
    folder = "the folder " if Path(sink.path).is_dir() else ""
    return printable(f"Wrote {folder}{sink.path.removeprefix(f'{Path.cwd()}/')}")

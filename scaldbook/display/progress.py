"""The stages of a run, while it works and after it."""

from collections.abc import Sequence

from scaldbook.display.markup import Markup, View, joined, tag
from scaldbook.display.notes import notes_lines, notes_markup
from scaldbook.display.table import html_table
from scaldbook.display.text import aligned, cut, duration, printable
from scaldbook.runners.outcome import Progress, StageProgress, StepCount

_LONGEST_LABEL = 72


class ProgressReport(View):
    """The time of each stage, and how many rows each function took as Python."""

    def __init__(self, progress: Progress) -> None:
        self._notes = progress.notes
        tables = [
            [("stage", "tasks", "rows", "time"), *map(_stage_row, progress.stages)],
            [("function", "rows compiled", "rows in Python"), *map(_step_row, progress.steps)],
        ]
        self._tables = [table for table in tables if len(table) > 1]

    def markup(self) -> Markup:
        tables = tag("div", *map(_markup_of, self._tables), css="sb-figures")
        return joined(tables, notes_markup(self._notes))

    def lines(self) -> list[str]:
        tables = (aligned(rows, [False] + [True] * len(rows[0])) for rows in self._tables)
        return [line for table in tables for line in table] + notes_lines(self._notes)


def _stage_row(stage: StageProgress) -> tuple[str, ...]:
    tasks = f"{stage.done:,} of {stage.total:,}"
    return _label(stage.label), tasks, f"{stage.rows:,}", duration(stage.seconds)


def _step_row(count: StepCount) -> tuple[str, ...]:
    return _label(count.step), f"{count.compiled_rows:,}", f"{count.python_rows:,}"


def _label(text: str) -> str:
    return cut(printable(text), _LONGEST_LABEL)


def _markup_of(rows: Sequence[Sequence[str]]) -> Markup:
    def cells(name: str, row: Sequence[str]) -> list[Markup]:
        return [tag(name, row[0]), *(tag(name, text, css="sb-number") for text in row[1:])]

    body = [tag("tr", *cells("td", row)) for row in rows[1:]]
    return html_table(cells("th", rows[0]), body)

"""The stages, counters and traps of a run, while it works and after it."""

from collections.abc import Sequence
from dataclasses import dataclass

from scaldbook.display.markup import Markup, View, joined, only_if_styled, tag
from scaldbook.display.notes import notes_lines, notes_markup
from scaldbook.display.table import html_table
from scaldbook.display.text import aligned, counted, cut, duration, printable
from scaldbook.errors import shown_size
from scaldbook.runners.outcome import Progress, StageProgress, Trapped

_LONGEST_LABEL = 72
_LONGEST_ERROR = 300
_SECONDS_TO_JUDGE, _SHARE_TO_JUDGE = 2, 0.02


def time_left(progress: Progress) -> str:
    """At the pace so far, or nothing while it is too early to tell.

    >>> time_left(Progress((StageProgress("Csv", 1, 4, 10, seconds=40.0),), fraction=0.25))
    'about 2 min left'
    """
    spent, fraction = sum(stage.seconds for stage in progress.stages), progress.fraction
    if spent < _SECONDS_TO_JUDGE or not _SHARE_TO_JUDGE <= fraction < 1:
        return ""
    left = spent * (1 - fraction) / fraction
    if left < 57.5:
        return f"about {5 * max(1, round(left / 5))} s left"
    return f"about {duration(60 * round(left / 60)).removesuffix(' 0 s')} left"


@dataclass(frozen=True)
class _Figures:
    """A label and some numbers in each row. `shares` draws a bar under the labels."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    shares: Sequence[float | None] = ()

    def markup(self) -> Markup:
        def cells(name: str, row: Sequence[str], share: float | None = None) -> Markup:
            bar = None if share is None else tag("span", style=f"width: {share:.0%}")
            first = tag(name, row[0], bar and only_if_styled(bar, css="sb-bar"))
            return tag("tr", first, *(tag(name, text, css="sb-number") for text in row[1:]))

        shares = self.shares or [None] * len(self.rows)
        body = [cells("td", row, share) for row, share in zip(self.rows, shares, strict=True)]
        return html_table([cells("th", self.headers)], body)

    def lines(self) -> list[str]:
        return aligned([self.headers, *self.rows], [False] + [True] * len(self.headers))


class ProgressReport(View):
    """Each stage's tasks, rows, bytes and time; the counters; the traps; the calls in Python."""

    def __init__(self, progress: Progress, running: bool = False) -> None:
        stages = progress.stages
        self._left = time_left(progress) if running else ""
        self._notes = [*map(_trap_note, progress.trapped), *progress.notes]
        tables = [
            _Figures(
                ("stage", "tasks", "bytes in", "rows out", "time"),
                list(map(_stage_row, stages)),
                [s.done / s.total if s.done < s.total else None for s in stages],
            ),
            _Figures(
                ("counter", "value"),
                [(_label(name), f"{value:,}") for name, value in sorted(progress.counters.items())],
            ),
            _Figures(
                ("function", "calls compiled", "in Python"),
                [
                    (_label(count.step), f"{count.compiled_rows:,}", f"{count.python_rows:,}")
                    for count in progress.steps
                ],
            ),
        ]
        self._tables = [table for table in tables if table.rows]

    def markup(self) -> Markup:
        return joined(
            self._left and tag("div", self._left.capitalize(), css="sb-quiet"),
            tag("div", *(table.markup() for table in self._tables), css="sb-figures"),
            notes_markup(self._notes),
        )

    def lines(self) -> list[str]:
        tables = [line for table in self._tables for line in ("", *table.lines())][1:]
        return [*filter(None, [self._left.capitalize()]), *tables, *notes_lines(self._notes)]


def _stage_row(stage: StageProgress) -> tuple[str, ...]:
    tasks = f"{stage.done:,} of {stage.total:,}"
    return (
        _label(stage.label),
        tasks,
        shown_size(stage.bytes),
        f"{stage.rows:,}",
        duration(stage.seconds),
    )


def _trap_note(trap: Trapped) -> str:
    caught = f"The trap `{_label(trap.label)}` caught {counted(trap.rows, 'row')}."
    commonest = f" The commonest error: {cut(trap.commonest, _LONGEST_ERROR)}"
    return caught + commonest if trap.rows else caught


def _label(text: str) -> str:
    return cut(printable(text), _LONGEST_LABEL)

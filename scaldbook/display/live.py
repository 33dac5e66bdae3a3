"""A stream as it stands: its figures, and its result as a table or a chart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from scaldbook.display.chart import Chart
from scaldbook.display.markup import Markup, View, section, tag
from scaldbook.display.notes import notes_lines, notes_markup
from scaldbook.display.text import aligned, rounded
from scaldbook.errors import shown_size
from scaldbook.runners.streams.progress import StreamProgress

_WIDTH, _HEIGHT = 560, 170
_DATA = "#4a8ae0"
_LINE = {"stroke_width": 2, "stroke_linecap": "round", "stroke_linejoin": "round"}


def figures(progress: StreamProgress, has_stopped: bool) -> dict[str, str]:
    """By what each counts. Those that are usually 0 are left out when they are."""
    found = {"row" if progress.rows == 1 else "rows": f"{progress.rows:,}"}
    lag = None if has_stopped else progress.lag
    if not has_stopped:
        found["rows/s"] = rounded(progress.rate) if progress.rate >= 0.1 else "0"
    if lag and lag.unit == "bytes":
        found["behind"] = shown_size(lag.amount)
    elif lag:
        found[f"{lag.unit} behind"] = f"{lag.amount:,}"
    rare = {"late": progress.late, "trapped": progress.trapped, **progress.counters}
    return found | {name: f"{count:,}" for name, count in rare.items() if count}


def in_words(progress: StreamProgress, has_stopped: bool = False) -> str:
    said = ", ".join(f"{amount} {what}" for what, amount in figures(progress, has_stopped).items())
    return f"{said}. {progress.trouble}" if progress.trouble and not has_stopped else said


@dataclass(frozen=True)
class Scene(View):
    progress: StreamProgress
    title: str = ""
    beside: str = ""
    result: View | None = None
    notes: Sequence[str] = ()
    has_stopped: bool = False

    def markup(self) -> Markup:
        shown = figures(self.progress, self.has_stopped).items()
        gauges = (tag("div", tag("b", amount), " ", tag("span", what)) for what, amount in shown)
        return tag(
            "div",
            tag("div", *gauges, css="sb-gauges"),
            notes_markup(filter(None, [] if self.has_stopped else [self.progress.trouble])),
            section(self.title, self.result.markup(), beside=self.beside) if self.result else None,
            notes_markup(self.notes),
        )

    def lines(self) -> list[str]:
        result = [f"{self.title}: {self.beside}", *self.result.lines()] if self.result else []
        return [in_words(self.progress, self.has_stopped), *result, *notes_lines(self.notes)]


class LiveChart(View):
    """Drawn without matplotlib, whose styles are global and so no other thread's to change."""

    def __init__(self, chart: Chart) -> None:
        self._chart, self._values = chart, chart.values()
        known = [value for value in self._values if not math.isnan(value)]
        self._low, self._high = min([0, *known]), max([0, *known])

    def _share(self, value: float) -> float:
        return 0 if math.isnan(value) else abs(value) / (max(self._high, -self._low) or 1)

    def markup(self) -> Markup:
        if not self._values:
            return tag("p", "There is nothing to draw yet.", css="sb-quiet")
        return self._bars() if self._chart.shape == "bar" else self._along_x()

    def _bars(self) -> Markup:
        def row(label: str, amount: str, value: float) -> Markup:
            colour = "#d98200" if value < 0 else _DATA
            style = f"background: {colour}; height: 13px; width: {self._share(value):.1%}"
            return tag(
                "tr", tag("td", label), tag("td", amount), tag("td", tag("div", style=style))
            )

        rows = map(row, self._chart.labels(), self._chart.amounts(), self._values)
        return tag("table", *rows, css="sb-bars")

    def _along_x(self) -> Markup:
        chart, labels = self._chart, self._chart.labels()
        span, places = (self._high - self._low) or 1, self._places()
        points = [
            (x, _HEIGHT * (self._high - y) / span)
            for x, y in zip(places, self._values, strict=True)
        ]
        zero, width = _HEIGHT * self._high / span, _WIDTH / len(points)
        runs = [list(run) for gap, run in groupby(points, lambda p: math.isnan(p[1])) if not gap]
        if chart.shape == "histogram":
            path = "".join(f"M{x:.1f} {zero:.1f}V{y:.1f}" for run in runs for x, y in run)
        else:  # `h0` draws a lone point.
            path = "".join(
                "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in run) + "h0" for run in runs
            )
        pen = {"stroke_width": 0.9 * width} if chart.shape == "histogram" else _LINE
        drawing = tag(
            "svg",
            tag("path", d=f"M0 {zero:.1f}H{_WIDTH}", stroke="gray"),
            tag("path", d=path, fill="none", stroke=_DATA, **pen),
            viewBox=f"0 0 {_WIDTH} {_HEIGHT}",
            role="img",
            aria_label=f"A {chart.shape} chart of {chart.y_title} by {chart.x_title}",
        )
        upright = tag("div", *(tag("span", rounded(y)) for y in (self._high, self._low)))
        along = tag("div", *(tag("span", x) for x in dict.fromkeys([labels[0], labels[-1]])))
        return tag("div", upright, drawing, along, css="sb-axes")

    def _places(self) -> list[float]:
        """Numbers and times go by their distances, and bins and other values evenly."""
        xs = [x for x, _ in self._chart.points]
        if self._chart.shape == "line" and len(xs) > 1 and hasattr(xs[0], "__sub__"):
            return [_WIDTH * float((x - xs[0]) / (xs[-1] - xs[0])) for x in xs]
        return [_WIDTH * (at + 0.5) / len(xs) for at in range(len(xs))]

    def lines(self) -> list[str]:
        return aligned(self._chart.text_rows(), [False, True, False])

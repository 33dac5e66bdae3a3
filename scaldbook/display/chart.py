"""Points as a bar chart, a line or a histogram, drawn by matplotlib."""

import io
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any, Literal

from scaldbook.display.cells import literal, spelled
from scaldbook.display.text import cut, rounded

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

Shape = Literal["bar", "line", "histogram"]

_INK, _DATA = "#76797f", "#4a8ae0"  # Each stands out from white and from black.
_LONGEST_LABEL, _LONGEST_TITLE, _MOST_DOTS, _MOST_NAMED_TICKS = 28, 60, 60, 6
_FIRST_DAY, _LAST_DAY = ((day - date(1970, 1, 1)).days for day in (date(1, 1, 2), date.max))
_LONGEST_BAR = 40
_ROUND = (1, 2, 5, 10)
_MOST_SPELLED_OUT = 10**10
_STYLE: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "grid.alpha": 0.2,
    "svg.fonttype": "none",  # Text stays text, in the viewer's fonts.
    "svg.hashsalt": "scaldbook",
    "text.parse_math": False,
    **dict.fromkeys(["axes.edgecolor", "axes.labelcolor", "grid.color", "text.color"], _INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], _INK),
}


@dataclass(frozen=True)
class Chart:
    shape: Shape
    x_title: str
    y_title: str
    points: Sequence[tuple[Any, Any]]
    step: Any = None
    """If set, each x is the start of a bin this wide."""

    def labels(self) -> list[str]:
        """Of each x. Where text is mixed with other values, it has its quotes."""
        types = {type(x) for x, _ in self.points} - {type(None)}
        spell = literal if str in types and len(types) > 1 else spelled
        return [_shortened(spell(x)) for x, _ in self.points]

    def svg(self) -> str:
        import matplotlib.style
        from matplotlib.figure import Figure

        height = 0.6 + 0.21 * len(self.points) if self.shape == "bar" else 2.7
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # Only from its own font.
            figure = Figure(figsize=(6, max(height, 1.1)), layout="constrained")
            axes = figure.subplots()
            (self._bars if self.shape == "bar" else self._along_x)(axes)
            file = io.StringIO()
            unsaid = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            figure.savefig(file, format="svg", transparent=True, metadata=unsaid)
        _, start, rest = file.getvalue().partition("<svg")
        return start + rest

    def values(self) -> list[float]:
        """NaN draws nothing."""
        return [
            float(y) if y is not None and math.isfinite(y) else math.nan for _, y in self.points
        ]

    def amounts(self) -> list[str]:
        return [_amount(y) for _, y in self.points]

    def text_rows(self) -> list[tuple[str, str, str]]:
        """Each point's label, amount and bar."""
        values = [0 if math.isnan(value) else value for value in self.values()]
        largest = max(map(abs, values), default=0) or 1
        bars = ["█░"[value < 0] * round(abs(value) / largest * _LONGEST_BAR) for value in values]
        return list(zip(self.labels(), self.amounts(), bars, strict=True))

    def _bars(self, axes: "Axes") -> None:
        places = range(len(self.points))
        values = [0 if math.isnan(value) else value for value in self.values()]
        axes.bar_label(axes.barh(places, values, color=_DATA), self.amounts(), padding=3)
        axes.set_yticks(places, self.labels())
        axes.set_ylim(len(places) - 0.4 if places else 1, -0.6)
        axes.margins(x=0.1)
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x")
        axes.set_xlabel(cut(self.y_title, _LONGEST_TITLE))
        self._number(axes.xaxis, [y for _, y in self.points])

    def _along_x(self, axes: "Axes") -> None:
        from matplotlib import dates, ticker

        xs, values = [x for x, _ in self.points], self.values()
        places: Any = xs
        if any(isinstance(x, date) for x in xs):
            zone = getattr(xs[0], "tzinfo", None)
            locator = dates.AutoDateLocator(zone, 3, 8)  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]
        elif all(hasattr(x, "__float__") for x in xs):
            places = list(map(float, xs))
            axes.xaxis.set_major_locator(
                ticker.MaxNLocator(8, steps=_ROUND, integer=_are_whole(xs))
            )
            axes.ticklabel_format(axis="x", useOffset=False, scilimits=(-4, 7))
            if 10**4 <= max(map(abs, places), default=0) < 10**7:  # A year has no comma.
                axes.xaxis.set_major_formatter(_tick)
        else:
            places, gap = range(len(xs)), -(-len(xs) // _MOST_NAMED_TICKS)
            axes.set_xticks(places[::gap], self.labels()[::gap])
        if self.shape == "line":
            dots = None if len(xs) <= _MOST_DOTS else _between_gaps(values)
            axes.plot(places, values, "o-", color=_DATA, lw=1.4, markersize=3, markevery=dots)
        elif xs:
            single = self.step == 1 and _are_whole(xs)
            axes.bar(
                places, values, self.step * 0.94, align="center" if single else "edge", color=_DATA
            )
        if any(isinstance(x, date) for x in xs):  # A margin may pass the last date, 9999-12-31.
            low, high = axes.get_xlim()
            axes.set_xlim(max(low, _FIRST_DAY), min(high, _LAST_DAY))
        axes.grid(axis="y")
        axes.set_xlabel(cut(self.x_title, _LONGEST_TITLE))
        axes.set_ylabel(cut(self.y_title, _LONGEST_LABEL))
        self._number(axes.yaxis, [y for _, y in self.points])

    def _number(self, axis: "Axis", values: Sequence[object]) -> None:
        from matplotlib import ticker

        axis.set_major_locator(ticker.MaxNLocator(7, steps=_ROUND, integer=_are_whole(values)))
        axis.set_major_formatter(_tick)


def _tick(value: float, _: object) -> str:
    return f"{round(value, 12) + 0.0:,.12g}"


def _amount(y: Any) -> str:
    if y is None:
        return "None"
    return f"{y:,}" if isinstance(y, int) and abs(y) < _MOST_SPELLED_OUT else rounded(float(y))


def _shortened(label: str) -> str:
    """It keeps both ends, since paths and URLs tend to start alike."""
    half = _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else cut(label, half) + label[-half:]


def _between_gaps(values: Sequence[float]) -> list[int]:
    """The points that no line reaches."""
    gaps = [True, *map(math.isnan, values), True]
    return [place for place in range(len(values)) if gaps[place] and gaps[place + 2]]


def _are_whole(values: Sequence[object]) -> bool:
    return all(isinstance(value, int) for value in values)

"""`plot`, lowered to aggregates. Only their few rows come here."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any, get_args

import polars as pl

from scaldbook.display.cells import spelled
from scaldbook.display.chart import Chart, Shape
from scaldbook.display.kind import meaning
from scaldbook.display.plot import Plot
from scaldbook.display.text import counted, printable
from scaldbook.dsl import arguments
from scaldbook.dsl.aggregators import Aggregation, Count, Max, Mean, Min, Sum
from scaldbook.dsl.pipe import Pipe
from scaldbook.dsl.plot_bins import bins_between
from scaldbook.dsl.running import Where
from scaldbook.dsl.tap import read_node
from scaldbook.dsl.watch import watching
from scaldbook.errors import PlanError
from scaldbook.formats.rows import RowsSource
from scaldbook.plan.fields import hidden, require
from scaldbook.runners.preview import Sampled, sample_plan
from scaldbook.runners.streams.modes import is_endless
from scaldbook.values.codec import to_rows

_X, _Y, _IS_FLOAT = hidden("plot/x"), hidden("plot/y"), hidden("plot/is float")
_RANK, _TIE = hidden("plot/rank"), hidden("plot/tie")
_USUAL: dict[Shape, int] = {"bar": 20, "line": 200, "histogram": 40}
_MOST: dict[Shape, int] = {"bar": 100, "line": 2000, "histogram": 500}
_LARGEST = 1e300  # An axis adds margins, and must stay finite.
_NOUNS: dict[Shape, str] = {"bar": "bar", "line": "point", "histogram": "bin"}
_OUT_OF_TIME = (
    "The preview ran out of time, so this has only part of the sample. "
    "`configure(preview_seconds=30)` gives it more."
)


def plot(
    pipe: Pipe,
    shape: Shape,
    x: str,
    y: str | Aggregation | None,
    most: int | None,
    on: Where | None,
) -> Plot:
    if shape not in get_args(Shape):
        raise PlanError(
            f'Start with "bar", "line" or "histogram", as in plot("bar", "word"), not {shape!r}.'
        )
    most = _USUAL[shape] if most is None else arguments.count("most", most)
    if not 1 <= most <= _MOST[shape]:
        raise PlanError(
            f"For a {shape} plot, `most` goes from 1 to {_MOST[shape]:,}, not {most:,}."
        )
    if not isinstance(x, str):
        raise PlanError(f"`x` must be the name of a field, not {arguments.shown(x)}.")
    require([x], pipe.fields)
    with watching():  # A cell must not take these pipes for the user's.
        if on or not is_endless(pipe.node):
            return _Plotter(pipe, shape, x, *_measure(shape, y), most, on).plot()
        return _of_stream(pipe, lambda rows: plot(rows, shape, x, y, most, "local"))


def _of_stream(pipe: Pipe, draw: Callable[[Pipe], Plot]) -> Plot:
    """Its rows are plotted as a table, since a plot's own steps need not stream."""

    def of_rows(frame: pl.DataFrame) -> Plot:
        return draw(Pipe(read_node(RowsSource(frame, "stream"), "Rows", pipe.node.origin.place)))

    sampled = sample_plan([pipe.node])[pipe.node]
    if sampled.error:
        raise sampled.error.with_traceback(None) from sampled.error.__cause__
    drawn, sampled = of_rows(sampled.frame), replace(sampled, kind="sampled")
    what = counted(len(drawn.rows), _NOUNS[drawn.chart.shape])
    shown = Plot(drawn.chart, sampled.kind, meaning(sampled, what), drawn.notes)
    shown.of_stream, shown.of_rows = pipe.node, of_rows
    return shown


def _measure(shape: Shape, y: object) -> tuple[Aggregation, str]:
    if y is None:
        return Count(), "rows"
    if isinstance(y, str):
        return (Mean(y), f"mean of {y}") if shape == "line" else (Sum(y), f"sum of {y}")
    if isinstance(y, Aggregation):
        return y, repr(y)
    raise PlanError(f'`y` must be a field or an aggregator such as Mean("n"), not {y!r}.')


@dataclass
class _Plotter:
    pipe: Pipe
    shape: Shape
    x: str
    y: Aggregation
    y_title: str
    most: int
    on: Where | None
    notes: list[str] = field(default_factory=list)
    sampled: Sampled | None = None

    def plot(self) -> Plot:
        chart = self._bars() if self.shape == "bar" else self._along_x()
        for _, value in chart.points:
            if not isinstance(value, Real | Decimal | None):
                raise PlanError(
                    f"A plot needs numbers, but {self.y_title} gave a {type(value).__name__}."
                )
            _check_sizes(value)
        what = counted(len(chart.points), _NOUNS[self.shape])
        if self.sampled is None:
            return Plot(chart, "exact", f"{what} from a full run", self.notes)
        if self.sampled.kind != "exact":
            self.notes.append('To plot all the input, add `on="local"` or `on="ray"`.')
        return Plot(chart, self.sampled.kind, meaning(self.sampled, what), self.notes)

    def _rows(self, pipe: Pipe) -> list[tuple[Any, ...]]:
        pipe = self._named(pipe)
        if self.on is not None:
            return pipe.collect(self.on)
        samples = sample_plan([pipe.node])
        self.sampled = sampled = samples[pipe.node]
        if sampled.error:
            raise sampled.error.with_traceback(None) from sampled.error.__cause__
        late = [_OUT_OF_TIME] * sampled.out_of_time
        self.notes = list(dict.fromkeys([*samples[self.pipe.node].notes, *self.notes, *late]))
        return to_rows(sampled.frame)

    def _grouped(self, pipe: Pipe, key: str) -> Pipe:
        return self._named(pipe.group_by(key).aggregate(**{_Y: self.y}))

    def _named(self, pipe: Pipe) -> Pipe:
        """So that an error names the user's call."""
        return pipe.name(arguments.label("plot", self.shape, self.x))

    def _chart(self, points: list[tuple[Any, ...]], step: object = None, bins: str = "") -> Chart:
        x_title = spelled(self.x) + (bins and f", in bins of {bins}")
        return Chart(self.shape, x_title, printable(self.y_title), points, step)

    def _bars(self) -> Chart:
        ranked = self._grouped(self.pipe, self.x).map(self.x, _TIE, lambda x: str(x))
        ranked = ranked.map(_Y, _RANK, _unless_nan).sort_by(_RANK, _TIE, reverse=[True, False])
        points = self._rows(ranked.limit(self.most + 1).discard(_RANK, _TIE))
        if len(points) > self.most:
            self.notes.append(f"Only the largest {self.most:,} are shown; `most` sets how many.")
        elif any(all(isinstance(x, kind | None) for x, _ in points) for kind in (Real, date)):
            points.sort(key=lambda point: (point[0] is None, point[0]))
        return self._chart(points[: self.most])

    def _along_x(self) -> Chart:
        placed = self.pipe.map(self.x, _X, _if_finite)
        extent = {"rows": Count(), "placed": Count(_X), "low": Min(_X), "high": Max(_X)}
        typed = placed.map(_X, _IS_FLOAT, lambda x: isinstance(x, float))
        summary = typed.group_all().aggregate(**extent, has_floats=Max(_IS_FLOAT))
        ((rows, count, low, high, has_floats),) = self._rows(summary)
        if rows > count:
            left_out = counted(rows - count, "row")
            self.notes.append(
                f"It leaves out {left_out} where `{self.x}` is None, NaN or infinite."
            )
        _check_sizes(low, high)
        if not count:
            return self._chart([])
        placed = placed.filter(_X, lambda x: x is not None)
        if self.shape == "line":
            points = self._rows(self._grouped(placed, _X).sort_by(_X).limit(self.most + 1))
            if len(points) <= self.most:
                return self._chart(points)
        bins = bins_between(float(low) if has_floats else low, high, self.most)
        if bins is None:
            raise PlanError(
                f"`{self.x}` holds {type(low).__name__} values, and only numbers, dates and "
                f'datetimes go into bins. plot("bar", {self.x!r}) shows the largest groups.'
            )
        found = dict(self._rows(self._grouped(placed.map(_X, _X, bins.number), _X)))
        is_all = self.sampled is None or self.sampled.kind == "exact"
        nothing = 0 if is_all and isinstance(self.y, Count) else None  # A sample skips stretches.
        numbers = sorted({*range(bins.number(low), bins.number(high)), *found})
        points = [(bins.start(number), found.get(number, nothing)) for number in numbers]
        return self._chart(points, bins.step, bins.name)


def _check_sizes(*values: Any) -> None:
    for value in values:
        if isinstance(value, int | float) and _LARGEST < abs(value) < math.inf:
            raise PlanError(
                f"A plot has no room for a number past {_LARGEST}. Filter it out first."
            )


def _unless_nan(y: Any) -> Any:
    """NaN would sort as the largest."""
    return None if isinstance(y, float) and math.isnan(y) else y


def _if_finite(x: Any) -> Any:
    return None if isinstance(x, float) and not math.isfinite(x) else x

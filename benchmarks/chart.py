"""The distributed engines' seconds as an SVG dot plot, in colours for light and dark pages."""

from collections.abc import Iterator
from math import ceil, floor, log10

from benchmarks.engines import DAFT, RAY, RAY_DATA, RDD, SPARK
from benchmarks.jobs import JOBS
from benchmarks.results import Results

WIDTH, LEFT, RIGHT, TOP, ROW = 800, 110, 770, 70, 24
INK = "#737d89"
MARKS = (  # Shapes differ as well as colours.
    (RAY, "#e8590c", "M-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0"),
    (DAFT, "#3b82f6", "M-4.5-4.5h9v9h-9z"),
    (SPARK, "#12a184", "M0-6l6 6-6 6-6-6z"),
    (RDD, "#a371f7", "M0-6l6 11h-12z"),
    (RAY_DATA, "#8b949e", "M0 6l6-11h-12z"),
)


def chart(results: Results) -> str:
    rows = {
        job.name: [
            (timing.seconds, _mark(colour, shape, hollow=not timing.runs))
            for engine, colour, shape in reversed(MARKS)
            if (timing := results.timing(engine, job)) and timing.seconds
        ]
        for job in JOBS
    }
    rows = {name: marks for name, marks in rows.items() if marks}
    height = TOP + ROW * len(rows) + 30
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" role="img"'
            f' viewBox="0 0 {WIDTH} {height}" font-family="system-ui, sans-serif" font-size="13"'
            f' fill="{INK}">',
            "<title>Seconds for each job on each distributed engine</title>",
            *_legend(),
            *_plot(rows),
            "</svg>\n",
        ]
    )


def _legend() -> Iterator[str]:
    caption = "Seconds, on a log scale; left is faster. A hollow mark is a job that was stopped."
    yield _text(LEFT, 14, caption)
    x = LEFT + 6
    for engine, colour, shape in MARKS:
        yield _placed(x, 42, _mark(colour, shape))
        yield _text(x + 12, 42, engine.title)
        x += 7 * len(engine.title) + 40


def _plot(rows: dict[str, list[tuple[float, str]]]) -> Iterator[str]:
    logs = [log10(seconds) for marks in rows.values() for seconds, _ in marks] or [0]
    low, high = min(logs) - 0.1, max(logs) + 0.1
    bottom = TOP + ROW * len(rows)

    def x(seconds: float) -> float:
        return LEFT + (RIGHT - LEFT) * (log10(seconds) - low) / (high - low)

    for tick in (n * 10.0**power for power in range(floor(low), ceil(high)) for n in (1, 2, 5)):
        if LEFT <= x(tick) <= RIGHT:
            yield _rule(f"M{x(tick):.1f} {TOP}V{bottom}")
            yield _text(x(tick), bottom + 14, f"{tick:g}", "middle")
    for place, (name, marks) in enumerate(rows.items()):
        y = TOP + ROW * (place + 0.5)
        yield _rule(f"M{LEFT} {y}H{RIGHT}")
        yield _text(LEFT - 10, y, name, "end")
        yield from (_placed(x(seconds), y, mark) for seconds, mark in marks)


def _mark(colour: str, shape: str, *, hollow: bool = False) -> str:
    return f'<path d="{shape}" stroke="{colour}" fill="{"none" if hollow else colour}"/>'


def _placed(x: float, y: float, mark: str) -> str:
    return f'<g transform="translate({x:.1f} {y})">{mark}</g>'


def _rule(path: str) -> str:
    return f'<path d="{path}" stroke="{INK}" stroke-opacity="0.2"/>'


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y + 4.5}" text-anchor="{anchor}">{text}</text>'

"""Putting a run's figures into the docs."""

from pathlib import Path

from benchmarks.chart import chart
from benchmarks.results import Results
from benchmarks.tables import summary

BEGIN, END = "<!-- figures -->", "<!-- /figures -->"


def report(results: Results, page: Path) -> None:
    """Rewrites the page between its markers, and saves the chart and the results beside it."""
    text, picture = page.read_text(encoding="utf-8"), page.with_suffix(".svg")
    before, after = text[: text.index(BEGIN)], text[text.index(END) :]
    figures = f"![Seconds for each job and engine]({picture.name})\n\n{summary(results)}"
    page.write_text(f"{before}{BEGIN}\n\n{figures}\n\n{after}", encoding="utf-8")
    picture.write_text(chart(results), encoding="utf-8")
    results.save(page.with_suffix(".json"))

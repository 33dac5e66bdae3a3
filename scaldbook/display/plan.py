"""A plan as users hold it."""

import json
import secrets
from dataclasses import dataclass, field, replace
from functools import cache
from hashlib import sha256
from typing import Generic, Self, TypeVar

from scaldbook.display.dot import to_dot
from scaldbook.display.listing import listing_lines, listing_markup
from scaldbook.display.marks import Mark, RunState, marks_of
from scaldbook.display.markup import Markup, View, joined, picture, section, source, stylesheet, tag
from scaldbook.display.progress import ProgressReport
from scaldbook.display.stages import stages_of
from scaldbook.display.svg import to_svg
from scaldbook.display.text import counted
from scaldbook.runners.outcome import Progress
from scaldbook.runners.skeleton import SkeletonStep

S_co = TypeVar("S_co", bound=SkeletonStep, covariant=True)

_MOST_STEPS_DRAWN = 150


@dataclass(frozen=True, repr=False)
class Plan(View, Generic[S_co]):
    """A pipe's `steps`, with what its `last_run` reported. It displays as a graph.

    >>> print(Rows([1, 2], "n").filter(lambda n: n > 1).plan())
    Plan: 2 steps in 1 stage
    stage 1
      1. Rows(2 rows)  [2 rows]
      2. filter(lambda n: n > 1)  [2 → 1 row]
           compiled
    """

    steps: tuple[S_co, ...]
    last_run: Progress | None = None
    _lists_the_run: bool = True
    _has_rows: bool = False
    key: str = field(default_factory=lambda: secrets.token_hex(8), compare=False)
    """By which the run panel finds this graph in the page."""

    @property
    def dot(self) -> str:
        """The graph in Graphviz's language.

        >>> Rows([1], "n").plan().dot.split()[:2]
        ['digraph', 'plan']
        """
        return to_dot(self.steps)

    @property
    def svg(self) -> str:
        """The graph as a picture that stands alone.

        >>> "Rows" in Rows([1], "n").plan().svg
        True
        """
        return str(to_svg(self.steps, self._marks()))

    def with_rows(self) -> Self:
        """The same graph, holding each step's first rows. They are then saved with a notebook.

        >>> plan = Rows([("ann", "555-0100")], ["user", "phone"]).discard("phone").plan()
        >>> "555-0100" in plan.to_html(), "555-0100" in plan.with_rows().to_html()
        (False, True)
        """
        return replace(self, _has_rows=True)

    def beacon(self, progress: Progress, state: RunState) -> Markup:
        """Invisible HTML that, once in the page, fills this plan's graph with the progress."""
        marks = json.dumps(marks_of(self.steps, progress, state), separators=(",", ":"))
        return tag(f"{_element()}-beacon", data_plan=self.key, data_marks=marks, hidden="")

    def after(self, progress: Progress) -> Self:
        """The same graph with a run's true counts. In a page, it keeps this one's pan and zoom."""
        return replace(self, last_run=progress, _lists_the_run=False)

    def markup(self) -> Markup:
        run = self._run()
        last_run = section("Last run", run.markup()) if run else None
        return section("Plan", self._graph(), last_run, beside=self._summary())

    def lines(self) -> list[str]:
        run = self._run()
        last_run = ["", "Last run", *run.lines()] if run else []
        return [f"Plan: {self._summary()}", *listing_lines(self.steps, self._marks()), *last_run]

    def _graph(self) -> Markup:
        """An image and a list, which viewer.js brings to life wherever scripts run.

        It is no widget, since JupyterLab shows an error for one whose kernel is gone.
        """
        if len(self.steps) > _MOST_STEPS_DRAWN:
            lines = "\n".join(listing_lines(self.steps, self._marks()))
            return tag("pre", lines, style="max-height: 600px; overflow: auto")
        image = picture(self.svg, f"A plan of {self._summary()}")
        static = tag("div", image, listing_markup(self.steps, self._has_rows), css="sb-static")
        return joined(
            stylesheet("viewer.css"),
            tag(_element(), tag("div", static, css="sb-viewer"), data_plan=self.key),
            tag("script", Markup(f"({source('viewer.js')})('{_element()}')")),
        )

    def _marks(self) -> list[Mark]:
        progress = self.last_run or Progress()
        ended = all(stage.done == stage.total for stage in progress.stages)
        return marks_of(self.steps, progress, "succeeded" if ended else "cancelled")

    def _run(self) -> ProgressReport | None:
        run = self.last_run
        return ProgressReport(run) if run and run.stages and self._lists_the_run else None

    def _summary(self) -> str:
        stages = counted(len(stages_of(self.steps)), "stage")
        return f"{counted(len(self.steps), 'step')} in {stages}"


@cache
def _element() -> str:
    """Named for its script, so that outputs which other versions saved can share the page."""
    return f"sb-plan-{sha256(source('viewer.js').encode()).hexdigest()[:6]}"

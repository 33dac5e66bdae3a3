"""A plan as users hold it."""

from collections.abc import Iterator
from dataclasses import dataclass

from scaldbook.display import captions
from scaldbook.display.dot import to_dot
from scaldbook.display.markup import Markup, View, section, tag
from scaldbook.display.progress import ProgressReport
from scaldbook.display.svg import to_svg
from scaldbook.display.text import counted, printable
from scaldbook.runners.outcome import Progress
from scaldbook.runners.outline import PlanStep

_MOST_STEPS_DRAWN = 100


@dataclass(frozen=True, repr=False)
class Plan(View):
    """A pipe's `steps`, with what its `last_run` reported. It displays as a graph."""

    steps: tuple[PlanStep, ...]
    last_run: Progress | None = None

    @property
    def dot(self) -> str:
        """The graph in Graphviz's language."""
        return to_dot(self.steps)

    @property
    def svg(self) -> str:
        """The graph as a picture that stands alone."""
        return str(to_svg(self.steps))

    def markup(self) -> Markup:
        listing = tag("pre", "\n".join(self._listing()))
        if len(self.steps) > _MOST_STEPS_DRAWN:
            body = [listing]
        else:
            # A viewer that strips styles strips SVG too, and is then left with the listing.
            picture = tag("div", to_svg(self.steps), css="sb-picture", style="display: none")
            body = [picture, tag("div", listing, css="sb-unstyled")]
        run = self._run()
        return section(
            "Plan",
            tag("div", *body, css="sb-plan"),
            section("Last run", run.markup()) if run else None,
            beside=self._summary(),
        )

    def lines(self) -> list[str]:
        run = self._run()
        last_run = ["", "Last run", *run.lines()] if run else []
        return [f"Plan: {self._summary()}", *self._listing(), *last_run]

    def _run(self) -> ProgressReport | None:
        return ProgressReport(self.last_run) if self.last_run and self.last_run.stages else None

    def _summary(self) -> str:
        stages = counted(max(step.stage for step in self.steps), "stage")
        return f"{counted(len(self.steps), 'step')} in {stages}"

    def _listing(self) -> Iterator[str]:
        """Stage by stage. A step reads the one above it, unless it names others."""
        order = sorted(range(len(self.steps)), key=lambda position: self.steps[position].stage)
        numbers = {position: number for number, position in enumerate(order, start=1)}
        digits, stage = len(str(len(order))), None
        for position, number in numbers.items():
            step = self.steps[position]
            if step.stage != stage:
                stage = step.stage
                yield f"stage {stage}"
            inputs = [numbers[source] for source in step.inputs]
            reads = f"from {' and '.join(map(str, inputs))}" if inputs else ""
            facts = [
                "" if inputs == [number - 1] else reads,
                captions.exchange(step),
                captions.row_count(step),
            ]
            said = "; ".join(filter(None, facts))
            yield f"  {number:>{digits}}. {printable(step.label)}" + (said and f"  [{said}]")
            if remark := captions.remark(step):
                yield f"{' ' * (digits + 6)}{remark}"

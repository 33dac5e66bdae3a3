"""Outputs, in whatever is in front of the shell: a terminal, a headless run or a live notebook."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from IPython.display import display as untyped_display

from scaldbook.display.markup import View
from scaldbook.display.plan import Plan
from scaldbook.notebook.launch import Launch
from scaldbook.notebook.pipes import CellPipes, Output
from scaldbook.notebook.standing import Standing, Summary
from scaldbook.runners.skeleton import SkeletonStep

if TYPE_CHECKING:
    from scaldbook.notebook.panel import RunPanel

display: Callable[..., Any] = untyped_display


class Terminal:
    """What it has shown cannot be changed."""

    _is_first = True

    def show(self, view: View) -> Output:
        self._leave_a_line()
        display(view)
        return self

    def update(self, view: View, /) -> None:
        pass

    def _leave_a_line(self) -> None:
        if not self._is_first:
            print()
        self._is_first = False

    def present(
        self, launch: Launch, plan: Plan[SkeletonStep], pipes: CellPipes | None = None
    ) -> None:
        said = launch.standing.status

        def tell(standing: Standing) -> None:
            nonlocal said
            if standing.is_awaited and _latest(standing) != said:
                said = _latest(standing)
                if standing.is_busy:
                    print(said)
                else:
                    self.show(_summary(launch))

        if launch.standing.is_awaited:
            self._leave_a_line()
            launch.listen(tell)
        else:
            self.show(_summary(launch))
            launch.let_go()


class Headless:
    """papermill or nbconvert. Nobody can click, and a widget would need scripts from the web."""

    def show(self, view: View) -> Output:
        output: Output = display(view, display_id=True)
        return output

    def present(
        self, launch: Launch, plan: Plan[SkeletonStep], pipes: CellPipes | None = None
    ) -> None:
        self._keep_summary(launch, pipes, lambda summary: summary)

    def _keep_summary(
        self, launch: Launch, pipes: CellPipes | None, wrap: Callable[[View], View]
    ) -> None:
        """Shows an output that changes when a run starts or ends."""
        output, shown = self.show(wrap(_summary(launch))), _milestone(launch.standing)

        def on_change(standing: Standing) -> None:
            nonlocal shown
            if shown != (shown := _milestone(standing)):
                output.update(wrap(_summary(launch)))
                if pipes and standing.outcome:
                    pipes.show_counts(standing.progress)

        launch.listen(on_change)


class Live(Headless):
    """A panel, which hides the summary above it for as long as its kernel lasts."""

    def __init__(self, panels: "list[RunPanel]") -> None:
        self._panels = panels

    def present(
        self, launch: Launch, plan: Plan[SkeletonStep], pipes: CellPipes | None = None
    ) -> None:
        from scaldbook.notebook.panel import RunPanel  # ipywidgets is slow to import.

        earlier = [panel.launch for panel in self._panels if panel.launch.job]
        panel = RunPanel(launch, plan, pipes, earlier)
        self._keep_summary(launch, pipes, panel.stand_in)
        display(panel)
        self._panels.append(panel)


Front = Terminal | Headless


def front_of(shell: Any, panels: "list[RunPanel]") -> Front:
    """A client that can answer `input()` has a person at it. `panels` are the cell's."""
    if not hasattr(shell, "kernel"):
        return Terminal()
    request = shell.get_parent().get("content", {})
    return Live(panels) if request.get("allow_stdin") else Headless()


def _summary(launch: Launch) -> Summary:
    intent = launch.job.intent() if launch.job and not launch.standing.number else None
    return Summary(launch.standing, intent)


def _milestone(standing: Standing) -> object:
    return standing.number, standing.is_busy, standing.job is None, standing.news


def _latest(standing: Standing) -> str:
    is_streaming = standing.news and standing.status == "Streaming"
    return f"{standing.status}: {standing.news}" if is_streaming else standing.status

"""The pipes that a cell builds, each run on the sample as its statement ends."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

from scaldbook.display.error import ErrorReport
from scaldbook.display.markup import Markup, SideBySide, View
from scaldbook.display.matrix import preview_of
from scaldbook.display.plan import Plan
from scaldbook.display.preview import Preview
from scaldbook.errors import Place, ScaldbookError
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Debug, Node, Trap, Write
from scaldbook.runners.outcome import Progress
from scaldbook.runners.outline import PlanStep, outline
from scaldbook.runners.preview import Sampled, sample_plan
from scaldbook.runners.skeleton import newest_fields
from scaldbook.settings import configure, current

N = TypeVar("N", bound=Node)

_FEW_ROWS = 5
_FURTHER = 5


class Output(Protocol):
    def update(self, view: View, /) -> None: ...


class CellPipes:
    def __init__(self, show: Callable[[View], Output], seconds: float | None) -> None:
        self._show, self._seconds = show, seconds
        self._built: dict[tuple[str, Place], Node] = {}
        self._latest: dict[Node, Sampled] = {}
        self._debugs: dict[Debug, Output] = {}
        self._result: tuple[Output, View] | None = None
        self._doubts: set[str] = set()
        self._noted: set[str] = set()  # A note goes with the first table that it concerns.
        self._is_out_of_time = False
        self.last: Node | None = None
        self.plan: Plan[PlanStep] | None = None

    def add(self, built: Sequence[Node]) -> None:
        """Previews one statement's pipes together, shows its debugs, and raises their error."""
        if built:
            self._take_in(built)
            self._check()

    def add_unfinished(self, built: Sequence[Node]) -> None:
        """Shows the debugs of a statement that has raised an error of its own."""
        if debugs := [node for node in built if isinstance(node, Debug)]:
            self._take_in([*debugs, *(node for node in built if isinstance(node, Trap))])

    def end_with(self, node: Node) -> None:
        """Makes this the result. If the cell only names the pipe, its sinks become the cell's."""
        if not self._built:
            self._built = _by_identity(node for node in walk([node]) if isinstance(node, Write))
        self.last = node
        if node not in self._latest:
            self._sample([node, *self._own(Trap)])
            self._check()

    @property
    def sinks(self) -> list[Write]:
        """Traps too."""
        return self._own(Write)

    @property
    def further(self) -> float | None:
        """The seconds to offer, if a table that the cell shows ran out of time."""
        return _FURTHER * self._budget if self._is_out_of_time else None

    def show_result(self) -> Plan[PlanStep]:
        preview, self.plan = self._result_and_plan()
        self._result = self._show(SideBySide(preview, self.plan)), preview
        return self.plan

    def show_counts(self, progress: Progress) -> None:
        """Puts a full run's counts on the plan, where a saved notebook keeps them."""
        assert self._result
        assert self.plan
        output, preview = self._result
        output.update(SideBySide(preview, self.plan.after(progress)))

    def look_further(self) -> View:
        """Redraws the tables and the plan from a longer look, or raises the error that it finds."""
        assert self._result
        assert self.plan
        error = self.look_again(self.further)
        self._seconds, self._is_out_of_time = self.further, False
        if error:
            raise error
        self._noted.clear()
        for debug, output in self._debugs.items():
            output.update(self._table(debug, debug.title, _FEW_ROWS))
        preview, plan = self._result_and_plan()
        self.plan = replace(self.plan, steps=plan.steps)  # The panel's progress still finds it.
        self._result = self._result[0], preview
        self._result[0].update(SideBySide(preview, self.plan))
        return preview

    def look_again(self, seconds: float | None = None) -> ScaldbookError | None:
        """The error that the cell would raise now. A full run may have left a row that fails."""
        self._sample([*self._roots, *self._debugs], seconds)
        errors = (sampled.error for sampled in self._latest.values() if sampled.error)
        return next((error for error in errors if not error.uncertain), None)

    @property
    def _budget(self) -> float:
        return self._seconds or current().preview_seconds

    @property
    def _roots(self) -> list[Node]:
        assert self.last
        return [*self._own(Debug), *self.sinks, self.last]

    def _own(self, kind: type[N]) -> list[N]:
        return [node for node in self._built.values() if isinstance(node, kind)]

    def _sample(self, roots: Sequence[Node], seconds: float | None = None) -> None:
        with configure(preview_seconds=seconds or self._seconds):
            self._latest = sample_plan(roots)

    def _draw(self, roots: Sequence[Node]) -> Plan[PlanStep]:
        is_sampled = self._latest.keys() == set(walk(roots))
        with configure(preview_seconds=self._seconds):
            return Plan(outline(roots, self._latest if is_sampled else None))

    def _table(self, node: Node, title: str, unfolded: int = 2 * _FEW_ROWS) -> Preview:
        sampled = self._latest[node]
        if self._is_out_of_time:  # An earlier table has said how to look further.
            sampled = replace(sampled, out_of_time=False)
        self._is_out_of_time |= sampled.out_of_time
        preview = preview_of(node, sampled, title, unfolded, newest_fields(node))
        preview.notes = [note for note in preview.notes if note not in self._noted]
        self._noted.update(preview.notes)
        return preview

    def _take_in(self, built: Sequence[Node]) -> None:
        nodes = _by_identity(built)
        self._sample(list(nodes.values()))
        for identity, node in nodes.items():
            is_new = identity not in self._built
            if isinstance(node, Debug) and is_new and not self._latest[node].error:
                self._debugs[node] = self._show(self._table(node, node.title, _FEW_ROWS))
            self._built[identity] = self.last = node

    def _check(self) -> None:
        """An error that may be the sample's doing is shown once, and stops nothing."""
        for node, sampled in self._latest.items():
            error = sampled.error
            if error and not error.uncertain:
                if node.inputs:
                    self._show_failure(node)
                raise error.with_traceback(None) from error.__cause__
            if error and str(error) not in self._doubts:
                self._doubts.add(str(error))
                self._show(ErrorReport(error))

    def _show_failure(self, node: Node) -> None:
        roots = [n for n, sampled in self._latest.items() if sampled.error or isinstance(n, Trap)]
        before = _last_with_rows(node, self._latest)
        tables = [self._table(before, "Before the error", _FEW_ROWS)] if before else []
        self._show(SideBySide(*tables, self._draw(roots)))

    def _result_and_plan(self) -> tuple[View, Plan[PlanStep]]:
        assert self.last
        shown = _last_with_rows(self.last, self._latest) or self.last
        title = "Result" if shown is self.last else "Before the error"
        drawn = _Drawn(self._table(shown, title)), self._draw(self._roots)
        self._latest = {}
        return drawn


class _Drawn(View):
    """A view without its data. A panel keeps the cell's table, and must not keep its samples."""

    def __init__(self, view: View) -> None:
        self._markup, self._lines = view.markup(), view.lines()

    def markup(self) -> Markup:
        return self._markup

    def lines(self) -> list[str]:
        return self._lines


def _last_with_rows(node: Node, samples: Mapping[Node, Sampled]) -> Node | None:
    """The node or, if it has failed, the last one before the error."""
    while samples[node].error and node.inputs:
        node = max(node.inputs, key=lambda source: bool(samples[source].error))
    return None if samples[node].error else node


def _by_identity(nodes: Iterable[Node]) -> dict[tuple[str, Place], Node]:
    """The latest of the nodes that do the same on the same line, as `name` makes a second."""
    return {(node.token, node.origin.place): node for node in nodes}

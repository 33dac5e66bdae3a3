"""The pipes that a cell builds, each run on the sample as its statement ends."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from scaldbook.display.error import ErrorReport
from scaldbook.display.markup import SideBySide, View
from scaldbook.display.plan import Plan
from scaldbook.display.preview import Preview
from scaldbook.errors import Place
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Debug, Node, Write
from scaldbook.runners.outline import outline
from scaldbook.runners.preview import Sampled, sample_plan

N = TypeVar("N", bound=Node)

_FEW_ROWS = 5


class CellPipes:
    def __init__(self, show: Callable[[View], object]) -> None:
        self._show = show
        self._built: dict[tuple[str, Place], Node] = {}
        self._latest: dict[Node, Sampled] = {}
        self._doubts: set[str] = set()
        self.last: Node | None = None

    def add(self, built: Sequence[Node]) -> None:
        """Previews one statement's pipes together, shows its debugs, and raises their error."""
        if built:
            self._take_in(built)
            self._check()

    def add_unfinished(self, built: Sequence[Node]) -> None:
        """Shows the debugs of a statement that has raised an error of its own."""
        self._take_in([node for node in built if isinstance(node, Debug)])

    def end_with(self, node: Node) -> None:
        """Makes this the result. If the cell only names the pipe, its sinks become the cell's."""
        if not self._built:
            self._built = _by_identity(node for node in walk([node]) if isinstance(node, Write))
        self.last = node
        if node not in self._latest:
            self._latest = sample_plan([node])
            self._check()

    @property
    def sinks(self) -> list[Write]:
        return self._own(Write)

    def show_result(self) -> None:
        assert self.last
        self._show_with_plan(self.last, [*self._own(Debug), *self.sinks, self.last])

    def _own(self, kind: type[N]) -> list[N]:
        return [node for node in self._built.values() if isinstance(node, kind)]

    def _take_in(self, built: Sequence[Node]) -> None:
        nodes = _by_identity(built)
        self._latest = sample_plan(list(nodes.values()))
        for identity, node in nodes.items():
            sampled = self._latest[node]
            if isinstance(node, Debug) and identity not in self._built and not sampled.error:
                title = node.label or f"Debug, line {node.origin.place.line}"
                self._show(Preview(sampled, title, _FEW_ROWS))
            self._built[identity] = self.last = node

    def _check(self) -> None:
        """An error that may be the sample's doing is shown once, and stops nothing."""
        for node, sampled in self._latest.items():
            error = sampled.error
            if error and not error.uncertain:
                if node.inputs:
                    self._show_with_plan(node, [n for n, s in self._latest.items() if s.error])
                raise error.with_traceback(None) from error.__cause__
            if error and str(error) not in self._doubts:
                self._doubts.add(str(error))
                self._show(ErrorReport(error))

    def _show_with_plan(self, node: Node, roots: Sequence[Node]) -> None:
        """The node's rows or, if it has none, the last rows before the error."""
        failed = self._latest[node].error is not None
        while self._latest[node].error and node.inputs:
            node = max(node.inputs, key=lambda source: bool(self._latest[source].error))
        sampled = self._latest[node]
        views: list[View] = [Plan(outline(roots))]
        if not failed:
            views.insert(0, Preview(sampled, "Result"))
        elif not sampled.error:
            views.insert(0, Preview(sampled, "Before the error", _FEW_ROWS))
        self._show(SideBySide(*views))


def _by_identity(nodes: Iterable[Node]) -> dict[tuple[str, Place], Node]:
    """The latest of the nodes that do the same on the same line, as `name` makes a second."""
    return {(node.token, node.origin.place): node for node in nodes}

"""What field pipes and typed pipes share: looking at them, and running them."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from scaldbook.algebra.numeric import COUNT_ROWS
from scaldbook.display.report import Report
from scaldbook.dsl import arguments, deferred, keeping, running, swaps, unrun, watch
from scaldbook.dsl.arguments import Names
from scaldbook.dsl.guidance import Guided
from scaldbook.dsl.running import Where
from scaldbook.engine.spread import as_table, is_typed
from scaldbook.errors import PlanError
from scaldbook.formats.base import Sink
from scaldbook.formats.location import PathLike
from scaldbook.plan import nodes
from scaldbook.plan.fields import distinct, require
from scaldbook.plan.nodes import Node
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import Step
from scaldbook.runners.memory import check_room_for_objects
from scaldbook.runners.run import Run
from scaldbook.runners.skeleton import newest_fields
from scaldbook.runners.streams.modes import mode_of
from scaldbook.settings import configure
from scaldbook.values import export

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from scaldbook.display.plan import Plan
    from scaldbook.display.preview import Preview
    from scaldbook.dsl.handle import JobHandle
    from scaldbook.dsl.stream import Folder
    from scaldbook.dsl.stream_handle import StreamHandle
    from scaldbook.dsl.tap import Tap
    from scaldbook.runners.outline import PlanStep
    from scaldbook.runners.streams.serving import OnBatch


class BasePipe(Guided):
    def __init__(self, node: Node) -> None:
        mode_of(node)  # It refuses what cannot stream.
        self._node = node
        watch.announce(node)

    @property
    def node(self) -> Node:
        """The last node of the pipe's plan."""
        return self._node

    def preview(self, seconds: float | None = None) -> "Preview":
        """The first rows on a sample, with their `kind`. It writes nothing and starts no Ray.

        `seconds` lets it look for longer than `configure(preview_seconds=)` does.

        >>> Rows([3, 1], "n").sort_by("n").preview().rows
        [(1,), (3,)]
        """
        with configure(preview_seconds=seconds):
            sampled = deferred.sample_plan([self.node], before_caches=False)[self.node]
        if sampled.error:
            raise sampled.error.with_traceback(None) from sampled.error.__cause__
        return deferred.preview_of(self.node, sampled, added=newest_fields(self.node))

    def plan(self) -> "Plan[PlanStep]":
        """The steps as a graph: which are compiled, and why the others run as Python.

        >>> plan = Rows([1], "n").map(twice=lambda n: 2 * n).plan()
        >>> [step.compiled for step in plan.steps]
        [None, True]
        """
        return deferred.Plan(deferred.outline([self.node]), running.last_progress(self.node))

    def to_pandas(self, on: Where | None = None) -> "pd.DataFrame":
        """All the rows, with nullable types, so that a None rounds no int.

        >>> Rows([1, None], "n").to_pandas()["n"].tolist()
        [1, <NA>]
        """
        return export.to_pandas(self._table(on))

    def to_polars(self, on: Where | None = None) -> pl.DataFrame:
        """All the rows. Tuples and records become structs.

        >>> Rows([1, None], "n").to_polars().rows()
        [(1,), (None,)]
        """
        return export.plain_frame(self._table(on))

    def to_arrow(self, on: Where | None = None) -> "pa.Table":
        """All the rows. Tuples and records become structs.

        >>> Rows([1, None], "n").to_arrow().to_pylist()
        [{'n': 1}, {'n': None}]
        """
        return self.to_polars(on).to_arrow()

    def count(self, on: Where | None = None) -> int:
        """How many rows there are. None of them is brought here.

        >>> Rows("a b c".split(), "word").count()
        3
        """
        measure = nodes.Measure("n", None, COUNT_ROWS)
        counted = nodes.Aggregate(arguments.origin("count"), (self.node,), (), (measure,))
        return int(
            running.finish_and_warn(Run.collecting(counted), [self.node], on).collected[0].item()
        )

    def run(self, on: Where | None = None) -> Report:
        """Run every sink at or before this pipe, and wait.

        >>> Rows([1, 2], "n").write(Tsv("out/n.tsv")).run().written[0].rows
        2
        """
        return running.run(self, on=on)

    def submit(self) -> "JobHandle":
        """Start a detached job on Ray that runs the sinks or, with none, keeps the result.

        >>> job = Rows([1, 2], "n").write(Tsv("out/n.tsv")).submit()  # doctest: +SKIP
        >>> job.wait().status  # doctest: +SKIP
        'succeeded'
        """
        return running.submit(self)

    def cache(self) -> Self:
        """Keep the rows that the next full run computes, for the runs and previews after it.

        They stay in this process or on Ray until `uncache()`, a change of input, or exit.

        >>> numbers = Rows(["1", "2"], "text").map(n=lambda text: int(text)).cache()
        >>> numbers.count(), numbers.filter(lambda n: n > 1).collect()
        (2, [('2', 2)])
        """
        return self._like(keeping.cached(self._core(self)))

    def uncache(self) -> Self:
        """Free the rows of this cache, or of the last ones before this pipe, and keep no more.

        >>> Rows([1, 2], "n").cache().uncache().count()
        2
        """
        keeping.release(self.node)
        return self

    def snapshot(self, path: PathLike) -> Self:
        """`cache` in a folder, which any later process uses if its steps and input are the same.

        >>> Rows([1, 2], "n").map(twice=lambda n: 2 * n).snapshot("out/twice").collect()
        [(1, 2), (2, 4)]
        """
        return self._like(keeping.snapshotted(self._core(self), path))

    def iterate(
        self,
        step: Callable[[Self], Self],
        *,
        rounds: int | None = None,
        tolerance: Mapping[str, float] | float | None = None,
        changes: "Callable[[Self, Self], BasePipe] | None" = None,
        max_rounds: int | None = None,
    ) -> Self:
        """`step(step(...step(self)))`, until a round changes no row, or for `rounds` rounds.

        A `tolerance` says how far fields, or a matrix's cells, may move in a round that counts as
        no change. Or `changes(old, new)` gives a pipe, and the loop ends once that is empty. If it
        has not after `max_rounds`, 100 by default, the run raises `ConvergenceError`.

        >>> Rows([40, 7], "n").iterate(lambda state: state.map(n=lambda n: n // 2 or 1)).collect()
        [(1,), (1,)]
        """
        return self._like(deferred.iterate(self, step, rounds, tolerance, changes, max_rounds))

    def _like(self, node: Node) -> Self:
        """A pipe of this kind, whose `_core` is the node."""
        return type(self)(node)

    @staticmethod
    def _core(pipe: Any) -> Node:
        """The node to keep of a pipe of this kind."""
        node: Node = pipe.node
        return node

    def start(
        self,
        on: Where | None = None,
        *,
        checkpoint: "Folder | None" = None,
        accept_changes: bool = False,
        on_batch: "OnBatch | None" = None,
    ) -> "StreamHandle":
        """Run a pipe that has no end, with its sinks, in the background. See `scaldbook.start`.

        >>> stream = Socket("localhost", 9999).write(TextLine("lines")).start()  # doctest: +SKIP
        >>> stream.drain().stop()  # doctest: +SKIP
        """
        return deferred.start_nodes([self.node], on, checkpoint, accept_changes, on_batch)

    def _frame(self, on: Where | None) -> pl.DataFrame:
        return running.finish_and_warn(Run.collecting(self.node), [self.node], on).collected[0]

    def _frame_for_python(self, on: Where | None) -> pl.DataFrame:
        check_room_for_objects(frame := self._frame(on))
        return frame

    def _table(self, on: Where | None) -> pl.DataFrame:
        return as_table(self._frame(on))

    def _limited(self, n: int) -> Node:
        return nodes.Limit(arguments.origin("limit", n), (self.node,), arguments.count("limit", n))

    def _debugged(self, label: str | None) -> Node:
        given = () if label is None else (str(label),)
        return nodes.Debug(arguments.origin("debug", *given), (self.node,), next(iter(given), None))

    def _written(self, tap: "Tap", partition_by: Names | None) -> Node:
        sink = _sink_of("write", tap)
        if keys := () if partition_by is None else distinct(arguments.names(partition_by)):
            if not is_typed(self.node.fields):  # A typed pipe's columns are known only in the run.
                require(keys, self.node.fields)
            sink = sink.partitioned(keys)
        origin = arguments.origin(
            "write", arguments.Verbatim(sink.label), partition_by=partition_by
        )
        return _declared(nodes.Write(origin, (self.node,), sink))

    def _trapped(self, tap: "Tap", max_fraction: float | None) -> Node:
        sink = _sink_of("trap", tap)
        origin = arguments.origin("trap", arguments.Verbatim(sink.label), max_fraction=max_fraction)
        limit = None if max_fraction is None else arguments.share("max_fraction", max_fraction)
        return _declared(nodes.Trap(origin, (self.node,), sink, limit))

    def _repr_mimebundle_(self, **_: object) -> Any:
        return self.preview()._repr_mimebundle_()


def _sink_of(verb: str, tap: "Tap") -> Sink:
    if not hasattr(tap, "_sink"):
        raise PlanError(f'`{verb}` takes a tap, as in {verb}(Tsv("out.tsv")), not {tap!r}.')
    return swaps.swapped(tap, "sink")._sink()


def _declared(node: nodes.Write) -> Node:
    unrun.declared(node.sink, node.origin.place)
    return node


def with_steps(node: Node, *steps: Step) -> Node:
    """One node for each step. The planner fuses them."""
    for step in steps:
        node = nodes.PerRow(step.origin, (node,), (step,))
    return node


def relabelled(node: Node, label: str) -> Node:
    """The node, with what its verb made under another label."""
    old = node.origin
    new = Origin(old.verb, label, old.place)

    def rebuilt(node: Node) -> Node:
        if node.origin is not old:
            return node
        return node.made_by(new, *map(rebuilt, node.inputs))

    return rebuilt(node)

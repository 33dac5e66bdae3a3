"""Starting runs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Literal, TypeVar
from weakref import WeakKeyDictionary, WeakSet

import polars as pl

from scaldbook.display.report import Report
from scaldbook.dsl import deferred, swaps, unrun
from scaldbook.errors import PlanError, ScaldbookError
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Node, Trap, Write
from scaldbook.runners import ray, witnesses
from scaldbook.runners.keeping import caches
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.outcome import Outcome, Progress
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import execute, stream
from scaldbook.runners.streams.modes import refuse_endless
from scaldbook.settings import Settings

if TYPE_CHECKING:
    from scaldbook.dsl.base import BasePipe
    from scaldbook.dsl.handle import JobHandle

T = TypeVar("T")
Where = Literal["local", "ray"]

_last_runs: WeakKeyDictionary[Node, "Progress | JobHandle"] = WeakKeyDictionary()
_asked: WeakSet[Write] = WeakSet()


def run(*pipes: "BasePipe", on: Where | None = None) -> Report:
    """Run the pipes' sinks and wait. A branch that they share runs once.

    >>> from scaldbook import Null, Rows
    >>> numbers = Rows([1, 2, 3], "n")
    >>> report = run(numbers.write(Null()), numbers.limit(1).write(Null()))
    >>> [sink.rows for sink in report.written]
    [3, 1]
    """
    nodes = nodes_of(pipes)
    work = writing(nodes)
    if not work.roots:
        raise PlanError("There is no sink to run. Add write(...), or call collect() for the rows.")
    return Report(finish_and_warn(work, nodes, on))


def submit(*pipes: "BasePipe") -> "JobHandle":
    """Start the pipes' sinks as a detached job on Ray. With no sink, the job keeps the result.

    >>> numbers = Rows([1, 2, 3], "n")
    >>> sinks = numbers.write(Tsv("all.tsv")), numbers.limit(1).write(Tsv("first.tsv"))
    >>> [sink.rows for sink in submit(*sinks).wait().written]  # doctest: +SKIP
    [3, 1]
    """
    return submit_nodes(nodes_of(pipes))


def writing(nodes: Sequence[Node]) -> Run:
    """A run of the nodes' sinks, which the user has now asked for, even if it is refused."""
    _ask_for(nodes)
    return Run.writing(nodes)


def was_run(write: Write) -> bool:
    """Whether a run of this sink has been asked for."""
    return write in _asked


def _ask_for(nodes: Sequence[Node]) -> None:
    writes = [node for node in walk(nodes) if isinstance(node, Write)]
    _asked.update(writes)
    unrun.started(write.sink for write in writes)


def submit_nodes(nodes: Sequence[Node], settings: Settings | None = None) -> "JobHandle":
    _ask_for(nodes)
    work = Run.of(nodes)
    if not work.sinks and len(nodes) != 1:
        raise PlanError("A job with no sink keeps the result of one pipe. Add write(...) to each.")
    if swaps.keeps_here(work.roots):
        raise PlanError("A job under JobTest cannot submit. Return or yield its pipes.")
    refuse_endless(work.roots)
    witnesses.settle(work.roots)
    job = deferred.JobHandle(ray.submit(replace(work, settings=settings or work.settings)).record)
    _last_runs.update(dict.fromkeys(nodes, job))
    return job


def finish(
    work: Run,
    nodes: Sequence[Node],
    on: Where | None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Outcome:
    """Runs to the end, on behalf of the nodes. Only a local run reports its progress."""
    local = is_local(work, on)
    here = partial(execute, on_progress=on_progress, caches=caches.local)
    outcome = _ran(work, partial(here, backend=LocalBackend()) if local else ray.run_attached)
    _last_runs.update(dict.fromkeys(nodes, outcome.progress))
    return outcome


def finish_and_warn(work: Run, nodes: Sequence[Node], on: Where | None) -> Outcome:
    outcome = finish(work, nodes, on)
    _warn(outcome, nodes)
    return outcome


def frames(node: Node) -> Iterator[pl.DataFrame]:
    """The node's rows, a slice at a time. The others may wait on disk, or on the cluster."""
    work = Run.collecting(node)
    local = is_local(work, None)
    here = partial(stream, backend=LocalBackend(), caches=caches.local) if local else None
    whole, outcome = _ran(work, here or ray.stream)
    _last_runs[node] = outcome.progress
    _warn(outcome, [node])
    return chain.from_iterable(frame.iter_slices() for frame in whole)


def is_local(work: Run, on: Where | None) -> bool:
    if on not in ("local", "ray", None):
        raise PlanError(f'`on` must be "local" or "ray", not {on!r}.')
    return swaps.keeps_here(work.roots) or (on == "local" if on else not ray.is_connected())


def _ran(work: Run, runner: Callable[[Run], T]) -> T:
    """Not a context manager, which would put the error's stack back."""
    refuse_endless(work.roots)
    witnesses.settle(work.roots)
    try:
        return runner(work)
    except ScaldbookError as error:
        witnesses.remember(error)
        raise error.with_traceback(None) from error.__cause__  # It says where; our stack does not.


def _warn(outcome: Outcome, nodes: Sequence[Node]) -> None:
    outcome.progress.warn_of_notes()
    if not outcome.written:
        unrun.started(node.sink for node in walk(nodes) if isinstance(node, Trap))
        outcome.progress.warn_of_trapped_rows()


def last_progress(node: Node) -> Progress | None:
    """What the node's latest full run reported."""
    last = _last_runs.get(node)
    return last if isinstance(last, Progress | None) else last.progress


def nodes_of(pipes: Sequence["BasePipe"]) -> list[Node]:
    for pipe in pipes:
        if not hasattr(type(pipe), "node"):
            raise PlanError(f"Expected pipes, but got a {type(pipe).__name__}.")
    return [pipe.node for pipe in pipes]

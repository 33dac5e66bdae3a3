"""Starting runs."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal
from weakref import WeakKeyDictionary

from scaldbook.display.report import Report
from scaldbook.dsl import unrun
from scaldbook.errors import PlanError, ScaldbookError
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Node, Write
from scaldbook.runners import ray
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.outcome import Outcome, Progress
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import execute

if TYPE_CHECKING:
    from scaldbook.dsl.base import BasePipe

Where = Literal["local", "ray"]

_last_runs: WeakKeyDictionary[Node, Progress | ray.JobHandle] = WeakKeyDictionary()


def run(*pipes: "BasePipe", on: Where = "local") -> Report:
    """Run the pipes' sinks and wait. A branch that they share runs once.

    >>> from scaldbook import Null, Rows
    >>> numbers = Rows([1, 2, 3], "n")
    >>> report = run(numbers.write(Null()), numbers.limit(1).write(Null()))
    >>> [sink.rows for sink in report.written]
    [3, 1]
    """
    nodes = _nodes_of(pipes)
    work = writing(nodes)
    if not work.roots:
        raise PlanError("There is no sink to run. Add write(...), or call collect() for the rows.")
    return Report(finish_and_warn(work, nodes, on))


def submit(*pipes: "BasePipe") -> ray.JobHandle:
    """Start the pipes' sinks as a detached job on Ray. With no sink, the job keeps the result."""
    return submit_nodes(_nodes_of(pipes))


def writing(nodes: Sequence[Node]) -> Run:
    """A run of the nodes' sinks, which the user has now asked for, even if it is refused."""
    unrun.started(node.sink for node in walk(nodes) if isinstance(node, Write))
    return Run.writing(nodes)


def submit_nodes(nodes: Sequence[Node]) -> ray.JobHandle:
    work = writing(nodes)
    if not work.roots and len(nodes) != 1:
        raise PlanError("A job with no sink keeps the result of one pipe. Add write(...) to each.")
    job = ray.submit(work if work.roots else Run.collecting(nodes[0]))
    _last_runs.update(dict.fromkeys(nodes, job))
    return job


def finish(
    work: Run,
    nodes: Sequence[Node],
    on: Where,
    on_progress: Callable[[Progress], None] = lambda _: None,
) -> Outcome:
    """Runs to the end, on behalf of the nodes. Only a local run reports its progress."""
    if on not in ("local", "ray"):
        raise PlanError(f'`on` must be "local" or "ray", not {on!r}.')
    try:
        local = on == "local"
        outcome = execute(work, LocalBackend(), on_progress) if local else ray.run_attached(work)
    except ScaldbookError as error:
        raise error.with_traceback(None) from error.__cause__  # It says where; our stack does not.
    _last_runs.update(dict.fromkeys(nodes, outcome.progress))
    return outcome


def finish_and_warn(work: Run, nodes: Sequence[Node], on: Where) -> Outcome:
    outcome = finish(work, nodes, on)
    outcome.progress.warn_of_notes()
    return outcome


def last_progress(node: Node) -> Progress | None:
    """What the node's latest full run reported."""
    last = _last_runs.get(node)
    return last.progress if isinstance(last, ray.JobHandle) else last


def _nodes_of(pipes: Sequence["BasePipe"]) -> list[Node]:
    for pipe in pipes:
        if not hasattr(type(pipe), "node"):
            raise PlanError(f"Expected pipes, but got a {type(pipe).__name__}.")
    return [pipe.node for pipe in pipes]

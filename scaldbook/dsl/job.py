"""Jobs as programs."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeGuard

from scaldbook.display.report import Report
from scaldbook.dsl import deferred, running
from scaldbook.dsl.args import Args
from scaldbook.dsl.base import BasePipe
from scaldbook.dsl.parameters import Parameters
from scaldbook.dsl.running import Where
from scaldbook.dsl.watch import watching
from scaldbook.errors import Place, PlanError
from scaldbook.plan.graph import walk, without
from scaldbook.plan.nodes import Node, Trap, Write
from scaldbook.runners.outcome import Outcome, Progress
from scaldbook.runners.streams.modes import is_endless

if TYPE_CHECKING:
    from scaldbook.dsl.stream_handle import StreamHandle

Pipes = BasePipe | Sequence[BasePipe] | None
Runner = Callable[[list[Node]], Report]


class Job(ABC):
    """A job that takes arguments, for `scaldbook run` and `JobTest`.

    >>> class Evens(Job):
    ...     def build(self, args):
    ...         numbers = Rows(range(args.optional("below", 10)), "n")
    ...         return numbers.filter(lambda n: n % 2 == 0).write(Csv(args.required("output")))
    >>> Evens().run(Args(below=5, output="out/evens.csv")).written[0].rows
    3
    """

    @abstractmethod
    def build(self, args: Args) -> Pipes | Generator[Pipes, Any, Pipes]:
        """Return the pipes whose sinks are to run, or nothing for every sink declared here.

        `yield` in place of `return` runs them, and goes on with the run's report.

        >>> class Halve(Job):
        ...     def build(self, args):
        ...         n = 8
        ...         while n > 1:
        ...             report = yield Rows(range(n // 2), "n").write(Null())
        ...             n = report.written[0].rows
        >>> Halve().run().written[0].rows
        1
        """

    def next(self, args: Args, report: Report) -> "Job | None":
        """The job to run once this one has succeeded, which may be itself. By default, none.

        >>> class Grow(Job):
        ...     size = 1
        ...     def build(self, args):
        ...         return Rows(range(self.size), "n").write(Null())
        ...     def next(self, args, report):
        ...         self.size *= 2
        ...         return self if report.written[0].rows < 5 else None
        >>> Grow().run().written[0].rows
        8
        """
        return None

    def run(self, args: Args | None = None, *, on: Where | None = None) -> Report:
        """Run this job and those that follow it, and give the last report.

        A job that reads a feed runs until something stops its stream, such as Ctrl-C.

        >>> class Check(Job):
        ...     def build(self, args):
        ...         return Csv(args.required("input")).write(Null())
        >>> Check().run(Args(input="sample_data/users.csv")).written[0].rows
        200
        """

        def runner(nodes: list[Node]) -> Report:
            if any(map(is_endless, nodes)):
                with deferred.start_nodes(nodes, on) as stream:
                    return report_of(stream.wait())
            return Report(running.finish_and_warn(running.writing(nodes), nodes, on))

        if not isinstance(args, Args | None):
            raise PlanError(f"`run` takes Args(name=value, ...), not a {type(args).__name__}.")
        return drive(self, args or Args(), runner)


def report_of(stream: "StreamHandle") -> Report:
    return Report(Outcome((), (), Progress(counters=stream.progress.counters)))


def parameters(job: type[Job]) -> Parameters:
    return Parameters(job, lambda cls: issubclass(cls, Job))


def drive(first: Job, args: Args, runner: Runner) -> Report:
    """Checks the arguments, then hands each run of the job and its followers to `runner`."""
    declared = parameters(type(first))
    if declared.complete:
        args._refuse_unknown(declared.found)
    args._demand(flag for flag, each in declared.found.items() if each.is_needed)

    def checked(nodes: list[Node]) -> Report:
        args._refuse_unknown(declared.found)
        return runner(nodes)

    job = first
    while True:
        report = _Build(job, checked).finish(args)
        args._refuse_unknown(declared.found)
        follower: object = job.next(args, report)
        if follower is None:
            return report
        if not isinstance(follower, Job):
            raise _misuse(job.next, f"a job, as in `return Other()`, or None, not {follower!r}")
        job = follower


class _Build:
    """One call of a job's `build`, and the runs that it asks for."""

    def __init__(self, job: Job, runner: Runner) -> None:
        self._job, self._runner = job, runner
        self._declared: dict[int, Write] = {}  # By sink, since `name` makes a second node.
        self._written: set[int] = set()
        self._report = Report(Outcome((), (), Progress()))

    def finish(self, args: Args) -> Report:
        result = self._watch(lambda: self._job.build(args))
        if inspect.isgenerator(result):
            result = self._resume_to_end(result)
        if result is None and not self._declared and not self._written:
            raise _misuse(self._job.build, "pipes with a sink, or [] to do nothing. Add write(...)")
        self._run(result)
        return self._report

    def _resume_to_end(self, build: Generator[object, Any, object]) -> object:
        """A run's error is raised at its `yield`, so that `with` and `try` there work."""
        try:
            pipes = self._watch(lambda: next(build))
            while True:
                try:
                    self._run(pipes)
                except BaseException as error:
                    pipes = self._watch(partial(build.throw, error))
                else:
                    pipes = self._watch(lambda: build.send(self._report))
        except StopIteration as end:
            return end.value

    def _watch(self, step: Callable[[], object]) -> object:
        with watching() as built:
            try:
                return step()
            finally:
                self._declared |= {id(node.sink): node for node in built if _is_sink(node)}

    def _run(self, pipes: object) -> None:
        """A sink that has run is not written again for the sake of the steps after it."""
        done = self._written | {key for key, n in self._declared.items() if running.was_run(n)}
        if pipes is None:
            roots: list[Node] = [n for key, n in self._declared.items() if key not in done]
        else:
            roots = self._nodes(pipes)
        if roots:
            sinks = {node: id(node.sink) for node in walk(roots) if _is_sink(node)}
            self._written.update(sinks.values())
            stale = {node for node, key in sinks.items() if key in done} - set(roots)
            self._report = self._runner(without(stale, roots))

    def _nodes(self, result: object) -> list[Node]:
        nodes = []
        for pipe in result if isinstance(result, list | tuple) else [result]:
            if not isinstance(pipe, BasePipe):
                raise _misuse(self._job.build, f"pipes, not a {type(pipe).__name__}")
            if not any(isinstance(node, Write) for node in walk([pipe.node])):
                raise _misuse(self._job.build, "pipes with a sink. Add write(...)")
            nodes.append(pipe.node)
        return nodes


def _is_sink(node: Node) -> TypeGuard[Write]:
    """A trap is no reason for a run, and is part of every run that passes through it."""
    return isinstance(node, Write) and not isinstance(node, Trap)


def _misuse(method: Callable[..., object], wanted: str) -> PlanError:
    code = inspect.unwrap(method).__code__
    place = Place.at(code.co_filename, code.co_firstlineno)
    return PlanError(f"`{method.__qualname__}` must give {wanted}.", place)

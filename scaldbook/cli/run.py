"""`scaldbook run`."""

import inspect
import signal
import sys
import traceback
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from scaldbook.cli import script
from scaldbook.cli.follow import Bar, follow, print_report
from scaldbook.cli.parser import RUN_OPTIONS
from scaldbook.cli.stream import Interrupts, follow_stream
from scaldbook.credentials import redacted
from scaldbook.display.live import in_words
from scaldbook.display.report import Report
from scaldbook.dsl import deferred, running, swaps, unrun
from scaldbook.dsl.args import Args, ArgumentError
from scaldbook.dsl.job import Job, Runner, drive, parameters, report_of
from scaldbook.dsl.tap import Tap
from scaldbook.errors import ClusterError, ScaldbookError, is_ours
from scaldbook.plan.nodes import Node, Write
from scaldbook.runners import ray
from scaldbook.runners.outcome import Outcome
from scaldbook.runners.streams.modes import is_endless


class _Stop(BaseException):
    """Ends the command before the job's own end. No `except Exception` of the job's catches it."""

    def __init__(self, code: int) -> None:
        self.code = code


@dataclass
class _DryRun:
    """Stops the sinks that a script runs by itself, as with `pipe.run()`."""

    instead: Callable[[list[Node]], NoReturn]

    def swap(self, tap: Tap, role: swaps.Role) -> Tap:
        return tap

    def keeps_here(self, roots: Sequence[Node]) -> bool:
        if any(type(root) is Write for root in roots):
            self.instead(list(roots))
        return False


def main(options: Namespace) -> None:
    try:
        with _handling(_interrupt):
            _run(options)
    except _Stop as stop:
        unrun.forget()
        sys.exit(stop.code)
    except Exception as error:
        unrun.forget()
        _fail(error, options)


def _interrupt(number: int, _: object) -> NoReturn:
    raise _Stop(128 + number)


def _fail(error: Exception, options: Namespace) -> NoReturn:
    if isinstance(error, ArgumentError):
        _say(f"scaldbook: {error}\nSee: scaldbook run {options.script} --help")
        sys.exit(2)
    if isinstance(error, ScaldbookError | BrokenPipeError):
        raise error
    frames = error.__traceback__
    while frames and is_ours(frames.tb_frame):
        frames = frames.tb_next
    # A SyntaxError in the script has no frame of the user's, and needs none.
    whole = None if isinstance(error, SyntaxError) else error.__traceback__
    _say(
        redacted("".join(traceback.format_exception(type(error), error, frames or whole))).rstrip()
    )
    sys.exit(1)


def _run(options: Namespace) -> None:
    is_dry = options.help or options.plan
    with swaps.swapping(_DryRun(_refuse_early_run)) if is_dry else nullcontext():
        job = script.load(options.script)
    if options.help:
        print(f"{options.parser.format_usage()}\n{redacted(script.describe(job))}")
        return
    if taken := [flag for flag in parameters(job).found if flag in RUN_OPTIONS]:
        raise ArgumentError(f"The job reads {taken[0]}, which is the command's own. Rename it.")
    args, runner = Args.parse(options.words), _runner(options, job)
    with ExitStack() as setting:
        if options.plan:
            setting.enter_context(swaps.swapping(_DryRun(partial(_print_plan, False))))
        if options.address is not None:
            setting.enter_context(ray.connect(options.address))
        drive(job(), args, runner)


def _refuse_early_run(_: list[Node]) -> NoReturn:
    raise ArgumentError(
        'The script runs a sink as it is loaded. Put that under `if __name__ == "__main__":`.'
    )


def _runner(options: Namespace, job: type[Job]) -> Runner:
    on_ray = options.ray or options.address is not None
    runs_once = job.next is Job.next and not inspect.isgeneratorfunction(job.build)
    if options.detach and not on_ray:
        raise ArgumentError("--detach needs --ray or --address.")
    if options.detach and not runs_once:
        raise ArgumentError("--detach cannot run a job with `next` or `yield`, which go on here.")
    if options.plan:
        return partial(_print_plan, runs_once)
    if options.detach and options.drain:
        raise ArgumentError("--drain waits for the stream, which --detach does not.")

    def runner(nodes: list[Node]) -> Report:
        if any(map(is_endless, nodes)):
            return _stream(nodes, "ray" if on_ray else "local", options)
        return (_detach if options.detach else _on_ray if on_ray else _here)(nodes)

    return runner


def _stream(nodes: list[Node], on: running.Where, options: Namespace) -> Report:
    """Being told to stop is how a stream ends, so that is a success. No job follows it."""
    with _handling(interrupts := Interrupts()):
        handle = deferred.start_nodes(nodes, on)
        job = handle.job.id if isinstance(handle, deferred.RayStream) else ""
        if options.detach and not interrupts.has_come:
            print(job)
            raise _Stop(0)
        where = f" as job {job} on {ray.destination()}" if job else ""
        _say(f"Streaming{where}. Ctrl-C stops it, and the next run goes on from there.")
        follow_stream(handle, interrupts, options.drain)
    print(f"Stopped after {in_words(handle.progress, has_stopped=True)}.", flush=True)
    if interrupts.has_come or not options.drain:
        raise _Stop(0)
    return report_of(handle)


def _print_plan(runs_once: bool, nodes: list[Node]) -> NoReturn:
    steps = deferred.outline(running.writing(nodes).roots)
    print(deferred.Plan(steps))
    if not runs_once:
        print("This is the first run. Any others are built once it has ended.")
    if error := next((s.error for s in steps if s.error and not s.error.uncertain), None):
        raise error
    raise _Stop(0)


def _detach(nodes: list[Node]) -> NoReturn:
    print(running.submit_nodes(nodes).id)
    raise _Stop(0)


def _here(nodes: list[Node]) -> Report:
    with Bar() as bar:
        outcome = running.finish(running.writing(nodes), nodes, "local", bar.show)
    return _reported(outcome)


def _on_ray(nodes: list[Node]) -> Report:
    job = None
    try:
        with _uninterrupted():  # Or the job could start with nobody to cancel it.
            job = running.submit_nodes(nodes)
        _say(f"Job {job.id} runs on {ray.destination()}.")
        return _reported(follow(job))
    finally:
        if job and not job.record.has_ended():
            _cancel(job)


def _cancel(job: "ray.Job") -> None:
    """A command that exits without success must not leave its job to commit later."""
    _say(f"Cancelling job {job.id}.")
    try:
        job.cancel()
        _say(f"Job {job.id}: {job.status}.")
    except ClusterError as error:
        _say(f"Job {job.id} could not be cancelled, and may still be running. {error}")


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Holds a first Ctrl-C or SIGTERM back until the block has ended."""
    held: list[int] = []

    def hold(number: int, frame: object) -> None:
        if held:
            _interrupt(number, frame)
        held.append(number)

    with _handling(hold):
        yield
    if held:
        _interrupt(held[0], None)


@contextmanager
def _handling(handler: Callable[[int, object], None]) -> Iterator[None]:
    with ExitStack() as undo:
        for number in (signal.SIGINT, signal.SIGTERM):
            undo.callback(signal.signal, number, signal.signal(number, handler))
        yield


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _reported(outcome: Outcome) -> Report:
    print_report(outcome)
    return Report(outcome)

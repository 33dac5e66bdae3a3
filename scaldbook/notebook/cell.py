"""The order in which a cell does things."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from IPython.core.error import UsageError

from scaldbook.display.plan import Plan
from scaldbook.display.plot import Plot
from scaldbook.dsl.base import BasePipe
from scaldbook.dsl.stream_handle import StreamHandle
from scaldbook.dsl.watch import watching
from scaldbook.errors import ScaldbookError, StepError
from scaldbook.notebook.body import Body
from scaldbook.notebook.front import Front
from scaldbook.notebook.job import CellJob
from scaldbook.notebook.launch import Launch
from scaldbook.notebook.live import LiveLaunch
from scaldbook.notebook.live_cells import CellStreams
from scaldbook.notebook.options import Options
from scaldbook.notebook.pipes import CellPipes
from scaldbook.notebook.tracebacks import end_in_users_function, shown_as
from scaldbook.runners.outline import PlanStep


class Cell:
    def __init__(self, body: Body, options: Options, front: Front, streams: CellStreams) -> None:
        self._streams = streams
        self._body, self._run_on, self._front = body, options.run_on, front
        self._pipes = CellPipes(front.show, options.seconds)

    def run(self) -> object:
        """The value of the last statement, unless that is a pipe."""
        value = None
        with _PlainErrors():
            for statement in self._body.statements:
                with self._previewing():
                    value = self._body.run(statement)
            return self._finish(value)

    async def run_async(self) -> object:
        value = None
        with _PlainErrors():
            for statement in self._body.statements:
                with self._previewing():
                    value = await self._body.run_async(statement)
            return self._finish(value)

    @contextmanager
    def _previewing(self) -> Iterator[None]:
        """A stream that the statement has started is not previewed: that could take its lines."""
        earlier = self._streams.started()
        try:
            with watching() as built:
                yield
        except Exception:
            self._pipes.add_unfinished(built)
            raise
        if all(each in earlier for each in self._streams.started()):
            self._pipes.add(built)

    def _finish(self, value: object) -> object:
        pipes, plot = self._pipes, value if isinstance(value, Plot) and value.of_stream else None
        if started := self._streams.started():
            self._show_streams(started)
            return None if self._body.is_silenced or any(value is s for s in started) else value
        if plot and plot.of_stream:
            pipes.end_with(plot.of_stream)
        elif isinstance(value, BasePipe):
            pipes.end_with(value.node)
        elif not pipes.last and isinstance(named := self._body.last_assigned(), BasePipe):
            node = None
            with suppress(ScaldbookError):  # A tap that cannot be read may be meant as a sink.
                node = named.node
            if node:
                pipes.end_with(node)
        if pipes.last:
            plan = pipes.show_result()  # The rows are of use even if a sink is refused.
            job = CellJob(pipes.sinks, pipes.last, self._run_on)
            if job.is_stream:
                self._stream(job, plan, plot)
            else:
                self._front.present(launch := Launch(job, bool(self._run_on)), plan, pipes)
                if self._run_on:
                    self._run_in_full(launch)
        elif self._run_on:
            raise UsageError("%%scald has nothing to run in full: the cell makes no pipe.")
        return None if self._body.is_silenced or plot or isinstance(value, BasePipe) else value

    def _show_streams(self, handles: Sequence[StreamHandle]) -> None:
        for handle in handles:
            self._streams.add(launch := LiveLaunch(None, None))
            launch.adopt(handle)
            self._front.present(launch, Plan(()))

    def _stream(self, job: CellJob, plan: Plan[PlanStep], plot: Plot | None) -> None:
        self._streams.add(launch := LiveLaunch(job, self._run_on, plot))
        if plot:
            self._front.show(plot)
        self._front.present(launch, plan, self._pipes)
        if self._run_on:
            launch.submit(1)
            try:
                launch.follow()
            except KeyboardInterrupt as interrupt:
                said = "goes on" if self._run_on == "ray" else "stops after this batch"
                raise _interrupted(interrupt, f"The stream {said}.") from None

    def _run_in_full(self, launch: Launch) -> None:
        if self._run_on == "local":
            launch.run_here()
        else:
            launch.submit(1)
        try:
            launch.wait()
        except KeyboardInterrupt as interrupt:
            job = launch.standing.job
            goes_on = f"The job goes on: %scald_jobs {job.id if job else ''}".strip()
            said = goes_on if self._run_on == "ray" else "The run has stopped."
            raise _interrupted(interrupt, said) from None
        except StepError as error:
            # One from the cluster has no frames for %debug, but its row is now in the preview.
            again = self._pipes.look_again() if self._run_on == "ray" else None
            if isinstance(again, StepError) and again.step == error.step:
                raise again from again.__cause__
            raise


class _PlainErrors:
    """Not a `contextmanager`, which would put back the traceback that this extends."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, KeyboardInterrupt) and not hasattr(error, "_render_traceback_"):
            _interrupted(error, "The preview has stopped.")
        end_in_users_function(error)


def _interrupted(interrupt: KeyboardInterrupt, said: str) -> KeyboardInterrupt:
    return shown_as([f"\x1b[31mKeyboardInterrupt\x1b[0m: {said}"], interrupt)

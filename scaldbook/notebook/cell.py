"""The order in which a cell does things."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from IPython.core.error import UsageError

from scaldbook.dsl.base import BasePipe
from scaldbook.dsl.watch import watching
from scaldbook.errors import ScaldbookError, StepError
from scaldbook.notebook.body import Body
from scaldbook.notebook.front import Front
from scaldbook.notebook.job import CellJob
from scaldbook.notebook.launch import Launch
from scaldbook.notebook.options import Options
from scaldbook.notebook.pipes import CellPipes
from scaldbook.notebook.tracebacks import end_in_users_function, shown_as


class Cell:
    def __init__(self, body: Body, options: Options, front: Front) -> None:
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
        try:
            with watching() as built:
                yield
        except Exception:
            self._pipes.add_unfinished(built)
            raise
        self._pipes.add(built)

    def _finish(self, value: object) -> object:
        pipes = self._pipes
        if isinstance(value, BasePipe):
            pipes.end_with(value.node)
        elif not pipes.last and isinstance(named := self._body.last_assigned(), BasePipe):
            node = None
            with suppress(ScaldbookError):  # A tap that cannot be read may be meant as a sink.
                node = named.node
            if node:
                pipes.end_with(node)
        if pipes.last:
            plan = pipes.show_result()  # The rows are of use even if a sink is refused.
            launch = Launch(CellJob(pipes.sinks, pipes.last), is_awaited=bool(self._run_on))
            self._front.present(launch, plan, pipes)
            if self._run_on:
                self._run_in_full(launch)
        elif self._run_on:
            raise UsageError("%%scald has nothing to run in full: the cell makes no pipe.")
        return None if self._body.is_silenced or isinstance(value, BasePipe) else value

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

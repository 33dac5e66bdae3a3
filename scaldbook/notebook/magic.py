"""The `%%scald` magic."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import (
    Magics,
    cell_magic,
    magics_class,
    no_var_expand,
    output_can_be_silenced,
)
from IPython.display import display as untyped_display

from scaldbook.dsl.base import BasePipe
from scaldbook.dsl.watch import watching
from scaldbook.errors import ScaldbookError
from scaldbook.notebook.body import Body
from scaldbook.notebook.job import CellJob
from scaldbook.notebook.panel import RunPanel
from scaldbook.notebook.pipes import CellPipes

display: Callable[..., Any] = untyped_display


def register(shell: object) -> None:
    assert isinstance(shell, InteractiveShell)
    shell.register_magics(ScaldMagics)


@magics_class
class ScaldMagics(Magics):
    shell: InteractiveShell

    @no_var_expand
    @output_can_be_silenced
    @cell_magic
    def scald(self, line: str, cell: str) -> object:
        """Run Python with Scaldbook's names at hand, and preview each statement's pipes.

        The cell shows every debug(), the result, the plan and a button that runs it all on Ray.

        %%scald            preview only; nothing is written
        %%scald --submit   then run the full job on Ray, and wait
        %%scald --local    then run the full job in this process
        """
        option = " ".join(line.partition("#")[0].split())
        if option not in ("", "--submit", "--local"):
            raise UsageError(
                f"%%scald does not take `{option}`. It takes --submit (run the full job on Ray), "
                "--local (run it in this process) or nothing. Code starts on the next line."
            )
        pipes = CellPipes(display)
        value = _run(Body(self.shell, option, cell), pipes)
        if pipes.last:
            job = CellJob(pipes.sinks, pipes.last)
            pipes.show_result()
            if option:
                self._run_in_full(job, on_ray=option == "--submit")
            else:
                display(RunPanel(job))
        elif option:
            raise UsageError(f"%%scald {option} has nothing to run: the cell makes no pipe.")
        return value

    def _run_in_full(self, job: CellJob, on_ray: bool) -> None:
        """The panel gives way to an ordinary output, which a saved notebook keeps."""
        panel = RunPanel(job, has_buttons=False)
        output = display(panel, display_id=True)
        if not hasattr(self.shell, "kernel"):  # A terminal shows no widget.
            panel.observe(lambda change: print(change.new), "status")
        if on_ray:
            panel.submit()
        else:
            panel.run_here()
        try:
            output.update(panel.wait())
        except BaseException:
            if panel.is_busy:  # The wait was interrupted. The job goes on, and can be cancelled.
                panel.has_buttons = True
            else:
                which = f"Job {panel.job_id}" if panel.job_id else "The run"
                output.update({"text/plain": f"{which} stopped after {panel.elapsed}."}, raw=True)
            raise
        finally:
            if not panel.has_buttons:
                panel.close()


def _run(body: Body, pipes: CellPipes) -> object:
    """The value of the last statement, unless that is a pipe."""
    value = None
    for statement in body.statements:
        try:
            with watching() as built:
                value = body.run(statement)
        except Exception:
            pipes.add_unfinished(built)
            raise
        pipes.add(built)
    if isinstance(value, BasePipe):
        pipes.end_with(value.node)
        return None
    if not pipes.last and body.statements:
        named = body.assigned(body.statements[-1])
        node = None
        with suppress(ScaldbookError):  # A tap that cannot be read may be meant as a sink.
            node = named.node if isinstance(named, BasePipe) else None
        if node:
            pipes.end_with(node)
    return value

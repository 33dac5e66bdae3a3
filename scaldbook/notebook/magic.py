"""The magics, and what loading the extension does to a shell."""

import ast
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from IPython.core.magic import Magics, cell_magic, line_magic, magics_class, no_var_expand

from scaldbook.display.plan import Plan
from scaldbook.dsl.handle import jobs
from scaldbook.dsl.sql import lending
from scaldbook.notebook.body import Body, SqlBody, awaits
from scaldbook.notebook.cell import Cell
from scaldbook.notebook.editing import hooks
from scaldbook.notebook.front import Front, front_of
from scaldbook.notebook.jobs import JobList, chosen
from scaldbook.notebook.launch import Launch
from scaldbook.notebook.live_cells import CellStreams
from scaldbook.notebook.options import Options
from scaldbook.notebook.tracebacks import end_in_users_function

if TYPE_CHECKING:
    from scaldbook.notebook.panel import RunPanel

_CALL = "get_ipython().run_cell_magic('scald', "


def register(shell: Any) -> None:
    """`shell` is IPython's, whose methods have no types."""
    if "ScaldMagics" not in shell.magics_manager.registry:
        shell.register_magics(ScaldMagics(shell))


def unregister(shell: Any) -> None:
    manager = shell.magics_manager
    if magics := manager.registry.pop("ScaldMagics", None):
        magics.undo.close()
        del manager.magics["cell"]["scald"], manager.magics["line"]["scald_jobs"]


@magics_class
class ScaldMagics(Magics):
    shell: Any

    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        self._typed, self._cell_id = "", None
        self._panels: dict[str | None, list[RunPanel]] = {}
        self.undo = ExitStack()
        self._streams = CellStreams(shell)
        hooks.install(shell, self.undo)
        self.undo.enter_context(lending(shell.user_global_ns))
        shell.input_transformers_post.append(self._await_if_needed)
        self.undo.callback(shell.input_transformers_post.remove, self._await_if_needed)
        for event, callback in ("pre_run_cell", self._before), ("post_run_cell", self._after):
            shell.events.register(event, callback)
            self.undo.callback(shell.events.unregister, event, callback)

    @no_var_expand
    @cell_magic
    def scald(self, line: str, cell: str) -> object:
        """Run Python with Scaldbook's names at hand, and preview each statement's pipes.

        The cell shows every debug(), the result, the plan, and a button that runs it all on Ray.
        With no option it works on a sample and writes nothing. A stream has Start and Stop.

        --submit      Then run the full job on Ray and wait. The cell fails if the job does.
        --local       The same, in this process.
        --seconds N   Let each statement's preview look for rows for N seconds, not 2.
        --sql NAME    The body is a query over the notebook's pipes and data frames. NAME gets it.
        --dialect D   The query's dialect, such as spark. The default is duckdb.

        Example:

            %%scald --local
            (Csv("sample_data/logs.csv")
                .filter(lambda status: status >= 400).debug()
                .group_by("url").size()
                .write(Tsv("out/errors.tsv")))

        Tab completes verbs and fields. After an error in a step, %debug opens in your function.
        """
        options = Options.parse(line)
        # IPython has dropped any blank lines and magics above this one.
        lines_above = self._typed.count("\n", 0, max(self._typed.rfind(cell.rstrip()), 0))
        parts = self.shell, cell, max(lines_above, 1)
        body = SqlBody(*parts, options) if options.sql else Body(*parts)
        run = Cell(body, options, self._front(), self._streams)
        return run.run_async() if body.awaits else run.run()

    @line_magic
    def scald_jobs(self, line: str) -> None:
        """List your jobs on Ray, from any kernel or script, and attach those that are running.

        %scald_jobs          the latest jobs
        %scald_jobs ID       one job, with its plan and its panel; the end of an id will do
        %scald_jobs last     the newest job
        """
        known, front = jobs(), self._front()
        if names := line.partition("#")[0].split():
            attached = [chosen(known, name) for name in names]
        else:
            front.show(listed := JobList(known))
            attached = listed.unfinished
        for job in attached:
            launch, plan = Launch(), Plan(job.skeleton)
            launch.attach(job)
            front.show(plan.after(launch.standing.progress) if launch.standing.outcome else plan)
            front.present(launch, plan)

    def _front(self) -> Front:
        return front_of(self.shell, self._panels.setdefault(self._cell_id, []))

    def _await_if_needed(self, lines: list[str]) -> list[str]:
        """For a body that awaits, the magic gives a coroutine, and the cell must await that."""
        if len(lines) == 1 and lines[0].startswith(_CALL):
            match ast.parse(lines[0]).body:
                case [ast.Expr(ast.Call(args=[_, ast.Constant(line), ast.Constant(str(body))]))]:
                    if "--sql" not in str(line) and awaits(self.shell, body):
                        return [f"await {lines[0]}"]
        return lines

    def _before(self, info: Any) -> None:
        """Running a cell again clears its output, so its panels can go."""
        self._typed, self._cell_id = info.raw_cell, info.cell_id
        self._streams.begin_cell(info.cell_id or info.raw_cell)
        panels = self._panels.pop(info.cell_id, [])
        if info.cell_id and panels:
            for panel in panels:
                panel.close()
            going = [each for each in panels if each.launch.job and each.launch.standing.is_busy]
            self._panels[info.cell_id] = going

    def _after(self, result: Any) -> None:
        """A step's error may come from `collect` in an ordinary cell too."""
        self._streams.end_cell()
        end_in_users_function(result and result.error_in_exec)

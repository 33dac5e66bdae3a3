"""Running a job on rows in memory."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from scaldbook.display.report import Report
from scaldbook.dsl import running, swaps
from scaldbook.dsl.args import Args
from scaldbook.dsl.job import Job, drive
from scaldbook.dsl.stand_ins import StandIns
from scaldbook.dsl.tap import Tap
from scaldbook.dsl.taps import Fields
from scaldbook.errors import PlanError
from scaldbook.plan.nodes import Node
from scaldbook.settings import configure


class JobTest:
    """Runs a job in this process, with rows in memory in place of every tap.

    >>> class Shout(Job):
    ...     def build(self, args):
    ...         lines = TextLine(args.required("input"))
    ...         return lines.map_to(loud=lambda line: line.upper()).write(Tsv("loud.tsv"))
    >>> test = JobTest(Shout).arg("input", "in").source(TextLine("in"), ["hi", "there"])
    >>> test.run().sink(Tsv("loud.tsv"))
    [('HI',), ('THERE',)]
    """

    def __init__(self, job: type[Job] | Job) -> None:
        if not (isinstance(job, Job) or (isinstance(job, type) and issubclass(job, Job))):
            raise PlanError(f"JobTest takes a subclass of Job or an instance of one, not {job!r}.")
        self._job = job
        self._args: dict[str, object] = {}
        self._stand_ins = StandIns()

    def arg(self, name: str, value: object = True) -> Self:
        """Give the job `--name value`. A list gives several values.

        >>> JobTest(WordCount).arg("top", 3).arg("skip", ["a", "the"]).arg("fast")  # doctest: +SKIP
        """
        self._args[name] = value
        return self

    def source(self, tap: Tap, rows: Any, fields: Fields | None = None) -> Self:
        """Have the job read these rows where it reads `tap`. They are what `Rows` takes.

        Tuples need `fields` unless the tap has names of its own. `TextLine` takes bare lines too.

        >>> JobTest(Report).source(Csv("users.csv"), [{"user": "u1", "age": 7}])  # doctest: +SKIP
        """
        self._stand_ins.give(tap, rows, fields)
        return self

    def run(self) -> "JobResult":
        """Run the job and those that follow it, or raise what they raise.

        >>> JobTest(WordCount).source(TextLine("in"), ["a b"]).run().counters  # doctest: +SKIP
        """
        stand_ins, counters = self._stand_ins.copy(), Counter[str]()

        def runner(nodes: list[Node]) -> Report:
            outcome = running.finish_and_warn(running.writing(nodes), nodes, "local")
            counters.update(outcome.progress.counters)
            return Report(outcome)

        with configure(), swaps.swapping(stand_ins):
            job = self._job if isinstance(self._job, Job) else self._job()
            drive(job, Args(**self._args), runner)
        return JobResult(counters, stand_ins)


@dataclass(frozen=True)
class JobResult:
    """What a tested job did. `counters` are summed over its runs, and 0 if never added to."""

    counters: Mapping[str, float]
    _stand_ins: StandIns = field(repr=False)

    def sink(self, tap: Tap) -> list[tuple[Any, ...]]:
        """The rows that the job left in a sink. A trap's are `(step, error, row)`.

        >>> result.sink(Tsv("counts.tsv"))  # doctest: +SKIP
        [('cat', 2), ('hat', 1)]
        """
        return self._stand_ins.written(tap).collect("local")

    def fields(self, tap: Tap) -> tuple[str, ...]:
        """The names of a sink's columns."""
        return self._stand_ins.written(tap).fields

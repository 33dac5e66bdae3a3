"""Scalding's pipe DSL as a notebook REPL: plain lambdas, previewed at once, run on Ray."""

from scaldbook.display.plan import Plan
from scaldbook.display.preview import Preview
from scaldbook.dsl.aggregators import (
    Aggregator,
    All,
    Any,
    Count,
    CountDistinct,
    First,
    Fold,
    Largest,
    Last,
    Max,
    MaxBy,
    Mean,
    Min,
    MinBy,
    MkString,
    Quantile,
    Reduce,
    Smallest,
    Stdev,
    Sum,
    ToList,
    ToSet,
)
from scaldbook.dsl.groups import Group
from scaldbook.dsl.pipe import Pipe
from scaldbook.dsl.running import run, submit
from scaldbook.dsl.tap import Tap
from scaldbook.dsl.taps import Csv, JsonLine, Null, Parquet, Rows, TextLine, Tsv
from scaldbook.dsl.typed import TypedPipe
from scaldbook.dsl.typed_groups import Grouped
from scaldbook.errors import (
    ClusterError,
    PlanError,
    ReadError,
    ScaldbookError,
    StepError,
    WriteError,
)
from scaldbook.lambdas.per_worker import per_worker
from scaldbook.runners.ray import JobHandle, attach, jobs, shutdown
from scaldbook.settings import configure

__all__ = [
    "Aggregator",
    "All",
    "Any",
    "ClusterError",
    "Count",
    "CountDistinct",
    "Csv",
    "First",
    "Fold",
    "Group",
    "Grouped",
    "JobHandle",
    "JsonLine",
    "Largest",
    "Last",
    "Max",
    "MaxBy",
    "Mean",
    "Min",
    "MinBy",
    "MkString",
    "Null",
    "Parquet",
    "Pipe",
    "Plan",
    "PlanError",
    "Preview",
    "Quantile",
    "ReadError",
    "Reduce",
    "Rows",
    "ScaldbookError",
    "Smallest",
    "Stdev",
    "StepError",
    "Sum",
    "Tap",
    "TextLine",
    "ToList",
    "ToSet",
    "Tsv",
    "TypedPipe",
    "WriteError",
    "attach",
    "configure",
    "jobs",
    "per_worker",
    "run",
    "shutdown",
    "submit",
]


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext scaldbook` calls."""
    from scaldbook.notebook.magic import register

    register(shell)

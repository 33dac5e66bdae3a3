"""Scalding's pipe DSL as a notebook REPL: plain lambdas, previewed at once, run on Ray."""

# ruff: noqa: F405
import importlib
from typing import TYPE_CHECKING

__all__ = [
    "Aggregator",
    "All",
    "Any",
    "Args",
    "ArgumentError",
    "Avro",
    "ClusterError",
    "Count",
    "CountDistinct",
    "Csv",
    "CustomTap",
    "Database",
    "DateRange",
    "First",
    "Fold",
    "Group",
    "Grouped",
    "Job",
    "JobHandle",
    "JobTest",
    "JsonLine",
    "Largest",
    "Last",
    "LimitError",
    "Max",
    "MaxBy",
    "Mean",
    "Min",
    "MinBy",
    "MkString",
    "Mongo",
    "Null",
    "Parquet",
    "Pipe",
    "Plan",
    "PlanError",
    "Plot",
    "Preview",
    "Quantile",
    "ReadError",
    "Reduce",
    "Rows",
    "ScaldbookError",
    "Secret",
    "SequenceFile",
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
    "cached_file",
    "configure",
    "connect",
    "counter",
    "disconnect",
    "jobs",
    "per_worker",
    "run",
    "shutdown",
    "submit",
]

if TYPE_CHECKING:
    from scaldbook.api import *  # noqa: F403
else:

    def __getattr__(name):
        """The first use of a name imports the engine, so that `scaldbook --help` need not."""
        if name not in __all__:
            raise AttributeError(f"module 'scaldbook' has no attribute {name!r}")
        globals()[name] = value = getattr(importlib.import_module("scaldbook.api"), name)
        return value

    def __dir__():
        return sorted({*globals(), *__all__})


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext scaldbook` calls."""
    from scaldbook.notebook.magic import register

    register(shell)


def unload_ipython_extension(shell: object) -> None:
    """What `%unload_ext scaldbook` calls."""
    from scaldbook.notebook.magic import unregister

    unregister(shell)

"""Scalding's pipe DSL as a notebook REPL: plain lambdas, previewed at once, run on Ray."""

# ruff: noqa: F405
import importlib
from typing import TYPE_CHECKING

__all__ = [
    "Aggregator",
    "All",
    "Any",
    "ApproxDistinct",
    "ApproxQuantile",
    "Args",
    "ArgumentError",
    "Avro",
    "BloomFilter",
    "ClusterError",
    "ConvergenceError",
    "Count",
    "CountDistinct",
    "CountMin",
    "Csv",
    "CumeDist",
    "CustomTap",
    "Database",
    "DateRange",
    "Decayed",
    "DenseRank",
    "First",
    "Fold",
    "FrequentItems",
    "Group",
    "Grouped",
    "HeavyHitters",
    "Histogram",
    "HyperLogLog",
    "Job",
    "JobHandle",
    "JobTest",
    "JsonLine",
    "Kafka",
    "Lag",
    "Largest",
    "Last",
    "LawError",
    "Lead",
    "LimitError",
    "Matrix",
    "Max",
    "MaxBy",
    "Mean",
    "Min",
    "MinBy",
    "MinHash",
    "MkString",
    "Moments",
    "Mongo",
    "Moving",
    "Nth",
    "Ntile",
    "Null",
    "Parquet",
    "PercentRank",
    "Pipe",
    "Plan",
    "PlanError",
    "Plot",
    "Preview",
    "Quantile",
    "Quantiles",
    "Rank",
    "ReadError",
    "Reduce",
    "RowNumber",
    "Rows",
    "Running",
    "ScaldbookError",
    "Secret",
    "SequenceFile",
    "Sketch",
    "Smallest",
    "Socket",
    "Stdev",
    "StepError",
    "Store",
    "StreamHandle",
    "Sum",
    "Tap",
    "TextLine",
    "ToList",
    "ToSet",
    "ToSketch",
    "TopK",
    "Tsv",
    "TypedPipe",
    "Vector",
    "Watch",
    "WriteError",
    "attach",
    "cached_file",
    "check_laws",
    "configure",
    "connect",
    "counter",
    "disconnect",
    "jobs",
    "per_worker",
    "run",
    "shutdown",
    "sql",
    "start",
    "streams",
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

"""Scalding's pipe DSL as a notebook REPL: plain lambdas, previewed at once, run on Ray."""

# ruff: noqa: F405
from pathlib import Path
from typing import TYPE_CHECKING

from scaldbook.lazy import on_first_use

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
    __getattr__ = on_first_use(__name__, Path(__file__).with_name("api.py"))

    def __dir__():
        return __all__


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext scaldbook` calls."""
    from scaldbook.notebook.magic import register

    register(shell)


def unload_ipython_extension(shell: object) -> None:
    """What `%unload_ext scaldbook` calls."""
    from scaldbook.notebook.magic import unregister

    unregister(shell)

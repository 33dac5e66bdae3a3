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
    "Count",
    "CountDistinct",
    "CountMin",
    "Csv",
    "CustomTap",
    "Database",
    "DateRange",
    "Decayed",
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
    "Largest",
    "Last",
    "LawError",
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
    "Null",
    "Parquet",
    "Pipe",
    "Plan",
    "PlanError",
    "Plot",
    "Preview",
    "Quantile",
    "Quantiles",
    "ReadError",
    "Reduce",
    "Rows",
    "ScaldbookError",
    "Secret",
    "SequenceFile",
    "Sketch",
    "Smallest",
    "Stdev",
    "StepError",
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

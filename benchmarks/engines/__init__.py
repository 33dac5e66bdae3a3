"""The engines. Each module has a function a job, from input folders to a lazy result, and
`started`, a context manager that starts the engine and gives its `Finish`.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import pyarrow as pa

from benchmarks.jobs import CORE, DIRTY, JOBS, UNCOMPILED, Job

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Finish:
    """The two ways to run a lazy result."""

    collect: Callable[[Any], pa.Table]
    write: Callable[[Any, Path], list[Path]] | None = None
    """Writes Parquet into a new folder, and gives the files in the order of their rows."""


def parts(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.parquet"))


@dataclass(frozen=True)
class Engine:
    name: str
    title: str
    module: str
    packages: tuple[str, ...]
    """Whose versions to record."""
    jobs: tuple[Job, ...] = JOBS
    options: Mapping[str, str] = field(default_factory=dict)
    isolated: bool = False
    """Whether it lives in the peers' environment."""
    once: tuple[Job, ...] = ()
    """Jobs so slow that they get one run and no warm-up."""

    @property
    def is_peer(self) -> bool:
        return self.module != "scaldbook"

    def load(self) -> ModuleType:
        return import_module(f"{__name__}.{self.module}")

    def build(self, job: Job, folders: list[str]) -> Any:
        return getattr(self.load(), job.function)(*folders)


_OURS = ("scaldbook", "polars", "pyarrow", "ray")

LOCAL = Engine("local", "Scaldbook in process", "scaldbook", _OURS, options={"on": "local"})
RAY = Engine("ray", "Scaldbook on Ray", "scaldbook", _OURS, options={"on": "ray"})
POLARS = Engine("polars", "Polars streaming", "polars", ("polars",), options={"mode": "streaming"})
POLARS_MEMORY = Engine(
    "polars-memory", "Polars in memory", "polars", ("polars",), CORE + DIRTY, {"mode": "in-memory"}
)
DUCKDB = Engine("duckdb", "DuckDB", "duckdb", ("duckdb",), CORE + DIRTY, isolated=True)
DAFT = Engine("daft", "Daft on Ray", "daft", ("daft", "ray"), isolated=True)
SPARK = Engine("spark", "Spark DataFrames", "spark", ("pyspark",), isolated=True)
RDD = Engine(
    "rdd", "PySpark RDD", "rdd", ("pyspark",), (*CORE, UNCOMPILED), isolated=True, once=CORE
)
RAY_DATA = Engine("ray-data", "Ray Data", "ray_data", ("ray",), CORE, isolated=True, once=CORE)

ENGINES = (LOCAL, RAY, POLARS, POLARS_MEMORY, DUCKDB, DAFT, SPARK, RDD, RAY_DATA)
